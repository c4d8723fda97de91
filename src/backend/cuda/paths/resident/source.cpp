#include "backend/cuda/paths/resident/source.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/cuda/paths/path.hpp"
#include "backend/cuda/paths/source_text.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda::resident {
namespace {

class Writer : SourceText {
 public:
  Writer(const Plan& plan, const Layout& layout) : SourceText("resident"), plan_(plan), layout_(layout) {}

  std::string write() && {
    line("using namespace resident;");
    std::vector<std::string> chain;
    if (plan_.groups.size() > 1 && !may_gather_early()) chain.emplace_back("AwaitWeights");
    for (const KernelId id : plan_.groups.front().kernels) {
      const Kernel& kernel = plan_.graph.kernels[id];
      for (const Access& write : kernel.writes) describe_tensor(write.tensor);
      for (TensorId read = 0; read < std::ssize(layout_.tensors); ++read) {
        if (layout_.tensors[read].awaited_by == id) chain.push_back(routine("Await", read));
      }
      chain.push_back(describe_kernel(kernel));
    }
    describe_config(chain);
    line(R"(extern "C" __global__ void __launch_bounds__({}, 1))", kThreads);
    line("{}(const __grid_constant__ Arguments arguments) {{ run_resident<Config>(arguments); }}",
         kKernelName);
    return std::move(text);
  }

 private:
  /// Whether a block may start a step before the last one's weights are in. It then overwrites nothing in use
  /// only if the gathers lead straight to a product, and no other block of its team can still be reading the
  /// inputs that it is sent: the exchange of that product's result shows that they have all finished.
  [[nodiscard]] bool may_gather_early() const {
    const std::vector<Kernel>& kernels = plan_.graph.kernels;
    const auto first = std::ranges::find_if_not(kernels, is_one_of<op::GatherInputs, op::GatherTargets>);
    const auto* dense = std::get_if<op::Dense>(&first->operation);
    if (dense == nullptr || !plan_.graph.shapes.embeddings.empty()) return false;
    if (layout_.tensors[dense->input].barrier < 0) return true;
    return layout_.tensors[dense->output].barrier >= 0 &&
           std::none_of(first + 1, kernels.end(), [&](const Kernel& later) {
             return later.domain == Domain::rows &&
                    std::ranges::count(later.reads, dense->input, &Access::tensor) > 0;
           });
  }

  [[nodiscard]] std::string tensor(TensorId id) const {
    return id == kNoTensor ? "NoTensor" : plan_.graph.tensors[id].name + "_tensor";
  }

  /// A template's name with its arguments, in which numbers are tensors.
  template <class... Arguments>
  [[nodiscard]] std::string routine(const char* name, const Arguments&... arguments) const {
    const Overloaded spell{[&](TensorId id) { return tensor(id); },
                           [](const std::string& given) { return given; }};
    return fmt::format("{}<{}>", name, fmt::join(std::array{spell(arguments)...}, ", "));
  }

  void describe_tensor(TensorId id) {
    const TensorLayout& t = layout_.tensors[id];
    line("struct {} {{\n  static constexpr bool kWhole = {}, kForTables = {};", tensor(id), t.whole,
         t.for_tables);
    line("  static constexpr int kColumns = {}, kOperands = {}, kFragments = {}, kBits = {};",
         plan_.graph.tensors[id].columns, t.operands, t.fragments, t.bits);
    line("  static constexpr int kBarrier = {}, kPanel = {}, kOddShift = {};\n}};", t.barrier, t.panel,
         t.odd_shift);
  }

  /// Declares the struct that describes a `Dense` or an `Activate`, and returns its name.
  std::string describe_activation(const Kernel& kernel, const auto& operation, int stream) {
    line("struct {}_spec {{\n  using Input = {}; using Output = {}; using Slope = {};", kernel.name,
         tensor(operation.input), tensor(operation.output), tensor(operation.slope));
    line("  using Activation = {};", formula_type(operation.activation));
    line("  static constexpr int kStream = {};", stream);
    line("  static constexpr float kDropout = {:a}F;\n}};", operation.dropout);
    return kernel.name + "_spec";
  }

  /// Returns the type of the kernel's routine.
  std::string describe_kernel(const Kernel& kernel) {
    const std::vector<LayerLayout>& layers = layout_.weights.layers;
    return std::visit(
        Overloaded{
            [&](const op::Dense& o) {
              return routine("Dense", describe_activation(kernel, o, o.layer),
                             std::to_string(layers[o.layer].forward_tiles));
            },
            [&](const op::Activate& o) {
              return routine("Activate", describe_activation(kernel, o, o.stream));
            },
            [&](const op::CopyColumns& o) {
              return routine("CopyColumns", o.first.tensor, column_run_type(o.first), o.second.tensor,
                             column_run_type(o.second), o.result);
            },
            [&](const op::Constant& o) { return routine("Constant", std::to_string(o.offset), o.result); },
            [&](const op::DenseBackward& o) {
              return routine("DenseBackward", o.delta, o.slope, o.input_delta,
                             std::to_string(layers[o.layer].backward_tiles),
                             fmt::format("{:#x}U", std::bit_cast<unsigned>(o.gate)));
            },
            [&](const op::LossGradient& o) {
              return routine("LossGradient", formula_type(o.loss), o.outputs, o.targets, o.delta);
            },
            [&](const op::Combine& o) {
              return routine("Combine", formula_type(o.function), o.left, o.right, o.result);
            },
            [&](const op::Normalize& o) { return routine("Normalize", o.input, o.output); },
            [&](const op::NormalizeBackward& o) {
              return routine("NormalizeBackward", o.input, o.delta, o.input_delta);
            },
            [&](const op::GatherInputs& o) {
              return routine(kernel.reads.empty() ? "GatherInputs" : "GatherEmbedded", o.inputs);
            },
            [&](const op::GatherTargets& o) { return routine("GatherTargets", o.targets); },
            [&](const op::StoreOutputs& o) { return routine("StoreOutputs", o.outputs); },
            [&](const auto&) -> std::string { fail_unknown_kernel(kernel, PathKind::resident); }},
        kernel.operation);
  }

  void describe_config(const std::vector<std::string>& chain) {
    const auto* update = std::get_if<op::Update>(&plan_.graph.kernels.back().operation);
    line("struct Config {{\n  using Math = {};", formula_name(name_of(layout_.precision)));
    line("  using Rows = Chain<{}>;", fmt::join(chain, ", "));
    if (update != nullptr) line("  using Optimizer = {};", formula_type(update->optimizer));
    line("  static constexpr bool kTraining = {};", update != nullptr);
    line("  static constexpr int kTeam = {}, kWarps = {}, kExchanges = {}, kStateOffset = {};",
         plan_.groups.front().team, kComputeWarps, layout_.exchanges, layout_.state_offset);
    line("  static constexpr int kPatchTiles = {}, kInputDeltaTiles = {}, kScratchOffset = {};",
         layout_.patch_tiles, layout_.input_delta_tiles, layout_.scratch_offset);
    line("  static constexpr int kRingOffset = {}, kSlots = {}, kSlotBytes = {};\n}};", layout_.ring_offset,
         layout_.slots, layout_.slot_bytes);
  }

  const Plan& plan_;
  const Layout& layout_;
};

}  // namespace

Source source_for(const Plan& plan, const Layout& layout) {
  return {Writer(plan, layout).write(), {kKernelName, pack_kernel(layout.precision)}};
}

}  // namespace sprintnn::cuda::resident
