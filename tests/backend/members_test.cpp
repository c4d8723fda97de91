// Many members in one launch, against each trained alone.
#include "backend/cuda/paths/ensemble/engine.hpp"
#include "backend/cuda/paths/ensemble/layout.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "core/names.hpp"
#include "devices/devices.hpp"
#include "net/layer_list.hpp"
#include "net/network_spec.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "support/tolerances.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn::test {
namespace {

struct MemberOutcome {
  std::vector<float> losses;
  std::vector<float> movement;
  std::vector<float> outputs;
};

/// Layers of one of four styles, whose depth and activation also differ. Some start with waves.
Network styled_network(const Problem& problem, int i) {
  constexpr std::array kActivations{Activation::tanh, Activation::relu, Activation::silu};
  const std::vector<int> hidden =
      i % 4 == 0 ? std::vector{120, 100} : std::vector<int>(1 + i % 3, 40 + 30 * (i % 2));
  Network start(problem.network.inputs(), problem.network.embeddings());
  if (i % 5 == 2) append_periodic(start, {start.inputs() - 4, start.inputs() - 3, 3, 2 + i % 7}, 0.2);
  return make_mlp(
      start, hidden, problem.network.outputs(),
      {kActivations.at(i % 3), 0.1F * static_cast<float>(i % 3), i % 4 == 1, i % 4 <= 2 && i % 4 > 0});
}

/// Member `i` of a problem has a seed, rate, decay, rows and length of its own, and may have its own layers.
struct Variation {
  Variation(const Problem& problem, int i, bool own_layers)
      : network(own_layers ? styled_network(problem, i) : problem.network),
        schedule(problem.schedule),
        rows{.first = i % 5, .count = problem.rows.count - Index{i % 5} * 9},
        epochs(1 + i % 2) {
    schedule.seed = i;
    schedule.peak_rate *= 1 + i % 4;
    schedule.weight_decay = 0.05 * (i % 2);
    initial = busy_parameters(network, i);
  }

