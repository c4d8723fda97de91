// GPU engines that share each batch, and what NCCL's communicator does when another rank is gone.
#include "backend/cuda/path_choice.hpp"
#include "backend/cuda/paths/tiled/gradient_sums.hpp"
#include "backend/cuda/runtime/kernel_cache.hpp"
#include "backend/cuda/runtime/nccl.hpp"
#include "backend/thread_ranks.hpp"
#include "plan/checker.hpp"
#include "sprintnn/error.hpp"
#include "support/backends.hpp"
#include "train/division.hpp"

#if __has_include(<nccl.h>) && __has_include(<cuda.h>)
#include <nccl.h>
#endif

namespace sprintnn::test {
namespace {

namespace nccl = cuda::nccl;

ChosenDevice gpu_among(Ranks* ranks, Precision precision = Precision::fp32) {
  return {.kind = ChosenDevice::Kind::cuda, .precision = precision, .ranks = ranks};
}

class OnGpuRanks : public testing::TestWithParam<Case> {
  void SetUp() override { require_gpu(); }
};

TEST_P(OnGpuRanks, ThreeThroughHostMemoryMatchOneEngine) {
  const Problem problem(GetParam());
  // This fills the kernel cache, or each thread would compile the same kernels.
  PlannedRanks planned(3);
  EXPECT_EQ(make_engine(problem.spec, gpu_among(&planned))->path(), "tiled");
  expect_same_epoch(on_ranks(3, [&](Ranks& ranks) { return train_one_epoch(problem, gpu_among(&ranks)); }),
                    train_one_epoch(problem, ChosenDevice{}));
}

INSTANTIATE_TEST_SUITE_P(OnGpu, OnGpuRanks, testing::ValuesIn(cases_for_ranks()),
                         testing::PrintToStringParamName());

using OnGpuNccl = GpuTest;

TEST_F(OnGpuNccl, OneRankMatchesTheSameKernelsAlone) {
  PlannedRanks lone(1);
  if (const std::string obstacle = cuda::obstacle_to_nccl(lone, 0); !obstacle.empty())
    GTEST_SKIP() << obstacle;
  const Problem problem(case_named("MoreTilesThanWorkers"));
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    ChosenDevice alone = gpu_among(nullptr, precision);
    alone.schedule = Schedule::graph;
    expect_same_epoch(train_one_epoch(problem, gpu_among(&lone, precision)), train_one_epoch(problem, alone));
  }
}

// With one card, a rank can send only to itself.
TEST_F(OnGpuNccl, ExchangesParcels) {
  PlannedRanks lone(1);
  if (const std::string obstacle = cuda::obstacle_to_nccl(lone, 0); !obstacle.empty())
    GTEST_SKIP() << obstacle;
  const cuda::Gpu& gpu = cuda::Gpu::get(0);
  std::vector<float> values{1, 2, 3, 0, 0, 0};
  cuda::Buffer buffer(gpu);
  buffer.upload<float>(values);
  const std::span bytes = std::as_writable_bytes(std::span(buffer.as<float>(), values.size()));
  cuda::connect_gpus(lone, gpu, {})->exchange(std::array{Parcel{bytes.first(12), bytes.last(12)}});
  buffer.download<float>(values);
  EXPECT_THAT(values, testing::ElementsAre(1, 2, 3, 1, 2, 3));
}

using OnGpuShards = GpuTest;

TEST_F(OnGpuShards, MatchOneEngineWhetherOrNotTheyHaveHotRowsOrSpill) {
  for (const Case& c : cases()) {
    if (c.embeddings.empty()) continue;
    for (const auto& [hot, slots] : {std::pair{0, round_up(c.batch, kTile)}, {2, 1}, {0, 0}})
      expect_shards_match_one_engine(c, hot, slots, [](Ranks& ranks) { return gpu_among(&ranks); });
  }
}

TEST(GpuRanks, ALayersSumStartsBeforeTheBackwardPassGoesOn) {
  EngineSpec spec = Problem({.name = "", .widths = {40, 64, 64, 3}, .batch = 5000}).spec;
  spec.training.value().ranks = 4;
  const Plan plan = cuda::plan_step(cuda::training_step(spec), {.gpu = kH100, .ranks = 4}, {}).plan;
  check_plan(plan);
  std::string order;
  for (const Kernel& kernel : plan.graph.kernels) order += kernel.name + " ";
  EXPECT_THAT(order, testing::HasSubstr("loss gradient2 start_sum2 backward2 gradient1 start_sum1 backward1 "
                                        "gradient0 start_sum0 finish_sum2 apply2 finish_sum1"));
  EXPECT_EQ(plan.graph.batch(), 1250);
  EXPECT_THAT(cuda::compile(cuda::gradient_sums_source(), kH100.target).cubin,
              testing::StartsWith("\177ELF"));
}

/// Stands in for NCCL, whose sums never end once another rank is gone.
class StuckNccl : public testing::Test {
 protected:
  StuckNccl() {
    state = nccl::Result::success;
    calls = "";
  }

