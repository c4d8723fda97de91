#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

/// output = dropout(activation(weights × normalized(input) + biases)) + input, as far as it is asked for.
struct Layer {
  int units = 0;
  Activation activation = Activation::identity;
  float dropout = 0;  ///< Applied to the layer's outputs, in training only.
  bool normalize = false;
  bool residual = false;
};

/// Where a layer sits in the flat parameter vector: its weights as [outputs][inputs], then its biases.
struct LayerShape {
  int inputs = 0;
  int outputs = 0;
  Index weights = 0;
  Index biases = 0;
};

struct Network {
  int inputs = 0;
  std::vector<Layer> layers;

  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }
  [[nodiscard]] int outputs() const { return layers.back().units; }
  [[nodiscard]] LayerShape shape(int layer) const;
  [[nodiscard]] Index parameter_count() const;
};

/// Hidden layers like `style`, then a linear output layer. The features are never normalised or added.
Network make_mlp(int inputs, std::span<const int> hidden, int outputs, const Layer& style);

std::vector<float> initial_parameters(const Network& network, std::uint64_t seed);

}  // namespace sprintnn
