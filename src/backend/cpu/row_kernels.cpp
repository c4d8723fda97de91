// The kernels that work row by row; graph/operations.hpp says what each computes. A task takes a few tiles of
// rows through all of them while they are in cache, and each tile is finished as soon as it is summed.
#include "backend/cpu/tile_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

using TileRows = std::array<float, kTile>;

/// Applies the activation in place.
template <class Formula>
struct Activate {
  static void run(float* HWY_RESTRICT values, float* HWY_RESTRICT slopes) {
    for (int i = 0; i < kTileArea; i += kLanes) {
      const Sloped result = Formula::at(load(values + i));
      store(result.value, values + i);
      if (slopes != nullptr) store(result.slope, slopes + i);
    }
  }
};

void drop_units(DropoutMask mask, unsigned first_row, unsigned first_column, float* HWY_RESTRICT values,
                float* HWY_RESTRICT slopes) {
  for (unsigned i = 0; i < kTileArea; ++i) {
    const float kept = mask.factor(first_row + i / kTile, first_column + i % kTile);
    values[i] *= kept;
    slopes[i] *= kept;
  }
}

/// Padding must stay zero, or the weights that pad the next layer would learn.
void clear_padding(float* tile, int real_columns) {
  for (int i = 0; i < kTileArea; i += kLanes) {
    store(select(inside(i % kTile, real_columns), load(tile + i), 0.0F), tile + i);
  }
}

struct LossTile {
  TileView outputs;
  TileView targets;
  TileView delta;
  int columns;
  TileRows weights;
  float per_row;

  [[nodiscard]] int padded_columns() const { return round_up(columns, kLanes); }
};

/// Returns the sum of the rows' weighted losses.
template <class Formula>
struct TakeLoss {
  static float run(const LossTile& tile) {
    TileRows largest{};
    TileRows log_sums{};
    if constexpr (Formula::kSoftmax) normalise(tile, largest, log_sums);
    Real loss = 0.0F;
    for (int row = 0; row < kTile; ++row) {
      const float weight = tile.weights[row] / static_cast<float>(Formula::kSoftmax ? 1 : tile.columns);
      for (int column = 0; column < tile.padded_columns(); column += kLanes) {
        const Condition real = inside(column, tile.columns);
        const Real output = load(&tile.outputs.element(row, column)) - largest[row] - log_sums[row];
        const Sloped term = Formula::at(output, load(&tile.targets.element(row, column)));
        store(select(real, weight * tile.per_row * term.slope, 0.0F), &tile.delta.element(row, column));
        loss = loss + select(real, weight * term.value, 0.0F);
      }
    }
    return sum_of(loss);
  }

  static void normalise(const LossTile& tile, TileRows& largest, TileRows& log_sums) {
    for (int row = 0; row < kTile; ++row) {
      Real most = tile.outputs.element(row, 0);
      for (int column = 0; column < tile.padded_columns(); column += kLanes) {
        most =
            select(inside(column, tile.columns), max(most, load(&tile.outputs.element(row, column))), most);
      }
      largest[row] = max_of(most);
    }
    for (int row = 0; row < kTile; ++row) {
      Real sum = 0.0F;
      for (int column = 0; column < tile.padded_columns(); column += kLanes) {
        const Real term = exp(load(&tile.outputs.element(row, column)) - largest[row]);
        sum = sum + select(inside(column, tile.columns), term, 0.0F);
      }
      log_sums[row] = sum_of(sum);
    }
    for (int row = 0; row < kTile; row += kLanes) store(log(load(&log_sums[row])), &log_sums[row]);
  }
};

class RowTask {
 public:
  RowTask(const StepContext& context, Range row_tiles)
      : context_(context),
        first_tile_(row_tiles.first),
        rows_(static_cast<int>(std::min(row_tiles.end() * kTile, context.rows) - first_tile_ * kTile)),
        tiles_(tiles_in(rows_)) {
    for (int row = 0; row < rows_; ++row)
      sources_[row] = context.order[context.first + first_tile_ * kTile + row];
  }

  void operator()(const op::GatherInputs& gather) const {
    if (context_.samples->bytes.empty()) {
      gather_rows(context_.samples->floats.data(), gather.inputs);
    } else {
      gather_rows(context_.samples->bytes.data(), gather.inputs);
    }
  }

