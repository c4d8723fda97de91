#include "backend/cuda/paths/conv/operations.hpp"

#include <algorithm>

#include "backend/cuda/paths/conv/sharing.hpp"
#include "backend/cuda/paths/conv/staging.hpp"
#include "backend/cuda/paths/path.hpp"
#include "core/names.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda::conv {
namespace {

std::string slope_type(const Plan& plan, const op::Slope& slope) {
  if (slope.tensor == kNoTensor) return "tiled::Slope::none";
  return plan.is_recomputed(slope.tensor) ? "tiled::Slope::recomputed" : "tiled::Slope::stored";
}

std::string activation_type(const UnaryFunction& function, Precision precision) {
  return formula_type(function, precision == Precision::bf16 ? "rough" : "formula");
}

std::string layer_type(int layer) { return fmt::format("Layer{}", layer); }

void describe_axis(SourceText& text, char name, const Slide& slide, int in, int out, bool padded) {
  text.line(
      "  struct {} {{ static constexpr int kIn = {}, kOut = {}, kSize = {}, kStride = {}, kDilation = {}, "
      "kBefore = {}; }};",
      name, in, out, slide.size, slide.stride, slide.dilation, padded ? 0 : slide.pad_before);
}

std::string forward_type(const Plan& plan, const op::SlideWindow& slide, const Load& load) {
  const LayerShape& layer = plan.graph.shapes.layers[slide.layer];
  const std::string name = layer_type(slide.layer);
  const std::string epilogue =
      fmt::format("Epilogue<{}, {}>", name, slide.slope != kNoTensor && !plan.is_recomputed(slide.slope));
  if (!layer.has_weights())
    return fmt::format("Pool<{}, {}, {}>", name, layer.kind == LayerKind::max_pool, epilogue);
  const Index sites = plan.graph.tensors[slide.output].maps.positions();
  if (slide.pool)
    return fmt::format("StagedConvolveAndPool<{}, {}>", name,
                       staged_shape(load, layer.outputs, layer.inputs, 4 * sites, true));
  if (is_staged(plan, slide.layer))
    return fmt::format("StagedConvolve<{}, {}, {}>", name,
                       staged_shape(load, layer.outputs, layer.inputs, sites), epilogue);
  return fmt::format("Convolve<{}, {}>",
                     product_type("ForwardTerms<" + name + ">", load, layer.outputs, 1, sites), epilogue);
}

std::string backward_type(const Plan& plan, const op::SlideWindowBackward& slide, const Load& load) {
  const LayerShape& layer = plan.graph.shapes.layers[slide.layer];
  const std::string name = layer_type(slide.layer);
  const std::string slope = slope_type(plan, slide.slope);
  const MapShape& out = plan.graph.tensors[slide.delta].maps;
  const auto overlaps = [](const Slide& axis, int outputs) { return outputs > 1 && axis.size > axis.stride; };
  if (layer.kind == LayerKind::max_pool && !overlaps(layer.window.y, out.height) &&
      !overlaps(layer.window.x, out.width))
    return fmt::format("ScatterToLargest<{}, {}>", name, slope);
  if (!layer.has_weights())
    return fmt::format("PoolBackward<{}, {}, {}>", name, layer.kind == LayerKind::max_pool, slope);
  const auto [channels, height, width] = plan.graph.tensors[slide.input_delta].maps;
  if (is_staged(plan, slide.layer)) {
    const std::string shape =
        staged_shape(load, channels, Index{layer.window.taps()} * layer.outputs, Index{height} * width);
    return fmt::format("StagedConvolveBackward<{}, {}, {}>", name, shape, slope);
  }
  const int down = layer.window.y.stride;
  const int across = layer.window.x.stride;
  const std::string product = product_type("BackwardTerms<" + name + ">", load, channels,
                                           Index{std::min(down, height)} * std::min(across, width),
                                           Index{ceil_div(height, down)} * ceil_div(width, across));
  return fmt::format("ConvolveBackward<{}, {}, {}>", product, name, slope);
}

std::string pad_type(const Plan& plan, const op::Pad& pad) {
  const MapShape& from = plan.graph.tensors[pad.input].maps;
  const MapShape& to = plan.graph.tensors[pad.output].maps;
  const Window& window = plan.graph.shapes.layers[pad.layer].window;
  const int sign = to.size() > from.size() ? 1 : -1;
  return fmt::format("Pad<{}, {}, {}, {}, {}>", maps_type(from), maps_type(to), sign * window.y.pad_before,
                     sign * window.x.pad_before, slope_type(plan, pad.slope));
}

std::string gradient_task_type(const Plan& plan, const Group& group, int layer, const Load& load) {
  const Precision precision = load.precision;
  const auto longest = [&](int axis) { return group.cuts[axis].back().count; };
  if (is_staged(plan, layer)) {
    const std::string grid =
        staged_gradient_grid(load, static_cast<int>(longest(0)), static_cast<int>(longest(1)));
    return fmt::format("Staged<GradientTask<StagedGradient<{}, {}, {}>>>", formula_name(name_of(precision)),
                       layer_type(layer), grid);
  }
  const Index columns = longest(1) - (group.cuts[1].size() == 1 ? 1 : 0);
  return fmt::format("GradientTask<{}>",
                     gradient_type(layer_type(layer), load, static_cast<int>(longest(0)),
                                   static_cast<int>(columns), longest(2) * packs_in_tile(precision)));
}

}  // namespace

