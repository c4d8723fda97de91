// A product by fused multiply-adds, in the factors' own type. A block takes one tile of the result. Slabs of
// both factors pass through a ring in shared memory, depth-major whatever their order in global memory.
//
// A `Shape` has the `Value` type; the tile's kRows and kColumns; a thread's kRowsEach and kColumnsEach; a
// slab's kDepth and the ring's kStages; kLeft and kRight, each a `Reading`; kWholePacks, if the result's rows
// are; and kAdds, if the product is added to the result.
#pragma once

#include "backend/cuda/kernels/matrix/numbers.cuh"

namespace sprintnn::cuda::matrix {

template <class Shape>
constexpr int kProductThreads = Shape::kRows / Shape::kRowsEach * (Shape::kColumns / Shape::kColumnsEach);

/// Copies one factor's slabs, of `Side` rows or columns of the result. Places beyond the result's edge repeat
/// the last, so that only the depth needs a mask, and only in the first slab.
template <class Shape, int Side, Reading How>
class SlabReader {
  using T = typename Shape::Value;
  static constexpr int kThreads = kProductThreads<Shape>;
  static constexpr bool kTransposes = How == Reading::along_depth;
  static constexpr int kWidth = How == Reading::in_packs ? kPackLength<T> : 1;
  static constexpr int kWidest = Side / kWidth < kThreads ? Side / kWidth : kThreads;
  static constexpr int kThreadsAcross = kTransposes ? kThreads / 8 : kWidest;
  static constexpr int kThreadsDeep = kThreads / kThreadsAcross;
  static constexpr int kStride = kThreadsAcross * kWidth;
  static_assert(Side % kStride == 0 && Shape::kDepth % kThreadsDeep == 0);

 public:
  /// The extra pack spreads a transposing copy over the banks.
  static constexpr int kPitch = Side + kPackLength<T>;
  static constexpr int kSlab = Shape::kDepth * kPitch;

  SlabReader(const DeviceFactor<T>& factor, Index matrix, Index first, Index extent, T* ring)
      : term_(kTransposes ? threadIdx.x % kThreadsDeep : threadIdx.x / kThreadsAcross),
        step_(kTransposes ? 1 : factor.pitch) {
    const int place = (kTransposes ? threadIdx.x / kThreadsDeep : threadIdx.x % kThreadsAcross) * kWidth;
    to_ = shared_address(ring + term_ * kPitch + place);
#pragma unroll
    for (int i = 0; i < Side / kStride; ++i) {
      const Index line = min(first + place + i * kStride, (extent - 1) / kWidth * kWidth);
      from_[i] = factor.values + matrix * factor.batch_stride + line * (kTransposes ? factor.pitch : 1) +
                 term_ * step_;
    }
  }

  /// Starts copying the next `terms`, and fills the rest of the slab with zeros.
  __forceinline__ void fetch(int stage, int terms = Shape::kDepth) {
    constexpr int kBytes = kWidth * sizeof(T);
#pragma unroll
    for (int i = 0; i < Side / kStride; ++i) {
#pragma unroll
      for (int deep = 0; deep < Shape::kDepth; deep += kThreadsDeep) {
        const unsigned to = to_ + (stage * kSlab + deep * kPitch + i * kStride) * sizeof(T);
        if (terms < Shape::kDepth && term_ + deep >= terms) {
          pack_at<kWidth>(
              reinterpret_cast<T*>(shared_memory() + (to - shared_address(shared_memory())))) = {};
        } else if constexpr (kBytes == 16) {
          copy_async(to, reinterpret_cast<const char*>(from_[i] + deep * step_));
        } else {
          asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from_[i] + deep * step_),
                       "n"(kBytes)
                       : "memory");
        }
      }
      from_[i] += terms * step_;
    }
  }

 private:
  int term_;
  Index step_;
  unsigned to_;
  const T* from_[Side / kStride];
};

/// A thread's `Count` of a tile's `Side` rows or columns, as packs that are spread evenly.
template <class T, int Side, int Count>
struct Share {
  static constexpr int kWidth = Count < kPackLength<T> ? Count : kPackLength<T>;
  static constexpr int kThreads = Side / Count;

  int first;

  [[nodiscard]] int place(int index) const {
    return first + index / kWidth * kWidth * kThreads + index % kWidth;
  }

  void read(T* line, T (&values)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; i += kWidth) {
      const Pack<T, kWidth> pack = pack_at<kWidth>(line + place(i));
#pragma unroll
      for (int j = 0; j < kWidth; ++j) values[i + j] = pack.at[j];
    }
  }
};

/// A thread's sums.
template <class Shape>
class ProductSums {
  using T = typename Shape::Value;
  using Rows = Share<T, Shape::kRows, Shape::kRowsEach>;
  using Columns = Share<T, Shape::kColumns, Shape::kColumnsEach>;
  static constexpr int kWarpsAcross = Columns::kThreads / 8;

 public:
  struct Terms {
    T left[Shape::kRowsEach];
    T right[Shape::kColumnsEach];
  };

  /// A warp is 4 by 8 threads. Each four lanes are 2 by 2, since only such neighbours share a wide load.
  ProductSums()
      : rows_{(warp() / kWarpsAcross * 4 + lane() / 16 * 2 + lane() % 2) * Rows::kWidth},
        columns_{(warp() % kWarpsAcross * 8 + lane() / 2 % 8) * Columns::kWidth} {}

