// NVRTC needs no GPU, so these run everywhere.
#include "backend/cuda/kernel_cache.hpp"
#include "backend/cuda/layered_source.hpp"
#include "backend/cuda/resident_source.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const cuda::GpuProperties kH100{"H100", {90, true}, 132, 232448};
const cuda::GpuProperties kRtx3090{"RTX 3090", {86, false}, 82, 101376};

void expect_compiles_cleanly(const cuda::Source& source, const cuda::Target& target) {
  const cuda::Binary binary = cuda::compile(source, target);
  EXPECT_THAT(binary.cubin, testing::StartsWith("\177ELF"));
  EXPECT_THAT(binary.log, Not(HasSubstr("warning")));
  EXPECT_THAT(binary.log, Not(ContainsRegex("[0-9]{3} bytes (spill|stack)")));
}

/// Returns whether the graph fits the resident kernel.
bool compile_resident(const KernelGraph& graph, const Network& network, Precision precision,
                      const cuda::GpuProperties& gpu) {
  const Plan plan = make_plan(graph, cuda::resident_machine(gpu));
  const auto layout = cuda::lay_out(plan, network, precision, gpu.shared_bytes);
  if (!layout) return false;
  EXPECT_LE(layout->shared_bytes(), gpu.shared_bytes);
  expect_compiles_cleanly(cuda::resident_source(plan, *layout), gpu.target);
  return true;
}

class CudaCompile : public testing::TestWithParam<Case> {};

TEST_P(CudaCompile, TrainingOnBothPaths) {
  const Problem problem(GetParam());
  const KernelGraph graph = training_graph(problem.spec.network, problem.training);
  // The precisions take turns, which halves the time and still covers each routine in both.
  const Precision precision = GetParam().name.size() % 2 == 0 ? Precision::bf16 : Precision::fp32;
  EXPECT_EQ(compile_resident(graph, problem.spec.network, precision, kH100),
            GetParam().name != "TooWideForOneBlock");
  expect_compiles_cleanly(cuda::LayeredSource(graph, precision).source(), kH100.target);
}

INSTANTIATE_TEST_SUITE_P(, CudaCompile, testing::ValuesIn(cases()), testing::PrintToStringParamName());

TEST(CudaTargets, BothJobsCompileInBothPrecisionsWithAndWithoutHopper) {
  const Problem problem(cases().front());
  const Network& network = problem.spec.network;
  for (const cuda::GpuProperties& gpu : {kH100, kRtx3090}) {
    for (const Precision precision : {Precision::bf16, Precision::fp32}) {
      EXPECT_TRUE(compile_resident(training_graph(network, problem.training), network, precision, gpu));
      EXPECT_TRUE(compile_resident(prediction_graph(network, 256), network, precision, gpu));
      expect_compiles_cleanly(cuda::LayeredSource(prediction_graph(network, 256), precision).source(),
                              gpu.target);
    }
  }
}

class KernelCache : public testing::Test {
 protected:
  /// Only a fresh compilation has a log.
  bool compiles(const cuda::Target& target = kH100.target) {
    const cuda::Binary binary = cuda::compile_cached(source_, target, cache_);
    EXPECT_THAT(binary.cubin, testing::StartsWith("\177ELF"));
    EXPECT_THAT(binary.symbols, testing::ElementsAre("list_rows"));
    return !binary.log.empty();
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

TEST_F(KernelCache, WorksWithoutAFolderToWriteIn) {
  cache_ = folder_.write("file", "") / "cache";
  EXPECT_TRUE(compiles());
}

}  // namespace
}  // namespace sprintnn::test
