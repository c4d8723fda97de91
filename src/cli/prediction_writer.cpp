#include "cli/prediction_writer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/spool.hpp"
#include "core/text.hpp"
#include "formats/array/npy.hpp"
#include "formats/table/csv_splitter.hpp"
#include "model/internals.hpp"

namespace sprintnn::cli {
namespace {

template <class Value>
std::span<const Value> row_of(const std::vector<Value>& values, const Predictions& predictions,
                              std::size_t row) {
  const std::size_t width = values.size() / predictions.rows;
  return std::span(values).subspan(row * width, width);
}

/// Float32 has too few digits for a target with an offset.
bool needs_float64(const Model& model) { return !Internals::fitted(model).targets.offsets.empty(); }

class CsvWriter final : public PredictionWriter {
 public:
  CsvWriter(const Model& model, bool scores, Sink sink)
      : model_(model), scores_(scores), sink_(std::move(sink)) {}

  void add(const Predictions& predictions) override {
    constexpr std::size_t kBytesAtOnce = 1U << 16U;
    if (names_.empty()) write_header(predictions);
    const bool classes = model_.task() == Task::classify;
    const TargetEncoding& targets = Internals::fitted(model_).targets;
    const auto out = std::back_inserter(text_);
    for (std::size_t row = 0; row < predictions.rows; ++row) {
      if (classes) text_.append(names_[predictions.classes[row]]).push_back(',');
      for (std::size_t i = 0; i < answers_.size() / 2; ++i)
        text_.append(answers_[2 * i + row_of(predictions.classes, predictions, row)[i]]).push_back(',');
      for (std::size_t i = 0, at = row * names_.size();
           (model_.task() == Task::regress || scores_) && i < names_.size(); ++i, ++at) {
        if (targets.offset(i) != 0) {
          fmt::format_to(out, "{},", predictions.values_float64[at]);
        } else {
          fmt::format_to(out, "{},", predictions.values[at]);
        }
      }
      for (std::size_t i = 0; targets.interval && i < names_.size(); ++i) {
        for (const auto* ends : {&predictions.lows, &predictions.highs}) {
          const double end = (*ends)[row * names_.size() + i];
          text_ +=
              targets.offset(i) != 0 ? fmt::format("{},", end) : fmt::format("{},", static_cast<float>(end));
        }
      }
      if (scores_ && !predictions.spreads.empty())
        fmt::format_to(out, "{},", fmt::join(row_of(predictions.spreads, predictions, row), ","));
      for (const auto* cells : {&predictions.files, &predictions.kept}) {
        for (const std::string& cell : row_of(*cells, predictions, row))
          text_.append(csv_cell(cell)).push_back(',');
      }
      text_.back() = '\n';
      if (text_.size() >= kBytesAtOnce || row + 1 == predictions.rows) {
        sink_(text_);
        text_.clear();
      }
    }
  }

  void finish(std::size_t /*rows*/) override {}

 private:
  void write_header(const Predictions& predictions) {
    std::ranges::transform(predictions.columns, std::back_inserter(names_), csv_cell);
    const bool classes = model_.task() == Task::classify;
    std::vector<std::string> header;
    if (classes) header.push_back(csv_cell(model_.targets().front()));
    if (!classes || scores_) header.insert(header.end(), names_.begin(), names_.end());
    std::ranges::transform(Internals::fitted(model_).targets.answers, std::back_inserter(answers_), csv_cell);
    for (std::size_t i = 0; scores_ && i < answers_.size() / 2; ++i)
      header.push_back(csv_cell(predictions.columns[i] + "_probability"));
    for (std::size_t i = 0; !predictions.lows.empty() && i < names_.size(); ++i) {
      for (const char* end : {"_low", "_high"}) header.push_back(csv_cell(predictions.columns[i] + end));
    }
    for (std::size_t i = 0; scores_ && !predictions.spreads.empty() && i < names_.size(); ++i)
      header.push_back(csv_cell(predictions.columns[i] + "_spread"));
    if (!predictions.files.empty()) header.emplace_back("file");
    std::ranges::transform(predictions.kept_columns, std::back_inserter(header), csv_cell);
    text_ = fmt::format("{}\n", fmt::join(header, ","));
  }

  const Model& model_;
  bool scores_;
  Sink sink_;
  std::vector<std::string> names_;
  std::vector<std::string> answers_;
  std::string text_;
};

/// The header holds the number of rows, so the values wait until that is known.
class NpyWriter final : public PredictionWriter {
 public:
  NpyWriter(const Model& model, bool scores, Sink sink)
      : sink_(std::move(sink)), type_(needs_float64(model) ? "<f8" : "<f4") {
    const bool classes = model.task() == Task::classify;
    const TargetEncoding& targets = Internals::fitted(model).targets;
    const Index columns = std::ssize(targets.columns()) * (targets.interval ? 3 : 1);
    if (scores || (!classes && columns > 1)) shape_.push_back(columns);
    if (model.task() == Task::regress || scores) return;
    if (!classes) labels_ = {0, 1};
    for (const std::string& name : model.classes()) {
      const std::optional<double> number = parse_number(name);
      if (!number)
        fail<OptionError>("a .npy file cannot hold the class {}; write a .csv, or add --scores",
                          in_quotes(name));
      labels_.push_back(*number);
    }
    type_ = std::ranges::all_of(labels_, [](double x) { return x == std::floor(x) && std::abs(x) < 0x1p53; })
                ? "<i8"
                : "<f8";
  }

