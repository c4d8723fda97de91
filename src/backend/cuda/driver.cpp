#include "backend/cuda/driver.hpp"

#include "core/fail.hpp"

namespace sprintnn::cuda {

const Driver& driver() {
  static const Driver opened;
  return opened;
}

void check(Status status, const char* action) {
  if (status == Status::success) return;
  const char* reason = nullptr;
  driver().error_string(status, &reason);
  fail<DeviceError>("CUDA could not {}: {}; {}", action, reason != nullptr ? reason : "unknown error",
                    status == Status::out_of_memory ? "free some GPU memory, or use --device cpu"
                                                    : "--device cpu runs without the GPU");
}

}  // namespace sprintnn::cuda
