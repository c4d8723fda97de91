// A product in bfloat16 rounds both of its factors and sums in float32. The roundings are independent, so
// each adds the same variance to the relative error of a result, however many terms its sum has.
#include "support/tolerances.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sprintnn::test {
namespace {

/// Rounding to 8 significant bits errs by up to 2^-8 of a number. This is the root mean square of that error,
/// over numbers that are spread evenly in their logarithm.
constexpr double kRounding = 0.425 / 256;

/// How far above its expected size an error may lie. The outputs are many, and so vary less than a gradient.
constexpr double kOutputMargin = 2.25;
constexpr double kGradientMargin = 3;

double error_after(int products) { return kRounding * std::sqrt(2 * std::max(1, products)); }

/// A value with this relative error has the wrong sign this often.
double share_of_wrong_signs(double error) { return error / std::numbers::pi; }

/// Where a rare event is expected in a share of `count` trials, the share that it stays below: twice the
/// expected one, and two events more.
double most_events(double share, double count) { return 2 * share + 2 / count; }

double root_mean_square(const Parameter& parameter, std::span<const float> values) {
  double sum = 0;
  for (const double value : values.subspan(parameter.offset, parameter.count)) sum += value * value;
  return std::sqrt(sum / static_cast<double>(parameter.count));
}

}  // namespace

Tolerances::Tolerances(const Problem& problem, Precision precision)
    : problem_(problem), bf16_(precision == Precision::bf16) {}

double Tolerances::outputs() const {
  return bf16_ ? kOutputMargin * error_after(problem_.network.depth()) : 1e-5;
}

/// The variance that kinks add, from this node on. A value on the wrong side of a kink gets a wholly wrong
/// slope, and only about half of all values pass a gradient on.
double Tolerances::flipped_slopes(NodeId first_node) const {
  const Network& network = problem_.network;
  const auto rows = static_cast<double>(std::min(problem_.training.batch, problem_.rows.count));
  const auto of_kink = [&](int products, Index values) {
    return 2 * most_events(share_of_wrong_signs(error_after(products)), rows * static_cast<double>(values));
  };
  double variance = loss_has_kink(problem_.training.loss) ? of_kink(network.depth(), network.outputs()) : 0;
  int products = 0;
  for (NodeId id = 0; id <= network.output(); ++id) {
    const Node& node = network.nodes()[id];
    if (node.layer >= 0) ++products;
    if (id >= first_node && has_kink(node)) variance += of_kink(products, node.shape.size);
  }
  return variance;
}

double Tolerances::input_gradient() const {
  if (!bf16_) return 1e-4;
  return std::hypot(kGradientMargin * error_after(2 * problem_.network.depth()),
                    std::sqrt(flipped_slopes(0)));
}

double Tolerances::gradient(const Parameter& parameter, std::span<const float> expected) const {
  if (!bf16_) return 1e-4;
  const Network& network = problem_.network;
  const auto index =
      static_cast<int>(std::ranges::find(network.parameters(), parameter) - network.parameters().begin());
  const auto layer = std::ranges::find_if(network.nodes(), [&](const Node& node) {
    return node.has_weights() && (node.parameter == index || node.parameter + 1 == index);
  });
  const bool is_of_layer = layer != network.nodes().end();
  // A gradient has been through the products forward and backward.
  double rounding = kGradientMargin * error_after(2 * network.depth());
  if (is_of_layer && layer->parameter != index) {
    // A bias is a weight whose input is 1, and errs by as much as its layer's weights do. But biases are few,
    // so their gradients may all happen to cancel.
    const double own = root_mean_square(parameter, expected);
    if (own > 0)
      rounding *= std::max(1.0, root_mean_square(network.parameters()[layer->parameter], expected) / own);
  }
  const auto first_node = static_cast<NodeId>(is_of_layer ? layer - network.nodes().begin() : 0);
  return std::sqrt(rounding * rounding + flipped_slopes(first_node));
}

double Tolerances::movement(const Parameter& parameter, std::span<const float> expected, Index steps) const {
  // A movement is a small difference of float32 weights.
  if (!bf16_) return 2e-3;
  const double error = gradient(parameter, expected);
  if (!is_adam(problem_.training.optimizer)) return error;
  // Adam's first step follows the gradient's sign, and so errs by twice its size where that is wrong. The
  // steps then add up like a random walk.
  const double wrong_signs = most_events(share_of_wrong_signs(error / kGradientMargin),
                                         static_cast<double>(parameter.count * steps));
  return std::sqrt(error * error + 4 * wrong_signs / static_cast<double>(steps));
}

}  // namespace sprintnn::test
