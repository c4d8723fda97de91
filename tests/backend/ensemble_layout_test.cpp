// How the ensemble path divides a GPU, and which kernel it needs. None of this needs a GPU.
#include "backend/cuda/paths/ensemble/plan.hpp"
#include "backend/cuda/paths/ensemble/source.hpp"
#include "backend/cuda/paths/shared_arena.hpp"
#include "backend/cuda/runtime/precompiled.hpp"
#include "plan/checker.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "support/property.hpp"

namespace sprintnn::test {
namespace {

namespace ensemble = cuda::ensemble;

KernelGraph member_graph(const Case& c) {
  return StepGraphs(c.build()).training({c.loss, c.optimizer, c.label_smoothing, c.batch});
}

KernelGraph branching_member() {
  return member_graph({.name = "",
                       .widths = {70, 200, 200, 100, 5},
                       .batch = 150,
                       .residual = true,
                       .layer_norm = true,
                       .embeddings = {{0, 50, 8}, {1, 9, 3}}});
}

TEST(EnsemblePlans, PassTheCheckerHoweverTheGpuIsDivided) {
  const KernelGraph graph = branching_member();
  for (const cuda::GpuProperties& gpu : {kH100, kRtx3090}) {
    for (const int members : {1, 7, 26, 44, 133}) {
      const ensemble::Layout layout = ensemble::lay_out(std::vector(members, graph), Precision::bf16, gpu);
      EXPECT_EQ(checked_plan(graph, layout, layout.members.back().updates).workers(), layout.blocks)
          << members;
      EXPECT_LE(layout.wave * layout.blocks, gpu.multiprocessors);
      EXPECT_LE(layout.training_bytes, gpu.shared_bytes);
    }
  }
}

TEST(EnsemblePlans, AWrongTableOfUpdatesIsCaught) {
  const KernelGraph graph = branching_member();
  const ensemble::Layout layout = ensemble::lay_out(std::vector(7, graph), Precision::bf16, kH100);
  ensemble::Updates short_patch = layout.members.front().updates;
  --short_patch.patches.front().inputs;
  EXPECT_THROW(checked_plan(graph, layout, short_patch), InvalidPlan);
  ensemble::Updates lost_window = layout.members.front().updates;
  --std::ranges::max_element(lost_window.blocks, {}, &ensemble::BlockUpdates::windows)->windows;
  EXPECT_THROW(checked_plan(graph, layout, lost_window), InvalidPlan);
}

TEST(EnsemblePlans, MembersWithOtherOutputsCannotShareALaunch) {
  const std::vector graphs{member_graph({.name = "", .widths = {7, 19, 3}}),
                           member_graph({.name = "", .widths = {7, 19, 4}})};
  EXPECT_THAT([&] { ensemble::lay_out(graphs, Precision::bf16, kH100); },
              fails_with<std::logic_error>("differ"));
}

TEST(StandardKernels, ServeTheDefaultSettingsOnAnyTable) {
  expect_property(
      [] {
        const bool large = *rc::gen::arbitrary<bool>();
        const int width = large ? 256 : 128;
        const int tables = *rc::gen::inRange(0, 9);
        Case c{.name = "",
               .widths = {16 * tables + *rc::gen::inRange(1, 600), width, width, width,
                          *rc::gen::inRange(1, 60)},
               .batch = large ? 256 : *rc::gen::inRange(1, 257),
               .loss = *rc::gen::element(Loss::cross_entropy, Loss::binary_cross_entropy, Loss::squared),
               .optimizer = Optimizer::adamw,
               .embeddings = std::vector<Embedding>(tables, {0, 300, *rc::gen::inRange(1, 17)})};
        std::vector<KernelGraph> graphs;
        for (const Activation activation : {Activation::relu, Activation::silu}) {
          c.activation = activation;
          graphs.insert(graphs.end(), large ? 1 : 5, member_graph(c));
        }
        cuda::GpuProperties gpu = *rc::gen::element(kH100, kRtx3090);
        if (!gpu.target.hopper) gpu.multiprocessors = *rc::gen::inRange(20, 171);
        const ensemble::Layout layout = ensemble::lay_out(graphs, Precision::bf16, gpu);
        RC_ASSERT(kernels_for(layout, 50'000).training.text ==
                  ensemble::standard_kernels(layout.row_tiles_each).training.text);
      },
      100);
}

TEST(StandardKernels, AreBuiltInForTheCardsAndDriversThatCanRunThem) {
  if (cuda::precompiled_kernels().empty()) GTEST_SKIP() << "the build compiled none ahead of time";
  const auto major_of = [](const cuda::PrecompiledKernels& own) { return own.target.capability / 10; };
  const int version = cuda::precompiled_kernels().front().cuda_version;
  for (const int row_tiles : ensemble::kRowTileChoices) {
    const cuda::Source source = ensemble::standard_kernels(row_tiles).training;
    for (const int capability : {80, 86, 89, 90, 100, 120}) {
      const cuda::Target target{capability, capability == 90};
      if (std::ranges::count(cuda::precompiled_kernels(), capability / 10, major_of) == 0) {
        EXPECT_FALSE(cuda::find_precompiled(source, target, version)) << capability;
        continue;
      }
      EXPECT_THAT(cuda::find_precompiled(source, target, version).value_or(cuda::Binary{}).cubin,
                  testing::StartsWith("\177ELF"))
          << capability;
      EXPECT_FALSE(cuda::find_precompiled(source, target, version - 1)) << capability;
    }
    EXPECT_FALSE(cuda::find_precompiled(source, {90, false}, version));
    EXPECT_FALSE(cuda::find_precompiled({source.text + " ", source.kernels}, kH100.target, version));
  }
}

TEST(SharedArena, KeepsApartWhatIsNeededTogetherAndReusesTheRest) {
  expect_property(
      [] {
        std::vector<cuda::Reservation> rooms(*rc::gen::inRange(1, 20));
        for (cuda::Reservation& room : rooms) {
          room = {*rc::gen::inRange(1, 3000), *rc::gen::inRange(0, 10)};
          room.last = room.first + *rc::gen::inRange(0, 4);
        }
        const Index end = cuda::place_reservations(rooms, 256);
        for (const cuda::Reservation& own : rooms) {
          RC_ASSERT(own.offset >= 256 && own.offset + own.bytes <= end && own.offset % 128 == 0);
          for (const cuda::Reservation& other : std::span(&std::as_const(rooms).front(), &own)) {
            RC_ASSERT(own.last < other.first || other.last < own.first ||
                      own.offset >= other.offset + other.bytes || other.offset >= own.offset + own.bytes);
          }
        }
      },
      200);
  std::vector<cuda::Reservation> chain{{512, 0, 1}, {1024, 1, 2}, {1024, 2, 3}, {1024, 3, 4}};
  EXPECT_EQ(cuda::place_reservations(chain, 0), 2048);
}

}  // namespace
}  // namespace sprintnn::test
