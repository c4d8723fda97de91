// The kernels that work row by row; step/operations.hpp says what each computes. A task takes a few tiles of
// rows through all of them while they are in cache, and each tile is finished as soon as it is summed.
#include <cstring>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/tile_kernels.hpp"
#include "plan/regions.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/encoding-inl.hpp"
#include "backend/cpu/epilogues-inl.hpp"
#include "backend/cpu/product-inl.hpp"
#include "backend/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

class RowTask {
 public:
  RowTask(const StepContext& context, const Box& box)
      : context_(context),
        first_tile_(box[0].first),
        rows_(static_cast<int>(std::min(box[0].end() * kTile, context.rows) - first_tile_ * kTile)),
        tiles_(tiles_in(rows_)),
        panels_(box[1]) {}

  void operator()(const op::GatherInputs& gather) const {
    if (context_.input_map->is_plain()) {
      context_.samples->visit_features([&](const auto* data) HWY_ATTR { gather_rows(data, gather.inputs); });
    } else {
      context_.samples->visit_features([&](const auto* data) HWY_ATTR { encode_rows(data, gather.inputs); });
    }
    const TileView inputs = view(gather.inputs);
    for (Index panel = panels_.first; panel < panels_.end(); ++panel)
      std::fill(inputs.tile(0, panel) + Index{rows_} * kTile, inputs.tile(tiles_, panel), 0.0F);
  }

  void operator()(const op::GatherTargets& gather) const {
    const Samples& samples = *context_.samples;
    const TileView targets = view(gather.targets);
    const int count = columns(gather.targets);
    for (int row = 0; row < rows_; ++row) {
      const Index from = source(row);
      for (int first = 0; first < count; first += kTile) {
        float* const to = &targets.element(row, first);
        if (samples.classes.empty()) {
          std::copy_n(&samples.targets[from * count + first], std::min(kTile, count - first), to);
        } else {
          const int label = samples.classes[from];
          const float smoothing = context_.label_smoothing;
          for (int i = 0; i < kTile; ++i) to[i] = class_target(label, first + i, count, smoothing);
        }
      }
    }
  }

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
    const auto take_loss = routine_for<TakeLoss>(loss.loss, Losses());
    const std::span<const float> weights = context_.samples->weights;
    for (int tile = 0; tile < tiles_; ++tile) {
      LossTile work{.outputs = view(loss.outputs).from_row_tile(tile),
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
  [[nodiscard]] Index position(int row) const { return context_.first + first_tile_ * kTile + row; }
  [[nodiscard]] Index source(int row) const { return context_.order[position(row)]; }

  [[nodiscard]] TileView stored_view(TensorId id) const {
    return id == kNoTensor || context_.plan->is_recomputed(id) ? TileView{} : view(id);
  }

  [[nodiscard]] bool is_shared(TensorId id) const { return !context_.tensors[id].task_local; }
  [[nodiscard]] int columns(TensorId id) const { return context_.tensors[id].columns; }

  [[nodiscard]] TileView view(TensorId id) const {
    const PlacedTensor& tensor = context_.tensors[id];
    return tensor.view.from_row_tile(tensor.task_local ? 0 : first_tile_);
  }

  template <class Visit>
  void for_each_tile(Visit visit) const {
    for (auto column = static_cast<int>(panels_.first); column < panels_.end(); ++column) {
      for (int row = 0; row < tiles_; ++row) visit(row, column);
    }
  }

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

  template <class Element>
  void gather_rows(const Element* data, TensorId id) const {
    constexpr int kLineElements = 64 / sizeof(Element);
    // Shuffled rows defeat the processor's prefetcher, so ask for about this many lines ahead.
    constexpr int kLinesAhead = 32;
    const TileView inputs = view(id);
    const int first = static_cast<int>(panels_.first) * kTile;
    const int end = std::min(columns(id), static_cast<int>(panels_.end()) * kTile);
    const int ahead = ceil_div(kLinesAhead * kLineElements, end - first);
    std::array<const Element*, std::size_t{kMostRowTiles} * kTile> sources{};
    for (int row = -ahead; row < rows_; ++row) {
      if (row + ahead < rows_) {
        const Element* later = sources[row + ahead] = data + source(row + ahead) * columns(id);
        for (int i = first; i < end; i += kLineElements) hwy::Prefetch(later + i);
        hwy::Prefetch(later + end - 1);
      }
      if (row >= 0) scale_row(sources[row], first, end, &inputs.element(row, first), inputs.panel_stride);
    }
  }

  template <class Element>
  void encode_rows(const Element* data, TensorId id) const {
    const InputMap& map = *context_.input_map;
    const TileView inputs = view(id);
    const int first = static_cast<int>(panels_.first) * kTile;
    const int end = std::min(columns(id), static_cast<int>(panels_.end()) * kTile);
    std::array<const Element*, std::size_t{kMostRowTiles} * kTile> sources{};
    for (int row = 0; row < rows_; ++row) hwy::Prefetch(sources[row] = data + source(row) * map.row_size());
    std::fill(sources.begin() + rows_, sources.end(), sources[0]);
    const int embedded = columns(id) - map.inputs();
    for (Index tile = 0; tile < tiles_; ++tile) {
      for (int column = first; column < end; column += kTile)
        encode_tile(map, &sources[tile * kTile], column - embedded, inputs.tile(tile, column / kTile));
    }
    for (PackedEmbedding& table : context_.embeddings) {
      const int table_end = std::min(end, table.shape.first_input + table.embedding.width);
      for (int row = 0; row < rows_; ++row) {
        const int code = table.embedding.code(sources[row][table.embedding.source]);
        const float* const weights = code < 0 ? nullptr : table.lookup(code, position(row));
        for (int i = std::max(first, table.shape.first_input); i < table_end; ++i)
          inputs.element(row, i) = code < 0 ? 0 : weights[i - table.shape.first_input];
      }
    }
  }

  static Real load_features(const float* from) { return load(from); }

  static Real load_features(const std::uint8_t* from) {
    const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Floats>(), from);
    return hn::ConvertTo(Floats(), hn::PromoteTo(hn::RebindToSigned<Floats>(), bytes));
  }

  template <class Element>
  void scale_row(const Element* from, int first, int end, float* to, Index panel_stride) const {
    const float* const shift = context_.input_map->shift.data();
    const float* const scale = context_.input_map->scale.data();
    int i = first;
    for (; i + kTile <= end; to += panel_stride) {
      for (int lane = 0; lane < kTile; lane += kLanes, i += kLanes) {
        store((load_features(from + i) - load(shift + i)) * load(scale + i), to + lane);
      }
    }
    for (; i < end; ++i) *to++ = (static_cast<float>(from[i]) - shift[i]) * scale[i];
  }

  const StepContext& context_;
  Index first_tile_;
  int rows_;
  int tiles_;
  Range panels_;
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
