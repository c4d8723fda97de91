#include "backend/cuda/paths/resident/program.hpp"

#include <fmt/format.h>

#include <utility>

#include "backend/cuda/kernels/resident/arguments.hpp"
#include "backend/cuda/paths/resident/source.hpp"
#include "core/text.hpp"

namespace sprintnn::cuda::resident {
namespace {

constexpr unsigned kFloatOne = 0x3f800000;
constexpr unsigned kTwoBf16Ones = 0x3f803f80;

class ResidentProgram final : public Program {
 public:
  ResidentProgram(const Workspace& workspace, Plan plan, Layout layout, const Source& source)
      : Program(workspace, std::move(plan)),
        layout_(std::move(layout)),
        module_(workspace.gpu, source),
        kernel_(module_[kKernelName]),
        weights_(workspace, layout_.weights, module_) {
    upload_tasks();
    const bool training = arguments_.owners > 0;
    grid_ = {.blocks = training ? plan_.workers() : Index{arguments_.row_blocks},
             .threads = kThreads,
             .shared_bytes = layout_.shared_bytes(),
             .cluster = plan_.groups.front().team,
             .cooperative = training};
    arguments_.packed_weights = weights_.tiles();
    if (!training) return;

    arguments_.row_tiles = static_cast<int>(tiles_in(plan_.graph.batch()));
    published_.reserve(Index{layout_.panels} * arguments_.row_tiles * operand_bytes(layout_.precision));
    published_.fill(layout_.precision == Precision::bf16 ? kTwoBf16Ones : kFloatOne);
    input_deltas_.reserve(Index{arguments_.row_tiles} * layout_.input_delta_tiles * kFragmentBytes);
    arguments_.input_deltas = input_deltas_.as<char>();
    counters_.reserve(sizeof(PhaseCounters));
    arguments_.published = published_.as<char>();
    arguments_.counters = counters_.as<PhaseCounters>();
    arguments_.losses = allocate_losses(grid_.blocks * kComputeWarps);
  }

  void load_weights() override { weights_.load(); }

  void launch(const Job& job) override {
    arguments_.job = job;
    arguments_.state = workspace_.state;
    counters_.fill(0);
    workspace_.gpu.launch(kernel_, grid_, arguments_);
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector notes{fmt::format(
        "The resident kernel runs it: {} blocks take rows in teams of {}, and weights reach each through {} "
        "of shared memory.",
        arguments_.row_blocks, grid_.cluster, format_bytes(Index{layout_.slots} * layout_.slot_bytes))};
    if (arguments_.owners == 0) return notes;
    notes.push_back(fmt::format("{} blocks own the weights, and keep the optimiser's state in {} memory.",
                                arguments_.owners, layout_.state_offset >= 0 ? "shared" : "global"));
    return notes;
  }

 private:
  void upload_tasks() {
    std::vector<WorkerTasks> workers(plan_.workers());
    std::vector<Patch> patches;
    std::vector<UseSpan> spans;
    for (int worker = 0; worker < plan_.workers(); ++worker) {
      workers[worker].first_patch = static_cast<int>(patches.size());
      workers[worker].first_span = static_cast<int>(spans.size());
      for (const int index : plan_.lists[worker]) {
        const TileTask& task = plan_.tasks[index];
        const Kernel& kernel = plan_.first_kernel(plan_.groups[task.group]);
        if (const auto* table = std::get_if<op::UpdateEmbedding>(&kernel.operation)) {
          spans.push_back({table->embedding, static_cast<int>(task.box[2].first * kTile),
                           static_cast<int>(task.box[2].end() * kTile)});
          ++workers[worker].spans;
          continue;
        }
        if (task.group > 0) {
          patches.push_back(describe(task));
          ++workers[worker].patches;
          continue;
        }
        for (WorkerTasks& member : std::span(workers).subspan(worker, plan_.groups.front().team)) {
          if (member.row_tiles++ == 0) member.first_row_tile = static_cast<int>(task.box[0].first);
        }
      }
      arguments_.row_blocks += workers[worker].row_tiles > 0 ? 1 : 0;
      arguments_.owners += workers[worker].patches + workers[worker].spans > 0 ? 1 : 0;
    }
    arguments_.workers = workers_.upload<WorkerTasks>(workers);
    arguments_.patches = patches_.upload<Patch>(patches);
    arguments_.spans = spans_.upload<UseSpan>(spans);
  }

  [[nodiscard]] Patch describe(const TileTask& task) const {
    const auto& update = std::get<op::Update>(plan_.first_kernel(plan_.groups[task.group]).operation);
    return {.layer = weights_.layer(update.layer),
            .first_output = static_cast<int>(task.box[0].first),
            .outputs = static_cast<int>(task.box[0].count),
            .first_input = static_cast<int>(task.box[1].first),
            .inputs = static_cast<int>(task.box[1].count),
            .input_panel = layout_.tensors[update.input].panel,
            .odd_shift = layout_.tensors[update.input].odd_shift,
            .delta_panel = layout_.tensors[update.delta].panel};
  }

  /// A block's patches are timed together, under the group of its last.
  [[nodiscard]] std::vector<int> stamp_groups() const override {
    std::vector<int> groups;
    for (const std::vector<int>& list : plan_.lists)
      groups.insert(groups.end(), {0, list.empty() ? 0 : plan_.tasks[list.back()].group});
    return groups;
  }

  Layout layout_;
  Module module_;
  Handle kernel_;
  PackedWeights weights_;
  Grid grid_;
  Arguments arguments_{};
  Buffer workers_{workspace_.gpu};
  Buffer patches_{workspace_.gpu};
  Buffer spans_{workspace_.gpu};
  Buffer input_deltas_{workspace_.gpu};
  Buffer published_{workspace_.gpu};
  Buffer counters_{workspace_.gpu};
};

}  // namespace

std::unique_ptr<Program> make_program(const Layout& layout, const Workspace& workspace, Plan plan,
                                      const Source& source) {
  return std::make_unique<ResidentProgram>(workspace, std::move(plan), layout, source);
}

}  // namespace sprintnn::cuda::resident
