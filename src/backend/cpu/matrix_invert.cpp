#include <utility>
#include <vector>

#include "backend/cpu/matrix_kernels.hpp"
#include "backend/cpu/matrix_ops.hpp"
#include "backend/cpu/run_plan.hpp"
#include "core/threads.hpp"
#include "matrix/threads.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cpu {
namespace {

/// Programs tend to invert many matrices of one size, so each calling thread keeps its last plan.
const Plan& remembered_plan(const InversionShape& shape, int threads) {
  thread_local InversionShape planned;
  thread_local Plan plan;
  if (shape != planned || threads != plan.workers()) {
    plan = plan_inversion(shape, threads);
    planned = shape;
  }
  return plan;
}

/// Inverts matrices of one size, one at a time.
template <class T>
class BlockedInverter {
 public:
  BlockedInverter(Index size, int threads)
      : threads_(threads),
        // An odd number of lines between rows spreads a column over the cache's sets.
        at_{.input = {}, .shape = inversion_shape(size), .stride = (ceil_div(size, kLine<T>) | 1) * kLine<T>},
        steps_(inversion_steps(at_.shape)),
        pivots_(size),
        memory_((size + 2 * at_.shape.blocks() + 3) * at_.stride + kPanelBuffers * at_.buffer_size() +
                threads * kMicroPanelsSize) {
    T* next = memory_.get();
    const auto take = [&](Index count) { return std::exchange(next, next + count); };
    at_.work = take(size * at_.stride);
    at_.sums = take(2 * at_.shape.blocks() * at_.stride);
    at_.row_sizes = take(at_.stride);
    at_.column_sizes = take(at_.stride);
    at_.weights = take(at_.stride);
    at_.buffers = take(kPanelBuffers * at_.buffer_size());
    at_.pivots = pivots_.data();
    micro_panels_ = next;
  }

  Conditioning invert(const MatrixView<T>& matrix, T* inverse) {
    at_.input = matrix;
    at_.output = inverse;
    if (threads_ == 1) {
      run_alone();
    } else {
      run_plan(remembered_plan(at_.shape, threads_));
    }
    Conditioning conditioning;
    for (Index column = 0; column < at_.shape.size; ++column) {
      const auto [plain, balanced] = at_.column_sums(pivots_[column]);
      conditioning.plain = worse_of(conditioning.plain, plain * at_.norm);
      conditioning.balanced = worse_of(conditioning.balanced, balanced * at_.row_sizes[column]);
    }
    return conditioning;
  }

 private:
  static constexpr Index kMicroPanelsSize = kInversionBlockRows * kMicroPanelStride<T>;

  void run_alone() {
    for (const InversionStep& step : steps_) run_inversion_step(at_, step, micro_panels_);
  }

  void run_plan(const Plan& plan) {
    cpu::run_plan(plan, [&](int worker, int step) {
      run_inversion_step(at_, steps_[step], micro_panels_ + worker * kMicroPanelsSize);
    });
  }

  int threads_;
  Inversion<T> at_;
  std::vector<InversionStep> steps_;
  std::vector<int> pivots_;
  Scratch<T> memory_;
  T* micro_panels_ = nullptr;
};

/// A batch is dealt to each thread in this many runs, so that a slow one takes fewer.
constexpr Index kRunsEach = 16;

template <class T>
void invert_small(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning, int threads) {
  const Index runs = std::min(ceil_div<Index>(matrices.batch, kLine<T>), kRunsEach * threads);
  share_out(runs, threads, [&](int /*thread*/, Index run) {
    const Index first = part_start(matrices.batch, kLine<T>, runs, run);
    MatrixView<T> own = matrix_at(matrices, first);
    own.batch = part_start(matrices.batch, kLine<T>, runs, run + 1) - first;
    invert_in_lanes(own, inverses + first * own.rows * own.rows, conditioning + first);
  });
}

/// Either the threads share each matrix, two blocks or more to a thread, or each takes matrices of its own.
template <class T>
void invert_in_blocks(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning, int threads) {
  const Index size = matrices.rows;
  const auto sharing = static_cast<int>(std::clamp<Index>(size / (2 * kInversionBlockRows), 1, threads));
  const bool apart = matrices.batch >= sharing;
  const auto teams = static_cast<int>(apart ? std::min<Index>(threads, matrices.batch) : 1);
  std::vector<BlockedInverter<T>> inverters;
  inverters.reserve(teams);
  for (int team = 0; team < teams; ++team) inverters.emplace_back(size, apart ? 1 : sharing);
  const Index runs = std::min<Index>(matrices.batch, kRunsEach * teams);
  share_out(runs, teams, [&](int team, Index run) {
    const Index end = part_start(matrices.batch, 1, runs, run + 1);
    for (Index index = part_start(matrices.batch, 1, runs, run); index < end; ++index)
      conditioning[index] =
          inverters[team].invert(matrix_at(matrices, index), inverses + index * size * size);
  });
}

}  // namespace

InversionShape inversion_shape(Index size) {
  // Taller panels make deeper, more efficient products, but no other thread can help with them.
  const Index blocks = size < 800 ? 1 : size < 2400 ? 2 : 4;
  return {size, kInversionBlockRows, blocks * kInversionBlockRows};
}

Plan plan_inversion(const InversionShape& shape, int threads) {
  return make_plan(inversion_graph(shape, inversion_steps(shape)),
                   {.workers = threads, .costs = {.tile_product = 0.1, .task = 0.1, .hand_over = 0.3}},
                   Schedule::tiles);
}

template <class T>
void invert_matrices(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning, int threads) {
  const Index size = matrices.rows;
  // Choosing a pivot takes about as long as 64 multiply-adds for each element of its row.
  const double work = static_cast<double>(matrices.batch * size * size) * static_cast<double>(size + 64);
  (size <= kLargestLaneMatrix ? invert_small<T> : invert_in_blocks<T>)(matrices, inverses, conditioning,
                                                                       threads_worth_using(work, threads));
}

template void invert_matrices(const MatrixView<float>&, float*, Conditioning*, int);
template void invert_matrices(const MatrixView<double>&, double*, Conditioning*, int);

}  // namespace sprintnn::cpu
