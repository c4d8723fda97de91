#include "formats/onnx/flow_arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

using Function = UnaryFunction::Kind;

/// To the precision of the float constants that an activation is spelt with.
bool is_near(double a, double b) { return std::abs(a - b) <= 0x1p-23 * std::abs(b); }

/// Whether `flow` is `factor(i)` × `other` + `shift(i)` in each place.
template <class Factor, class Shift>
bool is_multiple_of(const Value& flow, const Value& other, Factor factor, Shift shift) {
  if (flow.stage != other.stage || flow.units != other.units) return false;
  for (Index i = 0; i < flow.size(); ++i) {
    if (!is_near(factor(i) * other.scales[i], flow.scales[i]) ||
        !is_near(factor(i) * other.numbers[i] + shift(i), flow.numbers[i]))
      return false;
  }
  return true;
}

/// A constant becomes a stage in the order of `guide`, which is settled.
StagePointer stage_beside(const Value& value, const Value& guide) {
  if (value.is_flow()) return exact(in_order_of(value, guide));
  std::vector<double> numbers(value.size());
  for (Index i = 0; i < value.size(); ++i) numbers[guide.units[i]] = value.numbers[i];
  return constant_stage(numbers, guide.stage->shape);
}

/// At least one of the two is a flow.
Value combined(BinaryFunction function, const Value& left, const Value& right) {
  const Dims dims = broadcast_dims(left.dims, right.dims);
  // The result lies in the order of an operand that need not be broadcast, and is maps if that one is.
  const bool left_leads = left.is_flow() && (!right.is_flow() || left.size() >= right.size());
  const Value guide = settled(broadcast(left_leads ? left : right, dims));
  std::vector operands{guide.stage, stage_beside(broadcast(left_leads ? right : left, dims), guide)};
  const MapShape maps = operands[operands[0]->shape.holds_maps() ? 0 : 1]->shape.maps;
  for (StagePointer& operand : operands) operand = reshaped(operand, maps);
  // A residual connection names its shortcut first, as a chain of layers does.
  const bool commutes = function == BinaryFunction::add || function == BinaryFunction::multiply;
  if (commutes ? operands[1]->depth < operands[0]->depth : !left_leads) std::swap(operands[0], operands[1]);
  return moved_to(shared(make_stage(node::Combine{function}, std::move(operands))), guide);
}

/// `factor` × `gate` as one SiLU or GELU, if the gate is the sigmoid, or 1 + erf, of a multiple of the
/// factor.
std::optional<Value> gated(const Value& factor, const Value& gate) {
  const bool is_erf = gate.stage->applies(Function::erf);
  if (!gate.argument || (!is_erf && !gate.stage->applies(Function::sigmoid)) || factor.dims != gate.dims ||
      !(is_erf ? gate.numbers == gate.scales
               : std::ranges::count(gate.numbers, 0.0) == std::ssize(gate.numbers)))
    return std::nullopt;
  // 1 + erf(x) is twice the normal distribution function of √2 x.
  const Value argument = affine(*gate.argument, is_erf ? std::numbers::sqrt2 : 1);
  const double ratio = factor.scales[0] / argument.scales[0];
  if (!is_multiple_of(factor, argument, [&](Index) { return ratio; }, [](Index) { return 0; }))
    return std::nullopt;
  Value product = activated(argument, is_erf ? Function::gelu : Function::silu);
  product.dims = gate.dims;
  return affine(affine(product, {gate.dims, gate.scales}, scalar(0)), is_erf ? 2 * ratio : ratio);
}

/// Whether this is PyTorch's softplus, Where(βx > threshold, x, Softplus(βx) / β), with a threshold from
/// which on the two branches agree to the last bit of a float.
bool is_guarded_softplus(const Value& condition, const Value& x, const Value& softplus) {
  constexpr double kLeastThreshold = 15;
  if (!condition.argument || !softplus.argument || !softplus.stage->applies(Function::softplus) ||
      condition.stage->as<node::Combine>() == nullptr || !is_unscaled(condition) ||
      condition.dims != softplus.dims || x.dims != softplus.dims)
    return false;
  const Value& excess = *condition.argument;
  const Value& z = *softplus.argument;
  if (excess.stage != z.stage || excess.units != z.units || excess.scales != z.scales) return false;
  for (Index i = 0; i < z.size(); ++i) {
    if (!(z.numbers[i] - excess.numbers[i] >= kLeastThreshold)) return false;
  }
  return is_multiple_of(
      x, z, [&](Index i) { return softplus.scales[i]; }, [&](Index i) { return softplus.numbers[i]; });
}

/// Whether this is Where(IsNaN(x), 0, x) of the data, perhaps scaled, which any input map computes.
bool fills_gaps_with_zero(const Value& condition, const Value& filling, const Value& x) {
  if (!condition.is_flow() || filling.is_flow() || !x.is_flow()) return false;
  const InputMap& map = condition.stage->map;
  return x.stage->is_data && std::ranges::count(map.shape, InputShape::missing) == x.size() &&
         map.source == x.units && is_in_order(condition) && is_unscaled(condition) &&
         condition.dims == x.dims && filling.rank() <= x.rank() && filling.numbers == std::vector{0.0};
}

}  // namespace

