// What one warp's request costs: global memory is fetched in aligned sectors of 32 bytes.
#pragma once

#include <array>
#include <cstdint>

namespace sprintnn::divergence {

constexpr int kWarpLanes = 32;
constexpr int kSectorBytes = 32;
/// No instruction moves more for one lane.
constexpr int kWidestAccess = 32;

struct Request {
  std::array<std::uint64_t, kWarpLanes> addresses;  ///< Of the active lanes, in lane order.
  int lanes = 0;
  int width = 4;  ///< Bytes a lane, from 1 to `kWidestAccess`.

  void add(std::uint64_t address) { addresses[lanes++] = address; }
};

/// How the bytes of a request lie, whichever lanes ask for them.
enum class Pattern : std::uint8_t { contiguous, strided, short_runs, scattered };
constexpr int kPatterns = 4;

struct Footprint {
  std::uint8_t sectors = 0;
  std::uint8_t ideal = 0;  ///< The fewest sectors that could hold the distinct bytes.
  Pattern pattern = Pattern::contiguous;
  /// In bytes: the step of a strided request, and otherwise the mean length of a run.
  std::uint32_t extent = 0;

  [[nodiscard]] int wasted() const { return sectors - ideal; }
};

/// Sorts the request's addresses. It needs at least one lane.
Footprint footprint_of(Request& request);

/// The same for lanes that are `stride` bytes apart, without a loop where they leave no gaps.
Footprint footprint_of(std::uint64_t first, std::int64_t stride, int lanes, int width);

}  // namespace sprintnn::divergence
