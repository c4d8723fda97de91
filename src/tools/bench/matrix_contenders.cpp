#include "tools/bench/matrix_contenders.hpp"

#include <omp.h>

#include <algorithm>
#include <memory>

#include "backend/cpu/matrix_ops.hpp"
#include "backend/cuda/matrix/session.hpp"
#include "backend/reference/matrix_ops.hpp"
#include "core/stopwatch.hpp"
#include "devices/devices.hpp"
#include "tools/bench/openblas.hpp"
#include "tools/bench/thread_team.hpp"

namespace sprintnn::bench {
namespace {

template <class T>
auto plain_loops(reference::RowSharing share) {
  return [share = std::move(share)](const MatrixProblem<T>& problem, std::span<T> result) {
    std::vector<Conditioning> conditioning(problem.batch());
    const Stopwatch stopwatch;
    if (problem.operation() == MatrixOperation::multiply) {
      reference::multiply_matrices(problem.left(), problem.right(), result.data(), share);
    } else {
      reference::invert_matrices(problem.left(), result.data(), conditioning.data(), share);
    }
    return MatrixPhases{.compute = stopwatch.seconds()};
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
    std::vector<Conditioning> conditioning(problem.batch());
    const Stopwatch stopwatch;
    if (problem.operation() == MatrixOperation::multiply) {
      cpu::multiply_matrices(problem.left(), problem.right(), result.data(), threads);
    } else {
      cpu::invert_matrices(problem.left(), result.data(), conditioning.data(), threads);
    }
    return MatrixPhases{.compute = stopwatch.seconds()};
  };
}

template <class T>
MatrixPhases run_openblas(const MatrixProblem<T>& problem, std::span<T> result) {
  const auto size = static_cast<int>(problem.size());
  // LAPACK works in place, and is not charged for the copy.
  if (problem.operation() == MatrixOperation::invert)
    std::copy_n(problem.left().data, result.size(), result.begin());
  const Stopwatch stopwatch;
  for (Index first = 0; first < std::ssize(result); first += problem.size() * size) {
    if (problem.operation() == MatrixOperation::multiply) {
      openblas::multiply(size, problem.left().data + first, problem.right().data + first, &result[first]);
    } else {
      openblas::invert(size, &result[first]);
    }
  }
  return {.compute = stopwatch.seconds()};
}

/// Both take the same way to the GPU and back.
template <class T>
Contender<T> gpu_contender(const std::string& name, int threads) {
  namespace gpu = cuda::matrix;
  const bool own = name == "cuda";
  const gpu::Call usual{.ordinal = choose_device({.device = "cuda"}, {}).ordinal,
                        .threads = threads,
                        .multiplier = own ? gpu::Multiplier::own : gpu::Multiplier::cublas};
  const auto run = [=](const MatrixProblem<T>& problem, std::span<T> result) {
    MatrixPhases phases;
    gpu::Call call = usual;
    call.phases = &phases;
    if (problem.operation() == MatrixOperation::multiply) {
      gpu::multiply_matrices(problem.left(), problem.right(), result.data(), call);
    } else if (own) {
      std::vector<Conditioning> conditioning(problem.batch());
      gpu::invert_matrices(problem.left(), result.data(), conditioning.data(), call);
    } else {
      gpu::invert_by_vendor(problem.left(), result.data(), call);
    }
    return phases;
  };
  if (own) return {name, "sprintnn's own GPU kernels", run};
  const gpu::Session session(usual);
  return {name,
          session.vendor().description() +
              "; gemm, and cuSOLVER's getrf with getrs, or for a batch cuBLAS's batched inverse",
          run};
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
    return {name, openblas::description() + "; gemm, and getrf with getri", run_openblas<T>,
            openblas::warning()};
  }
  return gpu_contender<T>(name, threads);
}

template Contender<float> make_contender(const std::string&, int);
template Contender<double> make_contender(const std::string&, int);

}  // namespace sprintnn::bench