Roles roles_of(const Plan& plan, const Kernel& kernel) {
  const auto down = [&](TensorId first, TensorId second, TensorId result, const op::Slope& slope, int layer) {
    return Roles{first, second, result, plan.read_in_place_of(slope.tensor), layer, slope.gate};
  };
  return std::visit(
      Overloaded{[](const op::Combine& o) { return Roles{o.left, o.right, o.result}; },
                 [](const op::Activate& o) {
                   return Roles{o.input, kNoTensor, o.output, o.slope, kNoLayer, o.dropout};
                 },
                 [&](const op::Relayout& o) { return down(o.input, kNoTensor, o.output, o.slope, kNoLayer); },
                 [&](const op::Pad& o) { return down(o.input, kNoTensor, o.output, o.slope, o.layer); },
                 [&](const op::SlideWindow& o) {
                   return Roles{o.input, kNoTensor, o.output,
                                plan.is_recomputed(o.slope) ? kNoTensor : o.slope, o.layer};
                 },
                 [&](const op::SlideWindowBackward& o) {
                   return down(o.delta, o.input, o.input_delta, o.slope, o.layer);
                 },
                 [](const op::ConvolutionGradient& o) {
                   return Roles{o.input, o.delta, o.parts, kNoTensor, o.layer};
                 },
                 [&](const auto&) -> Roles { fail_unknown_kernel(kernel, PathKind::tiled); }},
      kernel.operation);
}

bool stages_operands(const Plan& plan, const Kernel& kernel) {
  return is_one_of<op::SlideWindow, op::SlideWindowBackward, op::ConvolutionGradient>(kernel) &&
         is_staged(plan, roles_of(plan, kernel).layer);
}

