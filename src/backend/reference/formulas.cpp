#include "backend/reference/formulas.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace sprintnn::reference {
namespace {

double sigmoid(double z) { return 1 / (1 + std::exp(-z)); }

double softplus(double z) { return z > 0 ? z + std::log1p(std::exp(-z)) : std::log1p(std::exp(z)); }

double sign_of(double z) { return z == 0 ? 0 : std::copysign(1.0, z); }

Sloped scaled_elu(double z, double below, double above) {
  return z <= 0 ? Sloped{below * std::expm1(z), below * std::exp(z)} : Sloped{above * z, above};
}

Sloped gelu_tanh(double z) {
  const double factor = std::sqrt(2 / std::numbers::pi);
  const double inner = factor * (z + 0.044715 * z * z * z);
  const double gate = (1 + std::tanh(inner)) / 2;
  return {z * gate, gate + z * factor * (1 + 3 * 0.044715 * z * z) / (2 * std::pow(std::cosh(inner), 2))};
}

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

Sloped tweedie_deviance(double power, double log_mean, double target) {
  const double mean = std::exp(log_mean);
  const double slope = 2 * (mean - target) * std::pow(mean, 1 - power);
  if (power == 1) return {2 * ((target == 0 ? 0 : target * std::log(target / mean)) - target + mean), slope};
  if (power == 2) return {2 * (std::log(mean / target) + target / mean - 1), slope};
  return {2 * (std::pow(target, 2 - power) / ((1 - power) * (2 - power)) -
               target * std::pow(mean, 1 - power) / (1 - power) + std::pow(mean, 2 - power) / (2 - power)),
          slope};
}

Sloped as_sloped(const std::vector<double>& results) { return {results[0], results[1]}; }

}  // namespace

Sloped activate(const UnaryFunction& function, double z) {
  using Kind = UnaryFunction::Kind;
  const auto [a, b] = function.arguments;
  switch (function.kind) {
    case Kind::expression:
      return as_sloped(function.user->program.run({&z, 1}));
    case Kind::identity:
      return {z, 1};
    case Kind::relu:
      return z <= 0 ? Sloped{0, 0} : Sloped{z, 1};
    case Kind::leaky_relu:
      return z <= 0 ? Sloped{0.01 * z, 0.01} : Sloped{z, 1};
    case Kind::tanh:
      return {std::tanh(z), 1 / std::pow(std::cosh(z), 2)};
    case Kind::scaled_tanh:
      return {1.7159 * std::tanh(2 * z / 3), 1.7159 * 2 / 3 / std::pow(std::cosh(2 * z / 3), 2)};
    case Kind::sigmoid:
      return {sigmoid(z), sigmoid(z) * sigmoid(-z)};
    case Kind::gelu: {
      const double distribution = std::erfc(-z / std::numbers::sqrt2) / 2;
      return {z * distribution, distribution + z * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi)};
    }
    case Kind::silu:
      return {z * sigmoid(z), sigmoid(z) * (1 + z * sigmoid(-z))};
    case Kind::softplus:
      return {softplus(z), sigmoid(z)};
    case Kind::sine:
      return {std::sin(z), std::cos(z)};
    case Kind::elu:
      return scaled_elu(z, 1, 1);
    case Kind::selu:
      return scaled_elu(z, 1.0507009873554805 * 1.6732632423543772, 1.0507009873554805);
    case Kind::mish:
      return {z * std::tanh(softplus(z)),
              std::tanh(softplus(z)) + z * sigmoid(z) / std::pow(std::cosh(softplus(z)), 2)};
    case Kind::hardswish:
      return z <= -3 ? Sloped{0, 0} : z >= 3 ? Sloped{z, 1} : Sloped{z * (z + 3) / 6, (2 * z + 3) / 6};
    case Kind::gelu_tanh:
      return gelu_tanh(z);
    case Kind::exp:
      return {std::exp(z), std::exp(z)};
    case Kind::clamp:
      return z <= a ? Sloped{a, 0} : z >= b ? Sloped{b, 0} : Sloped{z, 1};
    case Kind::affine:
      return {a * z + b, a};
    case Kind::prelu:
      return z <= 0 ? Sloped{a * z, a} : Sloped{z, 1};
    case Kind::scaled_elu:
      return scaled_elu(z, a, b);
    case Kind::abs:
      return {std::abs(z), sign_of(z)};
    case Kind::scaled_sine:
      return {std::sin(a * z), a * std::cos(a * z)};
    case Kind::cosine:
      return {std::cos(z), -std::sin(z)};
    case Kind::erf:
      return {std::erf(z), 2 * std::numbers::inv_sqrtpi * std::exp(-z * z)};
    case Kind::sqrt:
      return {std::sqrt(z), 0.5 / std::sqrt(z)};
    case Kind::log:
      return {std::log(z), 1 / z};
    case Kind::reciprocal:
      return {1 / z, -1 / (z * z)};
  }
  throw std::logic_error("unknown function");
}

