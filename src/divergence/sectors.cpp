#include "divergence/sectors.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "core/arithmetic.hpp"

namespace sprintnn::divergence {
namespace {

/// Finds each address's place by counting, since a comparison sort of a scattered request mispredicts most of
/// its branches.
void sort_addresses(Request& request) {
  const auto first = request.addresses.begin();
  const auto last = first + request.lanes;
  if (std::is_sorted(first, last)) return;
  const auto [lowest, highest] = std::ranges::minmax(std::span(first, last));
  constexpr std::uint64_t kWidestSpan = std::numeric_limits<std::int32_t>::max();
  if (highest - lowest >= kWidestSpan) {
    std::sort(first, last);
    return;
  }
  std::array<std::int32_t, kWarpLanes> offsets;
  offsets.fill(kWidestSpan);
  for (int lane = 0; lane < request.lanes; ++lane)
    offsets[lane] = static_cast<std::int32_t>(request.addresses[lane] - lowest);
  std::array<std::int32_t, kWarpLanes> places{};
  for (int other = 0; other < request.lanes; ++other) {
    for (int lane = 0; lane < kWarpLanes; ++lane) places[lane] += offsets[other] < offsets[lane] ? 1 : 0;
  }
  std::array<std::uint8_t, kWarpLanes> ties{};
  for (int lane = 0; lane < request.lanes; ++lane)
    request.addresses[places[lane] + ties[places[lane]]++] = lowest + offsets[lane];
}

}  // namespace

Footprint footprint_of(Request& request) {
  sort_addresses(request);
  const std::uint64_t width = request.width;
  const auto last_sector = [&](std::uint64_t address) {
    return address / kSectorBytes + (address % kSectorBytes + width - 1) / kSectorBytes;
  };
  std::uint64_t sectors = last_sector(request.addresses[0]) - request.addresses[0] / kSectorBytes + 1;
  std::uint64_t bytes = width;
  std::uint64_t runs = 1;
  std::uint64_t shortest_step = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t longest_step = 0;
  for (int lane = 1; lane < request.lanes; ++lane) {
    const std::uint64_t previous = request.addresses[lane - 1];
    const std::uint64_t address = request.addresses[lane];
    const std::uint64_t step = address - previous;
    bytes += std::min(step, width);
    runs += step > width ? 1 : 0;
    sectors += last_sector(address) + 1 - std::max(address / kSectorBytes, last_sector(previous) + 1);
    // A step of zero wraps round, and so counts for nothing.
    shortest_step = std::min(shortest_step, step - 1);
    longest_step = std::max(longest_step, step);
  }
  Footprint footprint{.sectors = static_cast<std::uint8_t>(sectors),
                      .ideal = static_cast<std::uint8_t>(ceil_div(bytes, kSectorBytes)),
                      .extent = static_cast<std::uint32_t>(bytes / runs)};
  if (runs > 2 && shortest_step + 1 == longest_step && std::in_range<std::uint32_t>(longest_step)) {
    footprint.pattern = Pattern::strided;
    footprint.extent = static_cast<std::uint32_t>(longest_step);
  } else if (runs > 1) {
    footprint.pattern = bytes >= 2 * width * runs ? Pattern::short_runs : Pattern::scattered;
  }
  return footprint;
}

Footprint footprint_of(std::uint64_t first, std::int64_t stride, int lanes, int width) {
  if (stride >= 0 && stride <= width) {
    const std::uint64_t bytes = (lanes - 1) * stride + width;
    return {.sectors = static_cast<std::uint8_t>(ceil_div(first % kSectorBytes + bytes, kSectorBytes)),
            .ideal = static_cast<std::uint8_t>(ceil_div(bytes, kSectorBytes)),
            .extent = static_cast<std::uint32_t>(bytes)};
  }
  Request request;
  request.lanes = lanes;
  request.width = width;
  for (int lane = 0; lane < lanes; ++lane, first += stride) request.addresses[lane] = first;
  return footprint_of(request);
}

}  // namespace sprintnn::divergence
