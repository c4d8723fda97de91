#include "backend/cuda/tangent/second_order.hpp"

#include <algorithm>

namespace sprintnn::cuda::tangents {

SecondOrderPass::SecondOrderPass(const Gpu& gpu, const StepGraphs& network)
    : gpu_(gpu),
      rule_(network.directional_rule()),
      layout_(rule_.graph, InputScaling::none(rule_.graph.inputs()), 0),
      kernels_(gpu, layout_, std::array<const ResidualRule*, 1>{&rule_}, false) {
  parameters_.upload<float>(std::vector<float>(layout_.fixed.begin(), layout_.fixed.end()));
  moves_.upload<ParameterLayout::Move>(layout_.moves);
  std::vector<int> places(layout_.learned.size());
  std::ranges::transform(layout_.learned, places.begin(), &ParameterLayout::Move::flat);
  places_.upload<int>(places);
}

void SecondOrderPass::run(const LayerCall& call) {
  const auto moves = static_cast<int>(layout_.moves.size());
  gpu_.launch(kernels_.common()[kLayOutParameters], Grid::covering(std::max(moves, 1)), call.parameters,
              moves_.as<int>(), moves, parameters_.as<float>());
  Arguments<float> arguments{};
  arguments.parameters = parameters_.as<float>();
  arguments.table = call.parameters;
  arguments.rows = call.inputs;
  arguments.count = call.rows;
  arguments.weights = call.output_gradient;
  arguments.residuals = call.outputs;
  arguments.by_inputs = call.input_gradient;
  kernels_.run(rule_, arguments, true);
  Finish<float> finish{};
  finish.places = places_.as<int>();
  finish.results = finish.table_results = call.parameter_gradient;
  kernels_.finish(finish);
}

}  // namespace sprintnn::cuda::tangents
