// NVIDIA's libraries are opened at first use, so one binary starts on any machine and builds without a
// toolkit.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace sprintnn::cuda {

/// Never closed: NVIDIA's libraries keep threads and exit handlers.
class SharedLibrary {
 public:
  /// Opens the first of `names` found in SPRINTNN_CUDA_LIBS, on the loader's path, or in a toolkit's usual
  /// folders. Otherwise throws a `DeviceError` that ends in `remedy`.
  SharedLibrary(std::initializer_list<const char*> names, std::string_view remedy);

  /// Converts to whichever function pointer it initialises.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };

  Symbol operator[](const char* symbol) const;

  /// The folder that the library was found in, with a trailing slash; empty for the loader's path.
  [[nodiscard]] const std::string& folder() const { return folder_; }

 private:
  void* handle_ = nullptr;
  std::string name_;
  std::string folder_;
  std::string remedy_;
};

}  // namespace sprintnn::cuda
