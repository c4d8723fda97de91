#pragma once

#include <filesystem>
#include <optional>

#include "backend/cuda/runtime/compiler.hpp"

namespace sprintnn::cuda {

/// SPRINTNN_CACHE_DIR, or "sprintnn" in the user's cache folder. Empty if there is no such folder.
std::filesystem::path default_cache_folder();

/// Among the kernels that the build compiled, and then in the cache on disk.
std::optional<Binary> find_compiled(const Source& source, const Target& target,
                                    const std::filesystem::path& folder = default_cache_folder());

/// `compile`, unless `find_compiled` has the result. The cache only saves time: a damaged entry is compiled
/// again, and a folder that cannot be written is passed over.
Binary compile_cached(const Source& source, const Target& target,
                      const std::filesystem::path& folder = default_cache_folder());

}  // namespace sprintnn::cuda
