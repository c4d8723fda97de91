// A network is a graph of nodes with a table of parameters.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/embedding.hpp"
#include "core/update_rule.hpp"
#include "net/nodes.hpp"

namespace sprintnn {

constexpr int kMostLayers = 1000;
constexpr int kMostNodes = 8 * kMostLayers;

/// What the nodes of a network and those of its backward pass share.
struct NodeBase {
  std::vector<NodeId> operands;
  Shape shape;

  bool operator==(const NodeBase&) const = default;
};

struct Node : NodeBase {
  NodeOp op;
  /// Periodic, dense, convolution and pooling nodes are layers, numbered in their order. -1 for any other.
  int layer = -1;
  /// Its place in the table, or -1. A layer's biases follow its weights there.
  int parameter = -1;

  /// Null unless it is of that kind.
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
  [[nodiscard]] bool slides_a_window() const { return as<node::Convolution>() || as<node::Pool>(); }
  [[nodiscard]] bool has_weights() const { return layer >= 0 && parameter >= 0; }
  [[nodiscard]] bool learns() const { return has_weights() || as<node::HashGrid>(); }

  bool operator==(const Node&) const = default;
};

/// Uniform within ±`bound`, from the draws of one random stream that start at `first_draw`. For a
/// periodic layer's weights, `bound` is the deviation of the frequencies.
struct Initialization {
  /// The other two are for Fourier features. Their `frequencies` are normal, with the deviation `bound`, and
  /// the second half repeats the first. Their `phases` turn the second half of the sines into cosines.
  enum class Kind { uniform, frequencies, phases };

  float bound = 0;
  int stream = 0;
  Index first_draw = 0;
  Kind kind = Kind::uniform;
};

/// A part of the flat parameter vector.
struct Parameter {
  /// In a model file: "layers.2.weight", "layers.2.bias", "constants.0.value", "grids.0.weight" or
  /// "embeddings.0.weight".
  std::string name;
  std::vector<Index> shape;
  Index offset = 0;
  Index count = 0;
  Initialization initialization = {};
  UpdateRule update = {};

  [[nodiscard]] bool learns() const { return update.rate_factor > 0 && !name.starts_with("constants"); }

  /// The initialisation does not count: it has done its work before a model is saved, so files leave it out.
  bool operator==(const Parameter& other) const {
    return name == other.name && shape == other.shape && offset == other.offset && update == other.update;
  }
};

class Network {
 public:
  static constexpr NodeId kInput = 0;

  /// `inputs` counts the embeddings' rows, which come first, and the inputs of the `InputMap`.
  explicit Network(int inputs = 0, std::vector<Embedding> embeddings = {});

  /// Adds a node that reads earlier ones, with its parameters. Throws `OptionError` if it does not fit.
  NodeId add(const NodeOp& op, std::vector<NodeId> operands);
  /// Adds a node that reads the output so far.
  NodeId append(const NodeOp& op) { return add(op, {output()}); }
  /// Records that the inputs are a picture. A node that needs maps still reads them through a `Reshape`.
  void set_picture(const MapShape& picture) { picture_ = picture; }
  /// Throws `OptionError` for a factor that is negative or not finite, or for a constant.
  void set_update_rule(int parameter, const UpdateRule& rule);
  /// Multiplies the starting values of a layer's weights and biases.
  void scale_initialization(NodeId layer, float factor);
  void set_initialization(int parameter, const Initialization& initialization) {
    parameters_.at(parameter).initialization = initialization;
  }
  /// Throws `OptionError` if the output does not depend on every node. A finished network must pass this.
  void check_connected() const;

  /// Each comes after its operands, and the last is the output.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] NodeId output() const { return static_cast<NodeId>(nodes_.size()) - 1; }
  [[nodiscard]] const Shape& shape(NodeId node) const { return nodes_[node].shape; }
  [[nodiscard]] int inputs() const { return static_cast<int>(shape(kInput).size); }
  [[nodiscard]] int outputs() const { return static_cast<int>(shape(output()).size); }
  [[nodiscard]] const MapShape& picture() const { return picture_; }
  /// The number of layers.
  [[nodiscard]] int depth() const { return depth_; }
  /// Whether any layer slides a window over maps.
  [[nodiscard]] bool has_windows() const;
  /// Of one row's forward pass. A grid counts as the products that would take as long.
  [[nodiscard]] double multiply_adds() const;
  /// Null unless it starts with a hash grid, whose table then starts the flat vector.
  [[nodiscard]] const GridShape* grid() const;

  [[nodiscard]] const std::vector<Embedding>& embeddings() const { return embeddings_; }
  [[nodiscard]] int embedded_inputs() const;

  /// In the order of the flat vector, which they cover: the nodes', and then the embeddings' tables.
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] std::span<const Parameter> tables() const {
    return std::span(parameters_).last(embeddings_.size());
  }
  [[nodiscard]] Index first_table() const {
    return tables().empty() ? parameter_count() : tables()[0].offset;
  }
  [[nodiscard]] Index parameter_count() const {
    return parameters_.empty() ? 0 : parameters_.back().offset + parameters_.back().count;
  }

  bool operator==(const Network&) const = default;

 private:
  void add_weights_and_biases(Node& node, std::vector<Index> weight_shape);
  void add_periodic_parameters(Node& node, const PeriodicColumns& columns);
  void add_grid_table(Node& node, const GridShape& grid);
  int add_parameter(Parameter parameter);
  void place_tables(Index first);

  std::vector<Node> nodes_;
  std::vector<Parameter> parameters_;
  std::vector<Embedding> embeddings_;
  MapShape picture_;
  int depth_ = 0;
  int constants_ = 0;
};

std::vector<float> initial_parameters(const Network& network, std::uint64_t seed);

}  // namespace sprintnn
