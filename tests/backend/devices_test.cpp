#include "devices/devices.hpp"

#include "backend/cuda/runtime/gpu.hpp"
#include "sprintnn/error.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"

namespace sprintnn::test {
namespace {

constexpr JobSize kSmallTable{.training = true, .multiply_adds = 3e9, .steps = 1000, .bytes = 1e4};
constexpr JobSize kMnist{.training = true, .multiply_adds = 4.8e11, .steps = 2300, .bytes = 4.7e7};

TEST(AutoDevice, WeighsTheJobAgainstTheGpusStartAndTransfers) {
  EXPECT_FALSE(gpu_pays(kSmallTable, 2));
  EXPECT_TRUE(gpu_pays(kMnist, 16));
  EXPECT_FALSE(gpu_pays({.multiply_adds = 1e11, .bytes = 2e10}, 16));
  EXPECT_EQ(choose_device({}, kSmallTable).name(), "cpu");
}

class OnGpu : public testing::Test {
  void SetUp() override { require_gpu(); }
};

TEST_F(OnGpu, AutoTrainsALargeJobInBf16AndPredictsInFp32) {
  EXPECT_EQ(choose_device({}, kMnist).name(), "cuda:0");
  EXPECT_EQ(choose_device({}, kMnist).precision, Precision::bf16);
  EXPECT_EQ(choose_device({.device = "cuda"}, {}).precision, Precision::fp32);
}

TEST_F(OnGpu, AFullGpuIsAClearErrorAndStaysUsable) {
  const cuda::Gpu& gpu = cuda::Gpu::get(0);
  EXPECT_THAT([&] { cuda::Buffer(gpu, 2 * gpu.properties().memory_bytes); },
              fails_with<DeviceError>("is full", "GiB", "--device cpu"));
  std::vector<int> values{1, 2};
  cuda::Buffer(gpu, 8).download<int>(values);
  EXPECT_THAT(values, testing::ElementsAre(0, 0));
}

}  // namespace
}  // namespace sprintnn::test
