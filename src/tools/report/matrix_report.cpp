#include "tools/report/matrix_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/atomic_file.hpp"
#include "devices/matrix_devices.hpp"

namespace sprintnn::report {
namespace {

using bench::MatrixOperation;
using bench::MatrixResults;
using bench::MatrixTiming;
using TimingFigure = double (*)(const MatrixTiming&);

double total_seconds(const MatrixTiming& row) { return row.seconds.total(); }
double compute_seconds(const MatrixTiming& row) { return row.seconds.compute; }
double compute_gigaflops(const MatrixTiming& row) {
  return row.gigaflops() * row.seconds.total() / row.seconds.compute;
}
double transfer_percent(const MatrixTiming& row) {
  return 100 * (1 - row.seconds.compute / row.seconds.total());
}
bool is_on_gpu(std::string_view contender) { return contender == "cuda" || contender == "cublas"; }

std::map<Index, double> by_size(const MatrixResults& results, MatrixOperation operation,
                                std::string_view contender, TimingFigure figure) {
  std::map<Index, double> figures;
  for (const MatrixTiming& row : results.rows) {
    if (row.operation == operation && row.contender == contender) figures[row.size] = figure(row);
  }
  return figures;
}

std::string in_words(std::string_view contender) {
  const std::map<std::string_view, std::string_view> words{{"single", "plain loops on one thread"},
                                                           {"threads", "plain loops on POSIX threads"},
                                                           {"openmp", "plain loops on OpenMP"},
                                                           {"cpu", "sprintnn on the CPU"},
                                                           {"openblas", "OpenBLAS"},
                                                           {"cuda", "sprintnn on the GPU"},
                                                           {"cublas", "NVIDIA's libraries"}};
  return std::string(words.at(contender));
}

/// One contender's speed as a multiple of another's.
struct Gain {
  Index size = 0;
  double ratio = 1;
  double spread = 0;  ///< The larger of the two.

