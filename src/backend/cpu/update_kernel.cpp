// Updates a patch of weights. Each tile's gradient is summed over the batch in a fixed order and consumed at
// once, and the new weights are left packed for both passes.
#include <limits>
#include <stdexcept>
#include <type_traits>

#include "backend/cpu/tile_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/update_kernel.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/product-inl.hpp"
#include "backend/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

struct StateTile {
  float* weights;
  float* first;
  float* second;

  /// `find(part)` gives the place in each part.
  template <class Find>
  explicit StateTile(Find find)
      : weights(find(State::weights)),
        first(find(State::first_moments)),
        second(find(State::second_moments)) {}
};

template <class Formula>
struct Advance {
  static void run(StateTile tile, const float* gradient, int count, StepValues step) {
    for (int i = 0; i < count; i += kLanes) {
      const Parameter next = Formula::advance(
          {load(tile.weights + i), load(tile.first + i), load(tile.second + i)}, load(gradient + i), step);
      store(next.weight, tile.weights + i);
      store(next.first, tile.first + i);
      store(next.second, tile.second + i);
    }
  }
};

/// Advances the values of a grid's level whose gradient is not 0, and clears that gradient.
template <class Formula>
struct AdvanceLevel {
  static void run(const PackedGrid::Level& level, StepValues step) {
    constexpr bool kAll = std::is_same_v<Formula, Lbfgs>;
    const auto [weights, first, second] = level.state;
    for (Index line = 0; line < std::ssize(level.used_lines); ++line) {
      if (!kAll && level.used_lines[line] == 0) continue;
      level.used_lines[line] = 0;
      for (Index i = line * kTile; i < (line + 1) * kTile; i += kLanes) {
        const Real gradient = load(level.gradient + i);
        const Parameter old{load(weights + i), load(first + i), load(second + i)};
        const Parameter next = Formula::advance(old, gradient, step);
        const Condition is_unused = abs(gradient) < (kAll ? 0 : std::numeric_limits<float>::min());
        store(select(is_unused, old.weight, next.weight), weights + i);
        store(select(is_unused, old.first, next.first), first + i);
        store(select(is_unused, old.second, next.second), second + i);
        store(0.0F, level.gradient + i);
      }
    }
  }
};

/// `rows` is a multiple of 4; four chains of additions hide their latency.
void sum_rows(const float* panel, Index rows, float* sums) {
  for (int lane = 0; lane < kTile; lane += kLanes) {
    Real first = 0.0F;
    Real second = 0.0F;
    Real third = 0.0F;
    Real fourth = 0.0F;
    for (Index row = 0; row < rows; row += 4) {
      first = first + load(panel + row * kTile + lane);
      second = second + load(panel + (row + 1) * kTile + lane);
      third = third + load(panel + (row + 2) * kTile + lane);
      fourth = fourth + load(panel + (row + 3) * kTile + lane);
    }
    store((first + second) + (third + fourth), sums + lane);
  }
}

class PatchTask {
 public:
  PatchTask(const StepContext& context, const TileTask& task)
      : context_(context),
        group_(context.plan->groups[task.group]),
        outputs_(task.box[0]),
        inputs_(task.box[1]),
        depth_(task.box[2]) {}

  void operator()(const op::Update& update) const {
    sum_gradient(update.layer, update.input, update.delta, true,
                 [&](Index input, Index output, const float* gradient)
                     HWY_ATTR { advance(update.layer, update.optimizer, input, output, gradient); });
  }

  void operator()(const op::Gradient& gradient) const {
    const Index part = own_part();
    sum_gradient(gradient.layer, gradient.input, gradient.delta, false,
                 [&](Index input, Index output, const float* sums) HWY_ATTR {
                   std::copy_n(sums, values_in(gradient.layer, input),
                               part_tile(gradient.parts, part, input, output));
                 });
  }

  void operator()(const op::ConvolutionGradient& gradient) const {
    sum_convolution_gradient(
        context_, gradient, {outputs_, inputs_, depth_},
        {part_tile(gradient.parts, own_part(), 0, 0), context_.tensors[gradient.parts].view.panel_stride});
  }

