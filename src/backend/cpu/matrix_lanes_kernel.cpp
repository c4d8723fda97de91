// Inverts small matrices, one in each lane of a vector. The lanes choose different pivots without a branch:
// columns change places under a mask.
#include <limits>

#include "backend/cpu/matrix_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/matrix_lanes_kernel.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/matrix_micro_panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is compiled without this instruction set.
template <class T>
class LaneInverter {
 public:
  /// Inverts the matrices from `first`, as many as there are lanes.
  void run(const MatrixView<T>& matrices, Index first, T* inverses, Conditioning* conditioning) {
    const Index size = matrices.rows;
    const Index lanes = std::min<Index>(kWidth<T>, matrices.batch - first);
    for (Index lane = 0; lane < kWidth<T>; ++lane) {
      const MatrixView<T> matrix = matrix_at(matrices, first + std::min(lane, lanes - 1));
      for (Index row = 0; row < size; ++row) {
        for (Index column = 0; column < size; ++column)
          cells_[row][column][lane] = entry(matrix, row, column);
      }
    }
    const Lanes norm = weigh(size);
    for (Index row = 0; row < size; ++row) {
      choose_pivot(size, row);
      eliminate(size, row);
    }
    measure(size, norm, conditioning + first, lanes);
    for (Index lane = 0; lane < lanes; ++lane) {
      for (Index row = 0; row < size; ++row) {
        T* const to =
            inverses + ((first + lane) * size + static_cast<Index>(cells_[size + 1][row][lane])) * size;
        // Adding zero turns the elimination's -0 into 0.
        for (Index column = 0; column < size; ++column) to[column] = cells_[row][column][lane] + T{0};
      }
    }
  }

 private:
  using Tag = Elements<T>;
  using Lanes = hn::Vec<Tag>;

  [[nodiscard]] HWY_INLINE Lanes get(Index row, Index column) const {
    return hn::Load(Tag(), cells_[row][column]);
  }
  HWY_INLINE void set(Index row, Index column, Lanes value) { hn::Store(value, Tag(), cells_[row][column]); }

  static HWY_INLINE Lanes worse(Lanes worst, Lanes value) {
    return hn::IfThenElse(hn::Eq(value, value), hn::Max(worst, value),
                          hn::Set(Tag(), std::numeric_limits<T>::infinity()));
  }

  /// Returns the norm.
  Lanes weigh(Index size) {
    Lanes row_scales[kLargestLaneMatrix];
    for (Index row = 0; row < size; ++row) {
      Lanes sum = hn::Zero(Tag());
      for (Index column = 0; column < size; ++column) sum = hn::Add(sum, hn::Abs(get(row, column)));
      hn::Store(sum, Tag(), row_sizes_[row]);
      row_scales[row] = hn::Div(hn::Set(Tag(), 1), sum);
    }
    Lanes norm = hn::Zero(Tag());
    for (Index column = 0; column < size; ++column) {
      Lanes plain = hn::Zero(Tag());
      Lanes balanced = hn::Zero(Tag());
      for (Index row = 0; row < size; ++row) {
        plain = hn::Add(plain, hn::Abs(get(row, column)));
        balanced = hn::MulAdd(hn::Abs(get(row, column)), row_scales[row], balanced);
      }
      norm = worse(norm, plain);
      set(size, column, balanced);
      set(size + 1, column, hn::Set(Tag(), static_cast<T>(column)));
    }
    return norm;
  }

  /// Brings the row's best column to the diagonal.
  void choose_pivot(Index size, Index pivot) {
    Lanes best = hn::Div(hn::Abs(get(pivot, pivot)), get(size, pivot));
    for (Index column = pivot + 1; column < size; ++column) {
      const Lanes candidate = hn::Div(hn::Abs(get(pivot, column)), get(size, column));
      const auto better = hn::Gt(candidate, best);
      best = hn::IfThenElse(better, candidate, best);
      for (Index row = 0; row < size + 2; ++row) {
        const Lanes old = get(row, pivot);
        const Lanes other = get(row, column);
        set(row, pivot, hn::IfThenElse(better, other, old));
        set(row, column, hn::IfThenElse(better, old, other));
      }
    }
  }

  void eliminate(Index size, Index pivot) {
    // As `pivot_divisor`: zero times infinity is NaN.
    const Lanes divisor = hn::MulSub(hn::Zero(Tag()), get(pivot, pivot), get(pivot, pivot));
    set(pivot, pivot, hn::Set(Tag(), -1));
    for (Index column = 0; column < size; ++column) set(pivot, column, hn::Div(get(pivot, column), divisor));
    for (Index row = 0; row < size; ++row) {
      if (row == pivot) continue;
      const Lanes factor = get(row, pivot);
      set(row, pivot, hn::Zero(Tag()));
      for (Index column = 0; column < size; ++column)
        set(row, column, hn::MulAdd(factor, get(pivot, column), get(row, column)));
    }
  }

  void measure(Index size, Lanes norm, Conditioning* conditioning, Index lanes) const {
    Lanes worst_plain = hn::Zero(Tag());
    Lanes worst_balanced = hn::Zero(Tag());
    for (Index column = 0; column < size; ++column) {
      Lanes plain = hn::Zero(Tag());
      Lanes balanced = hn::Zero(Tag());
      for (Index row = 0; row < size; ++row) {
        plain = hn::Add(plain, hn::Abs(get(row, column)));
        balanced = hn::MulAdd(hn::Abs(get(row, column)), get(size, row), balanced);
      }
      worst_plain = worse(worst_plain, hn::Mul(plain, norm));
      worst_balanced = worse(worst_balanced, hn::Mul(balanced, hn::Load(Tag(), row_sizes_[column])));
    }
    HWY_ALIGN T figures[2][kWidth<T>];
    hn::Store(worst_plain, Tag(), figures[0]);
    hn::Store(worst_balanced, Tag(), figures[1]);
    for (Index lane = 0; lane < lanes; ++lane) conditioning[lane] = {figures[0][lane], figures[1][lane]};
  }

  /// Two rows below the matrix move with its columns: their balanced sizes, and where they came from.
  HWY_ALIGN T cells_[kLargestLaneMatrix + 2][kLargestLaneMatrix][kWidth<T>];
  HWY_ALIGN T row_sizes_[kLargestLaneMatrix][kWidth<T>];
};
// NOLINTEND(modernize-avoid-c-arrays)

template <class T>
void invert_all(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning) {
  LaneInverter<T> inverter;
  for (Index first = 0; first < matrices.batch; first += kWidth<T>)
    inverter.run(matrices, first, inverses, conditioning);
}

}  // namespace

void lanes_of_floats(const MatrixView<float>& matrices, float* inverses, Conditioning* conditioning) {
  invert_all(matrices, inverses, conditioning);
}

void lanes_of_doubles(const MatrixView<double>& matrices, double* inverses, Conditioning* conditioning) {
  invert_all(matrices, inverses, conditioning);
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(lanes_of_floats);
HWY_EXPORT(lanes_of_doubles);

void invert_in_lanes(const MatrixView<float>& matrices, float* inverses, Conditioning* conditioning) {
  HWY_DYNAMIC_DISPATCH(lanes_of_floats)(matrices, inverses, conditioning);
}

void invert_in_lanes(const MatrixView<double>& matrices, double* inverses, Conditioning* conditioning) {
  HWY_DYNAMIC_DISPATCH(lanes_of_doubles)(matrices, inverses, conditioning);
}

}  // namespace sprintnn::cpu
#endif
