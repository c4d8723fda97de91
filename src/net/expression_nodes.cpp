#include "net/expression_nodes.hpp"

#include <map>

#include "core/fail.hpp"
#include "expr/fold.hpp"

namespace sprintnn {
namespace {

/// A constant gets a node only where it cannot be part of an affine function, and is `kNoNode` until then.
class ExpressionWriter {
 public:
  explicit ExpressionWriter(Network& network) : network_(network) {}

  NodeId write(const expr::Expr& part, const std::vector<NodeId>& nodes) {
    using enum BinaryFunction;
    using expr::Operator;
    const auto at = [&](int i) {
      return nodes[i] != kNoNode ? nodes[i] : affine(std::ranges::max(nodes), 0, part[i].value());
    };
    const auto holds = [&](int i) {
      return part[i].is_condition() ? at(i) : binary(greater, unary(Kind::abs, at(i)), affine(at(i), 0, 0));
    };
    const auto negation = [&](NodeId condition) { return affine(condition, -1, 1); };
    if (const std::optional<NodeId> shortcut = with_constant(part, nodes)) return *shortcut;
    static const std::map<Operator, BinaryFunction> kBinary{{Operator::add, add},
                                                            {Operator::subtract, subtract},
                                                            {Operator::multiply, multiply},
                                                            {Operator::divide, divide}};
    static const std::map<Operator, Kind> kUnary{{Operator::abs, Kind::abs},   {Operator::sqrt, Kind::sqrt},
                                                 {Operator::exp, Kind::exp},   {Operator::log, Kind::log},
                                                 {Operator::sin, Kind::sine},  {Operator::cos, Kind::cosine},
                                                 {Operator::tanh, Kind::tanh}, {Operator::erf, Kind::erf}};
    if (kUnary.contains(part.op())) return unary(kUnary.at(part.op()), at(0));
    if (part.op() == Operator::log1p) return unary(Kind::log, affine(at(0), 1, 1));
    if (part.op() == Operator::atan || part.op() == Operator::floor)
      fail<OptionError>("a form cannot hold atan, atan2 or floor; leave it out");
    // The nodes are numbered in the order of these statements, whatever order a call's arguments take.
    const bool is_logic = part.op() == Operator::both || part.op() == Operator::either;
    const NodeId a = is_logic || part.op() == Operator::select ? holds(0) : at(0);
    const NodeId b = is_logic ? holds(1) : at(1);
    if (kBinary.contains(part.op())) return binary(kBinary.at(part.op()), a, b);
    if (is_logic) return binary(part.op() == Operator::both ? multiply : maximum, a, b);
    if (part.op() == Operator::power) return unary(Kind::exp, binary(multiply, unary(Kind::log, a), b));
    if (part.op() == Operator::less) return binary(greater, b, a);
    if (part.op() == Operator::at_most) return negation(binary(greater, a, b));
    if (part.op() == Operator::equal) fail<OptionError>("it must be a value, with no = in it");
    const NodeId otherwise = at(2);
    const NodeId if_not = binary(multiply, negation(a), otherwise);
    return binary(add, binary(multiply, a, b), if_not);
  }

 private:
  using Kind = UnaryFunction::Kind;

  std::optional<NodeId> with_constant(const expr::Expr& part, const std::vector<NodeId>& nodes) {
    if (nodes.size() != 2 || std::ranges::min(nodes) != kNoNode) return std::nullopt;
    const bool on_left = nodes[0] == kNoNode;
    const double constant = part[on_left ? 0 : 1].value();
    const NodeId other = std::ranges::max(nodes);
    switch (part.op()) {
      case expr::Operator::add:
        return affine(other, 1, constant);
      case expr::Operator::subtract:
        return on_left ? affine(other, -1, constant) : affine(other, 1, -constant);
      case expr::Operator::multiply:
        return affine(other, constant, 0);
      case expr::Operator::divide:
        return on_left ? affine(unary(Kind::reciprocal, other), constant, 0) : affine(other, 1 / constant, 0);
      default:
        return std::nullopt;
    }
  }

  NodeId unary(const UnaryFunction& function, NodeId operand) {
    return network_.add(node::Activate{function}, {operand});
  }
  NodeId affine(NodeId operand, double scale, double shift) {
    return unary({Kind::affine, {static_cast<float>(scale), static_cast<float>(shift)}}, operand);
  }
  NodeId binary(BinaryFunction function, NodeId left, NodeId right) {
    return network_.add(node::Combine{function}, {left, right});
  }

  Network& network_;
};

}  // namespace

NodeId add_expression(Network& network, const expr::Expr& expression,
                      const std::function<NodeId(int)>& variable) {
  ExpressionWriter writer(network);
  std::map<int, NodeId> variables;
  for (const int index : variables_of(expression)) variables[index] = variable(index);
  return expr::Fold<NodeId>([&](const expr::Expr& part, const std::vector<NodeId>& operands) {
    if (part.op() == expr::Operator::variable) return variables.at(part.index());
    return part.is_constant() ? kNoNode : writer.write(part, operands);
  })(expression);
}

}  // namespace sprintnn
