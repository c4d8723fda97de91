#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

#include "core/memory.hpp"

namespace sprintnn {

/// Floats that grow by `realloc`, which moves a large block's pages where a vector would hold two copies.
class FloatStore {
 public:
  [[nodiscard]] std::span<float> values() const { return {data_.get(), size_}; }

  /// New values are not set.
  void resize(std::size_t size) {
    // Pages are taken as they are filled, so this asks ahead of that, a stretch at a time.
    if (size > vouched_) {
      const std::size_t more = std::max(size - size_, kStretch);
      if (size > kStretch) require_memory(more * sizeof(float));
      vouched_ = size_ + more;
    }
    if (size > capacity_) {
      const std::size_t capacity = std::max(size, capacity_ + capacity_ / 2);
      void* const grown = std::realloc(data_.get(), capacity * sizeof(float));
      if (grown == nullptr) fail_out_of_memory((capacity - capacity_) * sizeof(float));
      [[maybe_unused]] const float* const moved = data_.release();
      data_.reset(static_cast<float*>(grown));
      capacity_ = capacity;
    }
    size_ = size;
  }

  void append(std::span<const float> more) {
    resize(size_ + more.size());
    std::ranges::copy(more, values().last(more.size()).begin());
  }

 private:
  static constexpr std::size_t kStretch = std::size_t{1} << 24U;

  std::unique_ptr<float, void (*)(void*)> data_{nullptr, std::free};
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  std::size_t vouched_ = 0;
};

}  // namespace sprintnn
