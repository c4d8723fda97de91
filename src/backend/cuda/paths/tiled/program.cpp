#include "backend/cuda/paths/tiled/program.hpp"

#include <algorithm>
#include <map>

#include "backend/cuda/kernels/conv/arguments.hpp"
#include "backend/cuda/paths/tiled/gradient_sums.hpp"
#include "backend/cuda/paths/tiled/task_table.hpp"
#include "backend/cuda/runtime/launch_graph.hpp"
#include "core/text.hpp"

namespace sprintnn::cuda::tiled {
namespace {

/// Kernels overlap within a graph but not between graphs, so a graph holds several steps.
constexpr int kStepsPerGraph = 16;

class TiledProgram final : public Program {
 public:
  TiledProgram(const Workspace& workspace, Plan plan, Chains chains, const Source& source)
      : Program(workspace, std::move(plan)),
        routines_(plan_, workspace.precision, workspace.gpu.properties()),
        chains_(std::move(chains)),
        module_(workspace.gpu, source),
        weights_(workspace, PackedLayout(plan_.graph, workspace.precision), module_),
        table_(workspace, plan_, routines_, module_, weights_),
        losses_(allocate_losses(tiles_in(plan_.graph.batch()) * kComputeWarps)) {
    for (const Group& group : plan_.groups) {
      if (const auto chain = chains_.find(static_cast<int>(kernels_.size())); chain != chains_.end()) {
        kernels_.push_back(module_[chain->second.kernel]);
        grids_.push_back(chain->second.grid);
        continue;
      }
      const bool is_sum = is_sum_over_ranks(plan_.first_kernel(group));
      if (is_sum && !sums_) sums_.emplace(workspace, plan_, table_);
      kernels_.push_back(is_sum ? nullptr : module_[routines_.kernel_name(group.kernels.front())]);
      grids_.push_back(is_sum ? Grid{} : routines_.grid(plan_, group));
    }
  }

  void load_weights() override { weights_.load(); }

  void launch(const Job& job) override {
    table_.set_job(job);
    if (plan_.schedule == Schedule::tiles) {
      table_.reset_progress();
      launch_group(0, 0);
    } else if (plan_.schedule != Schedule::sequential) {
      replay_graphs(job.steps);
    } else {
      for (int step = 0; step < job.steps; ++step) {
        for (int group = 0; group < std::ssize(kernels_); ++group) launch_group(group, step);
      }
      if (sums_) sums_->settle();
    }
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    if (plan_.schedule == Schedule::tiles)
      return {"One persistent kernel runs it, with a counter of finished tasks for each block."};
    if (plan_.schedule == Schedule::sequential) return {"Each kernel is a launch of its own."};
    std::vector notes{fmt::format("A CUDA graph runs it, {} programmatic dependent launch.",
                                  graphs_start_early(workspace_.gpu) ? "with" : "without")};
    for (const auto& [group, chain] : chains_) {
      notes.push_back(
          fmt::format("In {}, each of {} blocks takes {} pictures at a time, and keeps their maps and the "
                      "weights in {} of shared memory.",
                      plan_.name_of(plan_.groups[group]), chain.grid.blocks, chain.pictures,
                      format_bytes(chain.grid.shared_bytes)));
    }
    return notes;
  }

 private:
  [[nodiscard]] Arguments arguments_for(const Group& group, int step) const {
    Arguments arguments = table_.arguments();
    arguments.first = group.first_task;
    arguments.end = group.first_task + group.task_count();
    arguments.step = step;
    arguments.losses = losses_;
    arguments.first_row_tile = sums_ ? sums_->first_row_tile() : 0;
    return arguments;
  }

  [[nodiscard]] conv::ChainArguments chain_arguments(const Group& group, const conv::Chain& chain,
                                                     int step) const {
    conv::ChainArguments arguments{
        table_.arguments().job, weights_.tiles(), step, static_cast<int>(tiles_in(plan_.graph.batch())),
        group.first_task,       group.team,       {}};
    std::ranges::transform(chain.stored, arguments.tensors, [&](TensorId id) { return table_.tensor(id); });
    return arguments;
  }

  void launch_group(int group, int step) {
    if (kernels_[group] == nullptr) return sums_.value().run(plan_.first_kernel(plan_.groups[group]));
    workspace_.gpu.launch(kernels_[group], grids_[group], arguments_for(plan_.groups[group], step));
  }

  void replay_graphs(int steps) {
    for (int done = 0, length = kStepsPerGraph; done < steps; done += length) {
      while (length > steps - done) length /= 4;
      if (done > 0) table_.set_first_step(done);
      graphs_.try_emplace(length, workspace_.gpu, [&](GraphRecorder& recorder) { record(recorder, length); })
          .first->second.launch();
    }
  }

  void record(GraphRecorder& recorder, int steps) const {
    const int groups = static_cast<int>(plan_.groups.size());
    for (int step = 0; step < steps; ++step) {
      for (int index = 0; index < groups; ++index) {
        const Group& group = plan_.groups[index];
        std::vector<int> after;
        for (const Predecessor before : group.after) {
          if (step >= before.lag) after.push_back((step - before.lag) * groups + before.index);
        }
        // The plan takes it for granted that a task runs once at a time.
        if (step > 0) after.push_back((step - 1) * groups + index);
        if (const auto chain = chains_.find(index); chain != chains_.end()) {
          recorder.add(after, kernels_[index], grids_[index], chain_arguments(group, chain->second, step));
        } else {
          recorder.add(after, kernels_[index], grids_[index], arguments_for(group, step));
        }
      }
    }
  }

  Routines routines_;
  Chains chains_;
  Module module_;
  PackedWeights weights_;
  TaskTable table_;
  double* losses_;
  std::vector<Handle> kernels_;  ///< By group.
  std::vector<Grid> grids_;
  std::map<int, LaunchGraph> graphs_;
  /// Last, so that NCCL stops before anything else waits for the GPU in order to be freed.
  std::optional<GradientSums> sums_;
};

}  // namespace

std::unique_ptr<Program> make_program(const Chains& chains, const Workspace& workspace, Plan plan,
                                      const Source& source) {
  return std::make_unique<TiledProgram>(workspace, std::move(plan), chains, source);
}

}  // namespace sprintnn::cuda::tiled