  Network network;
  OptimizerSchedule schedule;
  RowOrder rows;
  Index epochs;
  std::vector<float> initial;
};

/// Members `first` to `first + count - 1`, together on a GPU or else one alone.
std::vector<MemberOutcome> train_variations(const Problem& problem, int first, int count,
                                            const ChosenDevice& device, bool own_layers = true) {
  std::vector<Variation> members;
  std::vector<Network> networks;
  std::vector<EpochCursor> cursors;
  std::vector<Index> epochs_left;
  std::vector<RowOrder> rows;
  for (int i = first; i < first + count; ++i) {
    const Variation& member = members.emplace_back(problem, i, own_layers);
    networks.push_back(member.network);
    cursors.emplace_back(member.schedule, member.rows, problem.training.batch, true);
    epochs_left.push_back(member.epochs);
    rows.push_back(member.rows);
  }
  EngineSpec spec = problem.spec;
  spec.network = networks.front();
  if (device.kind == ChosenDevice::Kind::cuda) spec.members.assign(networks.begin(), networks.end());
  const auto engine = make_engine(spec, device);
  EXPECT_EQ(engine->path(), spec.members.empty() ? "" : "ensemble");
  engine->bind(problem.samples());
  for (int i = 0; i < count; ++i) engine->write_member(i, State::weights, members[i].initial);

  std::vector<MemberOutcome> outcomes(count);
  for (CallPace pace; std::ranges::max(epochs_left) > 0;) {
    std::vector<Index> most(count);
    std::ranges::transform(epochs_left, most.begin(), [](Index left) { return std::min<Index>(left, 1); });
    const std::vector<std::optional<double>> ended = advance(*engine, cursors, most, pace, 2);
    for (int i = 0; i < count; ++i) {
      if (const std::optional<double> loss = ended[i]) {
        outcomes[i].losses.push_back(static_cast<float>(*loss));
        --epochs_left[i];
      }
    }
  }
  engine->predict_members(rows);
  for (int i = 0; i < count; ++i) {
    const std::span<const float> outputs = engine->member_outputs(i);
    outcomes[i].outputs.assign(outputs.begin(), outputs.end());
    outcomes[i].movement = engine->read_member(i, State::weights);
    std::ranges::transform(outcomes[i].movement, members[i].initial, outcomes[i].movement.begin(),
                           std::minus());
  }
  return outcomes;
}

class OnGpuMembers : public testing::TestWithParam<Precision> {
 protected:
  void SetUp() override { require_gpu(); }
  static ChosenDevice device() { return choose_device({.device = "cuda", .precision = GetParam()}, {}); }
};

using OnGpuStandardKernels = GpuTest;

/// Each count of members divides the GPU in another way, and the last needs several launches.
TEST_P(OnGpuMembers, AMemberMatchesTheReferenceHoweverManyTrainWithIt) {
  constexpr int kFew = 6;
  Case c{.name = "",
         .widths = {70, 5},
         .rows = 400,
         .batch = 150,
         .encoded = true,
         .embeddings = {{0, 5, 3}, {2, 300, 18}}};
  const Problem problem(c);
  const std::vector<MemberOutcome> few = train_variations(problem, 0, kFew, device());
  for (int i = 0; i < kFew; ++i) {
    c.add_nodes = [&](Network& network) { network = styled_network(problem, i); };
    const Problem own(c);
    const Tolerances tolerances(own, GetParam());
    const MemberOutcome alone =
        train_variations(problem, i, 1, {.kind = ChosenDevice::Kind::reference}).front();
    EXPECT_LT(relative_error(few[i].losses, alone.losses), tolerances.outputs()) << i;
    EXPECT_LT(relative_error(few[i].outputs, alone.outputs), tolerances.trained_outputs()) << i;
    // All the weights together must be as close as the first layer's, which are the furthest from the loss.
    EXPECT_LT(relative_error(few[i].movement, alone.movement),
              tolerances.movement(own.network.parameters().front(), alone.movement,
                                  ceil_div(problem.rows.count, problem.training.batch)))
        << i;
  }
  const int multiprocessors = cuda::gpu_properties(0).multiprocessors;
  for (const int count : {multiprocessors / 5 + 3, multiprocessors / 3, multiprocessors + 1}) {
    const std::vector<MemberOutcome> many = train_variations(problem, 0, count, device());
    const MemberOutcome last = train_variations(problem, count - 1, 1, device()).front();
    for (const auto& [actual, expected] : {std::pair(many[2], few[2]), std::pair(many.back(), last)}) {
      EXPECT_EQ(relative_error(actual.movement, expected.movement), 0) << count;
      EXPECT_EQ(relative_error(actual.outputs, expected.outputs), 0) << count;
    }
  }
}

TEST_F(OnGpuStandardKernels, GiveTheBitsOfKernelsForOneNetwork) {
  const Problem problem({.name = "",
                         .widths = {40, 150, 128, 5},
                         .rows = 300,
                         .batch = 150,
                         .activation = Activation::silu,
                         .optimizer = Optimizer::adamw,
                         .dropout = 0.1F,
                         .encoded = true,
                         .embeddings = {{2, 300, 8}}});
  const auto outcome_of = [&](Index planned_steps, const char* kind) {
    EngineSpec spec = problem.spec;
    spec.members.assign(2, problem.network);
    spec.planned_steps = planned_steps;
    spec.precision = Precision::bf16;
    EXPECT_THAT(cuda::ensemble::training_source(spec, cuda::gpu_properties(0)).text,
                testing::HasSubstr(kind));
    const auto engine = cuda::make_cuda_engine(spec, 0);
    problem.load_into(*engine);
    EpochRunner(*engine, problem.schedule, problem.rows, problem.training.batch, true).run_epoch();
    return std::pair(engine->read(State::weights), outputs_of(*engine, problem.rows));
  };
  EXPECT_TRUE(outcome_of(10, "kFixed = false") == outcome_of(kLongRun, "kFixed = true"));
}

TEST_P(OnGpuMembers, MembersThatOutgrowTheCacheEndAsTheyWouldAlone) {
  if (!cuda::gpu_properties(0).target.hopper) GTEST_SKIP() << "only Hopper takes hints for its cache";
  constexpr int kCount = 31;
  const Problem problem({.name = "", .widths = {64, 256, 256, 256, 10}, .rows = 5000, .batch = 256});
  const std::vector graphs(kCount, problem.spec.network.training(problem.training));
  if (!cuda::ensemble::lay_out(graphs, GetParam(), cuda::gpu_properties(0)).outgrows_cache)
    GTEST_SKIP() << "this GPU's cache holds them all";
  const std::vector<MemberOutcome> many = train_variations(problem, 0, kCount, device(), false);
  for (const int i : {1, kCount - 1}) {
    const MemberOutcome alone = train_variations(problem, i, 1, device(), false).front();
    EXPECT_EQ(relative_error(many[i].movement, alone.movement), 0) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(, OnGpuMembers, testing::Values(Precision::fp32, Precision::bf16),
                         [](const auto& instance) { return std::string(name_of(instance.param)); });

}  // namespace
}  // namespace sprintnn::test
