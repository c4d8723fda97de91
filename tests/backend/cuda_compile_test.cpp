// NVRTC needs no GPU, so these run everywhere.
#include <chrono>
#include <csignal>

#include "backend/cuda/feed/embedding_tables.hpp"
#include "backend/cuda/feed/foreign_memory.hpp"
#include "backend/cuda/feed/sample_feed.hpp"
#include "backend/cuda/matrix/gram_matrix.hpp"
#include "backend/cuda/path_choice.hpp"
#include "backend/cuda/paths/ensemble/source.hpp"
#include "backend/cuda/paths/tiled/gradient_sums.hpp"
#include "backend/cuda/runtime/kernel_cache.hpp"
#include "backend/cuda/tangent/rule_kernels.hpp"
#include "core/environment.hpp"
#include "plan/checker.hpp"
#include "sprintnn/error.hpp"
#include "support/compare.hpp"
#include "support/compiling.hpp"
#include "support/fits.hpp"
#include "support/path_cases.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

using cuda::PathKind;
using testing::HasSubstr;

/// Three kernels for cards other than Hopper fill every register, and are known to spill 180 to 370 bytes.
constexpr const char* kMoreThanTheKnownSpills = "([4-9][0-9]{2}|[0-9]{4}) bytes (spill stores|stack)";

/// Returns the step that was compiled.
cuda::PlannedStep compile_case(const Case& c, bool training, Precision precision,
                               const cuda::PathRequest& request, const cuda::GpuProperties& gpu = kH100,
                               const char* too_much = kTooMuchLocalMemory) {
  const Problem problem(c);
  cuda::PlannedStep planned = cuda::plan_step(
      training ? cuda::training_step(problem.spec) : cuda::prediction_step(problem.spec, c.batch),
      cuda::usual_facts(gpu, precision), request);
  check_plan(planned.plan);
  expect_compiles_cleanly(planned.source, gpu.target, too_much);
  return planned;
}

constexpr std::array kDenseWays{cuda::PathRequest{Schedule::fused, PathKind::resident},
                                cuda::PathRequest{Schedule::tiles, PathKind::tiled},
                                cuda::PathRequest{Schedule::sequential, PathKind::library},
                                cuda::PathRequest{Schedule::fused, PathKind::streaming}};

class CudaCompile : public testing::TestWithParam<Case> {};

/// Precisions, and the paths that take the case, take turns: every combination would take many minutes.
TEST_P(CudaCompile, Training) {
  const std::size_t turn = &case_named(GetParam().name) - cases().data();
  const Precision precision = turn / kDenseWays.size() % 2 == 0 ? Precision::bf16 : Precision::fp32;
  std::vector<Backend> takers = every_backend();
  std::erase_if(takers, [&](const Backend& backend) {
    const bool is_unfused = backend.path == PathKind::tiled && backend.schedule != Schedule::fused;
    // The persistent kernel holds every routine of the other unfused schedules.
    if (!backend.path || backend.path == PathKind::ensemble || backend.precision != precision ||
        (is_unfused && backend.schedule != Schedule::tiles))
      return true;
    return !backend.takes(Problem(sized_for(backend, GetParam())).spec, kH100);
  });
  const Backend& taker = takers.at(turn % takers.size());
  EXPECT_EQ(compile_case(sized_for(taker, GetParam()), true, precision, {taker.schedule, taker.path}).path,
            taker.path);
}

INSTANTIATE_TEST_SUITE_P(, CudaCompile, testing::ValuesIn(cases()), testing::PrintToStringParamName());

TEST(CudaPaths, EachCompilesBothJobs) {
  for (const cuda::PathRequest& way : kDenseWays) {
    EXPECT_EQ(compile_case(case_named("Field"), true, Precision::bf16, way).path, way.required);
    EXPECT_EQ(compile_case(case_named("Field"), false, Precision::fp32, way).path, way.required);
  }
}

TEST(CudaPaths, EachCompilesALayersBackwardPass) {
  const StepGraphs graphs = case_named("NarrowField").build();
  const Training step{.optimizer = kGradientOnly, .batch = 4096, .part = StepPart::backward_to_inputs};
  for (const PathKind path : {PathKind::resident, PathKind::streaming, PathKind::tiled, PathKind::library}) {
    const cuda::PlannedStep planned =
        cuda::plan_step(cuda::training_step(graphs, step), cuda::usual_facts(kH100, Precision::bf16),
                        {.required = path, .may_be_captured = true});
    EXPECT_EQ(planned.path, path);
    check_plan(planned.plan);
    expect_compiles_cleanly(planned.source, kH100.target);
  }
}

TEST(CudaPaths, ANarrowNetworkStreamsInFloat32Too) {
  for (const bool training : {true, false}) {
    EXPECT_EQ(
        compile_case(case_named("NarrowField"), training, Precision::fp32, {.required = PathKind::streaming})
            .path,
        PathKind::streaming);
  }
}

