#include "backend/reference/formulas.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace sprintnn::reference {
namespace {

double sigmoid(double z) { return 1 / (1 + std::exp(-z)); }

double softplus(double z) { return z > 0 ? z + std::log1p(std::exp(-z)) : std::log1p(std::exp(z)); }

double softmax_cross_entropy(std::span<const double> outputs, std::span<const double> targets,
                             std::span<double> slopes) {
  const double largest = std::ranges::max(outputs);
  double sum = 0;
  for (const double output : outputs) sum += std::exp(output - largest);
  double loss = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    loss += targets[i] * (std::log(sum) + largest - outputs[i]);
    slopes[i] = std::exp(outputs[i] - largest) / sum - targets[i];
  }
  return loss;
}

Sloped output_loss(Loss loss, double output, double target) {
  const double error = output - target;
  const double sign = error == 0 ? 0 : std::copysign(1.0, error);
  switch (loss) {
    case Loss::binary_cross_entropy:
      return {target * softplus(-output) + (1 - target) * softplus(output), sigmoid(output) - target};
    case Loss::squared:
      return {error * error, 2 * error};
    case Loss::absolute:
      return {std::abs(error), sign};
    case Loss::huber:
      return std::abs(error) <= 1 ? Sloped{error * error / 2, error} : Sloped{std::abs(error) - 0.5, sign};
    case Loss::automatic:
    case Loss::cross_entropy:
      break;
  }
  throw std::logic_error("not a loss of one output");
}

}  // namespace

Sloped activate(Activation activation, double z) {
  switch (activation) {
    case Activation::identity:
      return {z, 1};
    case Activation::relu:
      return z <= 0 ? Sloped{0, 0} : Sloped{z, 1};
    case Activation::leaky_relu:
      return z <= 0 ? Sloped{0.01 * z, 0.01} : Sloped{z, 1};
    case Activation::tanh:
      return {std::tanh(z), 1 / std::pow(std::cosh(z), 2)};
    case Activation::scaled_tanh:
      return {1.7159 * std::tanh(2 * z / 3), 1.7159 * 2 / 3 / std::pow(std::cosh(2 * z / 3), 2)};
    case Activation::sigmoid:
      return {sigmoid(z), sigmoid(z) * sigmoid(-z)};
    case Activation::gelu: {
      const double distribution = std::erfc(-z / std::numbers::sqrt2) / 2;
      return {z * distribution, distribution + z * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi)};
    }
    case Activation::silu:
      return {z * sigmoid(z), sigmoid(z) * (1 + z * sigmoid(-z))};
    case Activation::softplus:
      return {softplus(z), sigmoid(z)};
    case Activation::sine:
      return {std::sin(z), std::cos(z)};
  }
  throw std::logic_error("unknown activation");
}

double row_loss(Loss loss, std::span<const double> outputs, std::span<const double> targets,
                std::span<double> slopes) {
  if (loss == Loss::cross_entropy) return softmax_cross_entropy(outputs, targets, slopes);
  const auto count = static_cast<double>(outputs.size());
  double sum = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Sloped term = output_loss(loss, outputs[i], targets[i]);
    sum += term.value;
    slopes[i] = term.slope / count;
  }
  return sum / count;
}

Parameter advance(Optimizer optimizer, Parameter parameter, double gradient, const StepValues& step) {
  auto [weight, first, second] = parameter;
  gradient += step.penalty * weight;
  weight -= step.shrink * weight;
  if (optimizer == Optimizer::sgd) {
    first = step.first_decay * first + gradient;
    return {weight - step.rate * first, first, second};
  }
  first += (1.0 - step.first_decay) * (gradient - first);
  second += (1.0 - step.second_decay) * (gradient * gradient - second);
  return {weight - step.rate * first / (std::sqrt(step.second_scale * second) + step.epsilon), first, second};
}

}  // namespace sprintnn::reference
