#include "backend/cuda/runtime/shared_library.hpp"

#include <dlfcn.h>

#include <vector>

#include "core/environment.hpp"
#include "core/fail.hpp"

namespace sprintnn::cuda {
namespace {

std::vector<std::string> search_folders() {
  std::vector<std::string> folders;
  if (const std::string own = environment("SPRINTNN_CUDA_LIBS"); !own.empty()) folders.push_back(own + "/");
  folders.emplace_back();
  if (const std::string home = environment("CUDA_HOME"); !home.empty()) folders.push_back(home + "/lib64/");
  folders.emplace_back("/usr/local/cuda/lib64/");
  return folders;
}

}  // namespace

SharedLibrary::SharedLibrary(std::initializer_list<const char*> names, std::string_view remedy)
    : remedy_(remedy) {
  for (const std::string& folder : search_folders()) {
    for (const char* name : names) {
      handle_ = ::dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ == nullptr) continue;
      name_ = name;
      folder_ = folder;
      return;
    }
  }
  fail<DeviceError>("{} was not found; {}", *names.begin(), remedy);
}

SharedLibrary::Symbol SharedLibrary::operator[](const char* symbol) const {
  void* address = ::dlsym(handle_, symbol);
  if (address == nullptr) fail<DeviceError>("{} is too old to have {}; {}", name_, symbol, remedy_);
  return {address};
}

}  // namespace sprintnn::cuda
