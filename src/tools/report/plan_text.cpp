#include "tools/report/plan_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/names.hpp"
#include "plan/dependences.hpp"

namespace sprintnn::report {
namespace {

/// In the order of `Place`.
constexpr std::array kPlaceNames{"persistent",    "never stored", "recomputed",
                                 "kept in cache", "streamed",     "discarded"};

std::size_t busy_workers(const Plan& plan, const Group& group) {
  std::set<int> workers;
  for (const TileTask& task : plan.tasks_of(group)) workers.insert(task.worker);
  return workers.size() * group.team;
}

std::string largest_task(const Plan& plan, const Group& group) {
  const Kernel& kernel = plan.first_kernel(group);
  const auto extent = [&](int axis, Index most) {
    return std::min(group.cuts[axis].back().count * kTile, most);
  };
  if (group.kernels.size() > 1) return fmt::format("{} rows", extent(0, kernel.rows));
  const std::string patch = fmt::format("{} x {}", extent(0, kernel.rows), extent(1, kernel.columns));
  return kernel.depth > 1 ? fmt::format("{}, {} deep", patch, extent(2, kernel.depth)) : patch;
}

nlohmann::ordered_json as_objects(const TextTable& table) {
  auto objects = nlohmann::ordered_json::array();
  for (const auto& row : std::span(table).subspan(1)) {
    auto& object = objects.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) object[table.front()[i]] = row[i];
  }
  return objects;
}

}  // namespace

TextTable group_table(const Plan& plan) {
  TextTable table{{"kernel", "tasks", "largest", "workers", "after"}};
  for (const Group& group : plan.groups) {
    std::vector<std::string> after;
    for (const Predecessor before : group.after) {
      if (before.lag == 0) after.push_back(plan.name_of(plan.groups[before.index]));
    }
    table.push_back({plan.name_of(group), std::to_string(group.task_count()), largest_task(plan, group),
                     std::to_string(busy_workers(plan, group)),
                     after.empty() ? "the last step" : fmt::format("{}", fmt::join(after, ", "))});
  }
  return table;
}

TextTable tensor_table(const Plan& plan) {
  TextTable table{{"tensor", "shape", "place", "why"}};
  for (TensorId id = 0; id < std::ssize(plan.graph.tensors); ++id) {
    const Tensor& tensor = plan.graph.tensors[id];
    const Placement& placement = plan.placements[id];
    const std::string planes = tensor.planes > 1 ? fmt::format("{} x ", tensor.planes) : "";
    const std::string reuse = placement.buffer != id ? fmt::format("; it reuses the buffer of {}",
                                                                   plan.graph.tensors[placement.buffer].name)
                                                     : "";
    table.push_back({tensor.name, fmt::format("{}{} x {}", planes, tensor.rows, tensor.columns),
                     kPlaceNames.at(static_cast<std::size_t>(placement.place)), placement.reason + reuse});
  }
  return table;
}

std::vector<std::string> summarize(const Plan& plan, const std::vector<std::string>& notes) {
  std::vector lines{fmt::format("Schedule {}: {} kernels in {} tasks on {} workers.", name_of(plan.schedule),
                                plan.graph.kernels.size(), plan.tasks.size(), plan.workers())};
  for (const Group& group : plan.groups) {
    std::vector<std::string> names(group.kernels.size());
    std::ranges::transform(group.kernels, names.begin(),
                           [&](KernelId id) { return plan.graph.kernels[id].name; });
    if (names.size() > 1)
      lines.push_back(fmt::format("Fused, since each needs only its own rows of the others: {}.",
                                  fmt::join(names, ", ")));
  }
  lines.insert(lines.end(), notes.begin(), notes.end());
  return lines;
}

std::string plan_as_text(const Plan& plan, const std::vector<std::string>& notes) {
  return fmt::format("{}\n\n{}\n{}", fmt::join(summarize(plan, notes), "\n"),
                     columns_of_text(group_table(plan)), columns_of_text(tensor_table(plan)));
}

nlohmann::ordered_json plan_as_json(const Plan& plan, const std::vector<std::string>& notes) {
  return {{"schedule", name_of(plan.schedule)},
          {"workers", plan.workers()},
          {"tasks", plan.tasks.size()},
          {"notes", summarize(plan, notes)},
          {"kernels", as_objects(group_table(plan))},
          {"tensors", as_objects(tensor_table(plan))}};
}

std::string plan_as_dot(const Plan& plan) {
  const KernelGraph& graph = plan.graph;
  std::string text = "digraph step {\n  node [shape=box, style=rounded];\n";
  for (const Group& group : plan.groups) {
    const bool fused = group.kernels.size() > 1;
    if (fused) text += fmt::format("  subgraph cluster_{} {{\n  label=\"fused\";\n", group.kernels.front());
    for (const KernelId id : group.kernels) text += fmt::format("  {};\n", graph.kernels[id].name);
    if (fused) text += "  }\n";
  }
  // Solid edges carry data. Dashed ones only keep a write behind a use of the same memory.
  std::set<std::string> edges;
  for (const auto& [before, after, lag] : find_dependences(graph, plan.placements)) {
    const TensorId tensor = before.access.tensor;
    const bool flows = tensor == after.access.tensor &&
                       std::ranges::count(graph.kernels[before.kernel].writes, tensor, &Access::tensor) > 0;
    if (lag > 0) continue;
    edges.insert(fmt::format("  {} -> {} [label=\"{}\"{}];\n", graph.kernels[before.kernel].name,
                             graph.kernels[after.kernel].name, graph.tensors[tensor].name,
                             flows ? "" : ", style=dashed"));
  }
  return fmt::format("{}{}}}\n", text, fmt::join(edges, ""));
}

}  // namespace sprintnn::report