  [[nodiscard]] bool wins() const { return ratio > 1 + std::max(spread, bench::kLeastGain); }
  [[nodiscard]] bool loses() const { return 1 / ratio > 1 + std::max(spread, bench::kLeastGain); }
};

std::string verdict(std::span<const Gain> gains) {
  const auto wins = std::ranges::count_if(gains, &Gain::wins);
  const auto losses = std::ranges::count_if(gains, &Gain::loses);
  if (wins == std::ssize(gains)) return "faster at every size measured";
  if (losses == std::ssize(gains)) return "slower at every size measured";
  if (wins + losses == 0) return "a tie at every size measured";
  if (const auto last = gains.last(wins); wins > 0 && std::ranges::all_of(last, &Gain::wins))
    return fmt::format("faster from size {} on", last.front().size);
  return fmt::format("of {} sizes, faster at {}, a tie at {} and slower at {}", gains.size(), wins,
                     std::ssize(gains) - wins - losses, losses);
}

/// Empty if the two share no size.
std::string compare_with_rival(const MatrixResults& results, MatrixOperation operation,
                               std::string_view contender, std::string_view rival) {
  // Two on a GPU have the same transfers.
  const TimingFigure time = is_on_gpu(rival) ? compute_seconds : total_seconds;
  std::vector<Gain> gains;
  for (const MatrixTiming& own : results.rows) {
    if (own.operation != operation || own.contender != contender) continue;
    for (const MatrixTiming& other : results.rows) {
      if (other.operation == operation && other.contender == rival && other.size == own.size)
        gains.push_back({own.size, time(other) / time(own), std::max(own.spread, other.spread)});
    }
  }
  if (gains.empty()) return {};
  const Gain& last = gains.back();
  return fmt::format("{} against {}{}: {}; {} times the speed at size {}, with a spread of {:.0f}%",
                     in_words(contender), in_words(rival),
                     is_on_gpu(rival)       ? ", without transfers"
                     : is_on_gpu(contender) ? ", transfers included"
                                            : "",
                     verdict(gains), format_ratio(last.ratio), last.size, 100 * last.spread);
}

Chart size_chart(const MatrixResults& results, MatrixOperation operation, std::string_view what, ChartAxis y,
                 TimingFigure figure) {
  Chart chart{.title = fmt::format("{} to {}", what, operation_name(operation)),
              .x = {"Rows and columns", true},
              .y = std::move(y)};
  for (int place = 0; place < std::ssize(bench::kContenderNames); ++place) {
    ChartSeries series{.name = std::string(bench::kContenderNames[place]), .colour = place};
    if ((figure == transfer_percent || figure == compute_gigaflops) && !is_on_gpu(series.name)) continue;
    for (const auto& [size, value] : by_size(results, operation, series.name, figure))
      series.points.push_back({static_cast<double>(size), value});
    if (!series.points.empty()) chart.series.push_back(std::move(series));
  }
  return chart;
}

std::string what_auto_does(const bench::MatrixSweep& sweep, MatrixOperation operation) {
  constexpr Index kStep = 100;
  constexpr Index kLargest = 100'000;
  const auto pays = [&]<class T>(const MatrixView<T>& square) {
    return gpu_pays(
        operation == MatrixOperation::multiply ? product_job(square, square) : inverse_job(square, false),
        sweep.threads);
  };
  Index size = kStep;
  while (size < kLargest && !(sweep.float64 ? pays(MatrixView<double>{nullptr, size, size, sweep.batch})
                                            : pays(MatrixView<float>{nullptr, size, size, sweep.batch})))
    size += kStep;
  return fmt::format(
      "These times are for a GPU that is already running. --device auto also counts its start, and so takes "
      "it only from size {} on",
      size);
}

SweepSection operation_section(const bench::MatrixSweep& sweep, const MatrixResults& results,
                               MatrixOperation operation) {
  const std::string name = operation_name(operation);
  SweepSection section{operation == MatrixOperation::multiply ? "Multiply" : "Invert",
                       break_even_sentences(results, operation)};
  section.charts = {
      {name + "-time", size_chart(results, operation, "Time", {"Seconds", true}, total_seconds)},
      {name + "-gflops", size_chart(results, operation, "Speed", {"GFLOP/s", true},
                                    [](const MatrixTiming& row) { return row.gigaflops(); })}};
  Chart transfers = size_chart(results, operation, "Transfers' share of the time", {"Percent", false, 0, 100},
                               transfer_percent);
  if (transfers.series.empty()) return section;
  section.charts.emplace_back(name + "-transfers", std::move(transfers));
  section.charts.emplace_back(name + "-compute", size_chart(results, operation, "Speed, without transfers,",
                                                            {"GFLOP/s", true}, compute_gigaflops));
  section.paragraphs.push_back(what_auto_does(sweep, operation));
  return section;
}

TextTable matrix_table(const MatrixResults& results) {
  TextTable table{
      {"operation", "implementation", "size", "upload_s", "compute_s", "download_s", "error", "spread"}};
  const auto text = [](double value) { return fmt::format("{:.4g}", value); };
  for (const MatrixTiming& row : results.rows) {
    table.push_back({operation_name(row.operation), row.contender, std::to_string(row.size),
                     text(row.seconds.upload), text(row.seconds.compute), text(row.seconds.download),
                     text(row.error), text(row.spread)});
  }
  return table;
}

}  // namespace

std::vector<std::string> break_even_sentences(const MatrixResults& results, MatrixOperation operation) {
  std::vector<std::string> sentences;
  for (const auto& [contender, rival] : {std::pair{"cuda", "cpu"},
                                         {"cublas", "openblas"},
                                         {"cuda", "cublas"},
                                         {"cpu", "openblas"},
                                         {"cpu", "single"},
                                         {"threads", "single"},
                                         {"openmp", "single"}}) {
    if (std::string sentence = compare_with_rival(results, operation, contender, rival); !sentence.empty())
      sentences.push_back(std::move(sentence));
  }
  return sentences;
}

SweepPage matrix_page(const bench::MatrixSweep& sweep, const MatrixResults& results) {
  SweepSection method{
      "Method",
      {fmt::format("Square {} matrices{}, with {} CPU threads. Times are medians of at least five runs after "
                   "a warm-up, and the result of every run was checked. Both operations count as 2n³ "
                   "floating-point operations",
                   sweep.float64 ? "float64" : "float32",
                   sweep.batch > 1 ? fmt::format(" in batches of {}", sweep.batch) : "", sweep.threads)}};
  method.paragraphs.push_back(
      fmt::format("The spread is the distance between the quartiles of the runs' times. A difference within "
                  "it, or within {:.0f}%, is a tie",
                  100 * bench::kLeastGain));
  method.paragraphs.insert(method.paragraphs.end(), results.warnings.begin(), results.warnings.end());
  if (std::ranges::none_of(results.rows, is_on_gpu, &MatrixTiming::contender))
    method.paragraphs.emplace_back(
        "No GPU took part, so transfers have no share and there is no size from which one pays");
  else
    method.paragraphs.emplace_back(
        "A GPU's time is its upload from ordinary memory, its computation, and its download");
  return {"Matrix multiply and inverse",
          {method, operation_section(sweep, results, MatrixOperation::multiply),
           operation_section(sweep, results, MatrixOperation::invert)},
          results.legend,
          results.skips,
          matrix_table(results)};
}

void write_split_files(const std::filesystem::path& folder, const MatrixResults& results,
                       const MatrixTiming& row) {
  const std::map<std::string, const char*> labels{{"single", "SingleThread"},
                                                  {"threads", "MultiThread"},
                                                  {"openmp", "OpenMP"},
                                                  {"cuda", "CUDA"},
                                                  {"cublas", "CUBLAS"}};
  if (!labels.contains(row.contender)) return;
  const auto write = [&](const char* prefix, TimingFigure figure) {
    std::string lines;
    for (const auto& [size, seconds] : by_size(results, row.operation, row.contender, figure))
      lines += fmt::format("{} {:.4g}\n", size, seconds);
    write_file(
        folder / fmt::format("{}{}_{}.csv", prefix,
                             row.operation == MatrixOperation::multiply ? "multiplication" : "inversion",
                             labels.at(row.contender)),
        lines);
  };
  write("", total_seconds);
  if (!is_on_gpu(row.contender)) return;
  write("load_", [](const MatrixTiming& timing) { return timing.seconds.upload; });
  write("read_", [](const MatrixTiming& timing) { return timing.seconds.download; });
}

}  // namespace sprintnn::report
