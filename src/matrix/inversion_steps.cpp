#include "matrix/inversion_steps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace sprintnn {
namespace {

using StepKind = InversionStep::Kind;

/// What an element costs beyond its products, in multiply-adds at a product's pace.
constexpr Index kCopyCost = 24;
constexpr Index kPivotCost = 32;

Index step_cost(const InversionShape& shape, const InversionStep& step) {
  const Index elements = step.rows.count * shape.size;
  switch (step.kind) {
    case StepKind::weigh:
      return shape.blocks() * shape.size * kCopyCost;
    case StepKind::panel:
      return elements * (step.rows.count * 3 / 2 + kPivotCost);
    case StepKind::update:
      return elements * step.panel.count;
    default:
      return elements * kCopyCost;
  }
}

TensorId add_tensors(KernelGraph& graph, std::string_view name, Index count) {
  const auto first = static_cast<TensorId>(graph.tensors.size());
  for (Index i = 0; i < count; ++i)
    graph.tensors.push_back({fmt::format("{}{}", name, i), kTile, kTile, 1, true});
  return first;
}

}  // namespace

std::vector<InversionStep> inversion_steps(const InversionShape& shape) {
  std::vector<InversionStep> steps;
  const auto rows_from = [&](Index first, Index most) {
    return Range{first, std::min(most, shape.size - first)};
  };
  const auto add_blocks = [&](StepKind kind, Index first, Index end, Range panel, int buffer) {
    for (; first < end; first += shape.step_rows)
      steps.push_back({kind, {first, std::min(shape.step_rows, end - first)}, panel, buffer});
  };

  add_blocks(StepKind::load, 0, shape.size, {}, 0);
  steps.push_back({StepKind::weigh});
  Range panel = rows_from(0, shape.panel_rows);
  steps.push_back({StepKind::panel, panel, panel, 0});
  for (int buffer = 0; panel.count > 0; buffer = (buffer + 1) % kPanelBuffers) {
    const Range next = rows_from(panel.end(), shape.panel_rows);
    add_blocks(StepKind::update, next.first, next.end(), panel, buffer);
    if (next.count > 0) steps.push_back({StepKind::panel, next, next, (buffer + 1) % kPanelBuffers});
    add_blocks(StepKind::update, next.end(), shape.size, panel, buffer);
    add_blocks(StepKind::update, 0, panel.first, panel, buffer);
    panel = next;
  }
  add_blocks(StepKind::store, 0, shape.size, {}, 0);
  return steps;
}

KernelGraph inversion_graph(const InversionShape& shape, const std::vector<InversionStep>& steps) {
  constexpr std::array kStepNames{"load", "weigh", "panel", "update", "store"};
  KernelGraph graph;
  const TensorId rows = add_tensors(graph, "rows", shape.blocks());
  const TensorId sums = add_tensors(graph, "sums", shape.blocks());
  const TensorId buffers = add_tensors(graph, "packed", kPanelBuffers);
  // The weights, and the pivots so far. A panel's own pivots travel with its buffer.
  const TensorId pivots = add_tensors(graph, "pivots", 1);

  for (const InversionStep& step : steps) {
    Kernel& kernel = graph.kernels.emplace_back();
    const auto add_blocks = [&](std::vector<Access>& accesses, TensorId tensors) {
      for (Index first = step.rows.first; first < step.rows.end(); first += shape.block_rows)
        accesses.push_back({tensors + static_cast<int>(first / shape.block_rows)});
    };
    kernel.name = kStepNames.at(static_cast<std::size_t>(step.kind));
    kernel.rows = kernel.columns = kTile;
    kernel.depth = ceil_div(step_cost(shape, step), kTileArea);
    switch (step.kind) {
      case StepKind::load:
        add_blocks(kernel.writes, rows);
        add_blocks(kernel.writes, sums);
        break;
      case StepKind::weigh:
        for (int i = 0; i < shape.blocks(); ++i) kernel.reads.push_back({sums + i});
        kernel.writes = {{pivots}};
        break;
      case StepKind::panel:
        add_blocks(kernel.reads, rows);
        kernel.reads.push_back({pivots});
        kernel.writes = kernel.reads;
        kernel.writes.push_back({buffers + step.buffer});
        break;
      case StepKind::update:
        // The planner prefers the worker that holds a kernel's first input.
        add_blocks(kernel.reads, rows);
        kernel.writes = kernel.reads;
        kernel.reads.push_back({buffers + step.buffer});
        break;
      case StepKind::store:
        add_blocks(kernel.reads, rows);
        kernel.reads.push_back({pivots});
        add_blocks(kernel.writes, sums);
        break;
    }
  }
  return graph;
}

}  // namespace sprintnn
