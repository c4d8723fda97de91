#include "backend/cuda/runtime/precompiled.hpp"

#include <algorithm>

namespace sprintnn::cuda {

std::optional<Binary> find_precompiled(const Source& source, const Target& target, int newest_cuda) {
  for (const PrecompiledKernels& own : precompiled_kernels()) {
    const bool runs = own.target.capability / 10 == target.capability / 10 &&
                      own.target.capability <= target.capability && own.target.hopper == target.hopper &&
                      own.cuda_version / 1000 <= newest_cuda / 1000;
    if (runs && !source.ieee && own.text == source.text && std::ranges::equal(own.kernels, source.kernels))
      return Binary{std::string(own.cubin), {own.symbols.begin(), own.symbols.end()}, {}};
  }
  return std::nullopt;
}

}  // namespace sprintnn::cuda
