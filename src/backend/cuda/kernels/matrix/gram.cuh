// A Gram matrix, its Cholesky factor, and the two triangular solves, in float64. The products run on the
// tensor cores.
#pragma once

#include "backend/cuda/kernels/matrix/gram_arguments.hpp"
#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda::gram {

/// A thread's share of a block. A warp has 32 rows of 16 columns, as squares of 8.
class Block {
 public:
  static constexpr int kDown = 4;
  static constexpr int kAcross = 4;

  static int row(int i) { return static_cast<int>(threadIdx.x / kLanes / 4) * 32 + i * 8 + lane() / 4; }
  static int column(int j) {
    return static_cast<int>(threadIdx.x / kLanes % 4) * 16 + j / 2 * 8 + lane() % 4 * 2 + j % 2;
  }

  /// Calls `visit(row, column, value)`.
  __forceinline__ void for_each(auto visit) {
#pragma unroll
    for (int i = 0; i < kDown * kAcross; ++i)
      visit(row(i / kAcross), column(i % kAcross), values_[i / kAcross][i % kAcross]);
  }

  /// Adds left × rightᵀ, whose rows both lie `pitch` apart. It ends in a barrier.
  __forceinline__ void add_product(const double* left, const double* right, Index pitch, int slabs) {
    constexpr int kHalf = kBlock * kSlabPitch;
    auto* const ring = reinterpret_cast<double*>(shared_memory());
    // Every call ends a group, even an empty one, so that a wait can count them.
    const auto fetch = [&](int slab) {
#pragma unroll
      for (int i = 0; i < 4 && slab < slabs; ++i) {
        const int line = static_cast<int>(threadIdx.x / 8) + i % 2 * 32;
        const int term = static_cast<int>(threadIdx.x % 8) * 2;
        copy_async(shared_address(ring + (slab % kStages * 2 + i / 2) * kHalf + line * kSlabPitch + term),
                   reinterpret_cast<const char*>((i < 2 ? left : right) + line * pitch + Index{slab} * kSlab +
                                                 term));
      }
      asm volatile("cp.async.commit_group;" ::: "memory");
    };
    for (int slab = 0; slab < kStages - 1; ++slab) fetch(slab);
#pragma unroll 1
    for (int slab = 0; slab < slabs; ++slab) {
      asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
      __syncthreads();
      fetch(slab + kStages - 1);
      const double* const terms = ring + slab % kStages * 2 * kHalf + lane() % 4;
      add_slab(terms + row(0) * kSlabPitch, terms + kHalf + (column(0) / 16 * 16 + lane() / 4) * kSlabPitch);
    }
    __syncthreads();
  }

  /// Replaces a symmetric block with the inverse of its Cholesky factor. Gaussian elimination leaves the
  /// inverse of the unit factor in the columns that it has cleared. Returns false if a pivot is not positive.
  __forceinline__ bool invert_factor() {
    auto* const pivots = reinterpret_cast<double*>(shared_memory());
    bool is_definite = true;
#pragma unroll 1
    for (int step = 0; step < kBlock; ++step) {
      // Two places take turns, so that one barrier a step is enough.
      double* const line = pivots + (1 + step % 2) * kBlock;
#pragma unroll
      for (int i = 0; i < kDown * kAcross; ++i) {
        if (row(i / kAcross) == step) line[column(i % kAcross)] = values_[i / kAcross][i % kAcross];
      }
      __syncthreads();
      const double pivot = line[step];
      is_definite = is_definite && pivot > 0 && isfinite(pivot);
      // By symmetry, the pivot's row has what the others hold in its column.
      double down[kDown];
      double across[kAcross];
#pragma unroll
      for (int i = 0; i < kDown; ++i) down[i] = row(i) > step ? line[row(i)] : 0;
#pragma unroll
      for (int j = 0; j < kAcross; ++j) across[j] = column(j) == step ? 1 : line[column(j)];
      if (threadIdx.x == 0) pivots[step] = pivot;
      const double inverse = 1 / pivot;
#pragma unroll
      for (int i = 0; i < kDown * kAcross; ++i) {
        double& value = values_[i / kAcross][i % kAcross];
        value = (column(i % kAcross) == step ? 0 : value) - down[i / kAcross] * inverse * across[i % kAcross];
      }
    }
    __syncthreads();
    for_each([&](int own_row, int own_column, double& value) {
      value = rsqrt(pivots[own_row]) * (own_column < own_row ? value : own_column == own_row ? 1 : 0);
    });
    return is_definite;
  }

