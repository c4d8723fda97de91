// Compiles device code with NVRTC, which needs no GPU.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace sprintnn::cuda {

struct Target {
  int capability = 0;  ///< 90 for compute capability 9.0.
  /// Use clusters, bulk copies, wgmma and early launches. Without them, only the instructions of
  /// capability 8.0 are used.
  bool hopper = false;
};

/// The lines that instantiate the embedded headers' templates.
struct Source {
  std::string text;
  /// Names or template instantiations, as seen from the global namespace at the end of `text`.
  std::vector<std::string> kernels;
  /// Keeps denormals, and rounds quotients and roots correctly.
  bool ieee = false;
};

struct Binary {
  std::string cubin;
  std::vector<std::string> symbols;  ///< Of the source's `kernels`.
  std::string log;                   ///< Registers and spills. Not kept in the cache.
};

struct EmbeddedHeader {
  const char* name;
  const char* text;
};

/// The build generates this from the headers that device code includes.
std::span<const EmbeddedHeader> embedded_headers();

/// Throws `DeviceError` if NVRTC is not installed.
std::string compiler_version();

/// Throws `DeviceError` if NVRTC is not installed, or does not know such a GPU.
void require_compiler_for(int capability);

/// The most that the installed NVRTC can make of such a GPU.
Target target_for(int capability);

std::vector<std::string> compiler_options(const Source& source, const Target& target);

Binary compile(const Source& source, const Target& target);

}  // namespace sprintnn::cuda