  void operator()(const op::PeriodicGradient& gradient) const {
    const auto own_rows = [&](TensorId id) { return context_.tensors[id].view.from_row_tile(depth_.first); };
    HWY_ALIGN std::array<std::array<float, kTileArea>, 2> sums;
    for (Index output = outputs_.first; output < outputs_.end(); ++output) {
      context_.layers[gradient.layer].periodic.sum_gradient(own_rows(gradient.input),
                                                            own_rows(gradient.delta), real_rows(), output,
                                                            sums[0].data(), sums[1].data());
      for (Index input = inputs_.first; input < inputs_.end(); ++input)
        std::copy_n(sums[input].data(), values_in(gradient.layer, input),
                    part_tile(gradient.parts, own_part(), input, output));
    }
  }

  void operator()(const op::UpdateEmbedding& update) const {
    PackedEmbedding& table = context_.embeddings[update.embedding];
    collect_gradients(context_, table, context_.tensors[update.input_delta].view);
    const auto& [uses, deltas] = table.gradients;
    const int width = table.embedding.width;
    const auto advance_row = routine_for<Advance>(update.optimizer, Optimizers());
    for (auto use = uses.begin(); use != uses.end();) {
      const int place = use->first;
      std::ranges::fill(table.gradient, 0.0F);
      for (; use != uses.end() && use->first == place; ++use) {
        for (int i = 0; i < width; ++i) table.gradient[i] += deltas[Index{use->second} * width + i];
      }
      advance_row(StateTile([&](State part) { return table.row(part, place); }), table.gradient.data(),
                  table.stride(), context_.step.under(table.shape.rule));
    }
  }

  void operator()(const op::UpdateGrid& update) const {
    const auto advance = routine_for<AdvanceLevel>(update.optimizer, Optimizers());
    const StepValues step = context_.step.under(context_.plan->graph.shapes.grid_rule);
    context_.grid->sum_gradients(outputs_, context_.tensors[update.input].view,
                                 context_.tensors[update.delta].view, context_.rows,
                                 [&](const PackedGrid::Level& level) { advance(level, step); });
  }

  void operator()(const op::FetchRows& fetch) const {
    if (context_.next_batch >= 0)
      fetch_own_share(context_, context_.embeddings[fetch.embedding], context_.next_batch);
  }

  void operator()(const op::StartSum& start) const {
    for_each_message_panel(start.layer, [&](Index panel, std::span<float> sums) HWY_ATTR {
      std::copy_n(part_tile(start.parts, 0, 0, panel), sums.size(), sums.begin());
      for (int part = 1; part < context_.plan->graph.tensors[start.parts].planes; ++part) {
        const float* const values = part_tile(start.parts, part, 0, panel);
        for (std::size_t i = 0; i < sums.size(); i += kLanes)
          store(load(&sums[i]) + load(values + i), &sums[i]);
      }
    });
    context_.ranks->start_sum(context_.layers[start.layer].message);
  }

  void operator()(const op::FinishSum& finish) const {
    context_.ranks->finish_sum(context_.layers[finish.layer].message);
    for_each_message_panel(finish.layer, [&](Index panel, std::span<float> sums) {
      std::ranges::copy(sums, part_tile(finish.total, 0, 0, panel));
    });
  }

  void operator()(const op::Apply& apply) const {
    const int parts = context_.plan->graph.tensors[apply.parts].planes;
    for (Index output = outputs_.first; output < outputs_.end(); ++output) {
      for (Index input = inputs_.first; input < inputs_.end(); ++input) {
        HWY_ALIGN std::array<float, kTileArea> sums{};
        const int count = values_in(apply.layer, input);
        for (int part = 0; part < parts; ++part) {
          const float* const tile = part_tile(apply.parts, part, input, output);
          for (int i = 0; i < count; i += kLanes) store(load(&sums[i]) + load(tile + i), &sums[i]);
        }
        advance(apply.layer, apply.optimizer, input, output, sums.data());
      }
    }
  }

