// How often checkpoints may be written, so that they take under 5% of a run: half of that at intervals, and
// half for the ends of its two rounds.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

namespace sprintnn {

class CheckpointPace {
 public:
  void note_size(std::size_t bytes) { bytes_ = bytes; }

  void note_save(double seconds) {
    last_seconds_ = seconds;
    last_bytes_ = bytes_;
  }

  /// Unset until the first checkpoint.
  [[nodiscard]] std::optional<double> interval() const {
    if (!last_seconds_) return std::nullopt;
    return std::max(kShortestInterval, kIntervalFactor * next_seconds());
  }

  /// Whether a run that has taken `seconds` can spare the time for one more at the end of a round.
  [[nodiscard]] bool affords_another(double seconds) const {
    return !last_seconds_ || seconds >= 2 * kIntervalFactor * next_seconds();
  }

 private:
  static constexpr double kIntervalFactor = 40;
  static constexpr double kShortestInterval = 0.5;
  /// For copying, checksumming and writing, roughly.
  static constexpr double kBytesPerSecond = 1e8;

  /// The last one is no guide by itself: an ensemble's first holds one member, and its second hundreds.
  [[nodiscard]] double next_seconds() const {
    const auto growth = static_cast<double>(bytes_ - std::min(bytes_, last_bytes_));
    return last_seconds_.value_or(0) + growth / kBytesPerSecond;
  }

  std::size_t bytes_ = 0;
  std::size_t last_bytes_ = 0;
  std::optional<double> last_seconds_;
};

}  // namespace sprintnn
