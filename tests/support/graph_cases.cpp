#include "support/graph_cases.hpp"

#include "net/layer_list.hpp"

namespace sprintnn::test {
namespace {

/// Adds a value of the shape that `x` and `y` share. What is not finite at 0 gets positive operands, so only
/// the padding meets that.
void add_arithmetic(Network& network, NodeId x, NodeId y) {
  using enum BinaryFunction;
  using Kind = UnaryFunction::Kind;
  const auto unary = [&](const UnaryFunction& function, NodeId operand) {
    return network.add(node::Activate{function}, {operand});
  };
  const auto binary = [&](BinaryFunction function, NodeId left, NodeId right) {
    return network.add(node::Combine{function}, {left, right});
  };
  const NodeId positive = unary({Kind::affine, {2, 1}}, unary(Kind::sigmoid, x));
  const NodeId constant = network.add(node::Constant{network.shape(x)}, {});
  NodeId sum = binary(divide, unary(Kind::erf, y), positive);
  sum = binary(subtract, sum, unary(Kind::log, positive));
  sum = binary(add, sum, binary(multiply, unary(Kind::sqrt, positive), constant));
  sum = binary(maximum, sum, unary({Kind::prelu, {-0.3F, 0}}, y));
  sum = binary(add, sum, binary(multiply, y, y));
  sum = binary(minimum, sum, unary(Kind::reciprocal, unary({Kind::affine, {0.2F, 0}}, positive)));
  sum = binary(add, unary({Kind::scaled_elu, {0.5F, 0.8F}}, sum), unary(Kind::cosine, x));
  binary(subtract, sum, unary(Kind::abs, x));
  network.append(node::Dropout{0.2F});
}

}  // namespace

void add_periodic_with_gaps(Network& network) {
  append_periodic(network, {.kept = 35, .first_number = 43, .numbers = 11, .waves = 3}, 0.2);
  append_items(network, {"dense:19", "tanh", "dense:3"}, "the case");
}

void add_arithmetic_on_rows(Network& network) {
  const NodeId both = network.append(node::Dense{45});
  const NodeId x = network.add(node::Slice{1, 21}, {both});
  add_arithmetic(network, x, network.add(node::Slice{19, 21}, {both}));
  network.add(node::Concatenate{}, {network.output(), both});
  network.append(node::Dense{3});
}

void add_arithmetic_on_maps(Network& network) {
  const MapShape picture{2, 5, 4};
  network.set_picture(picture);
  const NodeId pictures = network.append(node::Reshape{picture});
  const Window window{{.size = 2}, {.size = 2}};
  const NodeId x = network.add(node::Convolution{3, window}, {pictures});
  network.add(node::Convolution{5, window}, {pictures});
  network.append(node::Slice{12, 36});
  add_arithmetic(network, x, network.append(node::Reshape{{3, 4, 3}}));
  network.append(node::Convolution{4, window});
  network.append(node::Dense{3});
}

}  // namespace sprintnn::test
