#include "backend/cuda/tangent/source.hpp"

#include <algorithm>

#include "backend/cuda/kernels/tangent/arguments.hpp"
#include "backend/cuda/paths/source_text.hpp"
#include "backend/cuda/tangent/pass_writer.hpp"

namespace sprintnn::cuda::tangents {
namespace {

/// What the driver keeps of shared memory for each block.
constexpr int kDriverBytes = 1024;

struct Placing {
  int points;
  bool parameters_on_chip;
  bool scratch_on_chip;
};

/// From the best to the one that always fits. 64 rows give each thread a block of sums in a layer of 64
/// units.
std::vector<Placing> placings_for(const TangentGraph& graph) {
  const int most = round_up(ceil_div(64, static_cast<int>(graph.streams.size())), kQuad);
  std::vector<Placing> placings;
  for (const bool parameters_on_chip : {true, false}) {
    for (int points = most; points >= (parameters_on_chip ? ceil_div(most, 2) : kQuad); points -= kQuad)
      placings.push_back({points, parameters_on_chip, true});
  }
  placings.push_back({most, false, false});
  return placings;
}

}  // namespace

RuleSource source_for(const ResidualRule& rule, const ParameterLayout& layout, bool in_float64,
                      const GpuProperties& gpu) {
  const Index value_bytes = in_float64 ? sizeof(double) : sizeof(float);
  const auto shared_bytes = [&](const Placing& placing) {
    return value_bytes * ((placing.parameters_on_chip ? std::ssize(layout.fixed) : 0) +
                          (placing.scratch_on_chip ? scratch_values(rule, layout, placing.points) : 0));
  };
  const std::vector<Placing> placings = placings_for(rule.graph);
  const Placing placing = *std::ranges::find_if(
      placings, [&](const Placing& one) { return shared_bytes(one) <= gpu.shared_bytes; });
  const Passes passes = write_passes(rule, layout, placing.points, in_float64);
  RuleSource result{.source = {},
                    .points = placing.points,
                    .shared_bytes = static_cast<int>(shared_bytes(placing)),
                    .scratch_bytes = placing.scratch_on_chip ? 0 : passes.scratch_values * value_bytes};
  // Float64 needs all the registers.
  if (!in_float64 && 2 * result.shared_bytes + kDriverBytes <= gpu.shared_bytes) result.blocks = 2;

  SourceText text("tangent");
  text.line("using namespace tangents;\nusing Number = {};\n{}struct Rule {{\nusing Real = Number;",
            in_float64 ? "double" : "float", passes.definitions);
  text.line("static constexpr int kPoints = {}, kStreams = {}, kInputs = {}, kColumns = {}, kResiduals = {};",
            placing.points, rule.graph.streams.size(), rule.graph.inputs(), rule.columns, rule.count());
  text.line(
      "static constexpr int kParameters = {}, kTableValues = {}, kPartValues = {}, kScratch = {}, kBlocks = "
      "{};",
      layout.fixed.size(), layout.learned_table_values, layout.learned.size(), passes.scratch_values,
      result.blocks);
  text.line("static constexpr bool kParametersOnChip = {}, kScratchOnChip = {}, kJacobian = {};",
            placing.parameters_on_chip, placing.scratch_on_chip, in_float64);
  text.line("static __forceinline__ void forward(const auto& tile) {{\n{}}}", passes.forward);
  text.line("static __forceinline__ void backward(const auto& tile) {{\n{}}}\n}};", passes.backward);
  result.source = {std::move(text.text), {"tangents::run_rule<Rule>"}};
  return result;
}

}  // namespace sprintnn::cuda::tangents
