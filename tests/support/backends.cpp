#include "support/backends.hpp"

#include <fmt/format.h>
#include <hwy/targets.h>

#include <iostream>
#include <utility>

#include "backend/cpu/tile_kernels.hpp"
#include "backend/cuda/paths/ensemble/layout.hpp"
#include "core/environment.hpp"
#include "devices/devices.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn::test {

const std::optional<cuda::GpuProperties>& local_gpu() {
  static const auto known = []() -> std::optional<cuda::GpuProperties> {
    try {
      return cuda::gpu_properties(0);
    } catch (const DeviceError&) {
      return std::nullopt;
    }
  }();
  return known;
}

std::unique_ptr<Engine> Backend::make(EngineSpec spec) const {
  if (!path) {
    const bool has_schedule = schedule != Schedule::automatic && spec.training;
    std::unique_ptr<Engine> engine = make_engine(std::move(spec), choose_device(execution(), {}));
    EXPECT_TRUE(!has_schedule || engine->plan().schedule == schedule);
    return engine;
  }
  spec.precision = precision;
  spec.schedule = schedule;
  if (path == cuda::PathKind::ensemble) {
    spec.members = {spec.network};
    // About half of the cases get the kernel for one network, which is for long runs.
    if (spec.network.shapes().parameter_count % 2 == 0) spec.planned_steps = kLongRun;
  }
  const bool has_plan = spec.training || spec.prediction_rows > 0;
  std::unique_ptr<Engine> engine = cuda::make_cuda_engine(std::move(spec), 0, path);
  if (has_plan) {
    EXPECT_EQ(engine->path(), name_of(*path));
    EXPECT_EQ(engine->plan().schedule, schedule);
  }
  return engine;
}

bool Backend::takes(const EngineSpec& spec, const cuda::GpuProperties& gpu, Index rows) const {
  if (!path) return true;
  const KernelGraph graph =
      (spec.training ? cuda::training_step(spec) : cuda::prediction_step(spec, rows))({});
  if (path == cuda::PathKind::ensemble)
    return !spec.network.shapes().grid && cuda::ensemble::objection_to(graph, precision, gpu).empty();
  return cuda::best_offer(graph, cuda::usual_facts(gpu, precision), {schedule, path}).has_value();
}

bool Backend::takes(const EngineSpec& spec, Index rows) const {
  return !path || !local_gpu() || takes(spec, *local_gpu(), rows);
}

std::vector<Backend> every_backend() {
  std::vector<Backend> backends{{"reference", "reference"}};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    backends.push_back({std::string("cpu_") + hwy::TargetName(target), "cpu", Precision::fp32, 3, target});
  }
  for (const Schedule schedule : kUnfused) {
    backends.push_back({"cpu_" + std::string(name_of(schedule)), "cpu", Precision::fp32, 3, 0, schedule});
  }
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const auto add = [&](std::string_view name, Schedule schedule, cuda::PathKind path) {
      backends.push_back(
          {fmt::format("cuda_{}_{}", name_of(precision), name), "cuda", precision, 1, 0, schedule, path});
    };
    add("resident", Schedule::fused, cuda::PathKind::resident);
    add("ensemble", Schedule::fused, cuda::PathKind::ensemble);
    add("library", Schedule::sequential, cuda::PathKind::library);
    add("streaming", Schedule::fused, cuda::PathKind::streaming);
    add("chains", Schedule::fused, cuda::PathKind::tiled);
    for (const Schedule schedule : kUnfused) add(name_of(schedule), schedule, cuda::PathKind::tiled);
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
  if (backend.instruction_set != 0) {
    EXPECT_STREQ(cpu::instruction_set(), hwy::TargetName(backend.instruction_set));
  }
  if (backend.device == "cuda") require_gpu();
}

void OnBackend::TearDown() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace sprintnn::test
