// What the shared cases are too small to reach on a GPU, checked against the CPU.
#include <fmt/ranges.h>

#include <random>

#include "backend/cuda/path_choice.hpp"
#include "devices/devices.hpp"
#include "plan/checker.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "tools/bench/workloads.hpp"

namespace sprintnn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Plan picture_plan(const std::string& workload, Precision precision, Schedule schedule,
                  int shared_bytes = kH100.shared_bytes) {
  cuda::DeviceFacts device = cuda::usual_facts(kH100, precision);
  device.gpu.shared_bytes = shared_bytes;
  const EngineSpec spec{bench::find_workload(workload).network, {}, Training{.batch = 128}};
  Plan plan = cuda::plan_step(cuda::training_step(spec), device, {schedule}).plan;
  check_plan(plan);
  return plan;
}

/// What this machine's GPU would compile, or else an H100.
std::string source_of(const cuda::StepLowering& step, Precision precision, Schedule schedule) {
  const cuda::PlannedStep planned = cuda::plan_step(
      step, cuda::usual_facts(local_gpu().value_or(kH100), precision), {schedule, cuda::PathKind::tiled});
  check_plan(planned.plan);
  return planned.source.text;
}

auto stages_all_three_products() {
  return testing::AllOf(HasSubstr("StagedConvolve<"), HasSubstr("StagedConvolveBackward<"),
                        HasSubstr("StagedGradient<"));
}

TEST(PicturePlans, SmallMapsStayOnTheChip) {
  const Plan plan = picture_plan("digits", Precision::fp32, Schedule::automatic);
  ASSERT_EQ(plan.schedule, Schedule::fused);
  for (const char* name : {"output1", "delta1", "delta0"}) {
    const auto tensor = std::ranges::find(plan.graph.tensors, name, &Tensor::name);
    EXPECT_EQ(plan.placements.at(tensor - plan.graph.tensors.begin()).place, Place::on_chip) << name;
  }
}

TEST(PicturePlans, MapsThatDoNotFitAreSharedOutByPosition) {
  EXPECT_EQ(picture_plan("digits", Precision::fp32, Schedule::fused, 48 << 10).schedule, Schedule::graph);
  const Plan plan = picture_plan("colour", Precision::bf16, Schedule::automatic);
  EXPECT_EQ(plan.schedule, Schedule::graph);
  for (const Group& group : plan.groups) {
    const Kernel& kernel = plan.first_kernel(group);
    EXPECT_TRUE(kernel.multiply_adds() < 1e8 || group.task_count() > 100) << kernel.name;
  }
}

TEST(PicturePlans, ManyFiltersAreStagedAndNeedNoPaddedMaps) {
  const Problem problem(case_named("ManyFilters"));
  const std::string source = source_of(cuda::training_step(problem.spec), Precision::bf16, Schedule::graph);
  EXPECT_THAT(source, stages_all_three_products());
  EXPECT_THAT(source, Not(HasSubstr("Pad<")));
  EXPECT_THAT(source, Not(HasSubstr("TensorProduct<")));
}

TEST(PicturePlans, OnlyAPredictionPoolsInTheConvolutionsKernel) {
  const EngineSpec spec = bench::training_spec(bench::find_workload("colour"));
  const std::string prediction =
      source_of(cuda::prediction_step(spec, 128), Precision::bf16, Schedule::graph);
  EXPECT_THAT(prediction, HasSubstr("StagedConvolveAndPool<Layer2,"));
  EXPECT_THAT(prediction, Not(HasSubstr("<Pool<Layer3,")));
  EXPECT_THAT(source_of(cuda::training_step(spec), Precision::bf16, Schedule::graph),
              HasSubstr("<Pool<Layer3,"));
}

class OnGpuPictures : public OnBackend, public testing::WithParamInterface<Precision> {
 protected:
  void SetUp() override { require_gpu(); }

  /// Runs `measure` on the CPU and on the GPU.
  static void expect_as_on_cpu(const EngineSpec& spec, Schedule schedule, auto measure) {
    const auto engine = Backend{"", "cuda", GetParam(), 1, 0, schedule, cuda::PathKind::tiled}.make(spec);
    const std::vector<float> actual = measure(*engine);
    EXPECT_LT(relative_error(actual, measure(*make_engine(spec, {}))),
              GetParam() == Precision::bf16 ? 2e-2 : 1e-4);
  }

  /// Only the convolutions' is compared, as the last layer's would hide it.
  static void expect_gradient_as_on_cpu(const Problem& problem, Schedule schedule) {
    expect_as_on_cpu(problem.spec, schedule, [&](Engine& engine) {
      problem.load_into(engine);
      const StepValues step = problem.schedule.values(0);
      engine.train({problem.rows, 0, {&step, 1}});
      std::vector<float> gradient = engine.read(State::first_moments);
      gradient.resize(problem.spec.network.shapes().layers.back().weights);
      return gradient;
    });
  }

