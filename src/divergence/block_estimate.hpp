// The cumulant generating function of a trace. Neighbouring requests are correlated, so it is estimated from
// the sums of blocks of b, 2b and 4b requests.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>

#include "divergence/cumulant.hpp"

namespace sprintnn::divergence {

constexpr Index kFewestRequests = 4096;

/// Below this false-alarm rate, rare bursts that the trace does not show can break an estimated bound.
constexpr double kLeastTrustedAlpha = 1e-3;

class BlockEstimate {
 public:
  /// `scales` are the distributions of the three block sums.
  BlockEstimate(Index block, std::span<const Distribution, 3> scales);

  [[nodiscard]] Index block() const { return block_; }
  [[nodiscard]] Index shortest_window() const { return 4 * block_; }
  [[nodiscard]] double reach() const { return reach_; }

  /// The scaled function Λ: the limit of L / n.
  [[nodiscard]] Cumulant per_request() const;

  /// For a window of at least `shortest_window()` requests, with a margin for the estimate's own error.
  [[nodiscard]] Cumulant window(Index requests) const;

 private:
  [[nodiscard]] double scaled(double theta) const;
  [[nodiscard]] bool is_trusted(double theta) const;

  Index block_;
  Distribution single_;
  Distribution twice_;
  Distribution fourfold_;
  double reach_ = 0;
};

/// The estimate, or why there is none.
std::variant<BlockEstimate, std::string> estimate_by_blocks(std::span<const std::uint8_t> series);

}  // namespace sprintnn::divergence
