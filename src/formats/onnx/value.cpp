#include "formats/onnx/value.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace sprintnn::onnx {

int Value::axis(Index given) const {
  if (given < -rank() || given >= rank()) refuse("its input of {} has no axis {}", shape_text(), given);
  return static_cast<int>(given < 0 ? given + rank() : given);
}

int Value::inner_axis(Index given) const {
  if (is_flow() && axis(given) == 0) refuse("it works along the first axis, which must hold separate rows");
  return axis(given);
}

Index Value::stride(int axis) const { return count_values({dims.begin() + axis + 1, dims.end()}); }

std::string Value::shape_text() const {
  if (!is_flow()) return fmt::format("[{}]", fmt::join(dims, ", "));
  return fmt::format("[rows{}{}]", rank() > 1 ? ", " : "", fmt::join(std::span(dims).subspan(1), ", "));
}

Index count_values(const Dims& dims) {
  if (dims.size() > kMostAxes) refuse("a tensor has {} axes, and the limit is {}", dims.size(), kMostAxes);
  Index count = 1;
  for (const Index dim : dims) {
    if (dim < 0) refuse("a tensor has the impossible shape [{}]", fmt::join(dims, ", "));
    if (dim > kMostValues / count)
      refuse("a tensor of [{}] is beyond the limit of {} values", fmt::join(dims, ", "), kMostValues);
    count *= std::max<Index>(dim, 1);
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : count;
}

Value with_argument(Value result, Value argument) {
  argument.argument = nullptr;
  result.argument = std::make_shared<const Value>(std::move(argument));
  return result;
}

std::vector<Index> steps(Index count, Index step, Index first) {
  std::vector<Index> offsets(count);
  for (Index i = 0; i < count; ++i) offsets[i] = first + i * step;
  return offsets;
}

Offsets offsets_of(const Value& value) {
  Offsets offsets(value.rank());
  for (int axis = 0; axis < value.rank(); ++axis) offsets[axis] = steps(value.dims[axis], value.stride(axis));
  return offsets;
}

Value rearranged(const Value& value, const Offsets& offsets, double padding) {
  Value result{.dims = {}, .whole = value.whole, .stage = value.stage};
  for (const std::vector<Index>& axis : offsets) result.dims.push_back(std::ssize(axis));
  const Index count = count_values(result.dims);
  for (Index i = 0; i < count; ++i) {
    Index from = 0;
    Index rest = i;
    for (int axis = result.rank() - 1; axis >= 0 && from >= 0; rest /= result.dims[axis--]) {
      const Index offset = offsets[axis][rest % result.dims[axis]];
      from = offset < 0 ? -1 : from + offset;
    }
    result.numbers.push_back(from < 0 ? padding : value.numbers[from]);
    if (!value.is_flow()) continue;
    result.units.push_back(from < 0 ? -1 : value.units[from]);
    result.scales.push_back(from < 0 ? 0 : value.scales[from]);
  }
  return result;
}

Dims broadcast_dims(const Dims& left, const Dims& right) {
  if (left.size() < right.size()) return broadcast_dims(right, left);
  Dims dims = left;
  for (std::size_t i = 0; i < right.size(); ++i) {
    Index& dim = dims[left.size() - right.size() + i];
    if (dim != right[i] && dim != 1 && right[i] != 1)
      refuse("the shapes [{}] and [{}] do not fit each other", fmt::join(left, ", "), fmt::join(right, ", "));
    if (dim == 1) dim = right[i];
  }
  return dims;
}

Value broadcast(const Value& value, const Dims& dims) {
  if (value.dims == dims) return value;
  if (value.is_flow() && (dims.size() != value.dims.size() || dims[0] != 1))
    refuse("it treats the rows of its input differently, and the first axis must hold separate rows");
  count_values(dims);
  Offsets offsets(dims.size());
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    const int own = axis - static_cast<int>(dims.size()) + value.rank();
    offsets[axis] = steps(dims[axis], own < 0 || value.dims[own] == 1 ? 0 : value.stride(own));
  }
  return rearranged(value, offsets);
}

Value affine(const Value& value, const Value& scale, const Value& shift) {
  Value result = broadcast(value, broadcast_dims(value.dims, broadcast_dims(scale.dims, shift.dims)));
  const auto spread = [&](const Value& constant) {
    return constant.size() == 1 ? std::vector(result.size(), constant.numbers[0])
                                : broadcast(constant, result.dims).numbers;
  };
  const std::vector<double> scales = spread(scale);
  const std::vector<double> shifts = spread(shift);
  for (Index i = 0; i < result.size(); ++i) {
    result.numbers[i] = result.numbers[i] * scales[i] + shifts[i];
    if (!std::isfinite(result.numbers[i]))
      refuse("it computes with the number of rows, or with a number that is not finite");
    if (result.is_flow()) result.scales[i] *= scales[i];
  }
  return result;
}

Value along_channels(const Value& flow, std::vector<double> numbers) {
  if (flow.rank() < 2 || std::ssize(numbers) != flow.dims[1])
    refuse("it has values for {} channels, which do not fit {}", numbers.size(), flow.shape_text());
  Dims dims(flow.rank() - 1, 1);
  dims[0] = flow.dims[1];
  return {dims, std::move(numbers)};
}

}  // namespace sprintnn::onnx
