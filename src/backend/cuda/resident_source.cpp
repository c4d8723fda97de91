#include "backend/cuda/resident_source.hpp"

#include <fmt/format.h>

#include "core/overloaded.hpp"
#include "graph/names.hpp"

namespace sprintnn::cuda {
namespace {

class Writer {
 public:
  Writer(const Plan& plan, const ResidentLayout& layout) : plan_(plan), layout_(layout) {}

  std::string write() && {
    text_ = "#include \"backend/cuda/kernels/resident.cuh\"\nusing namespace sprintnn::cuda;\n";
    for (TensorId id = 0; id < std::ssize(plan_.graph.tensors); ++id) {
      if (!plan_.graph.tensors[id].persistent) describe_tensor(id);
    }
    std::vector<std::string> chain;
    for (const KernelId id : plan_.stages.front().kernels)
      chain.push_back(describe_kernel(plan_.graph.kernels[id]));
    describe_config(chain);
    line(R"(extern "C" __global__ void __launch_bounds__({}, 1))", kResidentThreads);
    line(
        "resident(const __grid_constant__ ResidentArguments arguments) {{ run_resident<Config>(arguments); "
        "}}");
    line(R"(extern "C" __global__ void pack(LayerLayout layer, const float* weights, char* packed) {{)");
    line("  pack_weights<Config::Math>(layer, weights, packed);\n}}");
    return std::move(text_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  [[nodiscard]] std::string tensor(TensorId id) const {
    return id == kNoTensor ? "NoTensor" : plan_.graph.tensors[id].name + "_tensor";
  }

  void describe_tensor(TensorId id) {
    const TensorLayout& t = layout_.tensors[id];
    line("struct {} {{", tensor(id));
    line("  static constexpr bool kOperand = {}, kWhole = {};", t.operand, t.whole);
    line(
        "  static constexpr int kColumns = {}, kOffset = {}, kBarrier = {}, kStrip = {}, kOddShift = "
        "{};\n}};",
        plan_.graph.tensors[id].columns, t.offset, t.barrier, t.strip, t.odd_shift);
  }

  /// Returns the type of the kernel's tile routine.
  std::string describe_kernel(const Kernel& kernel) {
    const std::string spec = kernel.name + "_spec";
    const auto dense = [&](const op::Dense& o) {
      line("struct {} {{\n  using Input = {}; using Output = {}; using Slope = {};", spec, tensor(o.input),
           tensor(o.output), tensor(o.slope));
      line("  using Activation = formula::{};", formula_name(name_of(o.activation)));
      line("  static constexpr int kLayer = {}, kFirstTile = {};", o.layer,
           layout_.layers[o.layer].forward_tiles);
      line("  static constexpr float kDropout = {:a}F;\n}};", o.dropout);
      return fmt::format("Dense<{}>", spec);
    };
    const auto loss = [&](const op::LossGradient& o) {
      line("struct {} {{\n  using Outputs = {}; using Targets = {}; using Delta = {};", spec,
           tensor(o.outputs), tensor(o.targets), tensor(o.delta));
      line("  using Loss = formula::{};\n}};", formula_name(name_of(o.loss)));
      return fmt::format("LossGradient<{}>", spec);
    };
    const auto backward = [&](const op::DenseBackward& o) {
      line("struct {} {{\n  using Delta = {}; using Slope = {}; using InputDelta = {};", spec,
           tensor(o.delta), tensor(o.slope), tensor(o.input_delta));
      line("  static constexpr int kFirstTile = {};\n}};", layout_.layers[o.layer].backward_tiles);
      return fmt::format("DenseBackward<{}>", spec);
    };
    return std::visit(
        Overloaded{
            dense, loss, backward,
            [&](const op::GatherInputs& o) { return fmt::format("GatherInputs<{}>", tensor(o.inputs)); },
            [&](const op::GatherTargets& o) { return fmt::format("GatherTargets<{}>", tensor(o.targets)); },
            [&](const op::StoreOutputs& o) { return fmt::format("StoreOutputs<{}>", tensor(o.outputs)); },
            [](const op::Update&) -> std::string { throw std::logic_error("an update among the rows"); }},
        kernel.operation);
  }

  void describe_config(const std::vector<std::string>& chain) {
    const auto* update = std::get_if<op::Update>(&plan_.graph.kernels.back().operation);
    line("struct Config {{\n  using Math = {};", formula_name(name_of(layout_.precision)));
    line("  using Rows = Chain<{}>;", fmt::join(chain, ", "));
    if (update != nullptr) line("  using Optimizer = formula::{};", formula_name(name_of(update->optimizer)));
    line("  static constexpr bool kTraining = {};", update != nullptr);
    line("  static constexpr int kTeam = {}, kWarps = {}, kExchanges = {}, kStateOffset = {};", layout_.team,
         kComputeWarps, layout_.exchanges, layout_.state_offset);
    line("  static constexpr int kRingOffset = {}, kSlots = {}, kSlotBytes = {};\n}};", layout_.ring_offset,
         layout_.slots, layout_.slot_bytes);
  }

  const Plan& plan_;
  const ResidentLayout& layout_;
  std::string text_;
};

}  // namespace

Source resident_source(const Plan& plan, const ResidentLayout& layout) {
  return {Writer(plan, layout).write(), {"resident", "pack"}};
}

}  // namespace sprintnn::cuda
