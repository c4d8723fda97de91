#include "graph/network.hpp"

#include <cmath>

#include "core/random.hpp"

namespace sprintnn {

LayerShape Network::shape(int layer) const {
  LayerShape shape{.outputs = inputs};
  Index next = 0;
  for (int i = 0; i <= layer; ++i) {
    shape = {.inputs = shape.outputs, .outputs = layers[i].units, .weights = next};
    shape.biases = next + Index{shape.inputs} * shape.outputs;
    next = shape.biases + shape.outputs;
  }
  return shape;
}

Index Network::parameter_count() const { return shape(depth() - 1).biases + outputs(); }

Network make_mlp(int inputs, std::span<const int> hidden, int outputs, const Layer& style) {
  Network network{.inputs = inputs, .layers = {}};
  for (std::size_t i = 0; i < hidden.size(); ++i) {
    network.layers.push_back({hidden[i], style.activation, style.dropout, style.normalize && i > 0,
                              style.residual && i > 0 && hidden[i] == hidden[i - 1]});
  }
  network.layers.push_back({.units = outputs, .normalize = style.normalize && !hidden.empty()});
  return network;
}

std::vector<float> initial_parameters(const Network& network, std::uint64_t seed) {
  std::vector<float> parameters(network.parameter_count());
  for (int layer = 0; layer < network.depth(); ++layer) {
    const LayerShape shape = network.shape(layer);
    const unsigned key = random_key(seed, Stream::initial_weights, layer);
    const float bound = 1 / std::sqrt(static_cast<float>(shape.inputs));
    // Weights of variance 1 / inputs keep the signal's scale through the layers. Random biases spread the
    // units' bends over the inputs, which matters where there are only one or two of those.
    for (Index i = shape.weights; i < shape.biases + shape.outputs; ++i) {
      const float scale = i < shape.biases ? std::sqrt(3.0F) * bound : bound;
      parameters[i] = scale * random_symmetric(key, static_cast<unsigned>(i - shape.weights));
    }
  }
  return parameters;
}

}  // namespace sprintnn
