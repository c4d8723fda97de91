#include "formats/table/model_data.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "data/memory_columns.hpp"
#include "formats/table/table_file.hpp"
#include "model/gaps.hpp"
#include "model/internals.hpp"
#include "model/picture_layout.hpp"
#include "model/prediction.hpp"

namespace sprintnn {
namespace {

/// Adds the notes that say which labels were matched to a class of another spelling.
void prepare_batch(const FittedModel& model, Table& table, GapWatch& gaps) {
  fit_picture_layout(model, table);
  gaps.add(table);
  if (!model.targets.classes.empty() && table.targets.size() == 1)
    table.add_notes("the labels",
                    match_categories(table.targets.front().spellings, model.targets.classes).notes);
}

TableRequest request_for_path(const FittedModel& model, const std::filesystem::path& path,
                              ReadOptions options) {
  // The subfolders of a folder of pictures hold its targets.
  options.targets = options.targets && options.labels.empty() && !is_directory(path);
  return request_for(model, options);
}

TableFiles files_for(const FittedModel& model, const ReadOptions& options) {
  return {options.labels, model.targets.names, model.pictures};
}

/// Reads a file in batches, and chooses the device for all of it when the first arrives.
class BatchStream {
 public:
  using Take = std::function<void(const Table&, const ChosenDevice&)>;

  BatchStream(const FittedModel& model, const std::filesystem::path& path, const StreamOptions& options)
      : model_(model), path_(path), options_(options), gaps_(model, options.read.refuse_gaps) {}

  void run(const ReadOptions& read, const Take& take) {
    TableRequest request = request_for_path(model_, path_, read);
    request.keep = options_.keep;
    request.is_batch = [&](const Table& table) { return is_batch(table); };
    request.on_batch = [&](Table batch) {
      prepare_batch(model_, batch, gaps_);
      if (batch.rows > 0) take(batch, device(batch, batch.rows));
      tell(batch.notes);
    };
    request.on_batch(read_table(path_, request, files_for(model_, read)));
    tell(gaps_.notes());
  }

 private:
  /// A GPU takes larger batches, since each costs it a set-up.
  bool is_batch(const Table& table) {
    constexpr Index kCpuValues = 1 << 20;
    constexpr Index kGpuValues = 1 << 26;
    // A row's target and its predictions take memory too, and a kept cell as much as several values.
    const Index values = table.rows * (table.features() + 16 + 16 * std::ssize(table.kept_names));
    if (values < kCpuValues) return false;
    // Text takes about this many bytes for a value. The length of a pipe is not known.
    constexpr Index kBytesForValue = 6;
    std::error_code error;
    const auto bytes = static_cast<Index>(std::filesystem::file_size(path_, error));
    const Index rows = std::max(table.rows, error ? 0 : bytes / (kBytesForValue * table.header.columns));
    return device(table, rows).kind != ChosenDevice::Kind::cuda || values >= kGpuValues;
  }

  const ChosenDevice& device(const Table& table, Index rows) {
    if (!device_) device_ = prediction_device(model_, table, rows, options_.execution);
    return *device_;
  }

  void tell(const std::vector<std::string>& notes) {
    constexpr std::size_t kMostNotes = 1000;
    for (const std::string& note : notes) {
      if (!options_.on_note || told_.size() == kMostNotes || std::ranges::find(told_, note) != told_.end())
        continue;
      options_.on_note(for_caller(told_.emplace_back(note)));
    }
  }

  const FittedModel& model_;
  const std::filesystem::path& path_;
  const StreamOptions& options_;
  GapWatch gaps_;
  std::optional<ChosenDevice> device_;
  std::vector<std::string> told_;
};

}  // namespace

TableRequest request_for(const FittedModel& model, const ReadOptions& options) {
  return {.choose_roles =
              [&model, targets = options.targets](const Header& header, const std::string& source) {
                return model.schema.match(header, source, targets);
              },
          .text = options.text,
          .schema = &model.schema,
          .classes = model.targets.answers.empty() ? model.targets.classes : model.targets.answers};
}

Dataset dataset_for(const FittedModel& model, Table table, const ReadOptions& options) {
  GapWatch gaps(model, options.refuse_gaps);
  prepare_batch(model, table, gaps);
  std::ranges::move(gaps.notes(), std::back_inserter(table.notes));
  return Internals::dataset(std::move(table));
}

Dataset read_for(const FittedModel& model, const std::filesystem::path& path, const ReadOptions& options,
                 const std::function<void()>& poll) {
  TableRequest request = request_for_path(model, path, options);
  request.poll = poll;
  return dataset_for(model, read_table(path, request, files_for(model, options)), options);
}

Dataset Model::read(const std::filesystem::path& path, const ReadOptions& options) const {
  return read_for(*fitted_, path, options, {});
}

Dataset Model::read(std::span<const Column> columns, const ReadOptions& options) const {
  if (!options.labels.empty())
    fail<OptionError>("columns in memory hold their own targets; give no file of labels");
  return dataset_for(*fitted_, read_columns(columns, request_for(*fitted_, options)), options);
}

void Model::predict_file(const std::filesystem::path& path,
                         const std::function<void(const Predictions&)>& take,
                         const StreamOptions& options) const {
  BatchStream(*fitted_, path, options).run(options.read, [&](const Table& batch, const ChosenDevice& device) {
    for (const RowRange rows : row_ranges(*fitted_, batch, device))
      take(to_predictions(*fitted_, batch, rows, predict_rows(*fitted_, batch, rows, device)));
  });
}

Metrics Model::evaluate_file(const std::filesystem::path& path, const StreamOptions& options) const {
  ReadOptions read = options.read;
  read.targets = true;
  Evaluation evaluation(*fitted_);
  BatchStream(*fitted_, path, options).run(read, [&](const Table& batch, const ChosenDevice& device) {
    evaluation.add(batch, device);
  });
  return evaluation.metrics();
}

}  // namespace sprintnn
