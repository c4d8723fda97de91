#include "backend/cuda/paths/streaming/program.hpp"

#include <fmt/ranges.h>

#include "backend/cuda/kernels/streaming/arguments.hpp"
#include "backend/cuda/paths/tiled/task_table.hpp"

namespace sprintnn::cuda::streaming {
namespace {

std::string kernel_name(const Layout& layout) {
  return fmt::format("streaming::stream_rows<streaming::{}Block<StreamingConfig>, StreamingConfig>",
                     formula_name(name_of(layout.precision)));
}

void describe_layer(SourceText& text, int index, const DenseChain::Link& link, const Layout& layout) {
  const LayerLayout& layer = layout.weights.layers[index];
  const LayerPlaces& places = layout.layers[index];
  text.line("template <> struct StreamedLayer<{}> {{\n  using Activation = {};", index,
            formula_type(link.activation));
  text.line("  static constexpr float kDropout = {:a}F;", link.dropout);
  text.line("  static constexpr bool kRelu = {}, kSwapped = {};", link.activation == Activation::relu,
            places.swapped);
  text.line("  static constexpr int kInputs = {}, kOutputs = {}, kFirstTile = {}, kPass = {};", layer.inputs,
            layer.outputs, layer.forward_tiles, places.pass);
  text.line("  static constexpr int kFirstBackwardTile = {};", layer.backward_tiles);
  text.line(
      "  static constexpr int kWeights = {}, kBiases = {}, kSlopes = {}, kInput = {}, kDelta = {};\n}};",
      places.weights, places.biases, places.slopes, places.input, places.delta);
}

class StreamingProgram final : public Program {
 public:
  StreamingProgram(const Workspace& workspace, Plan plan, Layout layout, const Source& source)
      : Program(workspace, std::move(plan)),
        layout_(std::move(layout)),
        routines_(plan_, layout_.precision, workspace.gpu.properties()),
        module_(workspace.gpu, source),
        kernel_(module_[kernel_name(layout_)]),
        weights_(workspace, layout_.weights, module_),
        grid_{.blocks = plan_.groups.front().task_count(),
              .threads = layout_.warpgroups * kWarpgroupWarps * kLanes,
              .shared_bytes = layout_.shared_bytes,
              .starts_early = workspace.starts_early()} {
    std::vector<int> row_tiles{0};
    for (const Range rows : plan_.groups.front().cuts[0]) row_tiles.push_back(static_cast<int>(rows.end()));
    arguments_.row_tiles = row_tiles_.upload<int>(row_tiles);
    arguments_.packed_weights = weights_.tiles();
    arguments_.queue = queue_.upload<unsigned short>(layout_.queue);
    if (layout_.passes == 0) return;

    table_.emplace(workspace, plan_, routines_, module_, weights_);
    for (const Group& group : std::span(plan_.groups).subspan(1)) {
      Handle routine = module_[routines_.kernel_name(group.kernels.front())];
      if (updates_.empty() || updates_.back().kernel != routine)
        updates_.push_back({routine, group.first_task, 0});
      updates_.back().tasks += group.task_count();
    }
    std::vector<char*> parts(workspace.shapes.depth());
    for (const Kernel& kernel : plan_.graph.kernels) {
      if (const auto* apply = std::get_if<op::Apply>(&kernel.operation))
        parts[apply->layer] = table_->tensor(apply->parts).fragments;
      if (const auto* update = std::get_if<op::UpdateEmbedding>(&kernel.operation))
        arguments_.input_deltas = table_->tensor(update->input_delta).fragments;
    }
    arguments_.parts = parts_.upload<char*>(parts);
    arguments_.losses = allocate_losses(grid_.blocks * layout_.warpgroups * kWarpgroupWarps);
  }

  void load_weights() override { weights_.load(); }

  void use_pairs(const ColumnPairs& pairs) override { arguments_.pairs = pairs; }

