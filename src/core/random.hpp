// Counter-based random numbers: each draw is a pure function of a key and a counter, so every device and
// thread count sees the same ones. Shared with device code.
#pragma once

#include "core/arithmetic.hpp"

namespace sprintnn {

/// A bijection in which every input bit affects every output bit.
constexpr unsigned mix(unsigned x) {
  x = (x ^ (x >> 16U)) * 0x7feb352dU;
  x = (x ^ (x >> 15U)) * 0x846ca68bU;
  return x ^ (x >> 16U);
}

constexpr unsigned random_bits(unsigned key, unsigned counter) { return mix(mix(counter) ^ key); }

enum class Stream {
  initial_weights = 1,
  validation_split,
  shuffle,
  dropout,
  synthetic_data,
  search,
  inner_folds
};

/// The key for the `index`th use (a layer, an epoch, a step) of one stream of a seed.
constexpr unsigned random_key(unsigned long long seed, Stream stream, unsigned long long index = 0) {
  auto key = static_cast<unsigned>(stream) * 0x9e3779b9U;
  key = random_bits(random_bits(key, static_cast<unsigned>(seed)), static_cast<unsigned>(seed >> 32U));
  return random_bits(random_bits(key, static_cast<unsigned>(index)), static_cast<unsigned>(index >> 32U));
}

/// Uniform on the open interval (-1, 1).
constexpr float random_symmetric(unsigned key, unsigned counter) {
  return (static_cast<float>(random_bits(key, counter) >> 9U) + 0.5F) * 0x1p-22F - 1;
}

/// One layer's dropout in one step.
struct DropoutMask {
  unsigned key;
  unsigned threshold;  ///< Draws below it are dropped.
  unsigned width;
  float scale;  ///< Of the units that are kept.

  constexpr DropoutMask(unsigned step_key, int layer, int units, float share)
      : key(random_bits(step_key, static_cast<unsigned>(layer))),
        threshold(static_cast<unsigned>(share * 0x1p32F)),
        width(static_cast<unsigned>(units)),
        scale(1 / (1 - share)) {}

  /// `row` counts from the start of the batch.
  [[nodiscard]] constexpr float factor(unsigned row, unsigned column) const {
    return random_bits(key, row * width + column) >= threshold ? scale : 0.0F;
  }
};

/// A random permutation of [0, size) that needs no table. Without a key it is the identity.
class Permutation {
 public:
  constexpr Permutation() = default;

  constexpr Permutation(unsigned size, unsigned key) : size_(size), key_(key) {
    // Small domains mix poorly, so the rounds work on at least 8 bits.
    unsigned bits = 8;
    while (bits < 32 && (1U << bits) < size) ++bits;
    mask_ = ~0U >> (32 - bits);
    shift_ = (bits + 1) / 2;
  }

  [[nodiscard]] constexpr bool is_identity() const { return size_ == 0; }

  /// Up to twice the size, `x` wraps around, so that a fold can be cut from the middle.
  constexpr unsigned operator()(unsigned x) const {
    if (is_identity()) return x;
    if (x >= size_) x -= size_;
    // The rounds permute the enclosing power of two; repeating them until the result is in range
    // restricts that to a permutation of the range.
    while (true) {
      for (unsigned round = 0; round < 4; ++round) {
        x = ((x ^ mix(key_ + round)) * 0x9e3779b1U) & mask_;
        x ^= x >> shift_;
      }
      if (x < size_) return x;
    }
  }

 private:
  unsigned size_ = 0;
  unsigned key_ = 0;
  unsigned mask_ = 0;
  unsigned shift_ = 0;
};

/// The order in which a pass visits some rows: a run of the permutation that splits the data into
/// training and validation rows, itself shuffled.
struct RowOrder {
  Index first = 0;
  Index count = 0;
  Permutation split = {};
  Permutation shuffle = {};

  [[nodiscard]] constexpr bool is_contiguous() const { return split.is_identity() && shuffle.is_identity(); }

  constexpr Index operator[](Index position) const {
    return split(static_cast<unsigned>(first) + shuffle(static_cast<unsigned>(position)));
  }
};

}  // namespace sprintnn
