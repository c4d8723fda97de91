#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/names.hpp"
#include "sprintnn/options.hpp"
#include "step/shapes.hpp"

namespace sprintnn {

constexpr int kMostLayers = 1000;
/// In one layer's output, for one row.
constexpr int kMostUnits = 1 << 24U;

/// Dense: output = dropout(activation(weights × normalized(input) + biases)) + input, as far as it is asked
/// for. The others slide a window over maps and come before every dense layer, the first of which flattens.
struct Layer {
  int units = 0;  ///< A convolution's channels; 0 for pooling.
  Activation activation = Activation::identity;
  float dropout = 0;  ///< Applied to the layer's outputs, in training only.
  bool normalize = false;
  bool residual = false;
  LayerKind kind = LayerKind::dense;
  Window window = {};

  [[nodiscard]] bool is_dense() const { return kind == LayerKind::dense; }
  [[nodiscard]] bool has_weights() const { return is_dense() || kind == LayerKind::convolution; }

  bool operator==(const Layer&) const = default;
};

struct Network {
  /// What the first layer reads: the embeddings' rows, and then the inputs of the `InputMap`.
  int inputs = 0;
  std::vector<Layer> layers;
  /// The shape of the inputs, if they are a picture.
  MapShape picture = {};
  /// Their tables follow the layers in the flat parameter vector, each as [categories][width].
  std::vector<Embedding> embeddings = {};

  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }
  [[nodiscard]] int outputs() const { return static_cast<int>(shape(depth() - 1).gives.size()); }
  [[nodiscard]] LayerShape shape(int layer) const;
  /// Where an embedding's table starts among the parameters, and its row among the inputs. One past the last
  /// embedding gives the end of each.
  [[nodiscard]] Index table_start(std::size_t embedding) const;
  [[nodiscard]] int embedded_inputs(std::size_t embedding) const;
  [[nodiscard]] int embedded_inputs() const { return embedded_inputs(embeddings.size()); }
  [[nodiscard]] Index parameter_count() const { return table_start(embeddings.size()); }
  /// Of one row's forward pass.
  [[nodiscard]] double multiply_adds() const;

  /// Adds a layer, or throws `OptionError` with the shapes that do not fit.
  void append(const Layer& layer);
};

/// Hidden layers like `style`, then a linear output layer. The features are never normalised or added.
Network make_mlp(int inputs, std::span<const int> hidden, int outputs, const Layer& style);

std::vector<float> initial_parameters(const Network& network, std::uint64_t seed);

}  // namespace sprintnn
