#include "devices/devices.hpp"

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/cuda/runtime/kernel_cache.hpp"
#include "sprintnn/error.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

const JobSize kSmallTable{.training = true, .multiply_adds = 3e9, .steps = 1000, .bytes = 1e4};
const JobSize kMnist{.training = true, .multiply_adds = 4.8e12, .steps = 23000, .bytes = 4.7e7};

bool gpu_pays(const JobSize& job, int threads) {
  const Estimate times = estimate(job, threads);
  return times.gpu_seconds + times.compile_seconds < times.cpu_seconds;
}

TEST(AutoDevice, WeighsTheJobAgainstTheGpusStartAndTransfers) {
  EXPECT_FALSE(gpu_pays(kSmallTable, 2));
  EXPECT_TRUE(gpu_pays(kMnist, 16));
  EXPECT_FALSE(gpu_pays({.multiply_adds = 1e11, .bytes = 2e10}, 16));
  EXPECT_EQ(choose_device({}, kSmallTable).name(), "cpu");
}

using OnGpu = GpuTest;

TEST_F(OnGpu, AutoTrainsALargeJobInBf16AndPredictsInFp32) {
  EXPECT_EQ(choose_device({}, kMnist).name(), "cuda:0");
  EXPECT_EQ(choose_device({}, kMnist).precision, Precision::bf16);
  EXPECT_EQ(choose_device({.device = "cuda"}, {}).precision, Precision::fp32);
}

TEST_F(OnGpu, AutoCountsACompilationThatIsStillToComeAndSaysSo) {
  const TemporaryFolder cache;
  const std::string usual_cache = cuda::default_cache_folder();
  ::setenv("SPRINTNN_CACHE_DIR", cache.path().c_str(), 1);
  const Problem problem({.name = "", .widths = {5, 16, 3}});
  const JobSize job{.training = true, .multiply_adds = 6e10, .first_engine = [&] { return problem.spec; }};
  const ChosenDevice cold = choose_device({.threads = 1}, job);
  make_engine(problem.spec, choose_device({.device = "cuda"}, job));
  const ChosenDevice warm = choose_device({.threads = 1}, job);
  ::setenv("SPRINTNN_CACHE_DIR", usual_cache.c_str(), 1);

  EXPECT_EQ(cold.name(), "cpu");
  EXPECT_THAT(cold.passed_over, testing::HasSubstr("still to compile"));
  EXPECT_EQ(warm.name(), "cuda:0");
  EXPECT_EQ(warm.passed_over, "");
  EXPECT_THAT(choose_device({}, kSmallTable).passed_over, testing::HasSubstr("the GPU's start"));
}

TEST_F(OnGpu, AFullGpuIsAClearErrorAndStaysUsable) {
  const cuda::Gpu& gpu = cuda::Gpu::get(0);
  EXPECT_THAT([&] { cuda::Buffer(gpu, 2 * gpu.properties().memory_bytes); },
              fails_with<DeviceError>("is full", "GiB", ".device = \"cpu\""));
  std::vector<int> values{1, 2};
  cuda::Buffer(gpu, 8).download<int>(values);
  EXPECT_THAT(values, testing::ElementsAre(0, 0));
}

}  // namespace
}  // namespace sprintnn::test
