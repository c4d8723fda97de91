// What each operation does to one tile; step/operations.hpp says what they compute. Every schedule's kernels
// call these, and differ only in where a tile comes from and goes to. `columns` is the tensor's width.
#pragma once

#include "backend/cuda/kernels/formulas.cuh"
#include "backend/cuda/kernels/fragment.cuh"

namespace sprintnn::cuda {

inline bool is_real_column(int tile, int i, int columns) {
  return columns % kTile == 0 || tile * kTile + Fragment::column(i) < columns;
}

/// Padding must stay zero, or the weights that pad the next layer would learn.
__forceinline__ void clear_padding(Fragment& fragment, int tile, int columns) {
  for_each_value([&](int i) { fragment[i] = is_real_column(tile, i, columns) ? fragment[i] : 0; });
}

/// Clears the rows from `end` on, in a tile that starts at `first_row`. A function that is infinite or NaN at
/// what the padding holds would otherwise spoil the weights' gradients, although the padding's delta is 0.
__forceinline__ Fragment without_padding_rows(Fragment fragment, int first_row, int end) {
  for_each_value([&](int i) { fragment[i] = first_row + Fragment::row(i) < end ? fragment[i] : 0; });
  return fragment;
}

/// The lane's values of a tile whose rows all equal `row`, which is padded to whole tiles.
__forceinline__ Fragment spread_row(const float* row, int tile) {
  const auto* pairs = reinterpret_cast<const float2*>(row + tile * kTile + Fragment::column(0));
  const float2 low = pairs[0];
  const float2 high = pairs[4];
  return {{low.x, low.y, low.x, low.y, high.x, high.y, high.x, high.y}};
}

/// row × pitch + column. Left to itself, the compiler keeps each array's address plus the lane's column in
/// registers, which the streaming kernel then spills.
inline Index element_at(int row, int pitch, int column) {
  Index place = 0;
  asm("mad.wide.u32 %0, %1, %2, %3;"
      : "=l"(place)
      : "r"(row), "r"(pitch), "l"(Index{static_cast<unsigned>(column)}));
  return place;
}

/// The two rows of a tile that a lane holds, and where they come from.
struct TileRows {
  int first = 0;     ///< The tile's first row, in the batch.
  int sources[2]{};  ///< In the data; negative for padding.
  int labels[2]{};
  float weights[2]{};

  /// Rows from `end` on are padding.
  static __forceinline__ TileRows locate(const Job& job, int step, int row_tile, int end) {
    TileRows rows{row_tile * kTile};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = rows.first + Fragment::row(2 * half);
      rows.sources[half] = row < end ? static_cast<int>(job.list[job.start(step) + row]) : -1;
    }
    return rows;
  }

  __forceinline__ void load_labels(const DeviceSamples& samples) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (sources[half] < 0) continue;
      const Index start = samples.row_start(sources[half], 1);
      if (samples.classes != nullptr) labels[half] = __ldg(samples.classes + start);
      weights[half] = samples.weights != nullptr ? __ldg(samples.weights + start) : 1;
    }
  }

  /// A tile of these rows of `data`, one of the samples' arrays; zero outside it. divergence/gather.cpp
  /// counts its requests.
  template <class Element>
  [[nodiscard]] __forceinline__ Fragment load(const DeviceSamples& samples, const Element* data, int tile,
                                              int columns) const {
    const Element* const starts[2]{
        data + element_at(sources[0], samples.pitch(columns), Fragment::column(0)),
        data + element_at(sources[1], samples.pitch(columns), Fragment::column(0))};
    Fragment result{};
#pragma unroll
    for (int i = 0; i < Fragment::kValues; i += 2) {
      const Element* pair = starts[Fragment::half(i)] + (tile * kTile + i / 4 * 8);
      if (sources[Fragment::half(i)] < 0 || !is_real_column(tile, i, columns)) continue;
      if (sizeof(Element) == sizeof(float) && columns % 2 == 0) {
        const float2 both = __ldg(reinterpret_cast<const float2*>(pair));
        result[i] = both.x;
        result[i + 1] = both.y;
      } else {
        result[i] = static_cast<float>(__ldg(pair));
        if (is_real_column(tile, i + 1, columns)) result[i + 1] = static_cast<float>(__ldg(pair + 1));
      }
    }
    return result;
  }

  template <class Element>
  void prefetch(const DeviceSamples& samples, const Element* data, int tile, int columns) const {
    const int column = lane() % 2 * 8;
    const int source = lane() % 4 < 2 ? sources[0] : sources[1];
    if (data != nullptr && source >= 0 && tile * kTile + column < columns)
      prefetch_to_l2(data + element_at(source, samples.pitch(columns), column) + tile * kTile);
  }
};

__forceinline__ Fragment load_inputs(const DeviceSamples& samples, const TileRows& rows, int tile,
                                     int columns) {
  return samples.bytes != nullptr ? rows.load(samples, samples.bytes, tile, columns)
                                  : rows.load(samples, samples.floats, tile, columns);
}

