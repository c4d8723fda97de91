#include <algorithm>

#include "core/fail.hpp"
#include "core/normal.hpp"
#include "core/random.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Periodic::shape(Operands operands) const {
  const auto [kept, first_number, numbers, waves] = columns;
  if (waves < 0 || waves > kMostWaves)
    fail<OptionError>("it must have from 0 to {} waves, not {}", kMostWaves, waves);
  if (kept < 0 || numbers < 0 || kept + numbers == 0 || first_number < kept ||
      Index{first_number} + numbers > operands[0].size)
    fail<OptionError>("it reads columns that its {} inputs do not have", operands[0].size);
  return {kept + Index{numbers} * (waves + 1)};
}

/// The layer starts as the identity, with waves of no gain, so that only those grow which help.
void Periodic::initialize(float sigma, unsigned key, std::span<float> parameters) const {
  constexpr double kFurthest = 3;
  const int outputs = columns.outputs();
  for (int output = 0; output < outputs; ++output) {
    const auto draw = [&](unsigned number) { return random_symmetric(key, 3U * output + number); };
    const double normal = normal_of(draw(0), draw(1));
    const bool is_wave = columns.is_wave(output);
    const std::span<float> weights = parameters.subspan(std::size_t{kPeriodicWeights} * output);
    weights[0] = is_wave ? sigma * static_cast<float>(std::clamp(normal, -kFurthest, kFurthest)) : 1;
    weights[1] = is_wave ? static_cast<float>((1.0 + draw(2)) / 2) : 0;
    parameters[std::size_t{kPeriodicWeights} * outputs + output] = is_wave ? 0 : 1;
  }
}

NodeId Periodic::gradient(int /*operand*/, ReverseWalk& walk) {
  return walk.add(backward::ThroughPeriodic{walk.node()}, {walk.gradient()});
}

}  // namespace sprintnn::node
