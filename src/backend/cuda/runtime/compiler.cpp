#include "backend/cuda/runtime/compiler.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <memory>

#include "backend/cuda/runtime/driver.hpp"
#include "backend/cuda/runtime/signal_keeper.hpp"
#include "core/fail.hpp"

namespace sprintnn::cuda {
namespace {

using Strings = const char* const*;

struct Nvrtc {
  SharedLibrary library =
      toolkit_library("libnvrtc.so.13", "libnvrtc.so.12",
                      "install CUDA 12 or later, or name the folder that holds NVRTC in SPRINTNN_CUDA_LIBS");

  int (*version)(int*, int*) = library["nvrtcVersion"];
  int (*count_capabilities)(int*) = library["nvrtcGetNumSupportedArchs"];
  int (*list_capabilities)(int*) = library["nvrtcGetSupportedArchs"];
  const char* (*error_string)(int) = library["nvrtcGetErrorString"];
  int (*create)(Handle*, const char*, const char*, int, Strings, Strings) = library["nvrtcCreateProgram"];
  int (*destroy)(Handle*) = library["nvrtcDestroyProgram"];
  int (*add_name)(Handle, const char*) = library["nvrtcAddNameExpression"];
  int (*lowered_name)(Handle, const char*, const char**) = library["nvrtcGetLoweredName"];
  int (*compile)(Handle, int, Strings) = library["nvrtcCompileProgram"];
  int (*log_size)(Handle, std::size_t*) = library["nvrtcGetProgramLogSize"];
  int (*log)(Handle, char*) = library["nvrtcGetProgramLog"];
  int (*cubin_size)(Handle, std::size_t*) = library["nvrtcGetCUBINSize"];
  int (*cubin)(Handle, char*) = library["nvrtcGetCUBIN"];
  std::string release;

  Nvrtc() {
    int major = 0;
    int minor = 0;
    version(&major, &minor);
    release = fmt::format("{}.{}", major, minor);
    // NVRTC opens its companion by name alone, which fails in a folder that the loader does not search.
    ::dlopen(fmt::format("{}libnvrtc-builtins.so.{}", library.folder(), release).c_str(),
             RTLD_NOW | RTLD_LOCAL);
  }
};

const Nvrtc& nvrtc() {
  static const Nvrtc opened;
  return opened;
}

void require(int status, std::string_view log = {}) {
  if (status == 0) return;
  fail<DeviceError>("NVRTC {} could not compile our kernels: {}; --device cpu runs without them\n{}",
                    nvrtc().release, nvrtc().error_string(status), log);
}

std::string read_string(Handle program, int (*size_of)(Handle, std::size_t*), int (*read)(Handle, char*)) {
  std::size_t size = 0;
  require(size_of(program, &size));
  std::string result(size, '\0');
  require(read(program, result.data()));
  return result;
}

}  // namespace

std::string compiler_version() { return nvrtc().release; }

void require_compiler_for(int capability) {
  int count = 0;
  require(nvrtc().count_capabilities(&count));
  std::vector<int> known(count);
  require(nvrtc().list_capabilities(known.data()));
  if (std::ranges::binary_search(known, capability)) return;
  fail<DeviceError>(
      "NVRTC {} cannot compile for compute capability {:.1f}; install a CUDA that can, name its folder in "
      "SPRINTNN_CUDA_LIBS, or use --device cpu",
      nvrtc().release, capability / 10.0);
}

Target target_for(int capability) {
  constexpr int kHopperCapability = 90;
  // The kernels for Hopper use st.async, which came with CUDA 12.1.
  return {capability, capability == kHopperCapability && compiler_version() != "12.0"};
}

std::vector<std::string> compiler_options(const Source& source, const Target& target) {
  // Division and square roots to 2 units in the last place keep the optimiser off its slow paths.
  return {fmt::format("--gpu-architecture=sm_{}{}", target.capability, target.hopper ? "a" : ""),
          fmt::format("-DSPRINTNN_HOPPER={:d}", target.hopper),
          "--std=c++20",
          "--device-as-default-execution-space",
          fmt::format("--ftz={}", !source.ieee),
          fmt::format("--prec-div={}", source.ieee),
          fmt::format("--prec-sqrt={}", source.ieee),
          "--ptxas-options=-v"};
}

Binary compile(const Source& source, const Target& target) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedHeader& header : embedded_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  Handle program = nullptr;
  require(nvrtc().create(&program, source.text.c_str(), "sprintnn.cu", static_cast<int>(names.size()),
                         texts.data(), names.data()));
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, nvrtc().destroy);
  for (const std::string& kernel : source.kernels) require(nvrtc().add_name(program, kernel.c_str()));

  const std::vector<std::string> options = compiler_options(source, target);
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const SignalKeeper keeper;
  const int status = nvrtc().compile(program, static_cast<int>(pointers.size()), pointers.data());

  Binary binary;
  binary.log = read_string(program, nvrtc().log_size, nvrtc().log);
  binary.log.pop_back();
  require(status, binary.log);
  binary.cubin = read_string(program, nvrtc().cubin_size, nvrtc().cubin);
  for (const std::string& kernel : source.kernels) {
    const char* symbol = nullptr;
    require(nvrtc().lowered_name(program, kernel.c_str(), &symbol));
    binary.symbols.emplace_back(symbol);
  }
  return binary;
}

}  // namespace sprintnn::cuda
