// Owners for the driver's handles. Every call makes the GPU's context current and restores the caller's.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/cuda/runtime/compiler.hpp"
#include "backend/cuda/runtime/driver.hpp"
#include "core/arithmetic.hpp"

namespace sprintnn::cuda {

struct GpuProperties {
  std::string name;
  Target target;
  int multiprocessors = 0;
  int shared_bytes = 0;  ///< The most that one block may have.
  int cache_bytes = 0;
  std::size_t memory_bytes = 0;
};

/// Throws `DeviceError` if there is no driver, or it finds no GPU.
int gpu_count();

/// Creates no context. Throws `DeviceError` if the GPU is absent or too old, and may if NVRTC is absent.
GpuProperties gpu_properties(int ordinal);

struct Grid {
  Index blocks = 1;
  int threads = 1;
  int shared_bytes = 0;
  int cluster = 1;
  /// The blocks wait for each other, so the launch must fail unless all can run at once.
  bool cooperative = false;
  /// It may start before the kernel ahead of it ends, and calls `follow_earlier_kernels` itself.
  bool starts_early = false;
  /// Its blocks go ahead of those of other kernels that are waiting for room.
  bool urgent = false;
  Handle stream = nullptr;  ///< Null for the GPU's own.

  static Grid covering(Index threads) { return {.blocks = ceil_div(threads, 256), .threads = 256}; }
};

class Gpu;

/// Waits for work that may still use a handle, and then frees it. A GPU that has failed is ignored.
struct Release {
  const Gpu* gpu = nullptr;
  Status (*destroy)(Handle) = nullptr;

  void operator()(Handle handle) const noexcept;
};
using Owned = std::unique_ptr<void, Release>;

/// One GPU's primary context, and the stream that orders all our work on it.
class Gpu {
 public:
  /// Starts the GPU at the first call. It then stays up, since starting takes longer than most jobs.
  static const Gpu& get(int ordinal);

  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
  };

  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] const GpuProperties& properties() const { return properties_; }
  [[nodiscard]] Handle stream() const { return stream_; }
  /// For a copy of the shared object, whose work is to go into another library's stream.
  void use_stream(Handle stream) { stream_ = stream; }
  [[nodiscard]] bool is_capturing(Handle stream) const;

  template <class... Arguments>
  void launch(Handle function, const Grid& grid, Arguments... arguments) const {
    std::array<void*, sizeof...(Arguments)> pointers{static_cast<void*>(&arguments)...};
    launch_with(function, grid, pointers.data());
  }

  /// These queue their work on `stream`, or on the GPU's own if it is null. Pinned host memory is in use
  /// until the stream has done it; a pageable source may change at once.
  void upload(void* device, const void* host, std::size_t bytes, Handle stream = nullptr) const;
  void download(void* host, const void* device, std::size_t bytes, Handle stream = nullptr) const;
  void copy(void* to, const void* from, std::size_t bytes) const;
  void fill(void* device, unsigned word, std::size_t bytes) const;

  void synchronize() const;
  [[nodiscard]] std::size_t free_bytes() const;

  [[nodiscard]] Owned own(Handle handle, Status (*destroy)(Handle)) const {
    return {handle, Release{this, destroy}};
  }
  /// The kernels of an urgent stream go ahead of others that are waiting for room.
  [[nodiscard]] Owned create_stream(bool urgent = false) const;
  [[nodiscard]] Owned create_event(bool timed = false) const;
  [[nodiscard]] Owned allocate_pinned(std::size_t bytes) const;

  /// How many blocks can run at once, at one to a multiprocessor, in clusters of `cluster`.
  [[nodiscard]] int resident_blocks(Handle function, const Grid& grid) const;

 private:
  explicit Gpu(int ordinal);
  void launch_with(Handle function, const Grid& grid, void** arguments) const;

  int ordinal_;
  GpuProperties properties_;
  Handle context_ = nullptr;
  Handle stream_ = nullptr;
};

/// Device memory that starts as zeros.
class Buffer {
 public:
  explicit Buffer(const Gpu& gpu, std::size_t bytes = 0);

  /// Makes room for `bytes`. Growing loses the contents.
  void reserve(std::size_t bytes);
  void fill(unsigned word);
  void write_word(std::size_t offset, unsigned word) const;

  /// Unless it is pinned, the host's copy may change at once. Returns the device's, or null if it is empty.
  template <class T>
  const T* upload(std::span<const T> values) {
    upload_bytes(static_cast<const void*>(values.data()), values.size_bytes());
    return values.empty() ? nullptr : as<T>();
  }

  /// Overwrites the elements from `first` on, for which there must be room.
  template <class T>
  void upload_at(std::size_t first, std::span<const T> values) {
    upload_bytes(static_cast<const void*>(values.data()), values.size_bytes(), first * sizeof(T));
  }

  /// Waits for all work on the GPU.
  template <class T>
  void download(std::span<T> values, std::size_t first = 0) const {
    download_bytes(values.data(), values.size_bytes(), first * sizeof(T));
  }

  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  void upload_bytes(const void* source, std::size_t bytes, std::size_t offset = 0);
  void download_bytes(void* destination, std::size_t bytes, std::size_t offset) const;

  const Gpu* gpu_;
  Owned memory_;
  std::size_t bytes_ = 0;
};

/// Compiled kernels, loaded onto a GPU.
class Module {
 public:
  Module(const Gpu& gpu, const Source& source);

  /// `name` is one of the source's `kernels`. It may use all the shared memory that a block can have.
  [[nodiscard]] Handle operator[](const std::string& name) const;

 private:
  Owned module_;
  std::vector<std::pair<std::string, Handle>> functions_;
};

}  // namespace sprintnn::cuda