TEST(CudaPaths, AConvolutionWithWgmmaAndPoolingCompiles) {
  const Case pooled{.name = "",
                    .widths = {3 * 32 * 32, 3},
                    .batch = 128,
                    .network = "input:3x32x32,conv:128:3,relu,maxpool:2,globalpool,dense:3"};
  EXPECT_THAT(compile_case(pooled, false, Precision::bf16, {Schedule::graph}).source.text,
              HasSubstr("StagedConvolveAndPool<Layer0, InWarpgroups<"));
}

TEST(CudaPaths, ANetworkTooWideToFuseFallsBackToAGraph) {
  EXPECT_EQ(
      compile_case(case_named("TooWideForOneBlock"), false, Precision::bf16, {Schedule::fused}).plan.schedule,
      Schedule::graph);
}

/// Returns the layout that was compiled.
cuda::ensemble::Layout compile_members(const Case& c, int count, Precision precision,
                                       const cuda::GpuProperties& gpu, Index steps,
                                       const char* too_much = kTooMuchLocalMemory) {
  const Problem problem(c);
  const std::vector graphs(count, problem.spec.network.training(problem.training));
  cuda::ensemble::Layout layout = cuda::ensemble::lay_out(graphs, precision, gpu);
  expect_compiles_cleanly(kernels_for(layout, steps).training, gpu.target, too_much);
  return layout;
}

TEST(CudaPaths, ManyMembersCompile) {
  const Case larger{.name = "", .widths = {64, 256, 256, 256, 10}, .rows = 300, .batch = 256};
  EXPECT_TRUE(compile_members(larger, 128, Precision::bf16, kH100, kLongRun).outgrows_cache);
  EXPECT_EQ(compile_members(case_named("Table"), 128, Precision::fp32, kH100, 0).row_tiles_each, 4);
  compile_members(case_named("Dropout"), 128, Precision::fp32, kRtx3090, 0);
}

// These also run with NVRTC 12.0, the oldest that we support. It cannot compile the kernels for Hopper.
TEST(CudaWithoutHopper, TheCompilerIsTheOneAskedFor) {
  EXPECT_THAT(cuda::compiler_version(), testing::StartsWith(environment("SPRINTNN_TEST_NVRTC")));
  EXPECT_EQ(cuda::target_for(90).hopper, cuda::compiler_version() != "12.0");
}

TEST(CudaWithoutHopper, BranchesAndEmbeddingsCompile) {
  const Case& c = case_named("SkipOverEmbeddings");
  EXPECT_EQ(compile_case(c, true, Precision::bf16, {Schedule::fused}, kRtx3090).path, PathKind::resident);
  EXPECT_EQ(compile_case(c, true, Precision::fp32, {Schedule::tiles}, kRtx3090).path, PathKind::tiled);
  const cuda::ensemble::Layout members =
      compile_members(c, 40, Precision::fp32, kRtx3090, kLongRun, kMoreThanTheKnownSpills);
  expect_compiles_cleanly(kernels_for(members, 0).prediction, kRtx3090.target);
}

TEST(CudaWithoutHopper, TheStandardKernelsCompile) {
  expect_compiles_cleanly(cuda::ensemble::standard_kernels(2).training, kRtx3090.target,
                          kMoreThanTheKnownSpills);
}

TEST(CudaWithoutHopper, ChainsStreamWithTheirWeightsKeptOrQueued) {
  const auto source_of = [](const char* name, bool training, Precision precision, const char* too_much) {
    return compile_case(case_named(name), training, precision, {.required = PathKind::streaming}, kRtx3090,
                        too_much)
        .source.text;
  };
  EXPECT_THAT(source_of("CrowdedEmbeddings", true, Precision::bf16, kTooMuchLocalMemory),
              HasSubstr("kQueued = false"));
  EXPECT_THAT(source_of("Field", true, Precision::bf16, kMoreThanTheKnownSpills),
              HasSubstr("kQueued = true"));
  EXPECT_THAT(source_of("NarrowField", false, Precision::fp32, kTooMuchLocalMemory),
              HasSubstr("kPasses = 0"));
}

TEST(CudaWithoutHopper, PicturesAndWideLayersCompile) {
  const Case& pictures = case_named("GlobalMaximum");
  EXPECT_EQ(compile_case(pictures, true, Precision::bf16, {Schedule::fused}, kRtx3090).plan.schedule,
            Schedule::fused);
  compile_case(case_named("Table"), true, Precision::bf16, {.required = PathKind::library}, kRtx3090);
}

TEST(CudaPaths, StagedConvolutionsCompileWithWgmma) {
  EXPECT_THAT(compile_case(case_named("ManyFilters"), true, Precision::bf16, {Schedule::graph}).source.text,
              HasSubstr("InWarpgroups<"));
}

TEST(CudaWithoutHopper, StagedConvolutionsCompile) {
  EXPECT_THAT(
      compile_case(case_named("ManyFilters"), true, Precision::bf16, {Schedule::graph}, kRtx3090).source.text,
      HasSubstr("StagedGradient<"));
}

TEST(CudaWithoutHopper, TheFeedAndTheTablesCompile) {
  for (const cuda::Source& source :
       {cuda::SampleFeed::source(), cuda::EmbeddingTables::source(), cuda::ForeignMemory::source(),
        cuda::ensemble::lists_source(), cuda::gradient_sums_source(), cuda::LatticeRows::source()})
    expect_compiles_cleanly(source, kRtx3090.target);
}

