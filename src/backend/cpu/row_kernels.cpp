// The kernels that work row by row; step/operations.hpp says what each computes. A task takes a few tiles of
// rows through all of them while they are in cache, and each tile is finished as soon as it is summed.
#include <cstring>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/tile_kernels.hpp"
#include "plan/regions.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/epilogues-inl.hpp"
#include "backend/cpu/gather-inl.hpp"
#include "backend/cpu/product-inl.hpp"
#include "backend/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

class RowTask : public TaskRows {
 public:
  using TaskRows::TaskRows;

  void operator()(const op::GatherInputs& gather) const { Gatherer(*this).gather_inputs(gather.inputs); }
  void operator()(const op::GatherTargets& gather) const { Gatherer(*this).gather_targets(gather.targets); }

  void operator()(const op::Dense& dense) const {
    const PackedLayer& layer = context_.layers[dense.layer];
    const TileView weights = layer.view(State::weights);
    const TileView output = view(dense.output);
    const TileView slope = stored_view(dense.slope);
    const UnaryRoutine activate(dense.activation);
    const DropoutMask mask(context_.step.dropout_key, dense.layer, layer.shape.outputs, dense.dropout);
    const bool rectifies = dense.activation == Activation::relu && slope.data == nullptr;
    for_each_product(dense.input, weights, weights.tile(layer.bias_tile(), 0), dense.output, rectifies,
                     [&](int row, int column) {
                       float* const values = output.tile(row, column);
                       float* const slopes = slope.data != nullptr ? slope.tile(row, column) : nullptr;
                       if (!rectifies) activate(values, values, slopes, kTileArea);
                       if (dense.dropout > 0)
                         drop_units(mask, context_.rows_before + (first_tile_ + row) * kTile, column * kTile,
                                    values, slopes);
                       if (const int real = layer.shape.outputs - column * kTile; real < kTile)
                         clear_padding(values, real);
                     });
  }

  void operator()(const op::LossGradient& loss) const {
    const auto take_loss = routine_for<TakeLoss>(loss.loss.kind, Losses());
    const std::span<const float> weights = context_.samples->weights;
    for (int tile = 0; tile < tiles_; ++tile) {
      LossTile work{.loss = loss.loss,
                    .outputs = view(loss.outputs).from_row_tile(tile),
                    .targets = view(loss.targets).from_row_tile(tile),
                    .delta = view(loss.delta).from_row_tile(tile),
                    .columns = columns(loss.outputs),
                    .weights = {},
                    .per_row = 1 / static_cast<float>(context_.batch_rows)};
      for (int row = tile * kTile; row < std::min(rows_, (tile + 1) * kTile); ++row) {
        work.weights[row % kTile] = weights.empty() ? 1 : weights[source(row)];
      }
      context_.losses[first_tile_ + tile] += take_loss(work);
    }
  }

  void operator()(const op::DenseBackward& backward) const {
    const PackedLayer& layer = context_.layers[backward.layer];
    const TileView result = view(backward.input_delta);
    const bool gated = context_.plan->is_recomputed(backward.slope);
    const TileView slope = stored_view(context_.plan->read_in_place_of(backward.slope));
    const auto finish = [&](int row, int column) {
      if (gated) {
        apply_gate(result.tile(row, column), slope.tile(row, column), backward.gate);
      } else if (slope.data != nullptr) {
        apply_slope(result.tile(row, column), slope.tile(row, column));
      }
      // Embeddings take only the first columns of the gradient.
      if (const int real = columns(backward.input_delta) - column * kTile; real < kTile)
        clear_padding(result.tile(row, column), real);
    };
    if (const TileView transposed = layer.transposed.view(); transposed.data != nullptr) {
      for_each_product(backward.delta, transposed, nullptr, backward.input_delta, false, finish);
    } else {
      for_each_transposed_product(backward.delta, layer.view(State::weights), backward.input_delta, finish);
    }
  }

  void operator()(const op::Periodic& periodic) const {
    context_.layers[periodic.layer].periodic.apply(view(periodic.input), Index{tiles_} * kTile, panels_,
                                                   view(periodic.output));
  }