void describe_layers(SourceText& text, const Plan& plan, Precision precision) {
  text.include("conv");
  text.line("namespace sprintnn::cuda::conv {{");
  for (const Kernel& kernel : plan.graph.kernels) {
    const auto* slide = std::get_if<op::SlideWindow>(&kernel.operation);
    if (slide == nullptr) continue;
    const LayerShape& layer = plan.graph.shapes.layers[slide->layer];
    const MapShape& in = plan.graph.tensors[slide->input].maps;
    const MapShape& out = layer.gives;
    text.line("struct {} {{\n  using Activation = {};", layer_type(slide->layer),
              activation_type(slide->activation, precision));
    text.line("  static constexpr int kIndex = {}, kChannels = {}, kFilters = {};", slide->layer, in.channels,
              out.channels);
    text.line("  static constexpr float kDropout = {:a}F;", slide->dropout);
    text.line("  static constexpr bool kCountsPadding = {};", layer.window.counts_padding);
    const bool padded = layer.has_weights() && !is_staged(plan, slide->layer);
    describe_axis(text, 'Y', layer.window.y, in.height, out.height, padded);
    describe_axis(text, 'X', layer.window.x, in.width, out.width, padded);
    text.line("}};");
  }
  text.line("}}");
}

std::string maps_type(const MapShape& maps) {
  return fmt::format("Spot<{}, {}, {}>", maps.channels, maps.height, maps.width);
}

std::string operation_type(const Plan& plan, const Kernel& kernel, const Load& load) {
  return std::visit(
      Overloaded{
          [&](const op::Relayout& o) {
            const MapShape& to = plan.graph.tensors[o.output].maps;
            return to.empty() ? fmt::format("ToRows<{}>", maps_type(plan.graph.tensors[o.input].maps))
                              : fmt::format("FromRows<{}, {}>", maps_type(to), slope_type(plan, o.slope));
          },
          [&](const op::Pad& o) { return pad_type(plan, o); },
          [&](const op::SlideWindow& o) { return forward_type(plan, o, load); },
          [&](const op::SlideWindowBackward& o) { return backward_type(plan, o, load); },
          [&](const op::ConvolutionGradient& o) {
            return gradient_type(layer_type(o.layer), load, static_cast<int>(tiles_in(kernel.rows)),
                                 static_cast<int>(tiles_in(kernel.columns - 1)), load.packs * kernel.repeats);
          },
          [&](const op::Combine& o) {
            return fmt::format("CombineMaps<{}, {}>", formula_type(o.function), kernel.columns);
          },
          [&](const op::Activate& o) {
            return fmt::format(
                "ActivateMaps<{}, {}, {}, {}, {}>", activation_type(o.activation, load.precision),
                maps_type(plan.graph.tensors[o.output].maps), o.stream, o.dropout > 0, o.slope != kNoTensor);
          },
          [&](const auto&) -> std::string { fail_unknown_kernel(kernel, PathKind::tiled); }},
      kernel.operation);
}

std::string routine_type(const Plan& plan, const Group& group, Precision precision, const Target& target) {
  const Kernel& kernel = plan.first_kernel(group);
  // Beside the persistent kernel's other routines, ptxas would wait for each wgmma before it starts the next.
  const bool has_wgmma = target.hopper && precision == Precision::bf16 && plan.schedule != Schedule::tiles;
  const Load load{precision, tiled::kComputeWarps, group.cuts[0].back().count * packs_in_tile(precision),
                  std::ssize(group.cuts[1]), has_wgmma};
  if (const auto* shift = std::get_if<op::Shift>(&kernel.operation))
    return fmt::format("Shift<{}, {}>", maps_type(plan.graph.shapes.picture), shift->most);
  if (const auto* apply = std::get_if<op::Apply>(&kernel.operation))
    return !plan.graph.shapes.layers[apply->layer].slides_a_window()
               ? ""
               : fmt::format("ApplyToFilters<{}, {}, {}>", formula_type(apply->optimizer),
                             layer_type(apply->layer), plan.graph.tensors[apply->parts].planes);
  if (const auto* gradient = std::get_if<op::ConvolutionGradient>(&kernel.operation))
    return gradient_task_type(plan, group, gradient->layer, load);
  if (!is_on_maps(plan.graph, kernel)) return "";
  const std::string task = fmt::format("MapTask<{}>", operation_type(plan, kernel, load));
  return stages_operands(plan, kernel) ? fmt::format("Staged<{}>", task) : task;
}

}  // namespace sprintnn::cuda::conv
