#include "backend/cuda/paths/program.hpp"

#include <algorithm>
#include <numeric>

#include "backend/cuda/runtime/launch_graph.hpp"

namespace sprintnn::cuda {

bool Workspace::starts_early() const {
  return may_be_captured ? graphs_start_early(gpu) : gpu.properties().target.hopper;
}

double Program::train(const Job& job) {
  clear_losses();
  launch(job);
  return total_loss();
}

double Program::total_loss() {
  losses_.download<double>(host_losses_);
  return std::accumulate(host_losses_.begin(), host_losses_.end(), 0.0);
}

Timeline Program::trace(Job job) {
  const std::vector<int> groups = stamp_groups();
  std::vector<TaskStamp> stamps(groups.size());
  const Buffer buffer(workspace_.gpu, std::span(stamps).size_bytes());
  job.stamps = buffer.as<TaskStamp>();
  train(job);
  buffer.download<TaskStamp>(stamps);

  // The clock counts from 1970, which a double cannot hold to the nanosecond.
  const auto latest = stamps.empty() ? 0 : std::ranges::max(stamps, {}, &TaskStamp::end).end;
  const auto microseconds = [&](unsigned long long time) {
    return -1e-3 * static_cast<double>(latest - time);
  };
  Timeline timeline;
  for (std::size_t i = 0; i < stamps.size(); ++i) {
    if (stamps[i].end != 0)
      timeline.push_back(
          {stamps[i].multiprocessor, groups[i], microseconds(stamps[i].start), microseconds(stamps[i].end)});
  }
  return timeline;
}

double* Program::allocate_losses(Index count) {
  host_losses_.resize(count);
  losses_.reserve(std::span(host_losses_).size_bytes());
  return losses_.as<double>();
}

std::vector<int> Program::stamp_groups() const {
  std::vector<int> groups(plan_.tasks.size());
  std::ranges::transform(plan_.tasks, groups.begin(), &TileTask::group);
  return groups;
}

}  // namespace sprintnn::cuda