  static void expect_staged_gradient_as_on_cpu(const Problem& problem, Schedule schedule) {
    EXPECT_THAT(source_of(cuda::training_step(problem.spec), GetParam(), schedule),
                stages_all_three_products());
    expect_gradient_as_on_cpu(problem, schedule);
  }
};

TEST_P(OnGpuPictures, ABlockTakesSeveralTurns) {
  if (cuda::gpu_properties(0).shared_bytes < kH100.shared_bytes)
    GTEST_SKIP() << "these pictures need an H100's shared memory";
  // A block has 16 or 32 pictures, and room for one pack.
  const Problem problem({.name = "",
                         .widths = {900, 3},
                         .rows = 2200,
                         .batch = 2200,
                         .network = "conv:4:2,tanh,conv:3:3:3,dense:3"});
  expect_gradient_as_on_cpu(problem, Schedule::fused);
}

TEST_P(OnGpuPictures, AStagedTaskTakesSeveralPatches) {
  const Problem problem(
      {.name = "",
       .widths = {3 * 19 * 21, 3},
       .rows = 170,
       .batch = 170,
       .network = "input:3x19x21,conv:48:3:pad=1,tanh,conv:136:3:pad=1,tanh,globalpool,dense:3"});
  for (const Schedule schedule : {Schedule::graph, Schedule::tiles})
    expect_staged_gradient_as_on_cpu(problem, schedule);
}

TEST_P(OnGpuPictures, RandomStagedLayers) {
  std::mt19937 random(GetParam() == Precision::bf16 ? 1 : 2);
  const auto draw = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  for (int trial = 0; trial < 5; ++trial) {
    const std::array sides{draw(1, 40), draw(7, 12), draw(7, 12)};
    std::string network = fmt::format("input:{}", fmt::join(sides, "x"));
    for (const char* after : {"tanh,dropout:0.2", "silu,globalpool,dense:3"}) {
      const std::array numbers{draw(32, 140), draw(1, 4), draw(1, 3), draw(0, 2), draw(0, 2), draw(1, 2)};
      network += fmt::format(",conv:{}:{}x{}:pad={}x1x{}x1:dilation=1x{},{}", numbers[0], numbers[1],
                             numbers[2], numbers[3], numbers[4], numbers[5], after);
    }
    SCOPED_TRACE(network);
    const int rows = draw(1, 300);
    expect_staged_gradient_as_on_cpu(Problem({.name = "",
                                              .widths = {sides[0] * sides[1] * sides[2], 3},
                                              .rows = rows,
                                              .batch = rows,
                                              .network = network}),
                                     Schedule::graph);
  }
}

TEST_P(OnGpuPictures, AConvolutionPoolsItsOwnOutputs) {
  // Odd maps lose an edge, sine does not commute with the maximum, and a later activation must stay after it.
  for (const char* layers : {"conv:40:3:pad=1,sine,maxpool:2,conv:136:2,maxpool:2,sine",
                             "conv:64:1,relu,maxpool:2,conv:32:3:pad=1,gelu,maxpool:2"}) {
    for (const auto& [rows, schedule] : {std::pair{5, Schedule::tiles}, {170, Schedule::graph}}) {
      SCOPED_TRACE(fmt::format("{} rows of {}", rows, layers));
      const Problem problem({.name = "",
                             .widths = {3 * 19 * 22, 3},
                             .rows = rows,
                             .network = fmt::format("input:3x19x22,{},dense:3", layers)});
      const EngineSpec spec{problem.spec.network, problem.spec.input_map, {}, rows};
      EXPECT_THAT(source_of(cuda::prediction_step(spec, rows), GetParam(), schedule),
                  testing::AllOf(HasSubstr("StagedConvolveAndPool<Layer0,"),
                                 HasSubstr("StagedConvolveAndPool<Layer2,")));
      expect_as_on_cpu(spec, schedule, [&](Engine& engine) {
        problem.load_into(engine);
        return outputs_of(engine, {.count = rows});
      });
    }
  }
}

TEST_P(OnGpuPictures, InputGradients) {
  for (const char* network :
       {"conv:40:3:pad=1,tanh,avgpool:2,dense:3", "conv:5:3:2:1,tanh,avgpool:2,dense:3,tanh",
        "layernorm,dense:20,gelu,dense:3"}) {
    const Problem problem({.name = "", .widths = {49, 3}, .numeric_targets = true, .network = network});
    const EngineSpec spec{.network = problem.spec.network,
                          .input_map = problem.spec.input_map,
                          .prediction = Prediction::input_gradient};
    expect_as_on_cpu(spec, Schedule::graph, [&](Engine& engine) {
      problem.load_into(engine);
      return outputs_of(engine, {.count = problem.rows.count});
    });
  }
}

INSTANTIATE_TEST_SUITE_P(OnGpu, OnGpuPictures, testing::Values(Precision::fp32, Precision::bf16),
                         [](const auto& instance) { return std::string(name_of(instance.param)); });

}  // namespace
}  // namespace sprintnn::test
