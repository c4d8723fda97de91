// Every way of running a network, for tests that must hold on all of them.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/cuda_engine.hpp"
#include "backend/engine.hpp"

namespace sprintnn::test {

struct Backend {
  std::string name;
  std::string device;
  Precision precision = Precision::fp32;
  int threads = 1;
  std::int64_t instruction_set = 0;  ///< A Highway target; 0 for the best.
  Schedule schedule = Schedule::automatic;
  cuda::Path path = cuda::Path::by_cost;
  /// As a member of a group, if the GPU's ensemble kernel takes the network.
  bool member = false;

  [[nodiscard]] std::unique_ptr<Engine> make(EngineSpec spec) const;
  [[nodiscard]] Execution execution() const { return {device, precision, threads, schedule}; }
};

/// Each instruction set of the processor, each path and precision of the GPU, and each schedule of both.
std::vector<Backend> every_backend();

/// Those that the public API can name.
std::vector<Backend> public_backends();

/// Skips aloud if there is no GPU, or fails if SPRINTNN_REQUIRE_GPU is 1. Call it from `SetUp`.
void require_gpu();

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
