#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

struct Layer {
  int units = 0;
  Activation activation = Activation::identity;
  float dropout = 0;  ///< Applied to the layer's outputs, in training only.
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

/// Hidden layers of one activation, then a linear output layer.
Network make_mlp(int inputs, std::span<const int> hidden, int outputs, Activation activation,
                 float dropout = 0);

std::vector<float> initial_parameters(const Network& network, std::uint64_t seed);

}  // namespace sprintnn
