// The part of the CUDA driver's binary interface that we use. A test compares it with the toolkit's header.
#pragma once

#include <array>
#include <cstddef>

#include "backend/cuda/runtime/shared_library.hpp"

namespace sprintnn::cuda {

using Handle = void*;

enum class Status { success = 0, out_of_memory = 2, no_device = 100, not_ready = 600 };

enum class DeviceAttribute {
  multiprocessors = 16,
  cache_bytes = 38,
  major = 75,
  minor = 76,
  shared_bytes_per_block = 97
};

enum class FunctionAttribute { max_dynamic_shared_bytes = 8 };

struct LaunchAttribute {
  enum class Id { ignored = 0, cooperative = 2, cluster_dimension = 4, starts_early = 6, priority = 8 };

  Id id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

constexpr unsigned kNonBlockingStream = 1;
constexpr unsigned kEventWithoutTiming = 2;
constexpr unsigned kRelaxedCapture = 2;
constexpr unsigned kReplaceCaptureTail = 1;
constexpr unsigned kUseNodePriorities = 8;

struct Driver {
  SharedLibrary library{{"libcuda.so.1"},
                        "install an NVIDIA driver of version 525 or later, or use --device cpu"};

  Status (*init)(unsigned) = library["cuInit"];
  Status (*version)(int*) = library["cuDriverGetVersion"];
  Status (*error_string)(Status, const char**) = library["cuGetErrorString"];
  Status (*device_count)(int*) = library["cuDeviceGetCount"];
  Status (*device)(int*, int) = library["cuDeviceGet"];
  Status (*device_name)(char*, int, int) = library["cuDeviceGetName"];
  Status (*device_identity)(char*, int) = library["cuDeviceGetUuid_v2"];
  Status (*device_memory)(std::size_t*, int) = library["cuDeviceTotalMem_v2"];
  Status (*device_attribute)(int*, DeviceAttribute, int) = library["cuDeviceGetAttribute"];
  Status (*retain_context)(Handle*, int) = library["cuDevicePrimaryCtxRetain"];
  Status (*push_context)(Handle) = library["cuCtxPushCurrent_v2"];
  Status (*pop_context)(Handle*) = library["cuCtxPopCurrent_v2"];
  Status (*create_stream)(Handle*, unsigned, int) = library["cuStreamCreateWithPriority"];
  Status (*destroy_stream)(Handle) = library["cuStreamDestroy_v2"];
  Status (*synchronize)(Handle) = library["cuStreamSynchronize"];
  Status (*create_event)(Handle*, unsigned) = library["cuEventCreate"];
  Status (*destroy_event)(Handle) = library["cuEventDestroy_v2"];
  Status (*record_event)(Handle, Handle) = library["cuEventRecord"];
  Status (*query_event)(Handle) = library["cuEventQuery"];
  Status (*await_event)(Handle) = library["cuEventSynchronize"];
  Status (*follow_event)(Handle, Handle, unsigned) = library["cuStreamWaitEvent"];
  Status (*milliseconds_between)(float*, Handle, Handle) = library["cuEventElapsedTime"];
  Status (*memory_info)(std::size_t*, std::size_t*) = library["cuMemGetInfo_v2"];
  Status (*allocate)(void**, std::size_t) = library["cuMemAlloc_v2"];
  Status (*free)(void*) = library["cuMemFree_v2"];
  Status (*allocate_pinned)(void**, std::size_t) = library["cuMemAllocHost_v2"];
  Status (*free_pinned)(void*) = library["cuMemFreeHost"];
  Status (*upload)(void*, const void*, std::size_t, Handle) = library["cuMemcpyHtoDAsync_v2"];
  Status (*download)(void*, const void*, std::size_t, Handle) = library["cuMemcpyDtoHAsync_v2"];
  Status (*copy)(void*, const void*, std::size_t, Handle) = library["cuMemcpyDtoDAsync_v2"];
  Status (*fill)(void*, unsigned, std::size_t, Handle) = library["cuMemsetD32Async"];
  Status (*load_module)(Handle*, const void*) = library["cuModuleLoadData"];
  Status (*unload_module)(Handle) = library["cuModuleUnload"];
  Status (*function)(Handle*, Handle, const char*) = library["cuModuleGetFunction"];
  Status (*set_function_attribute)(Handle, FunctionAttribute, int) = library["cuFuncSetAttribute"];
  Status (*max_active_clusters)(int*, Handle, const LaunchConfig*) = library["cuOccupancyMaxActiveClusters"];
  Status (*launch)(const LaunchConfig*, Handle, void**, void**) = library["cuLaunchKernelEx"];
  Status (*is_capturing)(Handle, int*) = library["cuStreamIsCapturing"];
  Status (*begin_capture)(Handle, unsigned) = library["cuStreamBeginCapture_v2"];
  Status (*end_capture)(Handle, Handle*) = library["cuStreamEndCapture"];
  Status (*capture_info)(Handle, int*, unsigned long long*, Handle*, const Handle**,
                         std::size_t*) = library["cuStreamGetCaptureInfo_v2"];
  Status (*set_capture_tail)(Handle, Handle*, std::size_t,
                             unsigned) = library["cuStreamUpdateCaptureDependencies"];
  Status (*instantiate)(Handle*, Handle, unsigned long long) = library["cuGraphInstantiateWithFlags"];
  Status (*launch_graph)(Handle, Handle) = library["cuGraphLaunch"];
  Status (*destroy_graph)(Handle) = library["cuGraphDestroy"];
  Status (*destroy_executable)(Handle) = library["cuGraphExecDestroy"];
};

/// Opens the driver at the first call. Throws `DeviceError` if there is none.
const Driver& driver();

/// The newest CUDA that the driver knows, such as 12030 for 12.3, or 0 if there is no driver. Starts nothing.
int driver_version();

/// Opens CUDA 13's build of a library, or else CUDA 12's. A driver from before CUDA 13 cannot run the first,
/// or the kernels that it compiles, and so gets only the second.
SharedLibrary toolkit_library(const char* name_in_13, const char* name_in_12, std::string_view remedy,
                              int newest_cuda = driver_version());

/// Throws `DeviceError` unless `status` is success. `action` completes "could not ...".
void check(Status status, const char* action);

}  // namespace sprintnn::cuda
