// CUDA graphs, recorded from launches with stated predecessors.
#pragma once

#include <functional>
#include <vector>

#include "backend/cuda/runtime/gpu.hpp"

namespace sprintnn::cuda {

/// Whether a graph's kernel may start before those ahead of it end.
bool graphs_start_early(const Gpu& gpu);

class GraphRecorder {
 public:
  GraphRecorder(const Gpu& gpu, Handle stream) : gpu_(gpu), stream_(stream) {}

  /// Launches are numbered from 0, and this one follows those in `after`. Unless it is cooperative it may
  /// start early, so the kernel must call `follow_earlier_kernels`.
  template <class Arguments>
  void add(const std::vector<int>& after, Handle function, Grid grid, const Arguments& arguments) {
    grid.stream = stream_;
    grid.starts_early = follow(after) && graphs_start_early(gpu_) && !grid.cooperative;
    gpu_.launch(function, grid, arguments);
    note_launch();
  }

  /// Joins every branch, as the end of a capture requires.
  void finish() const;

 private:
  /// Leaves out the edges that others imply. Returns whether any is left.
  bool follow(std::vector<int> after);
  void note_launch();

  const Gpu& gpu_;
  Handle stream_;
  std::vector<Handle> nodes_;
  std::vector<std::vector<bool>> ancestors_;
};

class LaunchGraph {
 public:
  LaunchGraph(const Gpu& gpu, const std::function<void(GraphRecorder&)>& record);

  void launch() const;

 private:
  const Gpu& gpu_;
  Owned executable_;
};

}  // namespace sprintnn::cuda
