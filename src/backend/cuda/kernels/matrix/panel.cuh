// Eliminates a panel's rows among themselves, in registers. Each block holds a few whole rows, so it finds
// their pivots alone. It broadcasts each pivot row as a message, which the other blocks apply as it arrives:
// when a block's turn comes, its rows are ready.
//
// A message needs no flag and no fence. The buffer starts as a pattern that no message holds, and each word
// is awaited on its own.
//
// A `Shape` has the `Value` type, a block's kRows and kThreads, and a thread's kColumnsEach.
#pragma once

#include "backend/cuda/kernels/matrix/numbers.cuh"

namespace sprintnn::cuda::matrix {

inline void store_relaxed(float* to, unsigned word) {
  asm volatile("st.relaxed.gpu.global.b32 [%0], %1;" ::"l"(to), "r"(word));
}

inline void store_relaxed(double* to, unsigned long long word) {
  asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(to), "l"(word));
}

inline unsigned load_relaxed(const float* messages) {
  unsigned word = 0;
  asm volatile("ld.relaxed.gpu.global.b32 %0, [%1];" : "=r"(word) : "l"(messages));
  return word;
}

inline unsigned long long load_relaxed(const double* messages) {
  unsigned long long word = 0;
  asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(word) : "l"(messages));
  return word;
}

/// A thread's part of a pivot row, and the pivot's column.
template <class Shape>
struct PivotMessage {
  using T = typename Shape::Value;
  static constexpr int kColumns = Shape::kColumnsEach;
  static constexpr int kLength = message_length(Shape::kThreads, kColumns);

  Bits<T> words[kColumns];
  Bits<T> pivot;

  static int pivot_place() {
    return Shape::kThreads * kColumns + threadIdx.x / kLanes * kMessageNumberStride;
  }

  static void send(T* to, const T (&row)[kColumns], int pivot) {
    if (lane() == 0) store_relaxed(to + pivot_place(), static_cast<Bits<T>>(pivot));
#pragma unroll
    for (int j = 0; j < kColumns; ++j)
      store_relaxed(to + j * Shape::kThreads + threadIdx.x, min(bits_of(row[j]), kEmptyWord<T> - 1));
  }

  void fetch(const T* from) {
    pivot = load_relaxed(from + pivot_place());
#pragma unroll
    for (int j = 0; j < kColumns; ++j) words[j] = load_relaxed(from + j * Shape::kThreads + threadIdx.x);
  }

  [[nodiscard]] bool arrived() const {
    Bits<T> largest = pivot;
#pragma unroll
    for (int j = 0; j < kColumns; ++j) largest = max(largest, words[j]);
    return largest != kEmptyWord<T>;
  }
};

/// A block's rows. Thread t has the columns t, t + kThreads, and so on.
template <class Shape>
class HeldRows {
  using T = typename Shape::Value;
  static constexpr int kRows = Shape::kRows;
  static constexpr int kColumns = Shape::kColumnsEach;
  static constexpr int kThreads = Shape::kThreads;
  static constexpr int kWidth = kRows < kPackLength<T> ? kRows : kPackLength<T>;
  using Key = PivotKey<kThreads * kColumns>;
  using Message = PivotMessage<Shape>;
  static_assert(kRows % kWidth == 0);