  /// The rest work by rows.
  template <class Other>
  void operator()(const Other& /*operation*/) const {
    throw std::logic_error("the CPU has no such kernel on weights");
  }

 private:
  template <class Visit>
  void for_each_message_panel(int index, Visit visit) const {
    const PackedLayer& layer = context_.layers[index];
    for (Index panel = 0; panel < tiles_in(layer.shape.outputs); ++panel)
      visit(panel, std::span(layer.message).subspan(panel * layer.panel_floats(), layer.panel_floats()));
  }

  [[nodiscard]] Index real_rows() const {
    return std::clamp<Index>(context_.rows - depth_.first * kTile, 0, depth_.count * kTile);
  }

  [[nodiscard]] Index own_part() const {
    return std::ranges::lower_bound(group_.cuts[2], depth_.first, {}, &Range::first) - group_.cuts[2].begin();
  }

  [[nodiscard]] int values_in(int layer, Index input) const {
    return input == context_.layers[layer].bias_tile() ? kTile : kTileArea;
  }

  [[nodiscard]] float* part_tile(TensorId parts, Index part, Index input, Index output) const {
    return context_.tensors[parts].view.tile(
        input, part * tiles_in(context_.plan->graph.tensors[parts].rows) + output);
  }

  /// Calls `consume(input, output, sums)` on each tile of the patch.
  template <class Consume>
  void sum_gradient(int layer, TensorId input_tensor, TensorId delta_tensor, bool writes_weights,
                    Consume consume) const {
    const Index bias_tile = context_.layers[layer].bias_tile();
    const TileView weights = context_.layers[layer].view(State::weights);
    const TileView inputs = context_.tensors[input_tensor].view.from_row_tile(depth_.first);
    const TileView deltas = context_.tensors[delta_tensor].view.from_row_tile(depth_.first);
    const Index rows = real_rows();
    HWY_ALIGN std::array<float, std::size_t{kMostPanels} * kTileArea> scratch;
    const TileView sums{scratch.data(), kTileArea};

    for (Index first = outputs_.first, taken = 0; first < outputs_.end(); first += taken) {
      taken = panels_to_take(outputs_.end() - first);
      for (Index input = inputs_.first; input < inputs_.end(); ++input) {
        if (input < bias_tile) {
          for (Index output = first; writes_weights && output < first + taken; ++output)
            claim(weights.tile(input, output));
          multiply<Left::columns>({.left = {inputs.tile(0, input), 0},
                                   .right = {deltas.tile(0, first), deltas.panel_stride},
                                   .terms = rows,
                                   .start = nullptr,
                                   .result = sums},
                                  static_cast<int>(taken));
        }
        for (Index output = first; output < first + taken; ++output) {
          if (input == bias_tile)
            sum_rows(deltas.tile(0, output), round_up(rows, 4), sums.tile(0, output - first));
          consume(input, output, sums.tile(0, output - first));
        }
      }
    }
  }

  void advance(int index, Optimizer optimizer, Index input, Index output, const float* gradient) const {
    const PackedLayer& layer = context_.layers[index];
    const bool biases = input == layer.bias_tile();
    const StateTile tile([&](State part) { return layer.view(part).tile(input, output); });
    routine_for<Advance>(optimizer, Optimizers())(
        tile, gradient, values_in(index, input),
        context_.step.under(biases ? layer.shape.bias_rule : layer.shape.weight_rule));
    const TileView transposed = layer.transposed.view();
    if (!biases && transposed.data != nullptr) transpose_tile(tile.weights, transposed.tile(output, input));
  }

  const StepContext& context_;
  const Group& group_;
  Range outputs_;
  Range inputs_;
  Range depth_;
};

}  // namespace

void run_patch_here(const StepContext& context, const TileTask& patch) {
  std::visit(PatchTask(context, patch),
             context.plan->first_kernel(context.plan->groups[patch.group]).operation);
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(run_patch_here);

void run_patch(const StepContext& context, const TileTask& patch) {
  HWY_DYNAMIC_DISPATCH(run_patch_here)(context, patch);
}

}  // namespace sprintnn::cpu
#endif