 private:
  __forceinline__ void add_slab(const double* left, const double* right) {
#pragma unroll
    for (int term = 0; term < kSlab; term += 4) {
#if SPRINTNN_HOPPER
      // Only this larger shape runs at Hopper's full rate.
#pragma unroll
      for (int i = 0; i < kDown * kAcross / 4; ++i) {
        double* const top = &values_[i / 2 * 2][i % 2 * 2];
        double* const bottom = &values_[i / 2 * 2 + 1][i % 2 * 2];
        const double* const own = left + (i / 2 * 16 * kSlabPitch + term);
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
            "%3};"
            : "+d"(top[0]), "+d"(top[1]), "+d"(bottom[0]), "+d"(bottom[1])
            : "d"(own[0]), "d"(own[8 * kSlabPitch]), "d"(right[i % 2 * 8 * kSlabPitch + term]));
      }
#else
#pragma unroll
      for (int i = 0; i < kDown * kAcross / 2; ++i) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(values_[i / 2][i % 2 * 2]), "+d"(values_[i / 2][i % 2 * 2 + 1])
            : "d"(left[i / 2 * 8 * kSlabPitch + term]), "d"(right[i % 2 * 8 * kSlabPitch + term]));
      }
#endif
    }
  }

  double values_[kDown][kAcross]{};
};

inline Index block_at(const Matrices& matrices, int row, int column) {
  return (Index{row} * matrices.pitch + column) * kBlock;
}

/// Adds A × Aᵀ, for an A with a line for each padded row of the matrix. There is a block for each of the
/// lower triangle's.
extern "C" __global__ void __launch_bounds__(kThreads, 2)
    add_gram(Matrices matrices, const double* lines, Index depth, bool is_first) {
  int row = 0;
  int column = static_cast<int>(blockIdx.x);
  while (column > row) column -= ++row;
  Block block;
  block.add_product(lines + row * depth * kBlock, lines + column * depth * kBlock, depth,
                    static_cast<int>(depth / kSlab));
  block.for_each([&](int i, int j, double value) {
    double& sum = matrices.sum[block_at(matrices, row, column) + Index{i} * matrices.pitch + j];
    sum = is_first ? value : sum + value;
    if (row == column && i == j) matrices.diagonal[row * kBlock + i] = sum;
  });
}

__forceinline__ void factor_block(const Factoring& job, const Task& task, int row) {
  const Matrices& matrices = job.matrices;
  const Index pitch = matrices.pitch;
  const auto factor_at = [&](int down, int across) {
    return matrices.factor + block_at(matrices, down, across);
  };
  double* const own = factor_at(row, task.column);
  const double* const start = task.first_term > 0 ? own : matrices.sum + block_at(matrices, row, task.column);
  const bool on_diagonal = row == task.column;
  // The products add, so the block is held with the opposite sign.
  Block block;
  block.for_each([&](int i, int j, double& value) {
    value = -__ldcg(start + i * pitch + j);
    if (const int line = row * kBlock + i; on_diagonal && i == j && task.first_term == 0)
      value -= line < matrices.size ? job.added[line] : 1;
  });
  block.add_product(factor_at(row, task.first_term), factor_at(task.column, task.first_term), pitch,
                    (task.end_term - task.first_term) * kBlock / kSlab);
  block.for_each([](int, int, double& value) { value = -value; });
  const bool finishes = task.end_term == task.column;
  if (finishes && on_diagonal && !block.invert_factor()) job.progress[0] = 1;
  block.for_each([&](int i, int j, double value) { own[i * pitch + j] = value; });
  __threadfence();
  __syncthreads();
  if (!finishes || on_diagonal) return;
  Block quotient;
  quotient.add_product(own, factor_at(task.column, task.column), pitch, kBlock / kSlab);
  quotient.for_each([&](int i, int j, double value) { own[i * pitch + j] = value; });
  __syncthreads();
}

