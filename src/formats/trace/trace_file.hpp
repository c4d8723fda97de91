// Traces of GPU memory requests, plain or gzip, read as a stream.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "divergence/profile.hpp"

namespace sprintnn {

struct Trace {
  std::string format;
  divergence::Profile profile = {};
};

/// Reads an Accel-Sim `.traceg`, a `kernelslist.g` of them, or the output of NVBit's `mem_trace`, told apart
/// by their first 4 MiB. Returns nothing for any other kind of file.
std::optional<Trace> read_trace(const std::filesystem::path& path);

}  // namespace sprintnn
