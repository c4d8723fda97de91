// A block's copy of its member, at the start of shared memory.
#pragma once

#include "backend/cuda/kernels/ensemble/arguments.hpp"
#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda::ensemble {

inline const Member& member() { return *reinterpret_cast<const Member*>(shared_memory() + kMemberOffset); }

inline const Instruction* instructions() {
  return reinterpret_cast<const Instruction*>(shared_memory() + kInstructionOffset);
}

/// The member's plan, which is all constants in a kernel that is compiled for one network.
template <class Config>
__forceinline__ MemberPlan plan_of() {
  if constexpr (Config::kFixed) {
    return Config::plan();
  } else {
    return member().plan;
  }
}

/// As `tiles_in`, without the instructions that a sign would cost at run time.
constexpr int whole_tiles(int columns) { return static_cast<int>((unsigned(columns) + kTile - 1) / kTile); }

/// All the block's threads must call this.
template <class T>
__forceinline__ void copy_to_shared(int offset, const T* from, int count) {
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < count * sizeof(T) / sizeof(unsigned); i += kThreads)
    reinterpret_cast<unsigned*>(shared_memory() + offset)[i] = reinterpret_cast<const unsigned*>(from)[i];
}

}  // namespace sprintnn::cuda::ensemble
