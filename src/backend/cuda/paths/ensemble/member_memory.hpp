// What each member of an ensemble keeps on the GPU.
#pragma once

#include <span>
#include <vector>

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/paths/ensemble/layout.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cuda::ensemble {

/// One allocation holds them all, since hundreds of small ones would take longer than a short training.
class MemberMemory {
 public:
  MemberMemory(const Gpu& gpu, std::span<const StepGraphs> networks, const Layout& layout);

  /// Its job has only the embeddings' tables, and is filled in for each launch.
  [[nodiscard]] const Member& operator[](std::size_t member) const { return members_[member]; }
  [[nodiscard]] std::size_t size() const { return members_.size(); }

  void write(std::size_t member, State part, std::span<const float> values);
  [[nodiscard]] std::vector<float> read(std::size_t member, State part) const;
  void keep_weights(std::size_t member);
  [[nodiscard]] std::vector<float> read_kept(std::size_t member) const;

  /// Clears the counters and the losses, for a launch that trains.
  void reset();
  /// Waits for that launch, and adds each member's loss to its sum.
  void add_losses(std::span<double> sums);

 private:
  [[nodiscard]] std::size_t place_of(std::size_t member, State part) const;

  const Gpu& gpu_;
  std::vector<Member> members_;
  std::vector<Index> parameters_;
  std::vector<double> host_losses_;
  Buffer memory_;
  Buffer descriptions_;  ///< The instructions, the updates and the tables' sizes.
  Buffer counters_;
  Buffer losses_;
};

}  // namespace sprintnn::cuda::ensemble
