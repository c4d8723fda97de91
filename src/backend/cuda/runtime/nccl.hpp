// The part of NCCL's binary interface that we use, which a test compares with its header, and a communicator
// whose sums have a time limit.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "backend/cuda/runtime/driver.hpp"
#include "core/ranks.hpp"

namespace sprintnn::cuda::nccl {

enum class Result { success = 0, remote_error = 6 };
enum class DataType { int8 = 0, float32 = 7 };
enum class Reduction { sum = 0 };

struct UniqueId {
  std::array<char, 128> bytes;
};

struct Library {
  const char* (*error_string)(Result) = nullptr;
  Result (*unique_id)(UniqueId*) = nullptr;
  Result (*join)(Handle*, int, UniqueId, int) = nullptr;
  Result (*all_reduce)(const void*, void*, std::size_t, DataType, Reduction, Handle, Handle) = nullptr;
  Result (*send)(const void*, std::size_t, DataType, int, Handle, Handle) = nullptr;
  Result (*receive)(void*, std::size_t, DataType, int, Handle, Handle) = nullptr;
  Result (*start_group)() = nullptr;
  Result (*end_group)() = nullptr;
  Result (*async_error)(Handle, Result*) = nullptr;
  Result (*destroy)(Handle) = nullptr;
  Result (*abort)(Handle) = nullptr;
};

/// Opens NCCL at the first call. Throws `DeviceError` if there is none.
const Library& library();

/// The GPU's context must be current in every call.
class Communicator {
 public:
  /// Every rank must take part, each with a GPU of its own.
  Communicator(const Library& nccl, Ranks& ranks);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  /// Queues the sum of `own` over the ranks.
  void all_reduce(std::span<const float> own, float* total, Handle stream);
  /// Queues a parcel for each rank.
  void exchange(std::span<const Parcel> parcels, Handle stream);

  /// Waits until `is_done`. NCCL's kernels would spin for ever on a rank that has died, so after an error or
  /// `seconds` this stops them, and throws `DeviceError`.
  void await(const std::function<bool()>& is_done, double seconds);

 private:
  void require(Result result, const char* action);
  [[noreturn]] void give_up(const char* action, std::string_view reason);

  const Library& nccl_;
  Handle communicator_ = nullptr;
};

}  // namespace sprintnn::cuda::nccl
