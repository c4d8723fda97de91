// The arithmetic on finished tiles: dropout, slopes, losses and normalisation. Included once for each
// instruction set.
#if defined(SPRINTNN_CPU_EPILOGUES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_EPILOGUES_INL
#undef SPRINTNN_CPU_EPILOGUES_INL
#else
#define SPRINTNN_CPU_EPILOGUES_INL
#endif

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/tile_matrix.hpp"
#include "backend/cpu/vector-inl.hpp"
#include "core/random.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

using TileRows = std::array<float, kTile>;

/// As `mix`, for a vector.
template <class Bits>
HWY_INLINE Bits mix_lanes(Bits x) {
  const hn::DFromV<Bits> bits;
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(bits, 0x7feb352dU));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(bits, 0x846ca68bU));
  return hn::Xor(x, hn::ShiftRight<16>(x));
}

/// Multiplies 16 values, and their slopes if any, by the mask's factors for the draws that start at `first`
/// and lie `step` apart.
HWY_INLINE void drop_line(const DropoutMask& mask, unsigned first, unsigned step, float* values,
                          float* slopes) {
  const hn::RebindToUnsigned<Floats> bits;
  for (int lane = 0; lane < kTile; lane += kLanes) {
    const auto counters = hn::Add(hn::Set(bits, first), hn::Mul(hn::Iota(bits, lane), hn::Set(bits, step)));
    const auto draws = mix_lanes(hn::Xor(mix_lanes(counters), hn::Set(bits, mask.key)));
    const Real kept =
        select(hn::RebindMask(Floats(), hn::Lt(draws, hn::Set(bits, mask.threshold))), 0.0F, mask.scale);
    store(load(values + lane) * kept, values + lane);
    if (slopes != nullptr) store(load(slopes + lane) * kept, slopes + lane);
  }
}

inline void drop_units(DropoutMask mask, unsigned first_row, unsigned first_column, float* values,
                       float* slopes) {
  for (unsigned row = 0; row < kTile; ++row) {
    const Index at = Index{row} * kTile;
    drop_line(mask, (first_row + row) * mask.width + first_column, 1, values + at,
              slopes != nullptr ? slopes + at : nullptr);
  }
}

/// Padding must stay zero, or the weights that pad the next layer would learn.
inline void clear_padding(float* tile, int real_columns) {
  for (int i = 0; i < kTileArea; i += kLanes) {
    store(select(inside(i % kTile, real_columns), load(tile + i), 0.0F), tile + i);
  }
}

/// A function that is not finite at 0 would otherwise put NaN into the padding rows, and from there into the
/// weights' gradients.
inline void clear_padding(float* tile, int real_rows, int real_columns) {
  if (real_columns < kTile) clear_padding(tile, real_columns);
  if (real_rows < kTile) std::fill(tile + Index{real_rows} * kTile, tile + kTileArea, 0.0F);
}

struct LossTile {
  const LossFunction& loss;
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
        const Sloped term = term_at(tile.loss, column, output, load(&tile.targets.element(row, column)));
        store(select(real, weight * tile.per_row * term.slope, 0.0F), &tile.delta.element(row, column));
        loss = loss + select(real, weight * term.value, 0.0F);
      }
    }
    return sum_of(loss);
  }

  static HWY_INLINE Sloped term_at(const LossFunction& loss, int column, Real output, Real target) {
    if constexpr (requires { Formula::at(output, target); }) {
      return Formula::at(output, target);
    } else {
      std::array<float, kLanes> arguments{};
      std::size_t next = column % loss.arguments.size();
      for (float& argument : arguments) {
        argument = static_cast<float>(loss.arguments[next]);
        if (++next == loss.arguments.size()) next = 0;
      }
      return Formula::at(output, target, load(arguments.data()));
    }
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

template <>
struct TakeLoss<UsersLoss> {
  static float run(const LossTile& tile) {
    float loss = 0;
    std::array<float, kTileArea> terms;
    for (int first = 0; first < tile.columns; first += kTile) {
      for (int i = 0; i < kTileArea; ++i)
        terms[i] = static_cast<float>(std::min(first + i % kTile, tile.columns - 1));
      float* const deltas = &tile.delta.element(0, first);
      const std::array<const float*, 3> variables{&tile.outputs.element(0, first),
                                                  &tile.targets.element(0, first), terms.data()};
      run_user_formula(*tile.loss.user, variables, terms.data(), deltas, kTileArea);
      for (int i = 0; i < kTileArea; ++i) {
        const float weight = tile.weights[i / kTile] / static_cast<float>(tile.columns);
        // It may be undefined in the padding.
        const bool counts = weight != 0 && first + i % kTile < tile.columns;
        deltas[i] = counts ? weight * tile.per_row * deltas[i] : 0;
        loss += counts ? weight * terms[i] : 0;
      }
    }
    return loss;
  }
};

inline void apply_slope(float* values, const float* slopes) {
  for (int i = 0; i < kTileArea; i += kLanes) store(load(values + i) * load(slopes + i), values + i);
}

inline void apply_gate(float* values, const float* outputs, float gate) {
  for (int i = 0; i < kTileArea; i += kLanes)
    store(select(load(outputs + i) > 0.0F, gate * load(values + i), 0.0F), values + i);
}

/// One row of a tensor, with its mean and deviation.
class NormalizedRow {
 public:
  NormalizedRow(TileView input, int row, int columns) : input_(input), row_(row), columns_(columns) {
    mean_ = mean_of([&](int column) HWY_ATTR { return at(input_, column); });
    const float variance = mean_of(
        [&](int column) HWY_ATTR { return (at(input_, column) - mean_) * (at(input_, column) - mean_); });
    inverse_deviation_ = 1 / std::sqrt(variance + kNormalizeEpsilon);
  }

  [[nodiscard]] Real at(TileView tensor, int column) const { return load(&tensor.element(row_, column)); }
  [[nodiscard]] Real normalized(int column) const {
    return (at(input_, column) - mean_) * inverse_deviation_;
  }
  [[nodiscard]] float inverse_deviation() const { return inverse_deviation_; }

  template <class Term>
  [[nodiscard]] float mean_of(Term term) const {
    Real sum = 0.0F;
    for (int column = 0; column < columns_; column += kLanes)
      sum = sum + select(inside(column, columns_), term(column), 0.0F);
    return sum_of(sum) / static_cast<float>(columns_);
  }

  template <class Value>
  void write(TileView tensor, Value value) const {
    for (int column = 0; column < columns_; column += kLanes) {
      store(select(inside(column, columns_), value(column), 0.0F), &tensor.element(row_, column));
    }
  }

 private:
  TileView input_;
  int row_;
  int columns_;
  float mean_ = 0;
  float inverse_deviation_ = 0;
};

inline void normalize_row(const NormalizedRow& row, TileView output) {
  row.write(output, [&](int column) HWY_ATTR { return row.normalized(column); });
}

inline void normalize_row_backward(const NormalizedRow& row, TileView delta, TileView result) {
  const float mean = row.mean_of([&](int column) HWY_ATTR { return row.at(delta, column); });
  const float along =
      row.mean_of([&](int column) HWY_ATTR { return row.at(delta, column) * row.normalized(column); });
  row.write(result, [&](int column) HWY_ATTR {
    return (row.at(delta, column) - mean - along * row.normalized(column)) * row.inverse_deviation();
  });
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
