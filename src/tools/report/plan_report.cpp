#include "tools/report/plan_report.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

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

/// Of the tensors that a group's kernels read or write, and that are stored.
double stored_bytes(const Plan& plan, const Group& group, Precision precision) {
  std::map<TensorId, double> bytes;
  for (const KernelId id : group.kernels) {
    const Kernel& kernel = plan.graph.kernels[id];
    for (const std::vector<Access>* accesses : {&kernel.reads, &kernel.writes}) {
      for (const Access& access : *accesses) {
        const TensorId stored = plan.read_in_place_of(access.tensor);
        if (plan.placements[stored].place == Place::on_chip) continue;
        const Tensor& tensor = plan.graph.tensors[stored];
        const Index rows = access.scattered ? std::min(tensor.rows, plan.graph.batch()) : tensor.rows;
        const int number_bytes = precision == Precision::bf16 && !tensor.persistent ? 2 : 4;
        bytes[stored] = static_cast<double>(rows * tensor.columns * tensor.planes * number_bytes);
      }
    }
  }
  double sum = 0;
  for (const auto& [tensor, own] : bytes) sum += own;
  return sum;
}

double flops(const Plan& plan, const Group& group) {
  double sum = 0;
  for (const KernelId id : group.kernels) {
    if (plan.graph.kernels[id].depth > 1) sum += 2 * plan.graph.kernels[id].multiply_adds();
  }
  return sum;
}

TextTable kernel_table(const MeasuredSchedule& measured, Precision precision) {
  const Plan& plan = measured.plan;
  TextTable table{{"kernel", "µs", "kB", "GB/s", "MFLOP", "GFLOP/s"}};
  for (int index = 0; index < std::ssize(plan.groups); ++index) {
    const Group& group = plan.groups[index];
    Timeline own;
    std::ranges::copy_if(measured.timeline, std::back_inserter(own),
                         [&](const TaskTime& task) { return task.group == index; });
    const double time = length_of(own);
    const double bytes = stored_bytes(plan, group, precision);
    const double work = flops(plan, group);
    const auto rate = [&](double amount) {
      return time > 0 && amount > 0 ? fmt::format("{:.1f}", amount / time / 1e3) : "";
    };
    table.push_back({plan.name_of(group), own.empty() ? "" : fmt::format("{:.1f}", time),
                     fmt::format("{:.1f}", bytes / 1e3), rate(bytes),
                     work > 0 ? fmt::format("{:.2f}", work / 1e6) : "", rate(work)});
  }
  return table;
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
  svg += fmt::format(R"(<path d="M{:.1f} 0v{}" stroke="currentColor" stroke-dasharray="4"/>)",
                     kLeft + measured.microseconds * scale, height);
  svg += "</svg>\n<p>";
  for (int group = 0; group < std::ssize(measured.plan.groups); ++group) {
    svg += fmt::format(R"(<span class="key"><i style="background:{}"></i>{}</span>)", colour_of(group),
                       escape(measured.plan.name_of(measured.plan.groups[group])));
  }
  return svg + "</p>\n";
}

}  // namespace

double length_of(const Timeline& timeline) {
  return timeline.empty() ? 0 : std::ranges::max(timeline, {}, &TaskTime::end).end - start_of(timeline);
}

std::string plan_report(const MeasuredStep& step, std::span<const MeasuredSchedule> schedules,
                        Schedule chosen) {
  TextTable overview{{"schedule", "µs a step", "speed-up", "µs in the timeline", "tasks", ""}};
  double longest = 1e-3;
  for (const MeasuredSchedule& measured : schedules) {
    const double traced = length_of(measured.timeline);
    longest = std::max({longest, traced, measured.microseconds});
    overview.push_back(
        {std::string(name_of(measured.plan.schedule)), fmt::format("{:.1f}", measured.microseconds),
         fmt::format("{:.2f}×", schedules.front().microseconds / measured.microseconds),
         traced > 0 ? fmt::format("{:.1f}", traced) : "", std::to_string(measured.plan.tasks.size()),
         measured.plan.schedule == chosen ? "chosen" : ""});
  }
  std::string body = html_paragraphs({fmt::format("The network: {}.", fmt::join(step.layers, "; ")),
                                      fmt::format("One training step, measured on {}.", step.device)});
  body += html_table(overview);
  body += html_paragraphs(
      {"The timelines share one scale. Each shows the traced step whose length came nearest to the time "
       "without tracing, "
       "which the dashed line marks. A bar is a task, from the arrival of its operands to its end; the gaps "
       "are waits and launches.",
       "A kernel's time runs from its first task's start to its last one's end, so kernels that overlap add "
       "up to more than the step. "
       "Its bytes count each stored tensor that it uses once, and its FLOP count the products."});
  for (const MeasuredSchedule& measured : schedules) {
    body += fmt::format("<h2>{}</h2>\n", name_of(measured.plan.schedule));
    body += html_paragraphs(summarize(measured.plan, measured.notes));
    body += measured.timeline.empty()
                ? "<p>There is no timeline, since these kernels do not report their tasks.</p>\n"
                : timeline_chart(measured, longest);
    body += html_table(kernel_table(measured, step.precision));
    body += fmt::format("<details><summary>Tasks and tensors</summary>\n{}{}</details>\n",
                        html_table(group_table(measured.plan)), html_table(tensor_table(measured.plan)));
  }
  return html_page("Schedules of " + step.title, body);
}

}  // namespace sprintnn::report
