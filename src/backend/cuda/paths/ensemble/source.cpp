#include "backend/cuda/paths/ensemble/source.hpp"

#include "backend/cuda/paths/source_text.hpp"

namespace sprintnn::cuda::ensemble {

Source source_for(const Layout& layout, bool drops) {
  SourceText source("ensemble");
  std::vector<std::string> names;
  for (const LayerPlaces& layer : layout.layers) {
    const std::size_t index = names.size();
    source.line("struct {} {{", names.emplace_back(fmt::format("Layer{}", index)));
    source.line("  using Activation = {};", formula_type(layout.chain.links[index].activation));
    source.line("  using Cover = WarpGrid<{}, {}, {}>;", layer.cover.warps_down, layer.cover.down,
                layer.cover.across);
    source.line(
        "  static constexpr int kIndex = {}, kInputs = {}, kOutputs = {}, kForward = {}, kBackward = {};",
        index, layer.weights.inputs, layer.weights.outputs, layer.weights.forward_tiles,
        layer.weights.backward_tiles);
    source.line("  static constexpr int kInput = {}, kDelta = {}, kSlopes = {};", layer.input, layer.delta,
                layer.slopes);
    source.line("  static constexpr int kInputPanel = {}, kDeltaPanel = {};\n}};", layer.input_panel,
                layer.delta_panel);
  }
  source.line("struct Config {{\n  using Math = {};", formula_name(name_of(layout.precision)));
  source.line("  using Loss = {};\n  using Optimizer = {};", formula_type(layout.chain.loss),
              formula_type(layout.chain.optimizer));
  source.line("  template <bool Training> using RowPass = ensemble::Rows<Config, Training, {}>;",
              fmt::join(names, ", "));
  source.line("  static constexpr int kWarps = {}, kRowTiles = {}, kStateOffset = {}, kQuarters = {};",
              kPatchWarps, layout.row_tiles_each, layout.state_offset, layout.kept_quarters);
  source.line("  static constexpr int kRowBlocks = {}, kBatchTiles = {}, kPanels = {}, kChunks = {};",
              layout.row_blocks, layout.batch_tiles, layout.panels, layout.chunks);
  source.line("  static constexpr bool kDrops = {}, kSpills = {}, kOutgrowsCache = {};", drops,
              layout.spilled_quarters > 0, layout.outgrows_cache);
  source.line("  static constexpr int kRingOffset = {}, kSlots = {}, kSlotBytes = {};\n}};",
              layout.ring_offset, layout.slots, layout.slot_bytes);
  return {std::move(source.text), {kListKernel, kTrainKernel, kPredictKernel}};
}

}  // namespace sprintnn::cuda::ensemble