 public:
  /// `count` may be less than kRows; the rest are zeros.
  HeldRows(const T* rows, int count, const T* weights, int size, Index pitch) : size_(size) {
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      weights_[j] = column(j) < size ? weights[column(j)] : 0;
#pragma unroll
      for (int i = 0; i < kRows; ++i)
        values_[i][j] = i < count && column(j) < size ? rows[i * pitch + column(j)] : 0;
    }
  }

  /// Eliminates other blocks' pivot rows. The next message is on its way while one is applied.
  __forceinline__ void follow(const T* messages, int count) {
    if (count == 0) return;
    Message message;
    message.fetch(messages);
#pragma unroll 1
    for (; count > 0; --count) {
      spin_until([&] {
        if (__all_sync(kAllLanes, message.arrived())) return true;
        message.fetch(messages);
        return false;
      });
      T row[kColumns];
#pragma unroll
      for (int j = 0; j < kColumns; ++j) row[j] = from_bits(message.words[j]);
      const auto pivot = static_cast<int>(message.pivot);
      messages += Message::kLength;
      if (count > 1) message.fetch(messages);
      add_multiples<0>(share_column<false>(pivot), row);
    }
  }

  /// Eliminates the block's own rows. They move up by one in each step, so the pivot row is always the first
  /// and the loop need not unroll. `messages` is null if no other block reads it.
  __forceinline__ void lead(T* messages, int* pivots, int count) {
    nominate();
#pragma unroll 1
    for (int step = 0; step < count; ++step) {
      __syncthreads();
      Key key{0};
#pragma unroll
      for (int i = 0; i < kThreads / kLanes; ++i) key.word = max(key.word, nominees()[i]);
      const int pivot = key.column(size_);
      T* const factors = share_column<true>(pivot);
      const T scale = key.row_scale(factors[0]);
      T row[kColumns];
#pragma unroll
      for (int j = 0; j < kColumns; ++j) row[j] = values_[0][j] * scale;
      if (messages != nullptr) Message::send(messages + step * Message::kLength, row, pivot);
      if (threadIdx.x == 0) pivots[step] = pivot;
      add_multiples<1>(factors, row);
#pragma unroll
      for (int j = 0; j < kColumns; ++j) values_[kRows - 1][j] = row[j];
      nominate();
    }
  }

  /// After `lead`, the `count` real rows are the last.
  __forceinline__ void store(T* rows, int count, Index pitch) const {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kColumns; ++j) {
        if (i >= kRows - count && column(j) < size_)
          rows[(i - kRows + count) * pitch + column(j)] = values_[i][j];
      }
    }
  }

  void store_weights(T* weights) const {
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      if (column(j) < size_) weights[column(j)] = weights_[j];
    }
  }

 private:
  static int column(int j) { return j * kThreads + static_cast<int>(threadIdx.x); }

  /// Shared memory holds each warp's best candidate, and then two pivot columns.
  static unsigned* nominees() { return reinterpret_cast<unsigned*>(shared_memory()); }

  void nominate() const {
    unsigned best = 0;
#pragma unroll
    for (int j = 0; j < kColumns; ++j) best = max(best, Key::of(values_[0][j], weights_[j], column(j)));
    best = __reduce_max_sync(kAllLanes, best);
    if (lane() == 0) nominees()[threadIdx.x / kLanes] = best;
  }

  /// Takes the pivot's column out of its thread, for all to read. Two places take turns, so that a fast warp
  /// does not overwrite what a slow one is reading.
  template <bool Leads>
  __forceinline__ T* share_column(unsigned pivot) {
    turn_ = kRows - turn_;
    T* const factors = reinterpret_cast<T*>(nominees() + kLanes) + turn_;
    if (threadIdx.x == pivot % kThreads) take_column<Leads, 0, kColumns>(pivot / kThreads, factors);
    __syncthreads();
    return factors;
  }

  /// Registers cannot be indexed, so a binary search leads to the code for column `j`.
  template <bool Leads, int First, int End>
  __forceinline__ void take_column(int j, T* factors) {
    if constexpr (End - First > 1) {
      constexpr int kMiddle = (First + End) / 2;
      if (j < kMiddle) {
        take_column<Leads, First, kMiddle>(j, factors);
      } else {
        take_column<Leads, kMiddle, End>(j, factors);
      }
    } else {
#pragma unroll
      for (int i = 0; i < kRows; i += kWidth) {
        Pack<T, kWidth> pack;
#pragma unroll
        for (int k = 0; k < kWidth; ++k) {
          pack.at[k] = values_[i + k][First];
          values_[i + k][First] = Leads && i + k == 0 ? -1 : 0;
        }
        pack_at<kWidth>(factors + i) = pack;
      }
      weights_[First] = 0;
      // Keeps the compiler from merging the branches into one that selects among all columns.
      asm volatile("// column %0" ::"n"(First) : "memory");
    }
  }

  /// Each row gains its factor times `row`, and moves up by `Shift`.
  template <int Shift>
  __forceinline__ void add_multiples(T* factors, const T (&row)[kColumns]) {
#pragma unroll
    for (int i = 0; i < kRows; i += kWidth) {
      const Pack<T, kWidth> pack = pack_at<kWidth>(factors + i);
#pragma unroll
      for (int k = i < Shift ? Shift : 0; k < kWidth; ++k) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j)
          values_[i + k - Shift][j] = values_[i + k][j] + pack.at[k] * row[j];
      }
    }
  }

  T values_[kRows][kColumns];
  T weights_[kColumns];
  int size_;
  int turn_ = 0;
};

/// A matrix's blocks wait for each other, so all must be able to run at once.
template <class Shape>
__global__ void __launch_bounds__(Shape::kThreads, 1)
    eliminate_panel(const __grid_constant__ StepArguments<typename Shape::Value> step) {
  using T = typename Shape::Value;
  constexpr Index kMessageLength = PivotMessage<Shape>::kLength;
  const int blocks = ceil_div(step.panel.count, Shape::kRows);
  const Index matrix = blockIdx.x / blocks;
  const int before = static_cast<int>(blockIdx.x % blocks) * Shape::kRows;
  const int count = min(Shape::kRows, step.panel.count - before);
  const int first = step.panel.first + before;
  T* const rows = step.work + (matrix * step.size + first) * step.pitch;
  T* const weights = step.weights + matrix * step.pitch;
  T* const messages = step.messages + matrix * step.panel.count * kMessageLength;
  follow_earlier_kernels();

  HeldRows<Shape> held(rows, count, weights, step.size, step.pitch);
  held.follow(messages, before);
  held.lead(blocks > 1 ? messages + before * kMessageLength : nullptr,
            step.pivots + matrix * step.pitch + first, count);
  held.follow(messages + (before + count) * kMessageLength, step.panel.count - before - count);
  held.store(rows, count, step.pitch);
  if (step.panel.count == step.size) return;
  held.store(step.packed + before * step.pitch, count, step.pitch);
  // Every block has sent its messages by now, so none has yet to read the old weights.
  if (before == 0) held.store_weights(weights);
}

}  // namespace sprintnn::cuda::matrix