  std::string failure_of_wait(double seconds) {
    try {
      nccl::Communicator(library_, lone_).await([] { return false; }, seconds);
    } catch (const DeviceError& error) {
      return error.what();
    }
    return "";
  }

  static nccl::Result note(const char* call) {
    calls += call;
    return nccl::Result::success;
  }

  static inline nccl::Result state;
  static inline std::string calls;
  PlannedRanks lone_{1};
  nccl::Library library_{.error_string = [](nccl::Result) { return "remote process exited"; },
                         .unique_id = [](nccl::UniqueId*) { return note(""); },
                         .join =
                             [](cuda::Handle* joined, int, nccl::UniqueId, int) {
                               *joined = &calls;
                               return note("");
                             },
                         .async_error =
                             [](cuda::Handle, nccl::Result* found) {
                               *found = state;
                               return note("");
                             },
                         .destroy = [](cuda::Handle) { return note("destroy"); },
                         .abort = [](cuda::Handle) { return note("abort"); }};
};

TEST_F(StuckNccl, AnErrorStopsItsKernels) {
  state = nccl::Result::remote_error;
  EXPECT_THAT(failure_of_wait(1e9), testing::HasSubstr("remote process exited"));
  EXPECT_EQ(calls, "abort");
}

TEST_F(StuckNccl, SoDoesSilence) {
  EXPECT_THAT(failure_of_wait(0.001), testing::HasSubstr("another rank has not answered"));
  EXPECT_EQ(calls, "abort");
}

TEST_F(StuckNccl, OnlyARankWithoutAnErrorWaitsForTheOthersAtItsEnd) {
  nccl::Communicator(library_, lone_).await([] { return true; }, 0);
  EXPECT_EQ(calls, "destroy");
  const auto fail_elsewhere = [&] {
    const nccl::Communicator communicator(library_, lone_);
    throw Error("elsewhere");
  };
  EXPECT_THROW(fail_elsewhere(), Error);
  EXPECT_EQ(calls, "destroyabort");
}

#ifdef NCCL_MAJOR

/// Whether two functions take as many arguments, each of the same size.
template <class Ours, class... OurArguments, class Theirs, class... TheirArguments>
bool passes_alike(Ours (*)(OurArguments...), Theirs (*)(TheirArguments...)) {
  return std::vector{sizeof(Ours), sizeof(OurArguments)...} ==    // NOLINT(bugprone-sizeof-expression)
         std::vector{sizeof(Theirs), sizeof(TheirArguments)...};  // NOLINT(bugprone-sizeof-expression)
}

TEST(CudaInterface, NcclMatchesItsHeader) {
  EXPECT_EQ(static_cast<int>(nccl::Result::success), ncclSuccess);
  EXPECT_EQ(static_cast<int>(nccl::Result::remote_error), ncclRemoteError);
  EXPECT_EQ(static_cast<int>(nccl::DataType::int8), ncclInt8);
  EXPECT_EQ(static_cast<int>(nccl::DataType::float32), ncclFloat32);
  EXPECT_EQ(static_cast<int>(nccl::Reduction::sum), ncclSum);
  const nccl::Library ours;
  EXPECT_TRUE(passes_alike(ours.error_string, decltype(&ncclGetErrorString){}));
  EXPECT_TRUE(passes_alike(ours.unique_id, decltype(&ncclGetUniqueId){}));
  EXPECT_TRUE(passes_alike(ours.join, decltype(&ncclCommInitRank){}));
  EXPECT_TRUE(passes_alike(ours.all_reduce, decltype(&ncclAllReduce){}));
  EXPECT_TRUE(passes_alike(ours.send, decltype(&ncclSend){}));
  EXPECT_TRUE(passes_alike(ours.receive, decltype(&ncclRecv){}));
  EXPECT_TRUE(passes_alike(ours.start_group, decltype(&ncclGroupStart){}));
  EXPECT_TRUE(passes_alike(ours.end_group, decltype(&ncclGroupEnd){}));
  EXPECT_TRUE(passes_alike(ours.async_error, decltype(&ncclCommGetAsyncError){}));
  EXPECT_TRUE(passes_alike(ours.destroy, decltype(&ncclCommDestroy){}));
  EXPECT_TRUE(passes_alike(ours.abort, decltype(&ncclCommAbort){}));
}

#endif

}  // namespace
}  // namespace sprintnn::test