/// Each block is a worker of the plan.
extern "C" __global__ void __launch_bounds__(kThreads) factor_gram(const __grid_constant__ Factoring job) {
  unsigned* const finished = job.progress + 1;
#pragma unroll 1
  for (int index = job.starts[blockIdx.x]; index < job.starts[blockIdx.x + 1]; ++index) {
    const Task task = job.tasks[index];
    for (int i = static_cast<int>(threadIdx.x); i < task.waits; i += kThreads)
      await_counter(finished + job.waits[task.first_wait + i].worker, job.waits[task.first_wait + i].count);
    __syncthreads();
#pragma unroll 1
    for (int row = task.first_row; row < task.first_row + task.rows; ++row) factor_block(job, task, row);
    if (threadIdx.x == 0) signal_counter(finished + blockIdx.x);
  }
}

/// Each half of a warp sums `count` products for one of a block's lines, and its first lane calls `use(line,
/// sum)`.
__forceinline__ void for_each_line_sum(int count, auto product, auto use) {
  constexpr int kHalfWarp = kLanes / 2;
  static_assert(kSolverThreads == kBlock * kHalfWarp);
  const int line = static_cast<int>(threadIdx.x / kHalfWarp);
  double sum = 0;
#pragma unroll 16
  for (int i = lane() % kHalfWarp; i < count; i += kHalfWarp) sum += product(line, i);
  for (int distance = kHalfWarp / 2; distance > 0; distance /= 2)
    sum += __shfl_xor_sync(kAllLanes, sum, distance);
  if (lane() % kHalfWarp == 0) use(line, sum);
  __syncthreads();
}

/// Divides a padded vector by the factor and then by its transpose. One block is enough, since that reads the
/// factor only twice.
extern "C" __global__ void __launch_bounds__(kSolverThreads) solve_gram(Matrices matrices, double* vector) {
  auto* const held = reinterpret_cast<double*>(shared_memory());
  const Index pitch = matrices.pitch;
  for (int first = 0; first < matrices.pitch; first += kBlock) {
    const double* const rows = matrices.factor + first * pitch;
    for_each_line_sum(
        first, [&](int row, int i) { return rows[row * pitch + i] * vector[i]; },
        [&](int row, double sum) { held[row] = vector[first + row] - sum; });
    for_each_line_sum(
        kBlock, [&](int row, int i) { return rows[row * pitch + first + i] * held[i]; },
        [&](int row, double sum) { vector[first + row] = sum; });
  }
  for (int first = matrices.pitch - kBlock; first >= 0; first -= kBlock) {
    const double* const rows = matrices.factor + first * pitch;
    for_each_line_sum(
        kBlock, [&](int column, int i) { return rows[i * pitch + first + column] * vector[first + i]; },
        [&](int column, double sum) { held[column] = sum; });
    for (int column = static_cast<int>(threadIdx.x); column < first + kBlock; column += kSolverThreads) {
      double sum = 0;
#pragma unroll 16
      for (int i = 0; i < (column < first ? kBlock : 0); ++i) sum += rows[i * pitch + column] * held[i];
      vector[column] = column < first ? vector[column] - sum : held[column - first];
    }
    __syncthreads();
  }
}

}  // namespace sprintnn::cuda::gram
