#include "support/backends.hpp"

#include <fmt/core.h>
#include <hwy/targets.h>

#include <iostream>
#include <utility>

#include "core/environment.hpp"
#include "devices/devices.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn::test {

std::unique_ptr<Engine> Backend::make(EngineSpec spec) const {
  if (path == cuda::Path::by_cost) {
    const ChosenDevice chosen = choose_device(execution(), {});
    if (member && spec.training && trains_together(spec.network, *spec.training, chosen))
      spec.members = {spec.network};
    return make_engine(std::move(spec), chosen);
  }
  spec.precision = precision;
  spec.schedule = schedule;
  return cuda::make_cuda_engine(std::move(spec), 0, path);
}

std::vector<Backend> every_backend() {
  std::vector<Backend> backends{{"reference", "reference"}};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    backends.push_back({std::string("cpu_") + hwy::TargetName(target), "cpu", Precision::fp32, 3, target});
  }
  constexpr std::array kUnfused{Schedule::sequential, Schedule::graph, Schedule::tiles};
  for (const Schedule schedule : kUnfused) {
    backends.push_back({"cpu_" + std::string(name_of(schedule)), "cpu", Precision::fp32, 3, 0, schedule});
  }
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const auto add = [&](std::string_view name, Schedule schedule, cuda::Path path) {
      backends.push_back(
          {fmt::format("cuda_{}_{}", name_of(precision), name), "cuda", precision, 1, 0, schedule, path});
    };
    add("resident", Schedule::fused, cuda::Path::resident);
    add("member", Schedule::automatic, cuda::Path::by_cost);
    backends.back().member = true;
    add("library", Schedule::sequential, cuda::Path::library);
    add("streaming", Schedule::fused, cuda::Path::streaming);
    for (const Schedule schedule : kUnfused) add(name_of(schedule), schedule, cuda::Path::tiled);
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
