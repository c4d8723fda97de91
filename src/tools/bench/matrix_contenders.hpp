// The implementations that `bench matrices` compares.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "matrix/phases.hpp"
#include "tools/bench/matrix_problem.hpp"

namespace sprintnn::bench {

constexpr std::array<std::string_view, 7> kContenderNames{"single",   "threads", "openmp", "cpu",
                                                          "openblas", "cuda",    "cublas"};

template <class T>
struct Contender {
  std::string name;
  std::string description;
  /// Solves the problem once.
  std::function<MatrixPhases(const MatrixProblem<T>&, std::span<T> result)> run;
  std::string warning = {};
};

/// Throws `DeviceError` with the reason if it cannot run here.
template <class T>
Contender<T> make_contender(const std::string& name, int threads);

}  // namespace sprintnn::bench
