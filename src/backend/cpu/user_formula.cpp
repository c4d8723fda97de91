#include <algorithm>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/float64_kernels.hpp"

namespace sprintnn::cpu {

void run_user_formula(const expr::UserFormula& formula, std::span<const float* const> variables,
                      float* values, float* slopes, Index count) {
  constexpr int kMostVariables = 3;
  std::array<std::array<double, kTileArea>, kMostVariables> given;
  std::array<Strided<const double>, kMostVariables> lists;
  for (Index first = 0; first < count; first += kTileArea) {
    const Index length = std::min<Index>(kTileArea, count - first);
    for (std::size_t i = 0; i < variables.size(); ++i) {
      std::copy_n(variables[i] + first, length, given.at(i).begin());
      lists.at(i).first = given.at(i).data();
    }
    std::array<std::array<double, kTileArea>, 2> results{};
    add_results(formula.program, lists,
                std::array{Strided<double>{results[0].data()}, Strided<double>{results[1].data()}}, length);
    std::copy_n(results[0].begin(), length, values + first);
    if (slopes != nullptr) std::copy_n(results[1].begin(), length, slopes + first);
  }
}

}  // namespace sprintnn::cpu
