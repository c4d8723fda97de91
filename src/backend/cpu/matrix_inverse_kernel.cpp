// The steps of matrix/inversion_steps.hpp. A zero pivot stops nothing: it leaves infinities, which the sums
// of the result then show.
#include <limits>
#include <span>
#include <utility>

#include "backend/cpu/matrix_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/matrix_inverse_kernel.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/matrix_micro_panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class StepRunner {
 public:
  StepRunner(Inversion<T>& inversion, T* micro_panels)
      : at_(inversion),
        size_(inversion.shape.size),
        width_(round_up(size_, kWidth<T>)),
        micro_panels_(micro_panels) {}

  void run(const InversionStep& step) {
    T* const packed = at_.buffers + step.buffer * at_.buffer_size();
    switch (step.kind) {
      case InversionStep::Kind::load:
        return load(step.rows);
      case InversionStep::Kind::weigh:
        return weigh();
      case InversionStep::Kind::panel:
        return eliminate_panel(step.rows, packed);
      case InversionStep::Kind::update:
        return update(step.rows, step.panel, packed);
      case InversionStep::Kind::store:
        return store(step.rows);
    }
  }

 private:
  using Tag = Elements<T>;

  [[nodiscard]] T* cleared_sums(Range block) const {
    T* const sums = at_.sums_of(block.first / at_.shape.block_rows);
    std::fill_n(sums, 2 * at_.stride, T{0});
    return sums;
  }

  HWY_NOINLINE void add_sizes(const T* row, T scale, T* plain) const {
    T* const balanced = plain + at_.stride;
    for (Index i = 0, end = width_; i < end; i += kWidth<T>) {
      const auto size = hn::Abs(hn::Load(Tag(), row + i));
      hn::Store(hn::Add(size, hn::Load(Tag(), plain + i)), Tag(), plain + i);
      hn::Store(hn::MulAdd(size, hn::Set(Tag(), scale), hn::Load(Tag(), balanced + i)), Tag(), balanced + i);
    }
  }

  void load(Range block) const {
    T* const sums = cleared_sums(block);
    for (Index index = block.first; index < block.end(); ++index) {
      T* const row = at_.row(index);
      hn::Store(hn::Zero(Tag()), Tag(), row + width_ - kWidth<T>);
      copy_row(&entry(at_.input, index, 0), at_.input.column_stride, size_, row);
      auto size = hn::Zero(Tag());
      for (Index i = 0; i < width_; i += kWidth<T>) size = hn::Add(size, hn::Abs(hn::Load(Tag(), row + i)));
      at_.row_sizes[index] = hn::GetLane(hn::SumOfLanes(Tag(), size));
      add_sizes(row, 1 / at_.row_sizes[index], sums);
    }
  }

  void weigh() const {
    at_.norm = 0;
    std::fill_n(at_.weights, width_, T{0});
    for (Index column = 0; column < size_; ++column) {
      const auto [plain, balanced] = at_.column_sums(column);
      at_.norm = worse_of(at_.norm, plain);
      at_.column_sizes[column] = balanced;
      const T weight = 1 / balanced;
      at_.weights[column] = weight > 0 && weight <= std::numeric_limits<T>::max() ? weight : 1;
    }
  }

  /// Always a column not yet used, even if the row is zero or NaN.
  [[nodiscard]] Index choose_pivot(const T* row) const {
    const T* const weights = at_.weights;
    auto largest = hn::Zero(Tag());
    for (Index i = 0; i < width_; i += kWidth<T>)
      largest = hn::Max(largest, hn::Mul(hn::Abs(hn::Load(Tag(), row + i)), hn::Load(Tag(), weights + i)));
    largest = hn::MaxOfLanes(Tag(), largest);
    for (Index i = 0; i < width_ && hn::GetLane(largest) > 0; i += kWidth<T>) {
      const auto found =
          hn::Eq(largest, hn::Mul(hn::Abs(hn::Load(Tag(), row + i)), hn::Load(Tag(), weights + i)));
      if (!hn::AllFalse(Tag(), found)) return i + hn::FindFirstTrue(Tag(), found);
    }
    Index unused = 0;
    while (weights[unused] == 0) ++unused;
    return unused;
  }

  /// One row at a time, among a few that stay in the first-level cache.
  void eliminate_rows(Range rows) const {
    const Index width = width_;
    for (Index index = rows.first; index < rows.end(); ++index) {
      T* const pivot_row = at_.row(index);
      const Index column = choose_pivot(pivot_row);
      at_.pivots[index] = static_cast<int>(column);
      at_.weights[column] = 0;
      // Masking the pivot's lane, where storing a scalar would stall the load of its vector.
      const Index home = column - column % kWidth<T>;
      const auto lane = hn::Eq(hn::Iota(Tag(), 0), hn::Set(Tag(), static_cast<T>(column - home)));
      const auto divisor = hn::Set(Tag(), pivot_divisor(pivot_row[column]));
      hn::Store(hn::IfThenElse(lane, hn::Set(Tag(), -1), hn::Load(Tag(), pivot_row + home)), Tag(),
                pivot_row + home);
      for (Index i = 0; i < width; i += kWidth<T>)
        hn::Store(hn::Div(hn::Load(Tag(), pivot_row + i), divisor), Tag(), pivot_row + i);
      for (Index other = rows.first; other < rows.end(); ++other) {
        if (other == index) continue;
        T* const row = at_.row(other);
        const auto factor = hn::Set(Tag(), row[column]);
        hn::Store(hn::IfThenZeroElse(lane, hn::Load(Tag(), row + home)), Tag(), row + home);
#pragma GCC unroll 2
        for (Index i = 0; i < width; i += kWidth<T>)
          hn::Store(hn::MulAdd(factor, hn::Load(Tag(), pivot_row + i), hn::Load(Tag(), row + i)), Tag(),
                    row + i);
      }
    }
  }

  void pack(Range rows, T* packed) const {
    pack_column_panels<T>({at_.row(rows.first), rows.count, width_, 1, at_.stride}, packed);
  }

  /// The same scheme in small: a few rows among themselves, and then from the rest of the panel by a product.
  void eliminate_panel(Range panel, T* packed) const {
    for (Index first = panel.first; first < panel.end(); first += kTallestMicroPanel) {
      const Range few{first, std::min(kTallestMicroPanel, panel.end() - first)};
      eliminate_rows(few);
      if (few.count == panel.count) break;
      pack(few, packed);
      update({panel.first, first - panel.first}, few, packed);
      update({few.end(), panel.end() - few.end()}, few, packed);
    }
    if (panel.count < size_) pack(panel, packed);
  }

  /// The rows' entries in the panel's pivot columns are taken out of them, and become their left factor.
  HWY_INLINE void take_micro_panel(T* rows, Index height, Range panel, T* micro_panel) const {
    const Index stride = at_.stride;
    // Column by column, so that few addresses hang on a load.
    for (const int pivot : std::span(at_.pivots + panel.first, panel.count)) {
#pragma GCC unroll 16
      for (int i = 0; i < kMicroPanelRows; ++i)
        micro_panel[i * kMicroPanelStride<T>] =
            i < height ? std::exchange(rows[i * stride + pivot], T{0}) : T{0};
      ++micro_panel;
    }
  }

  HWY_NOINLINE void update(Range rows, Range panel, const T* packed) const {
    const Index chunk = kPackedDepth * kPackedColumns<T> / panel.count / kColumnPanel<T> * kColumnPanel<T>;
    for (Index first = rows.first; first < rows.end(); first += kInversionBlockRows) {
      const Index count = std::min(kInversionBlockRows, rows.end() - first);
      for (Index column = 0; column < width_; column += chunk) {
        for (Index done = 0; done < count; done += kMicroPanelRows) {
          const Index height = std::min<Index>(kMicroPanelRows, count - done);
          T* const own = at_.row(first + done);
          T* const micro_panel = micro_panels_ + done * kMicroPanelStride<T>;
          if (column == 0) take_micro_panel(own, height, panel, micro_panel);
          // A panel's own rows are in the cache already.
          const bool fetches =
              column == 0 && panel.count > kTallestMicroPanel && first + done + 2 * kMicroPanelRows <= size_;
          multiply_micro_panel<T>({.left = micro_panel,
                                   .right = packed + column * panel.count,
                                   .depth = panel.count,
                                   .result = own + column,
                                   .result_stride = at_.stride,
                                   .rows = height,
                                   .columns = std::min(chunk, width_ - column),
                                   .adds = true,
                                   .next = fetches ? own + kMicroPanelRows * at_.stride : nullptr,
                                   .next_stride = at_.stride,
                                   .next_columns = width_});
        }
      }
    }
  }

  /// Row i becomes row `pivots[i]` of the inverse, and column `pivots[j]` its column j. The sums stay in the
  /// order of the working columns.
  void store(Range block) const {
    T* const sums = cleared_sums(block);
    const int* const pivots = at_.pivots;
    for (Index index = block.first; index < block.end(); ++index) {
      const T* const row = at_.row(index);
      add_sizes(row, at_.column_sizes[pivots[index]], sums);
      T* const to = at_.output + pivots[index] * size_;
      // Adding zero turns the elimination's -0 into 0.
      for (Index column = 0, end = size_; column < end; ++column) to[column] = row[pivots[column]] + T{0};
    }
  }

  Inversion<T>& at_;
  Index size_;
  Index width_;  ///< In whole vectors.
  T* micro_panels_;
};

}  // namespace

void step_floats(Inversion<float>& inversion, const InversionStep& step, float* micro_panels) {
  StepRunner(inversion, micro_panels).run(step);
}

void step_doubles(Inversion<double>& inversion, const InversionStep& step, double* micro_panels) {
  StepRunner(inversion, micro_panels).run(step);
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(step_floats);
HWY_EXPORT(step_doubles);

void run_inversion_step(Inversion<float>& inversion, const InversionStep& step, float* micro_panels) {
  HWY_DYNAMIC_DISPATCH(step_floats)(inversion, step, micro_panels);
}

void run_inversion_step(Inversion<double>& inversion, const InversionStep& step, double* micro_panels) {
  HWY_DYNAMIC_DISPATCH(step_doubles)(inversion, step, micro_panels);
}

}  // namespace sprintnn::cpu
#endif
