#include "backend/cuda/sample_feed.hpp"

#include <algorithm>
#include <cstring>
#include <future>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"

namespace sprintnn::cuda {
namespace {

constexpr const char* kListRows = "sprintnn::cuda::list_rows";
constexpr std::size_t kPieceBytes = 16U << 20U;
constexpr std::size_t kAlignment = 256;
constexpr int kArrays = 5;
constexpr int kMostGatherThreads = 8;

/// Calls `visit(host's array, device's pointer)` on each array of the samples.
template <class Visit>
void for_each_array(const Samples& host, DeviceSamples& device, Visit visit) {
  visit(host.floats, device.floats);
  visit(host.bytes, device.bytes);
  visit(host.classes, device.classes);
  visit(host.targets, device.targets);
  visit(host.weights, device.weights);
}

std::size_t data_limit(const Gpu& gpu) {
  const std::string text = environment("SPRINTNN_CUDA_DATA_BYTES");
  if (text.empty()) return gpu.free_bytes() / 4 * 3;
  const std::optional<double> bytes = parse_number(text);
  if (!bytes || *bytes < 0 || *bytes > 1e18)
    fail<OptionError>("SPRINTNN_CUDA_DATA_BYTES is {}; give bytes, such as 4e9", in_quotes(text));
  return static_cast<std::size_t>(*bytes);
}

}  // namespace

SampleFeed::SampleFeed(const Gpu& gpu, InputMap scaling)
    : gpu_(gpu),
      module_(gpu, {"#include \"backend/cuda/kernels/order.cuh\"\n", {kListRows}}),
      list_rows_(module_[kListRows]) {
  scaling.shift.resize(round_up(scaling.shift.size(), kTile));
  scaling.scale.resize(scaling.shift.size());
  on_device_.shift = shift_.upload<float>(scaling.shift);
  on_device_.scale = scale_.upload<float>(scaling.scale);
}

void SampleFeed::bind(const Samples& samples) {
  samples_ = samples;
  arrays_.clear();
  std::size_t bytes = 0;
  for_each_array(samples, on_device_, [&](auto array, auto&) { bytes += array.size_bytes(); });
  const std::size_t limit = data_limit(gpu_);
  streams_ = bytes > limit;
  piece_rows_ = samples.rows;
  if (streams_) {
    row_bytes_ = bytes / samples.rows;
    piece_rows_ = static_cast<Index>(
        std::max<std::size_t>(1, std::min(kPieceBytes, limit / stages_.size()) / row_bytes_));
    copy_stream_ = gpu_.create_stream();
  } else {
    for_each_array(samples, on_device_,
                   [&](auto array, auto& pointer) { pointer = arrays_.emplace_back(gpu_).upload(array); });
  }
}

void SampleFeed::feed(const RowOrder& order, Index first, Index count, Index piece, const Consumer& consume) {
  if (!streams_) {
    for (Index done = 0; done < count; done += piece)
      consume(on_device_, list_rows(order, first + done, std::min(piece, count - done)), done);
    return;
  }
  const std::size_t bytes = std::min(piece, count) * row_bytes_ + kArrays * kAlignment;
  for (Stage& stage : stages_) {
    if (stage.bytes < bytes) stage = {gpu_.allocate_pinned(bytes), Buffer(gpu_, bytes), bytes};
  }
  const auto start = [&](Index done) {
    // The stage is free once the piece before last is finished.
    gpu_.synchronize();
    return std::async(std::launch::async, [&, done] {
      return send_piece(stages_[done / piece % 2], order, first + done, std::min(piece, count - done));
    });
  };
  std::future<DeviceSamples> next = start(0);
  for (Index done = 0; done < count; done += piece) {
    const DeviceSamples ready = next.get();
    if (done + piece < count) next = start(done + piece);
    consume(ready, {nullptr, 0, std::min(piece, count - done)}, done);
  }
}

RowList SampleFeed::list_rows(const RowOrder& order, Index first, Index count) {
  if (order.is_contiguous()) return {nullptr, order.first + first, count};
  rows_.reserve(count * sizeof(unsigned));
  gpu_.launch(list_rows_, Grid::covering(count), order, first, count, rows_.as<unsigned>());
  return {rows_.as<unsigned>(), 0, count};
}

DeviceSamples SampleFeed::send_piece(Stage& stage, const RowOrder& order, Index first, Index count) const {
  DeviceSamples piece = on_device_;
  std::size_t end = 0;
  for_each_array(samples_, piece, [&]<class T>(std::span<const T> array, const T*& pointer) {
    const Index width = std::ssize(array) / samples_.rows;
    pointer = width > 0 ? reinterpret_cast<const T*>(stage.device.as<char>() + end) : nullptr;
    if (width == 0) return;
    T* const to = reinterpret_cast<T*>(static_cast<char*>(stage.host.get()) + end);
#pragma omp parallel for num_threads(std::min(thread_count(0), kMostGatherThreads))
    for (Index row = 0; row < count; ++row)
      std::memcpy(to + row * width, &array[order[first + row] * width], width * sizeof(T));
    end += round_up(count * width * sizeof(T), kAlignment);
  });
  const Gpu::Scope scope(gpu_);
  check(driver().upload(stage.device.as<void>(), stage.host.get(), end, copy_stream_.get()),
        "copy to the GPU");
  check(driver().synchronize(copy_stream_.get()), "copy to the GPU");
  return piece;
}

}  // namespace sprintnn::cuda
