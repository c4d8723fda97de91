#include "backend/cuda/runtime/transport.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "backend/cuda/runtime/event.hpp"
#include "backend/cuda/runtime/nccl.hpp"
#include "core/environment.hpp"
#include "core/fail.hpp"

namespace sprintnn::cuda {
namespace {

/// A rank is given as long to answer as a kernel is given to spin.
constexpr double kSecondsToAwaitRanks = 30;

/// A message, with the events between which its stream works on it.
struct Passage : GradientMessage {
  Event computed;
  Event carried;
  Owned host = {};
};

std::vector<Passage> passages_for(const Gpu& gpu, std::span<const GradientMessage> messages) {
  std::vector<Passage> passages;
  passages.reserve(messages.size());
  for (const GradientMessage& message : messages) passages.push_back({message, Event(gpu), Event(gpu)});
  return passages;
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(Ranks& ranks, const Gpu& gpu, std::span<const GradientMessage> messages)
      : gpu_(gpu), stream_(gpu.create_stream(/*urgent=*/true)), passages_(passages_for(gpu, messages)) {
    const Gpu::Scope scope(gpu_);
    communicator_.emplace(nccl::library(), ranks);
  }

  ~NcclTransport() override {
    try {
      const Gpu::Scope scope(gpu_);
      communicator_.reset();
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the member's own destructor is left.
    }
  }

  void start(std::size_t message) override {
    const Passage& passage = passages_[message];
    // The host stays within a step of the GPU. Further ahead, it could block in a launch, past any time
    // limit.
    await(passage);
    passage.computed.record(gpu_.stream());
    passage.computed.precede(stream_.get());
    const Gpu::Scope scope(gpu_);
    communicator_.value().all_reduce(passage.own, passage.total, stream_.get());
    passage.carried.record(stream_.get());
  }

  void finish(std::size_t message) override { passages_[message].carried.precede(gpu_.stream()); }

  void settle() override {
    for (const Passage& passage : passages_) await(passage);
  }

  /// It waits, since the sums have another communicator, and two must never be at work at once.
  void exchange(std::span<const Parcel> parcels) override {
    const Gpu::Scope scope(gpu_);
    communicator_.value().exchange(parcels, gpu_.stream());
    exchanged_.record(gpu_.stream());
    communicator_.value().await([&] { return exchanged_.is_reached(); }, kSecondsToAwaitRanks);
  }

 private:
  void await(const Passage& passage) {
    const Gpu::Scope scope(gpu_);
    communicator_.value().await([&] { return passage.carried.is_reached(); }, kSecondsToAwaitRanks);
  }

  const Gpu& gpu_;
  /// Our kernels fill every multiprocessor, so NCCL's must go ahead of the next of them in order to overlap.
  Owned stream_;
  std::vector<Passage> passages_;
  Event exchanged_{gpu_};
  std::optional<nccl::Communicator> communicator_;
};

/// The host has queued the whole backward pass by the first `finish`, so it sums one layer's gradient while
/// the GPU computes those below.
class HostTransport final : public Transport {
 public:
  HostTransport(Ranks& ranks, const Gpu& gpu, std::span<const GradientMessage> messages)
      : ranks_(ranks), gpu_(gpu), stream_(gpu.create_stream()), passages_(passages_for(gpu, messages)) {
    for (Passage& passage : passages_) passage.host = gpu.allocate_pinned(passage.own.size_bytes());
  }

  void start(std::size_t message) override {
    const Passage& passage = passages_[message];
    passage.computed.record(gpu_.stream());
    passage.computed.precede(stream_.get());
    gpu_.download(passage.host.get(), passage.own.data(), passage.own.size_bytes(), stream_.get());
    passage.carried.record(stream_.get());
  }

  void finish(std::size_t message) override {
    const Passage& passage = passages_[message];
    const std::span values(static_cast<float*>(passage.host.get()), passage.own.size());
    passage.carried.synchronize();
    sum_over(ranks_, values);
    gpu_.upload(passage.total, values.data(), values.size_bytes());
  }

  void exchange(std::span<const Parcel> parcels) override {
    std::vector<std::vector<std::byte>> copies(parcels.size());
    std::vector<Parcel> on_host;
    for (const auto& [out, in] : parcels) {
      std::vector<std::byte>& copy = copies[on_host.size()];
      copy.resize(out.size() + in.size());
      on_host.push_back({std::span(copy).first(out.size()), std::span(copy).last(in.size())});
      if (!out.empty()) gpu_.download(copy.data(), out.data(), out.size());
    }
    gpu_.synchronize();
    ranks_.exchange(on_host);
    for (std::size_t other = 0; other < parcels.size(); ++other) {
      if (const std::span<std::byte> in = on_host[other].in; !in.empty())
        gpu_.upload(parcels[other].in.data(), in.data(), in.size());
    }
  }

 private:
  Ranks& ranks_;
  const Gpu& gpu_;
  Owned stream_;
  std::vector<Passage> passages_;
};

std::string own_obstacle_to_nccl() {
  if (!environment("SPRINTNN_NO_NCCL").empty()) return "SPRINTNN_NO_NCCL is set";
  try {
    nccl::library();
    return "";
  } catch (const DeviceError& error) {
    return error.what();
  }
}

}  // namespace

bool ranks_share_a_gpu(Ranks& ranks, int ordinal) {
  // Ordinals would not tell: a scheduler may show each rank its own GPU as number 0.
  int device = 0;
  std::array<char, 16> identity{};
  check(driver().device(&device, ordinal), "open the GPU");
  check(driver().device_identity(identity.data(), device), "describe the GPU");
  const std::vector<std::string> all = ranks.gather({identity.data(), identity.size()});
  return std::set(all.begin(), all.end()).size() < all.size();
}

std::string obstacle_to_nccl(Ranks& ranks, int ordinal) {
  if (ranks_share_a_gpu(ranks, ordinal)) return "ranks share a GPU";
  const std::vector<std::string> all = ranks.gather(own_obstacle_to_nccl());
  const auto first = std::ranges::find_if_not(all, &std::string::empty);
  return first == all.end() ? "" : fmt::format("on rank {}, {}", first - all.begin(), *first);
}

std::unique_ptr<Transport> connect_gpus(Ranks& ranks, const Gpu& gpu,
                                        std::span<const GradientMessage> messages) {
  if (obstacle_to_nccl(ranks, gpu.ordinal()).empty())
    return std::make_unique<NcclTransport>(ranks, gpu, messages);
  return std::make_unique<HostTransport>(ranks, gpu, messages);
}

}  // namespace sprintnn::cuda
