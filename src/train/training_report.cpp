#include "train/training_report.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/names.hpp"
#include "core/text.hpp"
#include "data/summary.hpp"
#include "formats/html/chart.hpp"
#include "formats/html/class_figures.hpp"
#include "formats/html/html.hpp"
#include "model/metrics_text.hpp"
#include "net/description.hpp"
#include "train/probability_plots.hpp"

namespace sprintnn {
namespace {

using report::escape;

const char* error_name(const TrainingData& data) {
  if (data.targets.task() != Task::regress) return "log loss";
  return data.targets.power ? "deviance" : data.targets.quantiles.empty() ? "RMSE" : "pinball loss";
}

std::string held_out_rows(const TrainingData& data, const Metrics& metrics) {
  const std::string rows = count_of(static_cast<Index>(metrics.rows), "row");
  if (data.validation_rows > 0)
    return "the " + rows + " of the validation data, which the count below includes";
  if (data.table.roles.split_by == SplitBy::time)
    return "the newest " + rows +
           ". The saved model was then trained again on all the rows, and this page shows it before that";
  return fmt::format("{} held out{}, each predicted by networks that did not learn from it", rows,
                     data.table.roles.split_by == SplitBy::group ? " in whole groups" : "");
}

std::string overview(const TrainingData& data, std::span<const TrainedMember> members,
                     const std::optional<Metrics>& metrics) {
  std::string html;
  if (metrics) {
    html += fmt::format("<p>The score is <b>{}</b> on {}.</p>\n", format_metrics(*metrics),
                        held_out_rows(data, *metrics));
    html += report::html_paragraphs({format_baseline(*metrics, data.targets.classes)}, ".");
    if (const auto warning = baseline_warning(*metrics, data.targets.classes))
      html += fmt::format("<p><b>{}.</b></p>\n", escape(*warning));
  }
  std::vector<std::string> lines = summarize(data.table);
  lines.insert(lines.end(), data.table.notes.begin(), data.table.notes.end());
  html += report::html_paragraphs(lines, ".");
  report::TextTable rows{
      {"Network", "Layers", "Rate", "Decay", "Epoch kept", fmt::format("Held-out {}", error_name(data))}};
  for (const auto& [job, result] : members) {
    rows.push_back(
        {std::to_string(rows.size()), fmt::format("{}", fmt::join(describe_layers(job.network), "; ")),
         fmt::format("{:g}", job.schedule.peak_rate), fmt::format("{:g}", job.schedule.weight_decay),
         fmt::format("{} of {}", result.kept.epoch, result.history.back().epoch),
         result.kept.error ? fmt::format("{:.5g}", *result.kept.error) : ""});
  }
  return html + fmt::format("<details><summary>{} of {} inputs</summary>\n{}</details>\n",
                            count_of(std::ssize(members), "network"), members.front().job.network.inputs(),
                            report::html_table(rows));
}

std::string learning_curves(const TrainingData& data, std::span<const TrainedMember> members,
                            const std::optional<Metrics>& metrics) {
  constexpr std::size_t kMostCurves = 8;
  constexpr std::size_t kMostPoints = 200;
  report::Chart training{.title = "Training loss",
                         .x = {"epoch"},
                         .y = {fmt::format("{} loss", name_of(data.loss.kind))},
                         .height = 300};
  report::Chart held_out{
      .title = "Error on held-out rows", .x = {"epoch"}, .y = {error_name(data)}, .height = 300};
  for (std::size_t i = 0; i < std::min(members.size(), kMostCurves); ++i) {
    const std::string name = members.size() > 1 ? fmt::format("network {}", i + 1) : "";
    training.series.push_back({name});
    held_out.series.push_back({name});
    const std::vector<EpochRecord>& history = members[i].result.history;
    for (std::size_t at = 0; at < history.size(); ++at) {
      const auto& [epoch, loss, error] = history[at];
      const bool kept = epoch == members[i].result.kept.epoch;
      if (!kept && !(error && members[i].job.epochs_per_check > 1) &&
          at % ceil_div(history.size(), kMostPoints) != 0)
        continue;
      training.series.back().points.push_back({static_cast<double>(epoch), loss, kept});
      if (error) held_out.series.back().points.push_back({static_cast<double>(epoch), *error, kept});
    }
  }
  if (metrics) {
    const double constant = error_of(metrics->baseline);
    held_out.series.push_back(
        {.name = "baseline",
         .points = {{1, constant},
                    {static_cast<double>(members.front().result.history.back().epoch), constant}},
         .style = report::ChartSeries::Style::dashed});
  }
  return fmt::format(
             "<h2>Learning curves</h2>\n<p>A ring marks the epoch that was kept{}.</p>\n",
             data.metric == Metric::automatic ? "" : fmt::format(", by {}", metric_in_words(data.metric))) +
         report::inline_svg(training) +
         (held_out.series.front().points.empty() ? "" : report::inline_svg(held_out));
}

std::string mistakes_table(const std::vector<std::string>& classes, const std::vector<Confusion>& pairs) {
  constexpr std::size_t kMostMistakes = 20;
  report::TextTable rows{{"Actual", "Predicted", "Rows"}};
  for (const auto& [actual, predicted, count] : report::commonest_mistakes(pairs, kMostMistakes))
    rows.push_back({classes[actual], classes[predicted], std::to_string(count)});
  return "<h2>The commonest mistakes</h2>\n" + report::html_table(rows);
}

std::string confusion_matrix(const std::vector<std::string>& classes, const std::vector<Confusion>& pairs) {
  constexpr std::size_t kMostClassesShown = 26;
  if (classes.size() > kMostClassesShown) return mistakes_table(classes, pairs);
  const auto counts = report::full_matrix(classes.size(), pairs);

  constexpr std::string_view kCell = "text-align:right;padding:.3em .8em";
  std::string html =
      "<h2>Confusion matrix</h2>\n<p>Actual classes down, predicted across. Shading is the share of the "
      "actual class.</p>\n<table><tr><th></th>";
  for (const std::string& name : classes)
    html += fmt::format("<th style=\"{}\">{}</th>", kCell, escape(printable(name)));
  html += fmt::format("<th style=\"{}\">Recall</th></tr>\n", kCell);
  for (std::size_t actual = 0; actual < classes.size(); ++actual) {
    const double total = std::max(1.0, std::accumulate(counts[actual].begin(), counts[actual].end(), 0.0));
    html += fmt::format("<tr><th>{}</th>", escape(printable(classes[actual])));
    for (std::size_t predicted = 0; predicted < classes.size(); ++predicted) {
      html += fmt::format("<td style=\"{};background:rgb({}/{:.2f})\">{}</td>", kCell,
                          actual == predicted ? "60 130 200" : "225 100 50",
                          0.6 * static_cast<double>(counts[actual][predicted]) / total,
                          counts[actual][predicted]);
    }
    html += fmt::format("<td style=\"{}\">{:.1f}%</td></tr>\n", kCell,
                        100 * static_cast<double>(counts[actual][actual]) / total);
  }
  return html + "</table>\n";
}

std::string label_table(const TrainingData& data, const ScoredRows& scored) {
  Scorer scorer(data.targets);
  scorer.add(data.table, data.encoded, scored);
  const auto share = [](std::optional<double> value) { return value ? fmt::format("{:.4f}", *value) : ""; };
  report::TextTable rows{
      {"Label", "Accuracy", "Baseline's accuracy", "Log loss", "AUC", "Average precision"}};
  for (const Metrics& label : scorer.metrics_by_target()) {
    rows.push_back({printable(data.targets.names[rows.size() - 1]), share(label.accuracy),
                    share(label.baseline.accuracy), share(label.log_loss), share(label.auc),
                    share(label.average_precision)});
  }
  return "<h2>Each label</h2>\n" + report::html_table(rows);
}

std::string residual_plots(const TrainingData& data, const ScoredRows& scored) {
  const Table& table = data.table;
  constexpr std::size_t kMostDots = 1500;
  constexpr std::size_t kMostPlots = 6;
  const std::size_t targets = table.targets.size();
  std::string html =
      "<h2>Residuals</h2>\n<p>A sample of the held-out rows. Above the line, the prediction was too "
      "low.</p>\n";
  for (std::size_t target = 0; target < std::min(targets, kMostPlots); ++target) {
    const std::size_t column = data.targets.central_column(target);
    report::ChartSeries dots{.style = report::ChartSeries::Style::scatter};
    for (std::size_t i = 0; i < scored.rows.size(); i += ceil_div(scored.rows.size(), kMostDots)) {
      const double predicted =
          scored.values[i * data.targets.columns().size() + column] + data.targets.offset(column);
      dots.points.push_back({predicted, table.targets[target].numbers[scored.rows[i]] - predicted});
    }
    const auto [left, right] = std::ranges::minmax(dots.points, {}, &report::ChartPoint::x);
    const report::ChartSeries zero{.points = {{left.x, 0}, {right.x, 0}},
                                   .style = report::ChartSeries::Style::dashed};
    html += report::inline_svg({.title = data.targets.columns()[column],
                                .x = {"predicted"},
                                .y = {"actual − predicted"},
                                .series = {dots, zero}});
  }
  return html;
}

std::string importance_table(const TrainingData& data, std::span<const TrainedMember> members,
                             std::span<const double> growth) {
  constexpr std::size_t kMostBars = 30;
  const Table& table = data.table;
  if (growth.empty()) return "";
  std::vector<int> order(growth.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int feature) { return growth[feature]; });
  order.resize(std::min(order.size(), kMostBars));
  const double greatest = growth[order.front()];
  const int decimals = greatest > 0 ? std::max(0, 3 - static_cast<int>(std::floor(std::log10(greatest)))) : 4;
  std::string html = fmt::format(
      "<h2>Feature importance</h2>\n<p>How much the {} grows when one column's values are shuffled among the "
      "{} rows.</p>\n"
      "<table style=\"width:100%\">\n",
      error_name(data), members.front().job.rows.held_out.count > 0 ? "held-out" : "training");
  for (const int feature : order) {
    html += fmt::format(
        "<tr><td>{}</td><td style=\"text-align:right\">{:.{}f}</td><td style=\"width:60%\"><div "
        "style=\"height:.9em;width:{:.1f}%;background:rgb(60 130 200)\"></div></td></tr>\n",
        escape(printable(table.header.name(table.roles.features[feature]))), growth[feature], decimals,
        growth[feature] > 0 ? 100 * growth[feature] / greatest : 0);
  }
  return html + "</table>\n";
}

}  // namespace

std::string training_report(const TrainingData& data, std::span<const TrainedMember> members,
                            const ScoredRows& held_out, std::span<const double> importances) {
  std::optional<Metrics> metrics;
  if (!held_out.rows.empty()) metrics = measure(data.targets, data.table, data.encoded, held_out);
  std::string body = overview(data, members, metrics) + learning_curves(data, members, metrics);
  if (!metrics) {
    body += "<p>No rows were held out, so there are no errors to show; --validation sets some aside.</p>\n";
  } else if (data.targets.task() == Task::classify) {
    body += confusion_matrix(data.targets.classes, metrics->confusion);
    if (metrics->auc) body += roc_plot(data, held_out);
    body += calibration_plot(data, held_out);
  } else if (data.targets.task() == Task::multilabel) {
    body += label_table(data, held_out);
  } else {
    body += residual_plots(data, held_out);
  }
  return report::html_page(fmt::format("Predicting {}", fmt::join(data.targets.names, ", ")),
                           body + importance_table(data, members, importances));
}

}  // namespace sprintnn
