// Which input each output of a periodic layer reads. Shared with device code, so it includes nothing.
#pragma once

namespace sprintnn {

/// The first `kept` inputs give one output each. Then each of `numbers` inputs, from `first_number` on, gives
/// one more such output and `waves` waves. The layer reads no other input.
struct PeriodicColumns {
  int kept = 0;
  int first_number = 0;
  int numbers = 0;
  int waves = 0;

  [[nodiscard]] constexpr int outputs() const { return kept + numbers * (waves + 1); }
  [[nodiscard]] constexpr int source(int output) const {
    return output < kept ? output : first_number + (output - kept) / (waves + 1);
  }
  [[nodiscard]] constexpr bool is_wave(int output) const {
    return output >= kept && (output - kept) % (waves + 1) != 0;
  }

  bool operator==(const PeriodicColumns&) const = default;
};

/// Each output has a frequency and then a phase among the layer's weights, and a gain in place of a bias.
constexpr int kPeriodicWeights = 2;

}  // namespace sprintnn
