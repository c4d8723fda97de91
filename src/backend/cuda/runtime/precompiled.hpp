// Kernels that the build has compiled, so that the usual jobs start without NVRTC's seconds.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "backend/cuda/runtime/compiler.hpp"

namespace sprintnn::cuda {

struct PrecompiledKernels {
  Target target;
  int cuda_version;  ///< Of the NVRTC that made them, as `driver_version` counts.
  std::string_view text;
  std::span<const char* const> kernels;
  std::span<const char* const> symbols;
  std::string_view cubin;
};

/// src/precompile generates this. It is empty if the build found no NVRTC.
std::span<const PrecompiledKernels> precompiled_kernels();

/// A binary runs on the later GPUs of its major capability, under drivers from its major version of CUDA on.
std::optional<Binary> find_precompiled(const Source& source, const Target& target, int newest_cuda);

}  // namespace sprintnn::cuda