  void operator()(const op::PeriodicBackward& backward) const {
    const TileView result = view(backward.input_delta);
    for_each_tile([&](int row, int column) { std::fill_n(result.tile(row, column), kTileArea, 0.0F); });
    const Index first = panels_.first * kTile;
    const Index end = std::min<Index>(panels_.end() * kTile, columns(backward.input_delta));
    context_.layers[backward.layer].periodic.add_backward(view(backward.input), view(backward.delta), rows_,
                                                          {first, end - first}, result);
  }

  void operator()(const op::Grid& grid) const {
    context_.grid->encode(view(grid.input), Index{tiles_} * kTile, view(grid.output));
  }

  void operator()(const op::GridBackward& backward) const {
    context_.grid->backward(view(backward.input), view(backward.delta), rows_, view(backward.input_delta));
  }

  void operator()(const op::Combine& combine) const {
    if (context_.holds_maps(combine.result)) return run_maps(context_, combine, {first_tile_, tiles_});
    const BinaryRoutine function = binary_routine(combine.function);
    for (Index panel = panels_.first; panel < panels_.end(); ++panel) {
      function(view(combine.left).tile(0, panel), view(combine.right).tile(0, panel),
               view(combine.result).tile(0, panel), Index{tiles_} * kTileArea);
    }
    if (combine.function == BinaryFunction::divide) clear_all_padding(combine.result);
  }

  void operator()(const op::Activate& operation) const {
    if (context_.holds_maps(operation.output)) return run_maps(context_, operation, {first_tile_, tiles_});
    const UnaryRoutine activate(operation.activation);
    const DropoutMask mask(context_.step.dropout_key, operation.stream, columns(operation.output),
                           operation.dropout);
    for_each_tile([&](int row, int column) {
      float* const values = view(operation.output).tile(row, column);
      float* const slopes = operation.slope != kNoTensor ? view(operation.slope).tile(row, column) : nullptr;
      activate(view(operation.input).tile(row, column), values, slopes, kTileArea);
      if (operation.dropout > 0)
        drop_units(mask, context_.rows_before + (first_tile_ + row) * kTile, column * kTile, values, slopes);
    });
    clear_all_padding(operation.output);
    if (operation.slope != kNoTensor) clear_all_padding(operation.slope);
  }

  void operator()(const op::CopyColumns& copy) const {
    const TileView result = view(copy.result);
    for (Index panel = panels_.first; panel < panels_.end(); ++panel)
      std::fill_n(result.tile(0, panel), tiles_ * kTileArea, 0.0F);
    for (const op::ColumnRun& run : {copy.first, copy.second}) {
      const Index end = std::min<Index>(run.to + run.count, panels_.end() * kTile);
      // Each piece lies within one tile of both tensors.
      for (Index to = std::max<Index>(run.to, panels_.first * kTile), count = 0; to < end; to += count) {
        const Index from = to - run.to + run.from;
        count = std::min({end - to, kTile - to % kTile, kTile - from % kTile});
        const TileView source = view(run.tensor);
        for (int row = 0; row < rows_; ++row)
          std::copy_n(&source.element(row, from), count, &result.element(row, to));
      }
    }
  }

  void operator()(const op::Constant& constant) const {
    const float* const values = context_.constants->at(constant.offset).data();
    for_each_tile([&](int row, int column) {
      float* const tile = view(constant.result).tile(row, column);
      const int real = std::min(kTile, columns(constant.result) - column * kTile);
      for (float* line = tile; line < tile + kTileArea; line += kTile)
        std::fill(std::copy_n(values + column * kTile, real, line), line + kTile, 0.0F);
    });
  }

  void operator()(const op::Normalize& normalize) const {
    for (int row = 0; row < tiles_ * kTile; ++row) {
      normalize_row({view(normalize.input), row, columns(normalize.input)}, view(normalize.output));
    }
  }

  void operator()(const op::NormalizeBackward& backward) const {
    for (int row = 0; row < tiles_ * kTile; ++row) {
      normalize_row_backward({view(backward.input), row, columns(backward.input)}, view(backward.delta),
                             view(backward.input_delta));
    }
  }