  void read(T* left_line, T* right_line, Terms& terms) const {
    rows_.read(left_line, terms.left);
    columns_.read(right_line, terms.right);
  }

  /// Back and forth, so that each multiply-add shares an operand with the one before.
  void add(const Terms& terms) {
#pragma unroll
    for (int i = 0; i < Shape::kRowsEach; ++i) {
#pragma unroll
      for (int turn = 0; turn < Shape::kColumnsEach; ++turn) {
        const int j = i % 2 == 0 ? turn : Shape::kColumnsEach - 1 - turn;
        sums_[i][j] += terms.left[i] * terms.right[j];
      }
    }
  }

  /// To or from the tile at `corner`, as far as the result's edges.
  template <bool Stores>
  __forceinline__ void transfer(T* corner, Index pitch, Index rows_left, Index columns_left) {
    constexpr int kWidth = Shape::kWholePacks ? Columns::kWidth : 1;
#pragma unroll
    for (int i = 0; i < Shape::kRowsEach; ++i) {
#pragma unroll
      for (int j = 0; j < Shape::kColumnsEach; j += kWidth) {
        if (rows_.place(i) >= rows_left || columns_.place(j) >= columns_left) continue;
        Pack<T, kWidth>& stored = pack_at<kWidth>(corner + rows_.place(i) * pitch + columns_.place(j));
        Pack<T, kWidth> pack;
        if (!Stores) pack = stored;
#pragma unroll
        for (int k = 0; k < kWidth; ++k) {
          if (Stores) pack.at[k] = sums_[i][j + k];
          if (!Stores) sums_[i][j + k] = pack.at[k];
        }
        if (Stores) stored = pack;
      }
    }
  }

 private:
  Rows rows_;
  Columns columns_;
  T sums_[Shape::kRowsEach][Shape::kColumnsEach] = {};
};

template <class Shape>
__global__ void __launch_bounds__(kProductThreads<Shape>, Shape::kBlocksEach)
    multiply(const __grid_constant__ ProductArguments<typename Shape::Value> product) {
  using T = typename Shape::Value;
  using Left = SlabReader<Shape, Shape::kRows, Shape::kLeft>;
  using Right = SlabReader<Shape, Shape::kColumns, Shape::kRight>;
  constexpr int kDepth = Shape::kDepth;
  constexpr int kStages = Shape::kStages;

  const auto across = static_cast<unsigned>(ceil_div(product.columns, Shape::kColumns));
  const auto down = static_cast<unsigned>(ceil_div(product.rows, Shape::kRows));
  const Index matrix = blockIdx.x / across / down;
  const Index row = Index{blockIdx.x / across % down} * Shape::kRows;
  const Index column = Index{blockIdx.x % across} * Shape::kColumns;
  const auto corner = [&] {
    return product.result + (matrix * product.rows + row) * product.columns + column;
  };
  T* const left_ring = reinterpret_cast<T*>(shared_memory());
  T* const right_ring = left_ring + kStages * Left::kSlab;
  Left left(product.left, matrix, row, product.rows, left_ring);
  Right right(product.right, matrix, column, product.columns, right_ring);
  ProductSums<Shape> sums;
  follow_earlier_kernels();

  // Every call ends a group, even an empty one, so that a wait can count them.
  const auto fetch = [&](bool wanted, int stage, int terms) {
    if (wanted) {
      left.fetch(stage, terms);
      right.fetch(stage, terms);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  const auto await_slab = [] {
    asm volatile("cp.async.wait_group %0;" ::"n"(Shape::kStages - 2) : "memory");
    __syncthreads();
  };
  int slabs = static_cast<int>(ceil_div(product.depth, kDepth));
  fetch(true, 0, static_cast<int>((product.depth - 1) % kDepth) + 1);
#pragma unroll
  for (int stage = 1; stage < kStages - 1; ++stage) fetch(stage < slabs, stage, kDepth);
  if (Shape::kAdds)
    sums.template transfer<false>(corner(), product.columns, product.rows - row, product.columns - column);
  await_slab();

  // Terms are read one ahead. So a slab's last read comes before the barrier, and its stage is then free.
  typename ProductSums<Shape>::Terms terms[2];
  sums.read(left_ring, right_ring, terms[0]);
  for (int stage = 0, free = kStages - 1; slabs > 0; --slabs) {
#pragma unroll
    for (int term = 0; term < kDepth; ++term) {
      if (term == kDepth - 1) {
        await_slab();
        free = stage;
        stage = stage == kStages - 1 ? 0 : stage + 1;
      }
      const int next = (term + 1) % kDepth;
      sums.read(left_ring + stage * Left::kSlab + next * Left::kPitch,
                right_ring + stage * Right::kSlab + next * Right::kPitch, terms[next % 2]);
      if (term == 0) fetch(slabs >= kStages, free, kDepth);
      sums.add(terms[term % 2]);
    }
  }
  sums.template transfer<true>(corner(), product.columns, product.rows - row, product.columns - column);
}

}  // namespace sprintnn::cuda::matrix
