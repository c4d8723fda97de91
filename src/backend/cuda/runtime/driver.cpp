#include "backend/cuda/runtime/driver.hpp"

#include "core/fail.hpp"

namespace sprintnn::cuda {

const Driver& driver() {
  static const Driver opened;
  return opened;
}

int driver_version() {
  static const int known = [] {
    try {
      int version = 0;
      return driver().version(&version) == Status::success ? version : 0;
    } catch (const DeviceError&) {
      return 0;
    }
  }();
  return known;
}

SharedLibrary toolkit_library(const char* name_in_13, const char* name_in_12, std::string_view remedy,
                              int newest_cuda) {
  constexpr int kCuda13 = 13000;
  if (newest_cuda == 0 || newest_cuda >= kCuda13) return SharedLibrary({name_in_13, name_in_12}, remedy);
  return SharedLibrary(
      {name_in_12},
      "the NVIDIA driver is too old for CUDA 13, so update it to version 580 or later, or name "
      "the folder of CUDA 12's libraries in SPRINTNN_CUDA_LIBS");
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
