#include "backend/shards/traffic_watch.hpp"

#include <algorithm>

namespace sprintnn {
namespace {

/// For a window, so that a run of a million raises a false alarm once in a thousand.
constexpr double kFalseDriftAlarms = 1e-9;

/// The places at which any rank has a mark. It leaves none.
Index take_marks(Ranks& ranks, std::vector<float>& marks) {
  sum_over(ranks, marks);
  const Index count = std::ranges::count_if(marks, [](float sum) { return sum > 0; });
  marks.clear();
  return count;
}

}  // namespace

TrafficWatch::TrafficWatch(ShardedTable& table, Ranks& ranks)
    : table_(table), ranks_(ranks), sums_(ranks.size) {
  const divergence::Exchange window{
      .ranks = ranks.size, .lookups = table.window * table.exchange.lookups, .overflow = kFalseDriftAlarms};
  for (const double share : table.plan.shares) thresholds_.push_back(divergence::buffer_slots(share, window));
}

void TrafficWatch::record(std::span<const Index> lookups) {
  bool spilled = false;
  for (int owner = 0; owner < ranks_.size; ++owner) {
    if (owner == ranks_.rank) continue;
    spilled = spilled || lookups[owner] > table_.plan.buffers[owner];
    most_lookups_ = std::max(most_lookups_, lookups[owner]);
    sums_[owner] += lookups[owner];
  }
  spills_.push_back(spilled ? 1 : 0);
  if (++steps_in_window_ < table_.window) return;
  flags_.push_back(std::ranges::equal(sums_, thresholds_, std::less_equal()) ? 0 : 1);
  std::ranges::fill(sums_, 0);
  steps_in_window_ = 0;
}

bool TrafficWatch::review() {
  ShardTraffic& traffic = table_.traffic;
  const bool was_calm = traffic.flagged_windows == 0;
  traffic.steps += std::ssize(spills_);
  traffic.windows += std::ssize(flags_);
  traffic.spilled_steps += take_marks(ranks_, spills_);
  traffic.flagged_windows += take_marks(ranks_, flags_);
  for (const std::string& most : ranks_.gather(std::to_string(most_lookups_)))
    traffic.most_lookups = std::max<Index>(traffic.most_lookups, std::stoll(most));
  return was_calm && traffic.flagged_windows > 0;
}

}  // namespace sprintnn