  void operator()(const op::GatherTargets& gather) const {
    const Samples& samples = *context_.samples;
    const TileView targets = view(gather.targets);
    const int count = columns(gather.targets);
    for (int row = 0; row < rows_; ++row) {
      for (int first = 0; first < count; first += kTile) {
        float* const to = &targets.element(row, first);
        if (samples.classes.empty()) {
          std::copy_n(&samples.targets[sources_[row] * count + first], std::min(kTile, count - first), to);
        } else {
          const int label = samples.classes[sources_[row]];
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
    const TileView slope = dense.slope != kNoTensor ? view(dense.slope) : TileView{};
    const auto activate = routine_for<Activate>(dense.activation, Activations());
    const DropoutMask mask(context_.step.dropout_key, dense.layer, layer.shape.outputs, dense.dropout);
    for_each_product(dense.input, weights, weights.tile(layer.bias_tile(), 0), dense.output,
                     [&](int row, int column) {
                       float* const values = output.tile(row, column);
                       float* const slopes = slope.data != nullptr ? slope.tile(row, column) : nullptr;
                       activate(values, slopes);
                       if (dense.dropout > 0)
                         drop_units(mask, (first_tile_ + row) * kTile, column * kTile, values, slopes);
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
                    .per_row = 1 / static_cast<float>(context_.rows)};
      for (int row = tile * kTile; row < std::min(rows_, (tile + 1) * kTile); ++row) {
        work.weights[row % kTile] = weights.empty() ? 1 : weights[sources_[row]];
      }
      context_.losses[first_tile_ + tile] += take_loss(work);
    }
  }

  void operator()(const op::DenseBackward& backward) const {
    const TileView weights = context_.layers[backward.layer].transposed.view();
    const TileView result = view(backward.input_delta);
    const TileView slope = view(backward.slope);
    for_each_product(backward.delta, weights, nullptr, backward.input_delta, [&](int row, int column) {
      float* const values = result.tile(row, column);
      const float* const slopes = slope.tile(row, column);
      for (int i = 0; i < kTileArea; i += kLanes) store(load(values + i) * load(slopes + i), values + i);
    });
  }

  void operator()(const op::StoreOutputs& store) const {
    const TileView outputs = view(store.outputs);
    const int count = columns(store.outputs);
    float* to = context_.outputs + (context_.first + first_tile_ * kTile) * count;
    for (int row = 0; row < rows_; ++row) {
      for (int first = 0; first < count; first += kTile) {
        to = std::copy_n(&outputs.element(row, first), std::min(kTile, count - first), to);
      }
    }
  }

  void operator()(const op::Update& /*update*/) const { HWY_DASSERT(false); }

 private:
  [[nodiscard]] int columns(TensorId id) const { return context_.tensors[id].columns; }

  [[nodiscard]] TileView view(TensorId id) const {
    const PlacedTensor& tensor = context_.tensors[id];
    return tensor.view.from_row_tile(tensor.task_local ? 0 : first_tile_);
  }

  /// A strip of weights serves every tile of rows before the next is touched. Calls `finish(row, column)` on
  /// each tile of the result.
  template <class Finish>
  void for_each_product(TensorId left, TileView weights, const float* biases, TensorId result,
                        Finish finish) const {
    const int strips = tiles_in(columns(result));
    const TileView left_view = view(left);
    const TileView result_view = view(result);
    for (int strip = 0, taken = 0; strip < strips; strip += taken) {
      taken = strips_to_take(strips - strip);
      for (int row = 0; row < tiles_; ++row) {
        multiply<Left::rows>({.left = left_view.from_row_tile(row),
                              .right = {weights.tile(0, strip), weights.strip_stride},
                              .terms = columns(left),
                              .start = biases != nullptr ? biases + strip * weights.strip_stride : nullptr,
                              .result = {result_view.tile(row, strip), result_view.strip_stride}},
                             taken);
        for (int column = strip; column < strip + taken; ++column) finish(row, column);
      }
    }
  }

  template <class Element>
  void gather_rows(const Element* data, TensorId id) const {
    constexpr int kLineElements = 64 / sizeof(Element);
    // Shuffled rows defeat the processor's prefetcher, so ask for about this many lines ahead.
    constexpr int kLinesAhead = 32;
    const TileView inputs = view(id);
    const int count = columns(id);
    const int ahead = ceil_div(kLinesAhead * kLineElements, count);
    for (int row = -ahead; row < rows_; ++row) {
      if (row + ahead < rows_) {
        const Element* later = data + sources_[row + ahead] * count;
        for (int i = 0; i < count; i += kLineElements) hwy::Prefetch(later + i);
        hwy::Prefetch(later + count - 1);
      }
      if (row >= 0)
        scale_row(data + sources_[row] * count, count, &inputs.element(row, 0), inputs.strip_stride);
    }
    for (int row = rows_; row < tiles_ * kTile; ++row) {
      for (int first = 0; first < count; first += kTile)
        std::fill_n(&inputs.element(row, first), kTile, 0.0F);
    }
  }

  static Real load_features(const float* from) { return load(from); }

  static Real load_features(const std::uint8_t* from) {
    const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Floats>(), from);
    return hn::ConvertTo(Floats(), hn::PromoteTo(hn::RebindToSigned<Floats>(), bytes));
  }

  template <class Element>
  void scale_row(const Element* from, int count, float* to, Index strip_stride) const {
    const float* const shift = context_.scaling->shift.data();
    const float* const scale = context_.scaling->scale.data();
    int i = 0;
    for (; i + kTile <= count; to += strip_stride) {
      for (int lane = 0; lane < kTile; lane += kLanes, i += kLanes) {
        store((load_features(from + i) - load(shift + i)) * load(scale + i), to + lane);
      }
    }
    for (; i < count; ++i) *to++ = (static_cast<float>(from[i]) - shift[i]) * scale[i];
  }

  const StepContext& context_;
  Index first_tile_;
  int rows_;
  int tiles_;
  std::array<Index, std::size_t{kMostRowTiles} * kTile> sources_{};
};

}  // namespace

void run_rows_here(const StepContext& context, std::span<const KernelId> kernels, Range row_tiles) {
  if (row_tiles.first * kTile >= context.rows) return;
  const RowTask task(context, row_tiles);
  for (const KernelId id : kernels) std::visit(task, context.graph->kernels[id].operation);
}

const char* instruction_set_here() { return hwy::TargetName(HWY_TARGET); }

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(run_rows_here);
HWY_EXPORT(instruction_set_here);

void run_rows(const StepContext& context, std::span<const KernelId> kernels, Range row_tiles) {
  HWY_DYNAMIC_DISPATCH(run_rows_here)(context, kernels, row_tiles);
}

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(instruction_set_here)(); }

}  // namespace sprintnn::cpu
#endif
