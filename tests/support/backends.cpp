#include "support/backends.hpp"

#include <hwy/targets.h>

#include <iostream>
#include <utility>

#include "backend/devices.hpp"
#include "core/environment.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn::test {

std::unique_ptr<Engine> Backend::make(EngineSpec spec) const {
  if (path == cuda::Path::by_size) return make_engine(std::move(spec), choose_device(execution(), {}));
  spec.precision = precision;
  return cuda::make_cuda_engine(std::move(spec), 0, path);
}

std::vector<Backend> every_backend() {
  std::vector<Backend> backends{{"reference", "reference"}};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    backends.push_back({std::string("cpu_") + hwy::TargetName(target), "cpu", Precision::fp32, 3, target});
  }
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const std::string name = "cuda_" + std::string(name_of(precision));
    backends.push_back({name + "_resident", "cuda", precision, 1, 0, cuda::Path::resident});
    backends.push_back({name + "_layered", "cuda", precision, 1, 0, cuda::Path::layered});
  }
  return backends;
}

std::vector<Backend> public_backends() {
  return {{"reference", "reference"},
          {"cpu", "cpu", Precision::fp32, 2},
          {"cuda_fp32", "cuda", Precision::fp32},
          {"cuda_bf16", "cuda", Precision::bf16}};
}

void require_gpu() {
  try {
    start_device("cuda");
  } catch (const DeviceError& error) {
    if (environment("SPRINTNN_REQUIRE_GPU") == "1") FAIL() << error.what();
    // One reason is enough for hundreds of tests.
    static bool explained = false;
    if (!std::exchange(explained, true)) std::cout << "Skipping the GPU tests: " << error.what() << '\n';
    GTEST_SKIP();
  }
}

void OnBackend::use(const Backend& backend) {
  hwy::SetSupportedTargetsForTest(backend.instruction_set);
  if (backend.device == "cuda") require_gpu();
}

void OnBackend::TearDown() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace sprintnn::test
