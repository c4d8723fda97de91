#include "backend/cuda/paths/shared_arena.hpp"

#include <algorithm>
#include <vector>

namespace sprintnn::cuda {

namespace {

/// In order of falling `rank`, each takes the lowest gap that is free for as long as it is needed.
Index place_in_order(std::span<Reservation> reservations, Index start, Index (*rank)(const Reservation*)) {
  constexpr Index kLineBytes = 128;
  std::vector<Reservation*> in_order;
  for (Reservation& reservation : reservations) in_order.push_back(&reservation);
  std::ranges::stable_sort(in_order, std::greater(), rank);
  std::vector<const Reservation*> by_offset;
  Index end = start;
  for (Reservation* own : in_order) {
    own->offset = start;
    for (const Reservation* other : by_offset) {
      const bool meet = other->first <= own->last && own->first <= other->last;
      if (meet && other->offset < own->offset + own->bytes)
        own->offset = std::max(own->offset, other->offset + round_up(other->bytes, kLineBytes));
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, own->offset, {}, &Reservation::offset), own);
    end = std::max(end, own->offset + round_up(own->bytes, kLineBytes));
  }
  return end;
}

}  // namespace

/// Tries the largest first, and the longest lived first with the smaller of equals ahead. Neither order
/// always leaves the fewer gaps.
Index place_reservations(std::span<Reservation> reservations, Index start) {
  const auto size = [](const Reservation* own) { return own->bytes; };
  const auto length = [](const Reservation* own) {
    return (Index{own->last - own->first} << 32U) - own->bytes;
  };
  const Index longest_first = place_in_order(reservations, start, length);
  const Index largest_first = place_in_order(reservations, start, size);
  return largest_first <= longest_first ? largest_first : place_in_order(reservations, start, length);
}

}  // namespace sprintnn::cuda
