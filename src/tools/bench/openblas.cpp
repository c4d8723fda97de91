#include "tools/bench/openblas.hpp"

#include <hwy/targets.h>

#include <vector>

#include "backend/cuda/runtime/shared_library.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn::bench::openblas {
namespace {

cuda::SharedLibrary::Symbol symbol(const std::string& name) {
  static const cuda::SharedLibrary library({"libopenblas.so.0"}, "install OpenBLAS (libopenblas0 in Debian)");
  return library[name.c_str()];
}

template <class T>
constexpr char kTypeLetter = sizeof(T) == sizeof(float) ? 's' : 'd';

std::string core() {
  const char* (*const name)() = symbol("openblas_get_corename");
  return name();
}

}  // namespace

std::string description() {
  const char* (*const configuration)() = symbol("openblas_get_config");
  const std::string text = configuration();
  // The name and the version come first, and the build's options follow.
  return fmt::format("{}, core {}", text.substr(0, text.find(' ', text.find(' ') + 1)), core());
}

std::string warning() {
  const bool has_avx512 = (hwy::SupportedTargets() & HWY_AVX3) != 0;
  if ((hwy::SupportedTargets() & HWY_AVX2) == 0 ||
      is_one_of(core(), {"skylakex", "cooperlake", "sapphirerapids"}) ||
      (!has_avx512 && is_one_of(core(), {"haswell", "zen", "excavator"})))
    return "";
  return fmt::format(
      "Warning: OpenBLAS has not recognised this processor and runs its slower {} kernels; for a fair "
      "comparison, set OPENBLAS_CORETYPE={}",
      core(), has_avx512 ? "SkylakeX" : "Haswell");
}

void use_threads(int threads) {
  void (*const set_threads)(int) = symbol("openblas_set_num_threads");
  set_threads(threads);
}

template <class T>
void multiply(int size, const T* left, const T* right, T* product) {
  constexpr int kRowMajor = 101;
  constexpr int kAsItIs = 111;
  static void (*const gemm)(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int) =
      symbol(fmt::format("cblas_{}gemm", kTypeLetter<T>));
  gemm(kRowMajor, kAsItIs, kAsItIs, size, size, size, 1, left, size, right, size, 0, product, size);
}

/// LAPACK sees the transpose, and the inverse of that is the transpose of the inverse.
template <class T>
void invert(int size, T* matrix) {
  static void (*const getrf)(const int*, const int*, T*, const int*, int*, int*) =
      symbol(fmt::format("{}getrf_", kTypeLetter<T>));
  static void (*const getri)(const int*, T*, const int*, const int*, T*, const int*, int*) =
      symbol(fmt::format("{}getri_", kTypeLetter<T>));
  thread_local std::vector<int> pivots;
  thread_local std::vector<T> work;
  pivots.resize(size);
  int status = 0;
  getrf(&size, &size, matrix, &size, pivots.data(), &status);
  if (status != 0) fail<DataError>("LAPACK's getrf ended with status {}", status);

  constexpr int kAskForBestSize = -1;
  T best = 0;
  getri(&size, matrix, &size, pivots.data(), &best, &kAskForBestSize, &status);
  const auto room = static_cast<int>(best);
  work.resize(room);
  getri(&size, matrix, &size, pivots.data(), work.data(), &room, &status);
  if (status != 0) fail<DataError>("LAPACK's getri ended with status {}", status);
}

template void multiply(int, const float*, const float*, float*);
template void multiply(int, const double*, const double*, double*);
template void invert(int, float*);
template void invert(int, double*);

}  // namespace sprintnn::bench::openblas
