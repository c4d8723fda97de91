#include "train/member.hpp"

namespace sprintnn {

double MemberJob::multiply_adds() const {
  constexpr double kPasses = 3;  // Forward, backward, and the weights' gradient.
  return kPasses * static_cast<double>(rows.training.count) * epochs * network.multiply_adds();
}

MemberResult MemberState::best() const {
  MemberResult best = result;
  if (best.parameters.empty()) {
    best.parameters = engine[static_cast<int>(State::weights)];
    if (!best.history.empty()) best.kept = best.history.back();
  }
  return best;
}

}  // namespace sprintnn
