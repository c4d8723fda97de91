#include "tools/report/plan_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/names.hpp"
#include "formats/html/chart_scale.hpp"
#include "formats/html/html.hpp"
#include "tools/report/plan_text.hpp"

namespace sprintnn::report {
namespace {

constexpr double kWidth = 1000;
constexpr double kLeft = 70;
constexpr double kRight = 25;
constexpr double kAxisHeight = 24;
constexpr int kMostTimeTicks = 10;
/// Beyond this many, bars go without their tooltips, which would make the page slow.
constexpr std::size_t kMostTooltips = 4000;

/// Hues a golden angle apart, so that neighbouring kernels differ.
std::string colour_of(int group) {
  return fmt::format("hsl({:.0f} 62% 52%)", std::fmod(210 + 137.5 * group, 360));
}

double start_of(const Timeline& timeline) { return std::ranges::min(timeline, {}, &TaskTime::start).start; }
double length_of(const Timeline& timeline) {
  return timeline.empty() ? 0 : std::ranges::max(timeline, {}, &TaskTime::end).end - start_of(timeline);
}

std::string timeline_chart(const MeasuredSchedule& measured, double axis_length) {
  const Timeline& timeline = measured.timeline;
  const int workers = std::ranges::max(timeline, {}, &TaskTime::worker).worker + 1;
  const double lane = std::clamp(264.0 / workers, 2.0, 22.0);
  const double height = lane * workers;
  const double scale = (kWidth - kLeft - kRight) / axis_length;
  std::string svg =
      fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Tasks by worker and time">)", kWidth,
                  height + kAxisHeight);
  const double step = round_number_above(axis_length / kMostTimeTicks);
  for (int tick = 0; tick * step <= axis_length; ++tick) {
    svg += fmt::format(
        R"(<path d="M{0:.1f} 0v{1}" stroke="#8884"/><text x="{0:.1f}" y="{2}" text-anchor="middle">{3:g} µs</text>)",
        kLeft + tick * step * scale, height, height + 16, tick * step);
  }
  for (int worker = 0; worker < workers; worker += static_cast<int>(std::ceil(20 / lane))) {
    svg += fmt::format(R"(<text x="0" y="{:.1f}">worker {}</text>)",
                       worker * lane + std::max(10.0, lane / 2 + 4), worker);
  }
  const double origin = start_of(timeline);
  for (const TaskTime& task : timeline) {
    const std::string tooltip =
        timeline.size() > kMostTooltips
            ? ""
            : fmt::format("<title>{}: {:.2f} µs</title>",
                          escape(measured.plan.name_of(measured.plan.groups[task.group])),
                          task.end - task.start);
    svg += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}">{}</rect>)",
                       kLeft + (task.start - origin) * scale, task.worker * lane,
                       std::max(0.3, (task.end - task.start) * scale), lane < 4 ? lane : lane - 2,
                       colour_of(task.group), tooltip);
  }
  svg += "</svg>\n<p>";
  for (int group = 0; group < std::ssize(measured.plan.groups); ++group) {
    svg += fmt::format(R"(<span class="key"><i style="background:{}"></i>{}</span>)", colour_of(group),
                       escape(measured.plan.name_of(measured.plan.groups[group])));
  }
  return svg + "</p>\n";
}

}  // namespace

std::string plan_report(const std::string& title, const std::string& device,
                        std::span<const MeasuredSchedule> schedules, Schedule chosen) {
  TextTable overview{{"schedule", "µs a step", "speed-up", "tasks", ""}};
  double longest = 1e-3;
  for (const MeasuredSchedule& measured : schedules) {
    longest = std::max(longest, length_of(measured.timeline));
    overview.push_back(
        {std::string(name_of(measured.plan.schedule)), fmt::format("{:.1f}", measured.microseconds),
         fmt::format("{:.2f}×", schedules.front().microseconds / measured.microseconds),
         std::to_string(measured.plan.tasks.size()), measured.plan.schedule == chosen ? "chosen" : ""});
  }
  std::string body = fmt::format(
      "<p>One training step, measured on {}.</p>\n{}<p>The timelines share one scale. A bar is a task, from "
      "the arrival of its operands to its end; the gaps are waits and launches. Tracing slows a step "
      "slightly.</p>\n",
      escape(device), html_table(overview));
  for (const MeasuredSchedule& measured : schedules) {
    body += fmt::format("<h2>{}</h2>\n", name_of(measured.plan.schedule));
    body += html_paragraphs(summarize(measured.plan, measured.notes));
    body += measured.timeline.empty()
                ? "<p>There is no timeline, since cuBLASLt does not show its tasks.</p>\n"
                : timeline_chart(measured, longest);
    body += fmt::format("<details><summary>Kernels and tensors</summary>\n{}{}</details>\n",
                        html_table(group_table(measured.plan)), html_table(tensor_table(measured.plan)));
  }
  return html_page("Schedules of " + title, body);
}

}  // namespace sprintnn::report
