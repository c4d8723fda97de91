#include "backend/cuda/paths/streaming/program.hpp"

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
        routines_(plan_, layout_.precision, workspace.gpu.properties().shared_bytes),
        module_(workspace.gpu, source),
        kernel_(module_[kernel_name(layout_)]),
        weights_(workspace, layout_.weights, module_),
        grid_{.blocks = plan_.groups.front().task_count(),
              .threads = layout_.warpgroups * kWarpgroupWarps * kLanes,
              .shared_bytes = layout_.shared_bytes,
              .starts_early = true} {
    std::vector<int> row_tiles{0};
    for (const Range rows : plan_.groups.front().cuts[0]) row_tiles.push_back(static_cast<int>(rows.end()));
    arguments_.row_tiles = row_tiles_.upload<int>(row_tiles);
    arguments_.packed_weights = weights_.tiles();
    if (layout_.passes == 0) return;

    table_.emplace(workspace, plan_, routines_, weights_);
    apply_ = module_[routines_.kernel_name(plan_.groups.back().kernels.front())];
    std::vector<char*> parts(workspace.shapes.depth());
    for (const Kernel& kernel : plan_.graph.kernels) {
      if (const auto* apply = std::get_if<op::Apply>(&kernel.operation))
        parts[apply->layer] = table_->tensor(apply->parts).fragments;
    }
    arguments_.parts = parts_.upload<char*>(parts);
    arguments_.losses = allocate_losses(grid_.blocks * layout_.warpgroups * kWarpgroupWarps);
  }

  void load_weights() override { weights_.load(); }

  void launch(const Job& job) override {
    arguments_.job = job;
    if (table_) table_->set_job(job);
    for (arguments_.step = 0; arguments_.step < job.steps; ++arguments_.step) {
      workspace_.gpu.launch(kernel_, grid_, arguments_);
      if (table_) apply_gradients();
    }
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector notes{
        fmt::format("The streaming kernel runs it: {} blocks keep the weights in shared memory, and take {} "
                    "rows at a time.",
                    grid_.blocks, layout_.rows())};
    if (layout_.stage_bytes > 0)
      notes.emplace_back("The weights do not fit at once, so they pass through a layer at a time.");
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
  void apply_gradients() const {
    tiled::Arguments arguments = table_->arguments();
    arguments.first = plan_.groups[1].first_task;
    arguments.end = static_cast<int>(plan_.tasks.size());
    arguments.step = arguments_.step;
    const Grid grid{.blocks = arguments.end - arguments.first,
                    .threads = tiled::kThreads,
                    .shared_bytes = sizeof(tiled::SharedHeader),
                    .starts_early = true};
    workspace_.gpu.launch(apply_, grid, arguments);
  }

  Layout layout_;
  tiled::Routines routines_;
  Module module_;
  Handle kernel_;
  Handle apply_ = nullptr;
  PackedWeights weights_;
  Grid grid_;
  std::optional<tiled::TaskTable> table_;
  Arguments arguments_{};
  Buffer row_tiles_{workspace_.gpu};
  Buffer parts_{workspace_.gpu};
};

}  // namespace

Source source_for(const Plan& plan, const DenseChain& chain, const Layout& layout, const GpuProperties& gpu) {
  SourceText text("streaming");
  text.include("tiled");
  text.line("template <int> struct StreamedLayer;");
  for (int layer = 0; layer < chain.depth(); ++layer) describe_layer(text, layer, chain.links[layer], layout);
  text.line(
      "struct StreamingConfig {{\n  template <int L> using Layer = StreamedLayer<L>;\n  using Loss = {};",
      formula_type(chain.loss));
  text.line("  static constexpr int kPackedTiles = {}, kStageBytes = {};", layout.weights.tiles,
            layout.stage_bytes);
  text.line(
      "  static constexpr int kLayers = {}, kPasses = {}, kWarpgroups = {}, kBlocks = {}, kOnes = {};\n}};",
      chain.depth(), layout.passes, layout.warpgroups, layout.blocks, layout.ones);
  std::vector<std::string> kernels{kernel_name(layout)};
  tiled::Routines(plan, layout.precision, gpu.shared_bytes).write(text, kernels);
  return {std::move(text.text), std::move(kernels)};
}

std::unique_ptr<Program> make_program(const Layout& layout, const Workspace& workspace, Plan plan,
                                      const Source& source) {
  return std::make_unique<StreamingProgram>(workspace, std::move(plan), layout, source);
}

}  // namespace sprintnn::cuda::streaming
