// Runs tile tasks on tensors in global memory, for the sequential, graph and tiles schedules.
//
// One warp looks up each task, waits for its producers and fetches its operands, ahead of the eight that
// compute. In a persistent launch a tenth warp publishes the block's progress, so that no computing warp
// waits for the fence.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/fp32.cuh"
#include "backend/cuda/kernels/tiled/elementwise.cuh"
#include "backend/cuda/kernels/tiled/embeddings.cuh"
#include "backend/cuda/kernels/tiled/periodic.cuh"
#include "backend/cuda/kernels/tiled/products.cuh"

namespace sprintnn::cuda::tiled {

template <class... Routines>
struct Routine {
  /// `index` counts through the routines; a lone one ignores it.
  static __forceinline__ void with(int index, auto call) {
    int next = 0;
    (((sizeof...(Routines) == 1 || index == next++) && (call(Routines()), true)) || ...);
  }
};

/// A struct held by a warp, eight bytes to a lane, so that its load can be in flight while the warp works.
template <class T>
class Spread {
 public:
  Spread() = default;
  explicit Spread(const T* from) : word_(holds() ? reinterpret_cast<const Word*>(from)[lane()] : 0) {}

  void store(T& to) const {
    if (holds()) reinterpret_cast<Word*>(&to)[lane()] = word_;
    __syncwarp();
  }

 private:
  using Word = unsigned long long;
  static_assert(sizeof(T) % sizeof(Word) == 0 && sizeof(T) <= kLanes * sizeof(Word));
  static bool holds() { return lane() * sizeof(Word) < sizeof(T); }

  Word word_ = 0;
};

template <class Config, class Routines, bool Persistent>
class Block {
 public:
  explicit __forceinline__ Block(const Arguments& arguments)
      : arguments_(arguments),
        first_(Persistent ? arguments.starts[blockIdx.x] : arguments.first + static_cast<int>(blockIdx.x)),
        end_(Persistent ? arguments.starts[blockIdx.x + 1] : arguments.end) {}

  __forceinline__ void run() {
    const int role = warp();
    Ring<Config>::initialise();
    if (role == 0) Spread<Job>(arguments_.job).store(header().job);
    if (role == kComputeWarps && first_ < end_) {
      coming_ = Spread<Task>(arguments_.tasks + first_);
      look_ahead(first_, header().queue[0]);
    }
    __syncthreads();
    if constexpr (!Persistent) follow_earlier_kernels();
    if (role < kComputeWarps) {
      for_each_task([&](int step, int, Assignment& assignment) { compute(role, step, assignment); });
    } else if (role == kComputeWarps) {
      for_each_task([&](int step, int task, Assignment& assignment) { fetch(step, task, assignment); });
    } else if constexpr (Persistent) {
      for_each_task([&](int, int task, Assignment&) { signal(task); });
    }
  }

 private:
  __forceinline__ void for_each_task(auto visit) {
    const int first_step = Persistent ? 0 : header().job.first_step + arguments_.step;
    const int end_step = Persistent ? header().job.steps : first_step + 1;
#pragma unroll 1
    for (int step = first_step; step < end_step; ++step) {
#pragma unroll 1
      for (int task = first_; task < end_; task += stride(), ++done_) {
        visit(step, task, header().queue[done_ % kQueueLength]);
      }
    }
  }

  static int stride() { return Persistent ? 1 : static_cast<int>(gridDim.x); }
  [[nodiscard]] int after(int task) const { return task + stride() < end_ ? task + stride() : first_; }

  /// Starts the loads that `task` will need, and that of the task after it. Waiting for them one after
  /// another would take longer than a small task does.
  void look_ahead(int task, Assignment& assignment) {
    coming_.store(assignment.task);
    coming_ = Spread<Task>(arguments_.tasks + after(task));
    kernel_ = Spread<KernelArguments>(arguments_.kernels + assignment.task.kernel);
    if (Persistent && lane() < assignment.task.waits)
      wait_ = arguments_.waits[assignment.task.first_wait + lane()];
  }

  __forceinline__ void fetch(int step, int task, Assignment& assignment) {
    kernel_.store(assignment.kernel);
    Wait wait = wait_;
    look_ahead(after(task), header().queue[(done_ + 1) % kQueueLength]);
    if constexpr (Persistent) {
      for (int i = lane(); i < assignment.task.waits; i += kLanes) {
        if (i >= kLanes) wait = arguments_.waits[assignment.task.first_wait + i];
        await_counter(&arguments_.progress[wait.worker].finished, step * wait.per_step + wait.count);
      }
      __syncwarp();
    }
    const Worker<Config> worker{arguments_, ring_, assignment.task, assignment.kernel, 0, step};
    Routines::with(assignment.kernel.routine, [&](auto routine) { routine.fetch(worker); });
  }

  __forceinline__ void compute(int role, int step, const Assignment& assignment) {
    // The assignment is valid once the task's first slot is.
    ring_.await();
    const Task task = assignment.task;
    TaskStamp* const stamp =
        threadIdx.x == 0 && header().job.stamps != nullptr ? header().job.stamps + task.index : nullptr;
    stamp_start(stamp);
    const Worker<Config> worker{arguments_, ring_, task, assignment.kernel, role, step};
    Routines::with(assignment.kernel.routine, [&](auto routine) { routine.run(worker); });
    if (Persistent && task.signals != 0) meet_signaller();
    stamp_end(stamp);
  }

  void signal(int task) const {
    if (arguments_.tasks[task].signals == 0) return;
    meet_signaller();
    if (lane() == 0) {
      asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(&arguments_.progress[blockIdx.x].finished),
                   "r"(done_ + 1)
                   : "memory");
    }
    __syncwarp();
  }

  /// Orders every computing warp's stores before the signal.
  static void meet_signaller() {
    asm volatile("barrier.sync %0, %1;" ::"n"(int{kSignalBarrier}), "n"((kComputeWarps + 1) * kLanes)
                 : "memory");
  }

  const Arguments& arguments_;
  int first_;
  int end_;
  unsigned done_ = 0;
  Ring<Config> ring_;
  Spread<Task> coming_;
  Spread<KernelArguments> kernel_;
  Wait wait_{};
};

template <class Config, class Routines, bool Persistent>
__global__ void __launch_bounds__(kThreads, 1) run_tasks(const __grid_constant__ Arguments arguments) {
  Block<Config, Routines, Persistent>(arguments).run();
}

/// A captured launch keeps its arguments, where a captured copy would read the host's memory at each replay.
extern "C" __global__ void write_job(Job job, Job* place) { *place = job; }

}  // namespace sprintnn::cuda::tiled
