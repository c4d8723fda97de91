#include "backend/cuda/paths/ensemble/member_memory.hpp"

#include <algorithm>
#include <utility>

#include "backend/cuda/paths/packed_weights.hpp"

namespace sprintnn::cuda::ensemble {
namespace {

constexpr Index kMemberAlignment = 256;

/// Hands out consecutive parts of a buffer. With no buffer yet, it only adds up their sizes.
class Allotter {
 public:
  explicit Allotter(char* start) : start_(start) {}

  template <class T>
  T* take(Index count) {
    const Index place = std::exchange(end_, end_ + round_up(count * Index{sizeof(T)}, kMemberAlignment));
    return start_ != nullptr ? reinterpret_cast<T*>(start_ + place) : nullptr;
  }

  /// Also keeps a copy of the values, for `bytes`.
  template <class T>
  const T* hold(const std::vector<T>& values) {
    const std::span<const std::byte> own = std::as_bytes(std::span(values));
    bytes_.resize(end_);
    bytes_.insert(bytes_.end(), own.begin(), own.end());
    return take<T>(std::ssize(values));
  }

  [[nodiscard]] Index size() const { return end_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

 private:
  char* start_;
  Index end_ = 0;
  std::vector<std::byte> bytes_;
};

/// The tables stay where the flat state has them.
Lookups lookups_in(const DeviceState& state, const Shapes& shapes, Allotter& descriptions) {
  Lookups lookups{};
  std::vector<EmbeddingTable> tables;
  for (const Embedding& embedding : shapes.embeddings) {
    const TableShape& shape = shapes.tables[tables.size()];
    EmbeddingTable& table = tables.emplace_back();
    if (state.weights != nullptr)
      table.state = {state.weights + shape.offset, state.first + shape.offset, state.second + shape.offset};
    table.categories = embedding.categories;
    table.width = embedding.width;
    table.first_input = shape.first_input;
    table.rule = shape.rule;
    lookups.widest = std::max(lookups.widest, embedding.width);
  }
  lookups.tables = descriptions.hold(tables);
  lookups.count = static_cast<int>(tables.size());
  lookups.inputs = shapes.embedded_inputs;
  return lookups;
}

Member place_member(const Shapes& shapes, const MemberLayout& own, const Layout& layout, Allotter& memory,
                    Allotter& descriptions) {
  Member member{};
  member.plan = own.plan;
  member.periodic = own.rows.periodic;
  member.instructions = descriptions.hold(own.rows.instructions);
  member.patches = descriptions.hold(own.updates.patches);
  member.updates = descriptions.hold(own.updates.blocks);
  for (float** part :
       {&member.state.weights, &member.state.first, &member.state.second, &member.kept_weights})
    *part = memory.take<float>(shapes.parameter_count);
  member.packed_weights = memory.take<char>(own.rows.packed_bytes);
  member.input_deltas = memory.take<char>(Index{layout.row_blocks} * layout.row_tiles_each *
                                          own.plan.input_delta_tiles * kFragmentBytes);
  member.job.lookups = lookups_in(member.state, shapes, descriptions);
  return member;
}

}  // namespace

MemberMemory::MemberMemory(const Gpu& gpu, std::span<const StepGraphs> networks, const Layout& layout)
    : gpu_(gpu),
      members_(networks.size()),
      host_losses_(networks.size() * layout.blocks * kPatchWarps),
      memory_(gpu),
      descriptions_(gpu),
      counters_(gpu, networks.size() * sizeof(PhaseCounters)),
      losses_(gpu, std::span(host_losses_).size_bytes()) {
  const auto place_all = [&] {
    std::pair parts(Allotter(memory_.as<char>()), Allotter(descriptions_.as<char>()));
    for (std::size_t i = 0; i < networks.size(); ++i)
      members_[i] = place_member(networks[i].shapes(), layout.members[i], layout, parts.first, parts.second);
    return parts;
  };
  const auto [memory, descriptions] = place_all();
  memory_.reserve(memory.size());
  descriptions_.reserve(descriptions.size());
  descriptions_.upload(place_all().second.bytes());
  for (std::size_t i = 0; i < networks.size(); ++i) {
    parameters_.push_back(networks[i].shapes().parameter_count);
    members_[i].counters = counters_.as<PhaseCounters>() + i;
    members_[i].losses = losses_.as<double>() + i * layout.blocks * kPatchWarps;
  }
}

void MemberMemory::write(std::size_t member, State part, std::span<const float> values) {
  memory_.upload_at(place_of(member, part), values);
}

std::vector<float> MemberMemory::read(std::size_t member, State part) const {
  std::vector<float> values(parameters_[member]);
  memory_.download<float>(values, place_of(member, part));
  return values;
}

void MemberMemory::keep_weights(std::size_t member) {
  const Member& own = members_[member];
  gpu_.copy(own.kept_weights, own.state.weights, parameters_[member] * sizeof(float));
}

std::vector<float> MemberMemory::read_kept(std::size_t member) const {
  std::vector<float> values(parameters_[member]);
  memory_.download<float>(values, members_[member].kept_weights - memory_.as<float>());
  return values;
}

void MemberMemory::reset() {
  counters_.fill(0);
  losses_.fill(0);
}

void MemberMemory::add_losses(std::span<double> sums) {
  losses_.download<double>(host_losses_);
  const std::size_t each = host_losses_.size() / members_.size();
  for (std::size_t i = 0; i < host_losses_.size(); ++i) sums[i / each] += host_losses_[i];
}

std::size_t MemberMemory::place_of(std::size_t member, State part) const {
  const DeviceState& state = members_[member].state;
  return std::array{state.weights, state.first, state.second}.at(static_cast<int>(part)) -
         memory_.as<float>();
}

}  // namespace sprintnn::cuda::ensemble
