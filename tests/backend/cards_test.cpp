// The choice of path on cards that users own, from their published facts. None of this needs a GPU.
#include "support/backends.hpp"
#include "support/compare.hpp"
#include "tools/bench/network_benchmark.hpp"

namespace sprintnn::test {
namespace {

std::vector<cuda::GpuProperties> real_cards() {
  constexpr int kRtxBytes = 99 * 1024;
  return {kRtx3050,
          {"RTX 3060", {86, false}, 28, kRtxBytes, 3 << 20},
          {"RTX 4070", {89, false}, 46, kRtxBytes, 36 << 20},
          {"L4", {89, false}, 58, kRtxBytes, 48 << 20},
          kRtx3090,
          {"RTX 4090", {89, false}, 128, kRtxBytes, 72 << 20},
          {"RTX 5090", {120, false}, 170, kRtxBytes, 96 << 20},
          {"A100", {80, false}, 108, 163 * 1024, 40 << 20},
          kH100,
          {"B200", {100, false}, 148, 227 * 1024, 126 << 20}};
}

cuda::PathKind path_on(const cuda::DeviceFacts& facts, const char* workload) {
  const EngineSpec spec = bench::training_spec(bench::find_workload(workload));
  return cuda::best_offer(cuda::training_step(spec)({}), facts, {}).value().path;
}

TEST(RealCards, FuseTheStandardWorkloads) {
  for (const cuda::GpuProperties& card : real_cards()) {
    const cuda::DeviceFacts facts = cuda::usual_facts(card, Precision::bf16);
    for (const char* small : {"table", "recipe", "mnist"})
      EXPECT_EQ(path_on(facts, small), cuda::PathKind::resident) << card.name << ", " << small;
    for (const char* field : {"field64", "field128"})
      EXPECT_EQ(path_on(facts, field), cuda::PathKind::streaming) << card.name << ", " << field;
  }
}

TEST(RealCards, TakeTheLibraryOnlyIfItLoadsAndAskOnlyIfItWouldWin) {
  for (const cuda::GpuProperties& card : real_cards()) {
    int questions = 0;
    cuda::DeviceFacts facts = cuda::usual_facts(card, Precision::bf16);
    EXPECT_EQ(path_on(facts, "wide"), cuda::PathKind::library) << card.name;
    facts.has_cublas = [&] { return ++questions < 0; };
    EXPECT_EQ(path_on(facts, "table"), cuda::PathKind::resident) << card.name;
    EXPECT_EQ(questions, 0) << card.name;
    EXPECT_EQ(path_on(facts, "wide"), cuda::PathKind::tiled) << card.name;
    EXPECT_NE(path_on(facts, "784-256-256-10@10000"), cuda::PathKind::library) << card.name;
  }
}

TEST(RealCards, SayWhyAStepIsNotFused) {
  const auto reasons = [](const char* workload) {
    const KernelGraph graph = cuda::training_step(bench::training_spec(bench::find_workload(workload)))({});
    const cuda::DeviceFacts facts = cuda::usual_facts(kRtx3090, Precision::bf16);
    return cuda::why_not_fused(graph, facts, cuda::best_offer(graph, facts, {}).value());
  };
  using testing::ElementsAre, testing::HasSubstr;
  EXPECT_THAT(reasons("wide"),
              ElementsAre(HasSubstr("outgrow a block's shared memory"), HasSubstr("outgrow")));
  EXPECT_THAT(reasons("colour"), ElementsAre(HasSubstr("no routine for"), HasSubstr("only dense layers")));
  EXPECT_THAT(reasons("64-512-512-10@20000").front(), HasSubstr("it would take an estimated"));
}

}  // namespace
}  // namespace sprintnn::test