  void add(const Predictions& predictions) override {
    if (!predictions.lows.empty())
      return type_ == "<f4" ? add_intervals<float>(predictions) : add_intervals<double>(predictions);
    if (type_ == "<f4") return values_.write(std::span(predictions.values));
    if (labels_.empty()) return values_.write(std::span(predictions.values_float64));
    for (const int index : predictions.classes) {
      const double label = labels_[index];
      if (type_ == "<f8") {
        values_.write(std::span(&label, 1));
      } else {
        const auto whole = static_cast<std::int64_t>(label);
        values_.write(std::span(&whole, 1));
      }
    }
  }

  void finish(std::size_t rows) override {
    shape_.front() = static_cast<Index>(rows);
    sink_(npy_header(type_, shape_));
    values_.drain(sink_);
  }

 private:
  /// The columns are in the order of the CSV's.
  template <class Value>
  void add_intervals(const Predictions& predictions) {
    const std::size_t width = predictions.columns.size();
    std::vector<Value> cells;
    for (std::size_t first = 0; first < predictions.lows.size(); first += width) {
      for (std::size_t at = first; at < first + width; ++at)
        cells.push_back(static_cast<Value>(predictions.values_float64[at]));
      for (std::size_t at = first; at < first + width; ++at)
        cells.insert(cells.end(),
                     {static_cast<Value>(predictions.lows[at]), static_cast<Value>(predictions.highs[at])});
    }
    values_.write(std::span(std::as_const(cells)));
  }

  Sink sink_;
  std::string_view type_;
  std::vector<Index> shape_{0};
  std::vector<double> labels_;
  Spool values_;
};

/// Each of the object's lists has an item for each row, so each waits apart until the end.
class JsonWriter final : public PredictionWriter {
 public:
  JsonWriter(const Model& model, bool scores, Sink sink)
      : answers_(Internals::fitted(model).targets.answers), scores_(scores), sink_(std::move(sink)) {}

  void add(const Predictions& predictions) override {
    columns_ = predictions.columns;
    kept_columns_ = predictions.kept_columns;
    std::size_t list = 0;
    const auto add_list = [&](const char* name, auto item_of) {
      if (list == lists_.size()) lists_.push_back({name});
      List& own = lists_[list++];
      for (std::size_t row = 0; row < predictions.rows; ++row) {
        own.items.write(std::exchange(own.separator, ","));
        own.items.write(as_text(item_of(row)));
      }
    };
    const auto rows_of = [&](const auto& values) {
      return [&](std::size_t row) { return row_of(values, predictions, row); };
    };
    if (predictions.classes.empty()) {
      add_list("predictions", rows_of(predictions.values_float64));
    } else if (answers_.empty()) {
      add_list("predictions", [&](std::size_t row) { return predictions.columns[predictions.classes[row]]; });
    } else {
      add_list("predictions", [&](std::size_t row) {
        std::vector<std::string> words;
        for (const int yes : row_of(predictions.classes, predictions, row))
          words.push_back(answers_[2 * words.size() + yes]);
        return words;
      });
    }
    if (scores_ && !predictions.classes.empty()) add_list("scores", rows_of(predictions.values));
    if (!predictions.lows.empty()) {
      add_list("lows", rows_of(predictions.lows));
      add_list("highs", rows_of(predictions.highs));
    }
    if (scores_ && !predictions.spreads.empty()) add_list("spreads", rows_of(predictions.spreads));
    if (!predictions.files.empty())
      add_list("files", [&](std::size_t row) { return predictions.files[row]; });
    if (!predictions.kept.empty()) add_list("kept", rows_of(predictions.kept));
  }

  void finish(std::size_t rows) override {
    sink_(fmt::format(R"({{"rows":{},"columns":{})", rows, as_text(columns_)));
    if (!kept_columns_.empty()) sink_(R"(,"kept_columns":)" + as_text(kept_columns_));
    for (List& list : lists_) {
      sink_(fmt::format(R"(,"{}":[)", list.name));
      // A part may end inside a character, whose start then waits for the next.
      std::string rest;
      list.items.drain([&](std::string_view part) {
        const std::size_t whole = utf8_length(rest += part);
        sink_(std::string_view(rest).substr(0, whole));
        rest.erase(0, whole);
      });
      sink_("]");
    }
    sink_("}\n");
  }

 private:
  struct List {
    const char* name;
    Spool items = {};
    std::string_view separator = {};
  };

  static std::string as_text(const nlohmann::json& value) {
    return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  std::vector<std::string> answers_;
  bool scores_;
  Sink sink_;
  std::vector<std::string> columns_;
  std::vector<std::string> kept_columns_;
  std::deque<List> lists_;
};

}  // namespace

std::unique_ptr<PredictionWriter> make_prediction_writer(PredictionFormat format, const Model& model,
                                                         bool scores, PredictionWriter::Sink sink) {
  if (format == PredictionFormat::npy) return std::make_unique<NpyWriter>(model, scores, std::move(sink));
  if (format == PredictionFormat::json) return std::make_unique<JsonWriter>(model, scores, std::move(sink));
  return std::make_unique<CsvWriter>(model, scores, std::move(sink));
}

}  // namespace sprintnn::cli
