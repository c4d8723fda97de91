#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

namespace sprintnn {

/// Floats that grow by `realloc`, which moves a large block's pages where a vector would hold two copies.
class FloatStore {
 public:
  [[nodiscard]] std::span<float> values() const { return {data_.get(), size_}; }

  /// New values are not set.
  void resize(std::size_t size) {
    if (size > capacity_) {
      const std::size_t capacity = std::max(size, capacity_ + capacity_ / 2);
      void* const grown = std::realloc(data_.get(), capacity * sizeof(float));
      if (grown == nullptr) throw std::bad_alloc();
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
  std::unique_ptr<float, void (*)(void*)> data_{nullptr, std::free};
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace sprintnn