__forceinline__ Fragment scale_inputs(Fragment x, const DeviceSamples& samples, const TileRows& rows,
                                      int tile) {
  const Fragment shift = spread_row(samples.shift, tile);
  const Fragment scale = spread_row(samples.scale, tile);
  for_each_value(
      [&](int i) { x[i] = rows.sources[Fragment::half(i)] >= 0 ? (x[i] - shift[i]) * scale[i] : 0; });
  return x;
}

__forceinline__ Fragment gather_inputs(const DeviceSamples& samples, const TileRows& rows, int tile,
                                       int columns) {
  return scale_inputs(load_inputs(samples, rows, tile, columns), samples, rows, tile);
}

inline void prefetch_inputs(const DeviceSamples& samples, const TileRows& rows, int tile, int columns) {
  rows.prefetch(samples, samples.bytes, tile, columns);
  rows.prefetch(samples, samples.floats, tile, columns);
}

__forceinline__ Fragment gather_targets(const Job& job, const TileRows& rows, int tile, int columns) {
  if (job.samples.classes == nullptr) return rows.load(job.samples, job.samples.targets, tile, columns);
  Fragment targets;
  for_each_value([&](int i) {
    targets[i] = class_target(rows.labels[Fragment::half(i)], tile * kTile + Fragment::column(i), columns,
                              job.label_smoothing);
  });
  return targets;
}

/// Turns sums into outputs, and returns their slopes.
template <class Activation, bool Drops>
__forceinline__ Fragment activate(Fragment& values, const DropoutMask& dropout, int first_row, int tile) {
  Fragment slopes;
  for_each_value([&](int i) {
    const formula::Sloped result = Activation::at(values[i]);
    const float kept =
        Drops ? dropout.factor(first_row + Fragment::row(i), tile * kTile + Fragment::column(i)) : 1;
    values[i] = Drops ? kept * result.value : result.value;
    slopes[i] = Drops ? kept * result.slope : result.slope;
  });
  return slopes;
}

template <class Function>
__forceinline__ Fragment combine(Fragment left, const Fragment& right) {
  for_each_value([&](int i) { left[i] = Function::at(left[i], right[i]); });
  return left;
}

/// `Count` columns that start at `From` in a source and at `To` in a result.
template <int From, int To, int Count>
struct ColumnRun {
  /// Overwrites the run's columns in the result's tile `tile`. `source(tile)` gives the address of a fragment
  /// of the source, in the same rows.
  static __forceinline__ void copy(Fragment& result, int tile, auto source) {
    if constexpr (Count > 0) {
      for_each_value([&](int i) {
        const int within = tile * kTile + Fragment::column(i) - To;
        if (within < 0 || within >= Count) return;
        const int column = From + within;
        result[i] = reinterpret_cast<const float*>(
            source(column / kTile))[Fragment::place(Fragment::row(i), column % kTile)];
      });
    }
  }
};

/// A tile whose rows all equal `row`, which has `columns` values and no padding.
__forceinline__ Fragment repeat_row(const float* row, int tile, int columns) {
  Fragment result;
  for_each_value([&](int i) {
    result[i] = is_real_column(tile, i, columns) ? row[tile * kTile + Fragment::column(i)] : 0;
  });
  return result;
}

/// A number for each of the lane's two rows.
struct PerRow {
  float values[2];

  /// The number for the row in which a fragment's value `i` lies.
  float operator()(int i) const { return values[Fragment::half(i)]; }
};

/// Folds `terms(tile)` over the whole of each row, which four neighbouring lanes share. Tiles held in
/// registers need `Unroll` to cover them all.
template <int Unroll, class Terms, class Fold>
__forceinline__ PerRow reduce_rows(int columns, float start, Terms terms, Fold fold) {
  PerRow result{{start, start}};
#pragma unroll Unroll
  for (int tile = 0; tile < tiles_in(columns); ++tile) {
    const Fragment fragment = terms(tile);
    for_each_value([&](int i) {
      result.values[Fragment::half(i)] =
          is_real_column(tile, i, columns) ? fold(result(i), fragment[i]) : result(i);
    });
  }
#pragma unroll
  for (float& value : result.values) {
    value = fold(value, __shfl_xor_sync(kAllLanes, value, 1));
    value = fold(value, __shfl_xor_sync(kAllLanes, value, 2));
  }
  return result;
}

template <int Unroll, class Terms>
__forceinline__ PerRow sum_rows(int columns, Terms terms) {
  return reduce_rows<Unroll>(columns, 0, terms, [](float a, float b) { return a + b; });
}

template <class Change>
__forceinline__ Fragment changed(Fragment fragment, Change change) {
  for_each_value([&](int i) { fragment[i] = change(fragment[i], i); });
  return fragment;
}

/// A tile whose row r holds, throughout, the sum of column r.
inline Fragment column_sums(const Fragment& tile) {
  const PerRow sums = sum_rows<1>(kTile, [&](int) { return transposed(tile); });
  return changed({}, [&](float, int i) { return sums(i); });
}

