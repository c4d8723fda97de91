// Small least-squares fits, for every back end.
#pragma once

#include <deque>

#include "devices/devices.hpp"
#include "net/network_spec.hpp"
#include "support/cases.hpp"

namespace sprintnn::test {

using Doubles = std::vector<double>;

inline Doubles random_doubles(std::size_t count, unsigned key) {
  Doubles values(count);
  for (unsigned i = 0; i < count; ++i) values[i] = random_symmetric(key, i);
  return values;
}

/// Between them they have every smooth layer and encoding.
inline const std::vector<std::string> kSmoothNetworks{
    "dense:9,tanh,dense:3,silu",
    "dense:3,gelu,dense:3,mish,dense:2,softplus",
    "dense:3,sine:omega=2,dense:3,sigmoid,dense:2,exp",
    "fourier:2:sigma=0.5,dense:3,gelu-tanh",
    "dense:4,scaled-tanh,residual(layernorm,dense:4,tanh),skip(dense:2,sine)",
    "periodic:2,dense:5,z*atan(z)",
    "hashgrid:levels=3:log2=4:base=2:growth=1.7:blend=smoothstep,dense:5,tanh"};

/// Two inputs, two outputs, one unknown, and rows with one more column.
struct SmallFit {
  explicit SmallFit(const std::string& layers) : network(build_network(layers, Network(2), 2, 2)) {}

  const ResidualRule& rule_of(std::span<const expr::Expr> residuals) {
    return rules.emplace_back(network, 3, symbols, residuals);
  }

  /// Two residuals that use every kind of symbol.
  const ResidualRule& mixed_rule() {
    const expr::Expr unknown = symbols.variable({Symbol::Kind::unknown, 0});
    return rule_of(std::array{symbols.output(0, {1}) + symbols.output(1) * symbols.output(0, {0}) -
                                  unknown * symbols.output(0, {0, 0}),
                              sin(symbols.output(1, {0, 1})) - symbols.column(2) * unknown * unknown});
  }

  /// For all the rules so far. A few of `random_doubles` lie outside a grid's box.
  [[nodiscard]] FitSpec spec() const {
    const std::vector<float> parameters =
        network.grid() != nullptr ? busy_parameters(network, 3) : initial_parameters(network, 3);
    FitSpec spec{{parameters.begin(), parameters.end()}, {{-0.875, -0.5}, {0.5625, 0.625}}, {}, 0, 1};
    for (const ResidualRule& rule : rules) spec.rules.push_back(&rule);
    return spec;
  }

  static Doubles point_of(const LeastSquares& fit) {
    Doubles point = fit.first_point();
    point.back() = 0.3;
    return point;
  }

  Network network;
  SymbolTable symbols;
  std::deque<ResidualRule> rules;
};

}  // namespace sprintnn::test
