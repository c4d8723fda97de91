#pragma once

#include <algorithm>
#include <cmath>

#include "core/random.hpp"

namespace sprintnn::bench {

/// Draw `index` of a category's rank, from 0, by Zipf's law with exponent 1.05 in its continuous form.
inline unsigned zipf_rank(unsigned categories, unsigned key, unsigned index) {
  constexpr double kPower = 1 - 1.05;
  const double uniform = (random_bits(key, index) + 0.5) * 0x1p-32;
  const double rank = std::pow((std::pow(categories + 1.0, kPower) - 1) * uniform + 1, 1 / kPower);
  return std::min(static_cast<unsigned>(rank) - 1, categories - 1);
}

}  // namespace sprintnn::bench