double combine(BinaryFunction function, double left, double right) {
  switch (function) {
    case BinaryFunction::add:
      return left + right;
    case BinaryFunction::subtract:
      return left - right;
    case BinaryFunction::multiply:
      return left * right;
    case BinaryFunction::divide:
      return left / right;
    case BinaryFunction::minimum:
      return std::isnan(right) ? right : std::min(left, right);
    case BinaryFunction::maximum:
      return std::isnan(right) ? right : std::max(left, right);
    case BinaryFunction::greater:
      return left > right ? 1 : 0;
  }
  throw std::logic_error("unknown function");
}

Sloped output_loss(const LossFunction& loss, std::size_t column, double output, double target) {
  const double error = output - target;
  const double sign = sign_of(error);
  switch (loss.kind) {
    case Loss::binary_cross_entropy:
      return {target * softplus(-output) + (1 - target) * softplus(output), sigmoid(output) - target};
    case Loss::squared:
      return {error * error, 2 * error};
    case Loss::absolute:
      return {std::abs(error), sign};
    case Loss::huber:
      return std::abs(error) <= 1 ? Sloped{error * error / 2, error} : Sloped{std::abs(error) - 0.5, sign};
    case Loss::poisson:
      return tweedie_deviance(1, output, target);
    case Loss::gamma:
      return tweedie_deviance(2, output, target);
    case Loss::tweedie:
      return tweedie_deviance(loss.argument(column), output, target);
    case Loss::quantile: {
      const double share = error < 0 ? loss.argument(column) : 1 - loss.argument(column);
      return {share * std::abs(error), share * sign};
    }
    case Loss::expression:
      return as_sloped(loss.user->program.run(std::array{output, target, static_cast<double>(column)}));
    case Loss::automatic:
    case Loss::cross_entropy:
      break;
  }
  throw std::logic_error("not a loss of one output");
}

double row_loss(const LossFunction& loss, std::span<const double> outputs, std::span<const double> targets,
                std::span<double> slopes) {
  if (loss == Loss::cross_entropy) return softmax_cross_entropy(outputs, targets, slopes);
  const auto count = static_cast<double>(outputs.size());
  double sum = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Sloped term = output_loss(loss, i, outputs[i], targets[i]);
    sum += term.value;
    slopes[i] = term.slope / count;
  }
  return sum / count;
}

Parameter advance(Optimizer optimizer, Parameter parameter, double gradient, const StepValues& step) {
  auto [weight, first, second] = parameter;
  if (optimizer == Optimizer::lbfgs) return {weight, (step.first_decay > 0 ? first : 0) + gradient, second};
  gradient += step.penalty * weight;
  weight -= step.shrink * weight;
  if (optimizer != Optimizer::adam && optimizer != Optimizer::adamw) {
    first = step.first_decay * first + gradient;
    const double direction = optimizer == Optimizer::nesterov ? gradient + step.first_decay * first : first;
    return {weight - step.rate * direction, first, second};
  }
  first += (1.0 - step.first_decay) * (gradient - first);
  second += (1.0 - step.second_decay) * (gradient * gradient - second);
  return {weight - step.rate * first / (std::sqrt(step.second_scale * second) + step.epsilon), first, second};
}

}  // namespace sprintnn::reference
