#include "backend/cuda/paths/resident/source.hpp"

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
    std::vector<bool> awaited(layout_.tensors.size());
    for (const KernelId id : plan_.groups.front().kernels) {
      const Kernel& kernel = plan_.graph.kernels[id];
      for (const Access& write : kernel.writes) describe_tensor(write.tensor);
      for (const Access& read : kernel.reads) {
        const TensorLayout& layout = layout_.tensors[read.tensor];
        if ((layout.operands >= 0 || layout.whole) && !awaited[read.tensor])
          chain.push_back(routine("Await", read.tensor));
        awaited[read.tensor] = true;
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
    line("struct {} {{\n  static constexpr bool kWhole = {};", tensor(id), t.whole);
    line("  static constexpr int kColumns = {}, kOperands = {}, kFragments = {};",
         plan_.graph.tensors[id].columns, t.operands, t.fragments);
    line("  static constexpr int kBarrier = {}, kPanel = {}, kOddShift = {};\n}};", t.barrier, t.panel,
         t.odd_shift);
  }

  /// Returns the type of the kernel's routine.
  std::string describe_kernel(const Kernel& kernel) {
    const std::vector<LayerLayout>& layers = layout_.weights.layers;
    return std::visit(
        Overloaded{[&](const op::Dense& o) {
                     line("struct {}_spec {{\n  using Input = {}; using Output = {}; using Slope = {};",
                          kernel.name, tensor(o.input), tensor(o.output), tensor(o.slope));
                     line("  using Activation = {};", formula_type(o.activation));
                     line("  static constexpr int kLayer = {}, kFirstTile = {};", o.layer,
                          layers[o.layer].forward_tiles);
                     line("  static constexpr float kDropout = {:a}F;\n}};", o.dropout);
                     return routine("Dense", kernel.name + "_spec");
                   },
                   [&](const op::DenseBackward& o) {
                     return routine("DenseBackward", o.delta, o.slope, o.input_delta,
                                    std::to_string(layers[o.layer].backward_tiles));
                   },
                   [&](const op::LossGradient& o) {
                     return routine("LossGradient", formula_type(o.loss), o.outputs, o.targets, o.delta);
                   },
                   [&](const op::Combine& o) {
                     return routine("Combine", fmt::format("{}", o.function == BinaryFunction::multiply),
                                    o.left, o.right, o.result);
                   },
                   [&](const op::Normalize& o) { return routine("Normalize", o.input, o.output); },
                   [&](const op::NormalizeBackward& o) {
                     return routine("NormalizeBackward", o.input, o.delta, o.input_delta);
                   },
                   [&](const op::GatherInputs& o) { return routine("GatherInputs", o.inputs); },
                   [&](const op::GatherTargets& o) { return routine("GatherTargets", o.targets); },
                   [&](const op::StoreOutputs& o) { return routine("StoreOutputs", o.outputs); },
                   [](const auto&) -> std::string { throw std::logic_error("a patch among the rows"); }},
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
