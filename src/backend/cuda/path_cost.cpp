// The constants are an H100's. Only their ratios matter, and the choice is close only where it matters
// little.
#include "backend/cuda/path_cost.hpp"

#include <algorithm>

namespace sprintnn::cuda {
namespace {

struct Rates {
  double resident_tile_products;  ///< In a microsecond, by one block.
  double library_multiply_adds;   ///< In a microsecond, for each multiprocessor.
};

constexpr Rates kBf16Rates{100, 2.0e6};
constexpr Rates kFp32Rates{30, 1.7e5};
constexpr double kLaunchMicroseconds = 3.5;
constexpr double kPatchMicroseconds = 1.5;
/// Elements that the layered path's own kernels pass through memory in a microsecond.
constexpr double kElementRate = 1.5e5;

double resident_microseconds(const Plan& plan, const Rates& rates) {
  double total = 0;
  for (const Stage& stage : plan.stages) {
    double products = 0;
    for (const KernelId id : stage.kernels) {
      const Kernel& kernel = plan.graph.kernels[id];
      products +=
          static_cast<double>(tiles_in(kernel.rows) * tiles_in(kernel.columns) * tiles_in(kernel.depth));
    }
    total += products / stage.busy_workers() / rates.resident_tile_products;
    if (stage.domain == Domain::patches)
      total += kPatchMicroseconds * static_cast<double>(stage.tasks.back().size());
  }
  return total;
}

double layered_microseconds(const Plan& plan, const Rates& rates) {
  double total = 0;
  for (const Kernel& kernel : plan.graph.kernels) {
    total += std::max(kLaunchMicroseconds, static_cast<double>(kernel.rows * kernel.columns) / kElementRate);
    if (kernel.depth == 1) continue;
    total += kLaunchMicroseconds + kernel.multiply_adds() / (rates.library_multiply_adds * plan.workers);
  }
  return total;
}

}  // namespace

bool resident_is_faster(const Plan& plan, Precision precision) {
  const Rates& rates = precision == Precision::bf16 ? kBf16Rates : kFp32Rates;
  return resident_microseconds(plan, rates) <= layered_microseconds(plan, rates);
}

}  // namespace sprintnn::cuda
