#include "bench/matrix_contenders.hpp"

#include <omp.h>

#include <algorithm>
#include <memory>

#include "backend/cpu/matrix_ops.hpp"
#include "backend/reference/matrix_ops.hpp"
#include "bench/openblas.hpp"
#include "bench/thread_team.hpp"
#include "core/fail.hpp"
#include "core/stopwatch.hpp"

namespace sprintnn::bench {
namespace {

template <class T>
auto plain_loops(reference::RowSharing share) {
  return [share = std::move(share)](const MatrixProblem<T>& problem, std::span<T> result) {
    const Stopwatch stopwatch;
    if (problem.operation() == MatrixOperation::multiply) {
      reference::multiply_matrices(problem.left(), problem.right(), result.data(), share);
    } else {
      Conditioning conditioning;
      reference::invert_matrices(problem.left(), result.data(), &conditioning, share);
    }
    return Phases{.compute = stopwatch.seconds()};
  };
}

reference::RowSharing on_posix_threads(int threads) {
  return [team = std::make_shared<ThreadTeam>(threads)](Index rows, const reference::RowWork& work) {
    team->share(rows, work);
  };
}

reference::RowSharing on_openmp_threads(int threads) {
  return [threads](Index rows, const reference::RowWork& work) {
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int part = 0; part < threads; ++part) work(rows * part / threads, rows * (part + 1) / threads);
  };
}

template <class T>
auto tuned_code(int threads) {
  return [threads](const MatrixProblem<T>& problem, std::span<T> result) {
    const Stopwatch stopwatch;
    if (problem.operation() == MatrixOperation::multiply) {
      cpu::multiply_matrices(problem.left(), problem.right(), result.data(), threads);
    } else {
      Conditioning conditioning;
      cpu::invert_matrices(problem.left(), result.data(), &conditioning, threads);
    }
    return Phases{.compute = stopwatch.seconds()};
  };
}

template <class T>
Phases run_openblas(const MatrixProblem<T>& problem, std::span<T> result) {
  const auto size = static_cast<int>(problem.size());
  // LAPACK works in place, and is not charged for the copy.
  if (problem.operation() == MatrixOperation::invert)
    std::copy_n(problem.left().data, result.size(), result.begin());
  const Stopwatch stopwatch;
  if (problem.operation() == MatrixOperation::multiply) {
    openblas::multiply(size, problem.left().data, problem.right().data, result.data());
  } else {
    openblas::invert(size, result.data());
  }
  return {.compute = stopwatch.seconds()};
}

}  // namespace

template <class T>
Contender<T> make_contender(const std::string& name, int threads) {
  if (name == "single") return {name, "plain loops on one thread", plain_loops<T>(reference::on_this_thread)};
  if (name == "threads")
    return {name, "the plain loops on POSIX threads", plain_loops<T>(on_posix_threads(threads))};
  if (name == "openmp")
    return {name, "the plain loops on OpenMP's threads", plain_loops<T>(on_openmp_threads(threads))};
  if (name == "cpu") return {name, "sprintnn's tuned code", tuned_code<T>(threads)};
  if (name == "openblas") {
    openblas::use_threads(threads);
    return {name, openblas::description() + "; gemm, and getrf with getri", run_openblas<T>};
  }
  fail<DeviceError>("this version multiplies and inverts on the CPU only");
}

template Contender<float> make_contender(const std::string&, int);
template Contender<double> make_contender(const std::string&, int);

}  // namespace sprintnn::bench