  void launch(const Job& job) override {
    arguments_.job = job;
    if (table_) table_->set_job(job);
    for (arguments_.step = 0; arguments_.step < job.steps; ++arguments_.step) {
      workspace_.gpu.launch(kernel_, grid_, arguments_);
      for (const UpdateLaunch& update : updates_) apply(update);
    }
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector notes{
        fmt::format("The streaming kernel runs it: {} blocks keep the weights in shared memory, and take {} "
                    "rows at a time.",
                    grid_.blocks, layout_.rows())};
    if (layout_.stage_bytes > 0)
      notes.emplace_back("The weights do not fit at once, so they pass through a layer at a time.");
    if (!layout_.queue.empty())
      notes.push_back(fmt::format("The weights do not fit at once, so they pass through {} tiles at a time.",
                                  kQueueTiles));
    if (layout_.passes == 1) notes.emplace_back("Each block sums its part of the gradient in registers.");
    if (layout_.passes > 1) {
      notes.push_back(
          fmt::format("The gradient outgrows the registers, so it is summed in {} passes, each of which "
                      "recomputes the activations.",
                      layout_.passes));
    }
    return notes;
  }

 private:
  /// Neighbouring groups with the same routine: those of the layers, or those of the embeddings.
  struct UpdateLaunch {
    Handle kernel;
    int first_task;
    int tasks;
  };

  void apply(const UpdateLaunch& update) const {
    tiled::Arguments arguments = table_.value().arguments();
    arguments.first = update.first_task;
    arguments.end = update.first_task + update.tasks;
    arguments.step = arguments_.step;
    const Grid grid{.blocks = update.tasks,
                    .threads = tiled::kThreads,
                    .shared_bytes = sizeof(tiled::SharedHeader),
                    .starts_early = grid_.starts_early};
    workspace_.gpu.launch(update.kernel, grid, arguments);
  }

  Layout layout_;
  tiled::Routines routines_;
  Module module_;
  Handle kernel_;
  std::vector<UpdateLaunch> updates_;
  PackedWeights weights_;
  Grid grid_;
  std::optional<tiled::TaskTable> table_;
  Arguments arguments_{};
  Buffer row_tiles_{workspace_.gpu};
  Buffer queue_{workspace_.gpu};
  Buffer parts_{workspace_.gpu};
};

}  // namespace

bool reads_pairs(const KernelGraph& graph, Precision precision) {
  return graph.shapes.follows_grid && precision == Precision::bf16;
}

Source source_for(const Plan& plan, const DenseChain& chain, const Layout& layout, const GpuProperties& gpu) {
  SourceText text("streaming");
  text.include("tiled");
  text.line("template <int> struct StreamedLayer;");
  for (int layer = 0; layer < chain.depth(); ++layer) describe_layer(text, layer, chain.links[layer], layout);
  text.line(
      "struct StreamingConfig {{\n  template <int L> using Layer = StreamedLayer<L>;\n  using Loss = {};",
      chain.loss ? formula_type(*chain.loss) : "void");
  text.line("  static constexpr bool kHasLoss = {};\n  static constexpr int kReturned = {};",
            chain.loss.has_value(), chain.returned_inputs);
  text.line("  static constexpr int kPackedTiles = {}, kStageBytes = {};", layout.weights.tiles,
            layout.stage_bytes);
  text.line("  static constexpr bool kQueued = {}, kInPairs = {};", !layout.queue.empty(),
            reads_pairs(plan.graph, layout.precision));
  text.line("  static constexpr int kEmbedded = {}, kQueueOffset = {}, kQueueStarts[]{{{}}};",
            chain.embedded_inputs, layout.queue_offset, fmt::join(layout.queue_starts, ", "));
  text.line(
      "  static constexpr int kLayers = {}, kPasses = {}, kWarpgroups = {}, kBlocks = {}, kOnes = {};\n}};",
      chain.depth(), layout.passes, layout.warpgroups, layout.blocks, layout.ones);
  std::vector<std::string> kernels{kernel_name(layout)};
  tiled::Routines(plan, layout.precision, gpu).write(text, kernels);
  return {std::move(text.text), std::move(kernels)};
}

std::unique_ptr<Program> make_program(const Layout& layout, const Workspace& workspace, Plan plan,
                                      const Source& source) {
  return std::make_unique<StreamingProgram>(workspace, std::move(plan), layout, source);
}

}  // namespace sprintnn::cuda::streaming