Value folded(const Value& left, const Value& right, const std::function<double(double, double)>& function) {
  Value result = broadcast(left, broadcast_dims(left.dims, right.dims));
  const Value other = broadcast(right, result.dims);
  for (Index i = 0; i < result.size(); ++i) {
    if (std::isnan(result.numbers[i]) || std::isnan(other.numbers[i]))
      refuse("it computes with the number of rows");
    const double number = function(result.numbers[i], other.numbers[i]);
    if (std::isnan(number)) refuse("its result is not a number");
    result.numbers[i] = result.whole ? std::trunc(number) : number;
  }
  return result;
}

Value activated(const Value& flow, const UnaryFunction& function) {
  const Value operand = settled(flow);
  return with_argument(moved_to(shared(make_stage(node::Activate{function}, {operand.stage})), operand),
                       flow);
}

Value clamped(const Value& flow, double least, double most) {
  if (std::isnan(least) || std::isnan(most)) refuse("a bound is not a number");
  if (least == 0 && most == HUGE_VAL) return activated(flow, Function::relu);
  return activated(flow,
                   {Function::clamp, {static_cast<float>(std::min(least, most)), static_cast<float>(most)}});
}

Value sum_of(const Value& left, const Value& right) {
  if (!left.is_flow()) return right.is_flow() ? sum_of(right, left) : folded(left, right, std::plus());
  // A bias goes into its layer at once, so that all that reads the sum shares one stage.
  if (!right.is_flow()) return absorbed(affine(left, scalar(1), right));
  if (left.dims == right.dims && left.stage == right.stage && left.units == right.units) {
    Value sum = left;
    std::ranges::transform(left.numbers, right.numbers, sum.numbers.begin(), std::plus());
    std::ranges::transform(left.scales, right.scales, sum.scales.begin(), std::plus());
    return sum;
  }
  if (const Value negated = affine(right, -1); is_unscaled(negated))
    return combined(BinaryFunction::subtract, left, negated);
  return combined(BinaryFunction::add, left, right);
}

Value product_of(const Value& left, const Value& right) {
  if (!left.is_flow())
    return right.is_flow() ? product_of(right, left) : folded(left, right, std::multiplies());
  if (!right.is_flow()) return affine(left, right, scalar(0));
  if (std::optional<Value> product = gated(left, right)) return std::move(*product);
  if (std::optional<Value> product = gated(right, left)) return std::move(*product);
  return combined(BinaryFunction::multiply, left, right);
}

Value quotient_of(const Value& left, const Value& right) {
  if (right.is_flow()) return combined(BinaryFunction::divide, left, right);
  if (!left.is_flow()) return folded(left, right, std::divides());
  return product_of(left, folded(scalar(1), right, std::divides()));
}

Value extreme_of(BinaryFunction function, const Value& left, const Value& right) {
  const bool greatest = function == BinaryFunction::maximum;
  if (!left.is_flow() && !right.is_flow())
    return folded(left, right,
                  [&](double a, double b) { return greatest ? std::max(a, b) : std::min(a, b); });
  if (!left.is_flow()) return extreme_of(function, right, left);
  if (right.is_flow() || right.size() != 1) return combined(function, left, right);
  const Value flow = broadcast(left, broadcast_dims(left.dims, right.dims));
  return greatest ? clamped(flow, right.numbers[0], HUGE_VAL) : clamped(flow, -HUGE_VAL, right.numbers[0]);
}

Value greater_of(const Value& left, const Value& right) {
  if (!left.is_flow() && !right.is_flow()) return folded(left, right, std::greater());
  Value result = combined(BinaryFunction::greater, left, right);
  if (right.is_flow()) return result;
  return with_argument(std::move(result), affine(left, scalar(1), affine(right, -1)));
}

Value chosen_by(const Value& condition, const Value& if_true, const Value& if_false) {
  if (is_guarded_softplus(condition, if_true, if_false)) return if_false;
  if (fills_gaps_with_zero(condition, if_true, if_false)) return entered(if_false);
  // One of the two products is 0, so their sum is exact. Each factor is a stage of its own, since folding it
  // with a large constant would lose the other branch's digits.
  const auto own = [](const Value& factor) { return factor.is_flow() ? settled(factor) : factor; };
  const Value holds = own(condition);
  return sum_of(product_of(if_true, holds), product_of(if_false, own(affine(holds, -1, 1))));
}

Value side_by_side(std::span<const Value* const> parts) {
  const auto is_branch = [](const Value* part) { return part->is_flow() && !part->stage->is_data; };
  const bool only_data = std::ranges::none_of(parts, is_branch);
  Value row{.dims = {}};
  std::map<StagePointer, int> first_unit;
  for (const Value* given : parts) {
    const Value part = !only_data && given->is_flow() && given->stage->is_data ? entered(*given) : *given;
    if (part.is_flow() && !first_unit.contains(part.stage)) {
      first_unit[part.stage] = row.stage ? static_cast<int>(row.stage->shape.size) : 0;
      row.stage = row.stage ? concatenated(row.stage, part.stage) : part.stage;
    }
    const int first = part.is_flow() ? first_unit[part.stage] : 0;
    row.dims = {1, count_values({row.size() + part.size()})};
    for (Index i = 0; i < part.size(); ++i) {
      row.numbers.push_back(part.numbers[i]);
      row.units.push_back(part.is_flow() && part.units[i] >= 0 ? first + part.units[i] : -1);
      row.scales.push_back(part.is_flow() ? part.scales[i] : 0);
    }
  }
  if (row.is_flow()) return row;
  return {row.dims, std::move(row.numbers)};
}

}  // namespace sprintnn::onnx
