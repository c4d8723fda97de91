// Networks that are more than a chain, on a GPU. The shared cases and the random networks check their
// results.
#include "devices/devices.hpp"
#include "plan/checker.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "support/random_network.hpp"

namespace sprintnn::test {
namespace {

constexpr int kBranchingBatch = 256;

std::vector<std::string> dense_networks() {
  return {
      "dense:128,relu,residual(dense:128,relu,dense:128),relu,residual(layernorm,dense:256,gelu,dense:128),"
      "dense:10",
      "skip(dense:128,relu,dense:100,relu),skip(dense:128,relu),dense:10",
      "dense:64,elu,dense:64,selu,dense:64,mish,dense:64,hardswish,dense:64,gelu-tanh,dense:64,clamp:-1:1,"
      "skip(dense:10,exp),dense:10"};
}

Problem branching_problem(const std::string& network) {
  return Problem({.name = "",
                  .widths = {64, 10},
                  .rows = kBranchingBatch,
                  .batch = kBranchingBatch,
                  .network = network});
}

TEST(GraphPlans, DenseBranchesAndEveryActivationStayInTheResidentKernel) {
  for (const std::string& network : dense_networks()) {
    const StepGraphs steps = branching_problem(network).network;
    for (const Precision precision : {Precision::fp32, Precision::bf16}) {
      for (const KernelGraph& graph :
           {steps.training({.batch = kBranchingBatch}), steps.prediction(kBranchingBatch),
            steps.prediction(kBranchingBatch, Prediction::input_gradient)}) {
        EXPECT_EQ(cuda::best_offer(graph, cuda::usual_facts(kH100, precision), {}).value().path,
                  cuda::PathKind::resident)
            << network;
      }
    }
  }
}

TEST(GraphPlans, TheTiledPathTakesEveryRandomNetwork) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const EngineSpec spec{.network = random_network(seed),
                          .input_map = {},
                          .training = Training{.batch = 40},
                          .prediction = Prediction::input_gradient};
    for (const cuda::StepLowering& step : {cuda::training_step(spec), cuda::prediction_step(spec, 40)}) {
      const cuda::PathRequest request{kUnfused.at(seed % kUnfused.size()), cuda::PathKind::tiled};
      EXPECT_NO_THROW(
          check_plan(cuda::plan_step(step, cuda::usual_facts(kH100, Precision::fp32), request).plan))
          << seed;
    }
  }
}

class OnGpuGraphs : public GpuTest {
 protected:
  /// The gradient by the parameters if the spec trains, and otherwise its prediction.
  static std::vector<float> result_of(Engine& engine, const Problem& problem, const EngineSpec& spec) {
    problem.load_into(engine);
    if (spec.training) {
      const StepValues step = problem.schedule.values(0);
      engine.train({problem.rows, 0, {&step, 1}});
      return engine.read(State::first_moments);
    }
    return outputs_of(engine, problem.rows);
  }

  static void expect_as_on_cpu(const Problem& problem, const EngineSpec& spec, Schedule schedule,
                               std::string_view path) {
    const auto engine = make_engine(spec, choose_device({"cuda", Precision::fp32, 1, schedule}, {}));
    const std::vector<float> actual = result_of(*engine, problem, spec);
    EXPECT_EQ(engine->path(), path);
    EXPECT_TRUE(schedule == Schedule::automatic || engine->plan().schedule == schedule);
    EXPECT_LT(relative_error(actual, result_of(*make_engine(spec, {}), problem, spec)), 1e-4);
  }
};

TEST_F(OnGpuGraphs, AutoRunsDenseBranchesInTheResidentKernel) {
  if (cuda::gpu_properties(0).shared_bytes < kH100.shared_bytes)
    GTEST_SKIP() << "in float32, these layers need an H100's shared memory";
  for (const std::string& network : dense_networks()) {
    SCOPED_TRACE(network);
    const Problem problem = branching_problem(network);
    expect_as_on_cpu(problem, problem.spec, Schedule::automatic, "resident");
    const EngineSpec by_inputs{.network = problem.network,
                               .input_map = problem.spec.input_map,
                               .prediction = Prediction::input_gradient};
    expect_as_on_cpu(problem, by_inputs, Schedule::automatic, "resident");
  }
}

TEST_F(OnGpuGraphs, EveryActivationRunsOnFeatureMaps) {
  const auto add_nodes = [](Network& network) {
    const MapShape picture{2, 4, 5};
    network.set_picture(picture);
    network.append(node::Reshape{picture});
    const NodeId maps = network.append(node::Convolution{3, {{.size = 2}, {.size = 2}}});
    for (const std::string_view name : kNames<Activation>) {
      const NodeId sum = network.output();
      UnaryFunction function = from_name<Activation>(name);
      if (function.argument_count() > 0) function.arguments = {-0.5F, 0.9F};
      network.add(node::Combine{BinaryFunction::add}, {sum, network.add(node::Activate{function}, {maps})});
    }
    network.append(node::Pool{false, {{.size = 2}, {.size = 2}}});
    network.append(node::Dense{3});
  };
  const Problem problem({.name = "", .widths = {40, 3}, .rows = 35, .batch = 35, .add_nodes = add_nodes});
  for (const Schedule schedule : {Schedule::graph, Schedule::fused})
    expect_as_on_cpu(problem, problem.spec, schedule, "tiled");
}

/// At this size write policies discard tensors from the cache after their last read, which for a slice or a
/// concatenation is not tile for tile with the result.
TEST_F(OnGpuGraphs, SkipsSurviveALargeBatch) {
  const Problem problem({.name = "",
                         .widths = {20, 3},
                         .rows = 100'000,
                         .batch = 100'000,
                         .network = "skip(dense:30,tanh),skip(dense:9,tanh),dense:3"});
  EngineSpec spec = problem.spec;
  spec.ablation = {.affinity = true, .write_policies = true};
  const auto engine = make_engine(spec, choose_device({"cuda", Precision::fp32, 1, Schedule::tiles}, {}));
  EXPECT_GT(std::ranges::count(engine->plan().placements, Place::discarded, &Placement::place), 0);
  for (const Schedule schedule : {Schedule::graph, Schedule::tiles})
    expect_as_on_cpu(problem, spec, schedule, "tiled");
}

}  // namespace
}  // namespace sprintnn::test