  void operator()(const op::StoreOutputs& store) const {
    const TileView outputs = view(store.outputs);
    const int count = columns(store.outputs);
    float* to = context_.outputs + (context_.first + first_tile_ * kTile) * count;
    const float* const end = to + Index{rows_} * count;
    for (int row = 0; row < rows_; ++row) {
      for (int first = 0; first < count; first += kTile) {
        const float* const from = &outputs.element(row, first);
        const int real = std::min(kTile, count - first);
        // A whole line is quicker than a part, and the next overwrites the excess.
        if (end - to >= kTile) {
          std::memcpy(to, from, kTile * sizeof(float));
        } else {
          std::copy_n(from, real, to);
        }
        to += real;
      }
    }
  }

  template <class Other>
  void operator()(const Other& operation) const {
    run_maps(context_, operation, {first_tile_, tiles_});
  }

 private:
  void clear_all_padding(TensorId id) const {
    for_each_tile([&](int row, int column) {
      clear_padding(view(id).tile(row, column), rows_ - row * kTile, columns(id) - column * kTile);
    });
  }

  /// A panel of weights serves every tile of rows before the next is touched. Calls `finish(row, column)` on
  /// each tile of the result.
  template <class Finish>
  void for_each_product(TensorId left, TileView weights, const float* biases, TensorId result, bool rectifies,
                        Finish finish) const {
    const int panels = static_cast<int>(panels_.end());
    const TileView left_view = view(left);
    const TileView result_view = view(result);
    for (int panel = static_cast<int>(panels_.first), taken = 0; panel < panels; panel += taken) {
      taken = panels_to_take(panels - panel);
      for (int row = 0; row < tiles_; ++row) {
        for (int column = panel; is_shared(result) && column < panel + taken; ++column)
          claim(result_view.tile(row, column));
        multiply<Left::rows>({.left = left_view.from_row_tile(row),
                              .right = {weights.tile(0, panel), weights.panel_stride},
                              .terms = columns(left),
                              .start = biases != nullptr ? biases + panel * weights.panel_stride : nullptr,
                              .result = {result_view.tile(row, panel), result_view.panel_stride},
                              .rectifies = rectifies},
                             taken);
        for (int column = panel; column < panel + taken; ++column) finish(row, column);
      }
    }
  }

  /// The same for left × weightsᵀ, as (weights × leftᵀ)ᵀ, whose sums have the same bits.
  template <class Finish>
  void for_each_transposed_product(TensorId left, TileView weights, TensorId result, Finish finish) const {
    HWY_ALIGN std::array<float, std::size_t{kMostTransposedColumns} * kTile> transposed;
    HWY_ALIGN std::array<float, kTileArea> sums;
    const TileView left_view = view(left);
    const TileView result_view = view(result);
    for (int row = 0; row < tiles_; ++row) {
      for (Index tile = 0; tile < tiles_in(columns(left)); ++tile)
        transpose_tile(left_view.tile(row, tile), &transposed[tile * kTileArea]);
      for (auto column = static_cast<int>(panels_.first); column < panels_.end(); ++column) {
        if (is_shared(result)) claim(result_view.tile(row, column));
        multiply<Left::rows>({.left = weights.from_row_tile(column),
                              .right = {transposed.data(), 0},
                              .terms = columns(left),
                              .start = nullptr,
                              .result = {sums.data(), 0}},
                             1);
        transpose_tile(sums.data(), result_view.tile(row, column));
        finish(row, column);
      }
    }
  }
};

}  // namespace

void run_rows_here(const StepContext& context, const TileTask& task) {
  if (task.box[0].first * kTile >= context.rows) return;
  for (const KernelId id : context.plan->groups[task.group].kernels) {
    std::visit(RowTask(context, kernel_box(*context.plan, id, task.box)),
               context.plan->graph.kernels[id].operation);
  }
}

const char* instruction_set_here() { return hwy::TargetName(HWY_TARGET); }

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(run_rows_here);
HWY_EXPORT(instruction_set_here);

void run_rows(const StepContext& context, const TileTask& task) {
  HWY_DYNAMIC_DISPATCH(run_rows_here)(context, task);
}

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(instruction_set_here)(); }

}  // namespace sprintnn::cpu
#endif