/// The loss of one tile of rows. `outputs(tile)` gives the network's outputs.
template <class Loss, int Unroll>
class RowLoss {
 public:
  template <class Outputs>
  __forceinline__ RowLoss(int columns, const TileRows& rows, float per_row, Outputs outputs)
      : columns_(columns), per_row_(per_row) {
    const float share = Loss::kSoftmax ? 1 : 1 / static_cast<float>(columns);
    weights_ = {{rows.weights[0] * share, rows.weights[1] * share}};
    if constexpr (Loss::kSoftmax) {
      largest_ = reduce_rows<Unroll>(columns, kLowest, outputs, [](float a, float b) { return fmaxf(a, b); });
      const PerRow sums = sum_rows<Unroll>(columns, [&](int tile) {
        return changed(outputs(tile), [&](float z, int i) { return __expf(z - largest_(i)); });
      });
      log_sums_ = {{__logf(sums.values[0]), __logf(sums.values[1])}};
    }
  }

  /// Returns the tile's delta, and adds the lane's share of its loss to `sum`.
  __forceinline__ Fragment delta(int tile, const Fragment& outputs, const Fragment& targets,
                                 float& sum) const {
    return changed(outputs, [&](float z, int i) {
      const formula::Sloped term = Loss::at(Loss::kSoftmax ? z - largest_(i) - log_sums_(i) : z, targets[i],
                                            tile * kTile + Fragment::column(i));
      // A user's loss may be undefined in the padding.
      if (__is_base_of(UserFormula, Loss) && (weights_(i) == 0 || !is_real_column(tile, i, columns_)))
        return 0.0F;
      sum += is_real_column(tile, i, columns_) ? weights_(i) * term.value : 0;
      return weights_(i) * per_row_ * term.slope;
    });
  }

 private:
  int columns_;
  float per_row_;
  PerRow weights_{};
  PerRow largest_{};
  PerRow log_sums_{};
};

/// Layer normalisation of one tile of rows. `input(tile)` and `delta(tile)` give the tensors.
class Normalization {
 public:
  template <class Input>
  __forceinline__ Normalization(int columns, Input input) : columns_(columns) {
    mean_ = mean_of(input);
    const PerRow variance = mean_of([&](int tile) {
      return changed(input(tile), [&](float x, int i) { return (x - mean_(i)) * (x - mean_(i)); });
    });
    inverse_deviation_ = {
        {rsqrtf(variance.values[0] + kNormalizeEpsilon), rsqrtf(variance.values[1] + kNormalizeEpsilon)}};
  }

  [[nodiscard]] Fragment forward(const Fragment& input) const {
    return changed(input, [&](float x, int i) { return (x - mean_(i)) * inverse_deviation_(i); });
  }

  /// Lets a function that is not inlined know its width as a constant.
  [[nodiscard]] Normalization with_columns(int columns) const {
    Normalization same = *this;
    same.columns_ = columns;
    return same;
  }

  /// The mean of each row's deltas, and of their products with its outputs.
  struct DeltaMeans {
    PerRow plain;
    PerRow along_outputs;
  };

  template <class Input, class Delta>
  [[nodiscard]] __forceinline__ DeltaMeans delta_means(Input input, Delta delta) const {
    return {mean_of(delta),
            mean_of([&](int tile) { return combine<formula::Multiply>(delta(tile), forward(input(tile))); })};
  }

  /// Returns the function from a tile's number to its input's delta.
  template <class Input, class Delta>
  [[nodiscard]] __forceinline__ auto backward(Input input, Delta delta, DeltaMeans means) const {
    return [=, *this](int tile) {
      const Fragment output = forward(input(tile));
      return changed(delta(tile), [&](float d, int i) {
        return (d - means.plain(i) - means.along_outputs(i) * output[i]) * inverse_deviation_(i);
      });
    };
  }

  template <class Input, class Delta>
  [[nodiscard]] __forceinline__ auto backward(Input input, Delta delta) const {
    return backward(input, delta, delta_means(input, delta));
  }

 private:
  template <class Terms>
  [[nodiscard]] __forceinline__ PerRow mean_of(Terms terms) const {
    const PerRow sums = sum_rows<4>(columns_, terms);
    return {{sums.values[0] / static_cast<float>(columns_), sums.values[1] / static_cast<float>(columns_)}};
  }

  int columns_;
  PerRow mean_{};
  PerRow inverse_deviation_{};
};

/// `outputs` starts at the batch's first row, and rows from `end` on are padding.
__forceinline__ void store_outputs(float* outputs, const Fragment& values, int first_row, int end, int tile,
                                   int columns) {
#pragma unroll
  for (int i = 0; i < Fragment::kValues; i += 2) {
    const int row = first_row + Fragment::row(i);
    float* pair = outputs + static_cast<Index>(row) * columns + tile * kTile + Fragment::column(i);
    if (row >= end || !is_real_column(tile, i, columns)) continue;
    if (columns % 2 == 0) {
      *reinterpret_cast<float2*>(pair) = {values[i], values[i + 1]};
    } else {
      pair[0] = values[i];
      if (is_real_column(tile, i + 1, columns)) pair[1] = values[i + 1];
    }
  }
}

template <class Number>
Number sum_lanes(Number value) {
  for (int distance = kLanes / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

}  // namespace sprintnn::cuda
