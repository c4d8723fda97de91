// Every way of running a network, for tests that must hold on all of them.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/cuda_engine.hpp"
#include "backend/engine.hpp"

namespace sprintnn::test {

/// For the tests that plan and compile without a GPU.
inline const cuda::GpuProperties kH100{"H100", {90, true}, 132, 232448, 50 << 20};
inline const cuda::GpuProperties kRtx3090{"RTX 3090", {86, false}, 82, 101376, 6 << 20};
inline const cuda::GpuProperties kRtx3050{"RTX 3050", {86, false}, 20, 101376, 2 << 20};

inline constexpr std::array kUnfused{Schedule::sequential, Schedule::graph, Schedule::tiles};
constexpr Index kLongRun = 10'000'000;

struct Backend {
  std::string name;
  std::string device;
  Precision precision = Precision::fp32;
  int threads = 1;
  std::int64_t instruction_set = 0;  ///< A Highway target; 0 for the best.
  Schedule schedule = Schedule::automatic;
  std::optional<cuda::PathKind> path = {};

  /// A back end that names a path runs every step on it, under its schedule, or fails the test.
  [[nodiscard]] std::unique_ptr<Engine> make(EngineSpec spec) const;
  /// Whether its path, if it names one, bids for the spec's training, or else for its prediction of `rows`.
  [[nodiscard]] bool takes(const EngineSpec& spec, const cuda::GpuProperties& gpu, Index rows = kTile) const;
  /// The same for this machine's GPU. With none it is true, and the test is then skipped.
  [[nodiscard]] bool takes(const EngineSpec& spec, Index rows = kTile) const;
  [[nodiscard]] Execution execution() const { return {device, precision, threads, schedule}; }
};

/// Each instruction set of the processor, each path and precision of the GPU, and each schedule of both. Most
/// paths take only some networks.
std::vector<Backend> every_backend();

/// Empty if no GPU can be used.
const std::optional<cuda::GpuProperties>& local_gpu();

/// The back ends that the public API can name.
std::vector<Backend> public_backends();

/// Skips with a note if there is no GPU, or fails if SPRINTNN_REQUIRE_GPU is 1. Call it from `SetUp`.
void require_gpu();

class GpuTest : public testing::Test {
 protected:
  void SetUp() override { require_gpu(); }
};

/// Selects the back end's instruction set while the test runs, and requires its GPU.
class OnBackend : public testing::Test {
 protected:
  static void use(const Backend& backend);
  void TearDown() override;
};

class PublicBackendTest : public OnBackend, public testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override { use(GetParam()); }
};

inline void PrintTo(const Backend& backend, std::ostream* out) {
  *out << backend.name;
}  // NOLINT: GoogleTest's name.

}  // namespace sprintnn::test
