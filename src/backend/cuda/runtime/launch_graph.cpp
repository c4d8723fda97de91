#include "backend/cuda/runtime/launch_graph.hpp"

#include <algorithm>

namespace sprintnn::cuda {

bool graphs_start_early(const Gpu& gpu) {
  // The graphs of older drivers have no such edges.
  constexpr int kFirstWithEdgeKinds = 12030;
  return gpu.properties().target.hopper && driver_version() >= kFirstWithEdgeKinds;
}

bool GraphRecorder::follow(std::vector<int> after) {
  std::vector<bool> ancestors(nodes_.size());
  std::vector<Handle> direct;
  std::ranges::sort(after, std::greater());
  for (const int node : after) {
    if (ancestors[node]) continue;
    direct.push_back(nodes_[node]);
    ancestors[node] = true;
    for (int i = 0; i < node; ++i) ancestors[i] = ancestors[i] || ancestors_[node][i];
  }
  ancestors_.push_back(std::move(ancestors));
  check(driver().set_capture_tail(stream_, direct.data(), direct.size(), kReplaceCaptureTail),
        "record a graph");
  return !direct.empty();
}

void GraphRecorder::note_launch() {
  int status = 0;
  const Handle* tail = nullptr;
  std::size_t count = 0;
  check(driver().capture_info(stream_, &status, nullptr, nullptr, &tail, &count), "record a graph");
  nodes_.push_back(*tail);
}

void GraphRecorder::finish() const {
  std::vector<Handle> all = nodes_;
  check(driver().set_capture_tail(stream_, all.data(), all.size(), kReplaceCaptureTail), "record a graph");
}

LaunchGraph::LaunchGraph(const Gpu& gpu, const std::function<void(GraphRecorder&)>& record) : gpu_(gpu) {
  const Gpu::Scope scope(gpu);
  // A stream of its own, so that the work of other threads is not captured too.
  const Owned stream = gpu.create_stream();
  check(driver().begin_capture(stream.get(), kRelaxedCapture), "record a graph");
  GraphRecorder recorder(gpu, stream.get());
  Handle handle = nullptr;
  try {
    record(recorder);
    recorder.finish();
  } catch (...) {
    // While a capture is open, nothing in the process may wait for the whole GPU.
    if (driver().end_capture(stream.get(), &handle) == Status::success) driver().destroy_graph(handle);
    throw;
  }
  check(driver().end_capture(stream.get(), &handle), "record a graph");
  const Owned graph = gpu.own(handle, driver().destroy_graph);
  check(driver().instantiate(&handle, graph.get(), kUseNodePriorities), "prepare a graph");
  executable_ = gpu.own(handle, driver().destroy_executable);
}

void LaunchGraph::launch() const {
  const Gpu::Scope scope(gpu_);
  check(driver().launch_graph(executable_.get(), gpu_.stream()), "launch a graph");
}

}  // namespace sprintnn::cuda
