#include "backend/cuda/feed/sample_feed.hpp"

#include <algorithm>
#include <cstring>
#include <future>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"

namespace sprintnn::cuda {
namespace {

constexpr std::size_t kPieceBytes = 16U << 20U;
constexpr std::size_t kDrawnPieceBytes = 32U << 20U;
constexpr std::size_t kRecordPieceBytes = 256U << 20U;
/// An encoding can make a row thirty times longer, so the records of a large table are not kept.
constexpr std::size_t kRecordBytesToSpare = 1U << 30U;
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

std::size_t bytes_of_arrays(const Samples& samples) {
  std::size_t bytes = 0;
  DeviceSamples unused{};
  for_each_array(samples, unused, [&](auto array, auto&) { bytes += array.size_bytes(); });
  return bytes - (samples.on_gpu ? samples.floats.size_bytes() : 0);
}

std::size_t data_limit(const Gpu& gpu, std::size_t held_bytes) {
  const std::optional<std::size_t> given = bytes_in_environment("SPRINTNN_CUDA_DATA_BYTES");
  return given ? *given : (gpu.free_bytes() + held_bytes) / 4 * 3;
}

}  // namespace

SampleFeed::SampleFeed(const Gpu& gpu, InputMap map, std::vector<Embedding> embeddings, Records kept)
    : gpu_(gpu),
      map_(std::move(map)),
      embeddings_(std::move(embeddings)),
      kept_(kept),
      module_(gpu, source()),
      list_rows_(module_[kListRows]) {
  InputMap scaling = map_.is_plain() ? map_ : InputMap::identity(leading_zeros(embeddings_) + map_.inputs());
  scaling.shift.resize(round_up(scaling.shift.size(), kTile));
  scaling.scale.resize(scaling.shift.size());
  shift_.upload<float>(scaling.shift);
  scale_.upload<float>(scaling.scale);
}

Index SampleFeed::room_for_records(const Samples& samples) const {
  const std::size_t bytes = bytes_of_arrays(samples);
  const std::size_t limit = data_limit(gpu_, held_bytes_);
  const std::size_t room = limit - std::min(limit, bytes);
  return static_cast<Index>(kept_ == Records::if_possible ? room
                                                          : std::min(room, 2 * bytes + kRecordBytesToSpare));
}

void SampleFeed::bind(const Samples& samples, std::optional<divergence::Mapping> mapping) {
  using enum divergence::Mapping;
  samples_ = samples;
  arrays_.clear();
  records_.reset();
  lattice_.reset();
  held_bytes_ = 0;
  const std::size_t bytes = bytes_of_arrays(samples);
  const std::size_t limit = data_limit(gpu_, 0);
  const Index room = room_for_records(samples);
  streams_ = bytes > limit && !samples.on_gpu;
  piece_rows_ = samples.rows;
  const auto limit_pieces = [&](std::size_t piece_bytes, std::size_t row_bytes) {
    piece_rows_ = std::min(piece_rows_, std::max<Index>(1, static_cast<Index>(piece_bytes / row_bytes)));
  };
  on_device_ = {};
  on_device_.shift = shift_.as<float>();
  on_device_.scale = scale_.as<float>();
  repacks_ = false;
  if (samples.lattice != nullptr) {
    lattice_.emplace(gpu_, *samples.lattice);
    return limit_pieces(kDrawnPieceBytes,
                        (samples.lattice->axes + samples.lattice->channels) * sizeof(float));
  }
  if (streams_) {
    row_bytes_ = bytes / samples.rows;
    limit_pieces(std::min(kPieceBytes, limit / (stages_.size() + 1)), row_bytes_);
    copy_stream_ = gpu_.create_stream();
  } else {
    Samples sent = samples;
    if (samples.on_gpu) sent.floats = {};
    for_each_array(sent, on_device_,
                   [&](auto array, auto& pointer) { pointer = arrays_.emplace_back(gpu_).upload(array); });
    if (samples.on_gpu) on_device_.floats = samples.floats.data();
    on_device_.column_pitch = samples.column_major ? static_cast<int>(samples.rows) : 0;
    held_bytes_ = bytes;
  }

  // The host's pieces are repacked already.
  if (streams_ ? map_.is_plain() : !needs_records(samples, map_) && mapping.value_or(in_place) == in_place)
    return;
  records_.emplace(gpu_, module_[kCopyRows], samples, map_, embeddings_);
  repacks_ = streams_ || mapping == repack_epoch || samples.rows * records_->record_bytes() > room;
  if (repacks_) {
    limit_pieces(std::min(kRecordPieceBytes, streams_ ? limit / (stages_.size() + 1) : limit - bytes),
                 records_->record_bytes());
  } else {
    on_device_ = records_->copy(on_device_, {nullptr, 0, samples.rows});
    arrays_.clear();
    held_bytes_ = samples.rows * records_->record_bytes();
  }
}

void SampleFeed::feed(const RowOrder& order, Index first, Index count, Index piece, const Consumer& consume) {
  const Consumer repack = [&](const DeviceSamples& samples, const RowList& list, Index position) {
    consume(records_->copy(samples, list), {nullptr, 0, list.count}, position);
  };
  const Consumer& next = repacks_ ? repack : consume;
  if (streams_) {
    feed_from_host(order, first, count, piece, next);
    return;
  }
  for (Index done = 0; done < count; done += piece) {
    const Index rows = std::min(piece, count - done);
    if (lattice_) lattice_->draw(order, first + done, rows, on_device_);
    next(on_device_, lattice_ ? RowList{nullptr, 0, rows} : list_rows(order, first + done, rows), done);
  }
}

void SampleFeed::feed_from_host(const RowOrder& order, Index first, Index count, Index piece,
                                const Consumer& consume) {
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
    const bool by_columns = samples_.column_major &&
                            static_cast<const void*>(&pointer) == static_cast<const void*>(&piece.floats);
#pragma omp parallel for num_threads(std::min(thread_count(0), kMostGatherThreads))
    for (Index row = 0; row < count; ++row) {
      const Index source = order[first + row];
      if (by_columns) {
        for (Index i = 0; i < width; ++i) to[row * width + i] = array[i * samples_.rows + source];
      } else {
        std::memcpy(to + row * width, &array[source * width], width * sizeof(T));
      }
    }
    end += round_up(count * width * sizeof(T), kAlignment);
  });
  gpu_.upload(stage.device.as<void>(), stage.host.get(), end, copy_stream_.get());
  const Gpu::Scope scope(gpu_);
  check(driver().synchronize(copy_stream_.get()), "copy to the GPU");
  return piece;
}

}  // namespace sprintnn::cuda