TEST(CudaWithoutHopper, AGridCompiles) {
  const Network network = case_named("Grid").build();
  expect_compiles_cleanly(
      cuda::grid::source_for(*network.grid(), Precision::bf16, {Optimizer::adam, true, true}),
      kRtx3090.target);
}

TEST(CudaPaths, GridsOfEveryWidthCompile) {
  for (const char* name : {"GridOnOneAxis", "SmoothGridBeforeBlocks", "GridInSlices"}) {
    const Network network = case_named(name).build();
    const Precision precision = network.grid()->features == 4 ? Precision::fp32 : Precision::bf16;
    expect_compiles_cleanly(cuda::grid::source_for(*network.grid(), precision, {kGradientOnly, true}),
                            kH100.target);
  }
}

void expect_tangents_compile(const std::string& layers, bool in_float64, const cuda::GpuProperties& gpu) {
  SmallFit small(layers);
  const ResidualRule& rule =
      in_float64 ? small.mixed_rule() : small.rules.emplace_back(directional_rule(small.network));
  const cuda::tangents::ParameterLayout layout(rule.graph, small.spec().scaling, 1);
  expect_compiles_cleanly(source_for(rule, layout, in_float64, gpu).source, gpu.target);
}

TEST(CudaWithoutHopper, TheTangentPassAndTheGramMatrixCompile) {
  expect_tangents_compile(kSmoothNetworks.back(), false, kRtx3090);
  expect_compiles_cleanly(cuda::tangents::finish_source(false), kRtx3090.target);
  expect_compiles_cleanly(cuda::GramMatrix::source(), kRtx3090.target);
}

TEST(CudaPaths, AJacobianWithBranchesCompiles) {
  expect_tangents_compile("periodic:1,dense:4,tanh,residual(layernorm,dense:4),skip(dense:2)", true, kH100);
}

TEST(CudaCompiler, RefusesAGpuThatItDoesNotKnow) {
  EXPECT_NO_THROW(cuda::require_compiler_for(kH100.target.capability));
  EXPECT_NO_THROW(cuda::require_compiler_for(kRtx3090.target.capability));
  EXPECT_THAT([] { cuda::require_compiler_for(995); },
              fails_with<DeviceError>("capability 99.5", "SPRINTNN_CUDA_LIBS"));
}

class KernelCache : public testing::Test {
 protected:
  void expect_binary(const cuda::Target& target = kH100.target) {
    const cuda::Binary binary = cuda::compile_cached(source_, target, cache_);
    EXPECT_THAT(binary.cubin, testing::StartsWith("\177ELF"));
    EXPECT_THAT(binary.symbols, testing::ElementsAre("list_rows"));
  }

  /// Only a compilation writes an entry.
  bool compiles(const cuda::Target& target = kH100.target) {
    namespace fs = std::filesystem;
    const auto yesterday = fs::file_time_type::clock::now() - std::chrono::hours(24);
    std::error_code missing_at_first;
    for (const fs::directory_entry& entry : fs::directory_iterator(cache_, missing_at_first))
      fs::last_write_time(entry, yesterday);
    expect_binary(target);
    return std::ranges::any_of(fs::directory_iterator(cache_), [&](const fs::directory_entry& entry) {
      return entry.last_write_time() > yesterday;
    });
  }

  cuda::Source source_{"#include \"backend/cuda/kernels/order.cuh\"\n", {"sprintnn::cuda::list_rows"}};
  TemporaryFolder folder_;
  std::filesystem::path cache_ = folder_.path() / "cache";
};

TEST_F(KernelCache, ServesOnlyTheSameSourceAndTarget) {
  EXPECT_TRUE(compiles());
  EXPECT_FALSE(compiles());
  EXPECT_TRUE(compiles(kRtx3090.target));
  source_.text += "\n";
  EXPECT_TRUE(compiles());
}

TEST_F(KernelCache, ReplacesADamagedEntry) {
  compiles();
  const std::filesystem::path entry = *std::filesystem::directory_iterator(cache_);
  std::filesystem::resize_file(entry, std::filesystem::file_size(entry) - 1);
  EXPECT_TRUE(compiles());
  EXPECT_FALSE(compiles());
}

TEST_F(KernelCache, ACompilationLeavesTheProgramsSignalHandlers) {
  struct sigaction own{};
  own.sa_sigaction = [](int, siginfo_t*, void*) {};
  own.sa_flags = SA_SIGINFO;
  struct sigaction usual{};
  sigaction(SIGINT, &own, &usual);
  EXPECT_TRUE(compiles());
  struct sigaction after{};
  sigaction(SIGINT, &usual, &after);
  EXPECT_EQ(after.sa_sigaction, own.sa_sigaction);
  EXPECT_EQ(after.sa_flags & (SA_SIGINFO | SA_RESTART), SA_SIGINFO);
}

TEST_F(KernelCache, WorksWithoutAFolderToWriteIn) {
  cache_ = folder_.write("file", "") / "cache";
  expect_binary();
}

}  // namespace
}  // namespace sprintnn::test
