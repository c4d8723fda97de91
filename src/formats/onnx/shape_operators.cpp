// The operators that make constants or move values about. They work alike on constants and on flows.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/onnx/flow_arithmetic.hpp"
#include "formats/onnx/node.hpp"

namespace sprintnn::onnx {
namespace {

Value with_dims(Value value, Dims dims) {
  if (value.form == Form::label) return value;
  if (count_values(dims) != value.size() || (value.is_flow() && (dims.empty() || dims[0] != 1))) {
    refuse("it cannot give {} the shape [{}]{}", value.shape_text(), fmt::join(dims, ", "),
           value.is_flow() ? " and keep the rows apart" : "");
  }
  value.dims = std::move(dims);
  return value;
}

Value import_constant(Node& node) {
  using Type = proto::AttributeProto;
  const auto list = [](const auto& values, bool whole) {
    return Value{{values.size()}, {values.begin(), values.end()}, whole};
  };
  if (const auto* given = node.attribute("value", Type::TENSOR))
    return node.context().tensors.read(given->t());
  if (const auto* given = node.attribute("value_float", Type::FLOAT)) return scalar(given->f());
  if (const auto* given = node.attribute("value_int", Type::INT))
    return {{}, {static_cast<double>(given->i())}, true};
  if (const auto* given = node.attribute("value_floats", Type::FLOATS)) return list(given->floats(), false);
  if (const auto* given = node.attribute("value_ints", Type::INTS)) return list(given->ints(), true);
  refuse("its value must be a dense tensor, a number or a list of numbers");
}

Value import_constant_of_shape(Node& node) {
  const auto* const given = node.attribute("value", proto::AttributeProto::TENSOR);
  const Value fill = given == nullptr ? scalar(0) : node.context().tensors.read(given->t());
  return broadcast(with_dims(fill, {}), node.integers_in(0));
}

Index clamped_place(Index place, Index size, Index least, Index most) {
  return std::max(least, std::min(place < 0 ? place + size : place, most));
}

Value import_shape(Node& node) {
  const Value& value = node.any(0);
  if (value.form == Form::label) refuse("it takes the shape of a label");
  const Index rank = value.rank();
  const Index end = clamped_place(node.integer("end", rank), rank, 0, rank);
  Value shape{.dims = {}, .whole = true};
  for (Index axis = clamped_place(node.integer("start", 0), rank, 0, rank); axis < end; ++axis) {
    shape.numbers.push_back(axis == 0 && value.is_flow() ? node.context().rows
                                                         : static_cast<double>(value.dims[axis]));
  }
  shape.dims = {shape.size()};
  return shape;
}

Value import_reshape(Node& node) {
  const Value& value = node.any(0);
  std::vector<double> wanted = node.constant(1).numbers;
  const bool keeps_zeros = node.integer("allowzero", 0) != 0;
  // skl2onnx ends a regressor so, whatever the number of its targets. Outputs are flattened anyway.
  if (value.is_flow() && node.is_last() && (wanted == std::vector{-1.0, 1.0} || wanted == std::vector{-1.0}))
    return value;
  if (value.is_flow() && !wanted.empty()) {
    // Exporters bake in their example's number of rows; a flow is one row, whatever that was.
    const double rows = node.context().rows;
    if (wanted[0] == 1 && rows > 1) refuse("it joins the rows into one");
    if (std::isnan(wanted[0]) || wanted[0] == rows) wanted[0] = 1;
  }
  Dims dims;
  for (const double size : wanted) {
    const bool copies = size == 0 && !keeps_zeros;
    dims.push_back(copies ? value.dims[value.axis(std::ssize(dims))] : to_integer(size));
  }
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    *open = value.size() / std::max<Index>(count_values(dims), 1);
  }
  return with_dims(value, dims);
}

Value import_expand(Node& node) {
  const Value& value = node.input(0);
  std::vector<double> wanted = node.constant(1).numbers;
  const bool names_rows = value.is_flow() && std::ssize(wanted) == value.rank() &&
                          (std::isnan(wanted[0]) || wanted[0] == node.context().rows);
  if (names_rows) wanted[0] = 1;
  Dims dims;
  std::ranges::transform(wanted, std::back_inserter(dims), to_integer);
  return broadcast(value, broadcast_dims(value.dims, dims));
}

Value import_flatten(Node& node) {
  const Value& value = node.any(0);
  const Index given = node.integer("axis", 1);
  const auto cut = value.dims.begin() + (given == value.rank() ? given : value.inner_axis(given));
  return with_dims(value, {count_values({value.dims.begin(), cut}), count_values({cut, value.dims.end()})});
}

Value import_squeeze(Node& node) {
  const Value& value = node.any(0);
  const Dims axes = node.integers("axes", 1);
  if (axes.empty() && value.is_flow() && node.context().rows == 1 && value.size() > 1)
    refuse("it removes the first axis, which must hold separate rows");
  std::vector<bool> removed(value.rank());
  for (const Index axis : axes) removed[value.inner_axis(axis)] = true;
  Dims dims;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const bool holds_rows = axis == 0 && value.is_flow();
    if (axes.empty() ? value.dims[axis] != 1 || holds_rows : !removed[axis]) dims.push_back(value.dims[axis]);
  }
  if (axes.empty() && node.has_input(1) && dims != value.dims)
    refuse("its list of axes is empty, which runtimes read differently; name the axes");
  return with_dims(value, dims);
}

Value import_unsqueeze(Node& node) {
  const Value& value = node.any(0);
  Dims axes = node.integers("axes", 1);
  const Value result{.dims = Dims(value.rank() + axes.size(), 1), .stage = value.stage};
  count_values(result.dims);
  for (Index& axis : axes) axis = result.inner_axis(axis);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) refuse("it names an axis twice");
  Dims dims = value.dims;
  for (const Index axis : axes) dims.insert(dims.begin() + axis, 1);
  return with_dims(value, dims);
}

Value import_transpose(Node& node) {
  const Value& value = node.input(0);
  const Dims order = node.integers("perm", steps(value.rank(), -1, value.rank() - 1));
  if (!std::ranges::is_permutation(order, steps(value.rank(), 1)))
    refuse("its order [{}] does not fit {}", fmt::join(order, ", "), value.shape_text());
  if (value.is_flow() && order[0] != 0) refuse("it moves the first axis, which must hold separate rows");
  const Offsets old = offsets_of(value);
  Offsets offsets;
  for (const Index axis : order) offsets.push_back(old[axis]);
  return rearranged(value, offsets);
}

Value picked(const Value& value, int axis, const Dims& places) {
  Offsets offsets = offsets_of(value);
  const Index size = value.dims[axis];
  const Index stride = value.stride(axis);
  offsets[axis].clear();
  for (const Index place : places) {
    if (place < -size || place >= size) refuse("the index {} lies outside {}", place, value.shape_text());
    offsets[axis].push_back((place < 0 ? place + size : place) * stride);
  }
  return rearranged(value, offsets);
}

Value import_gather(Node& node) {
  const Index given = node.integer("axis", 0);
  if (node.any(1).form == Form::label) return renamed_classes(node.any(1), node.any(0));
  const Value& value = node.input(0);
  const int axis = value.inner_axis(given);
  const Dims& inserted = node.constant(1).dims;
  Dims dims = value.dims;
  dims.insert(dims.erase(dims.begin() + axis), inserted.begin(), inserted.end());
  return with_dims(picked(value, axis, node.integers_in(1)), dims);
}

Value import_feature_extractor(Node& node) {
  if (node.any(1).form == Form::label) return renamed_classes(node.any(1), node.any(0));
  return picked(node.flow(0), node.flow(0).inner_axis(-1), node.integers_in(1));
}

Value import_slice(Node& node) {
  const Value& value = node.input(0);
  const Dims starts = node.integers("starts", 1);
  const Dims ends = node.integers("ends", 2);
  Dims axes = node.integers("axes", 3);
  if (axes.empty()) axes = steps(std::ssize(starts), 1);
  const Dims strides = node.has_input(4) ? node.integers_in(4) : Dims(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || strides.size() != starts.size() ||
      std::ssize(starts) > value.rank() || std::ranges::count(strides, 0) > 0)
    refuse("its starts, ends, axes and steps do not fit each other");
  Offsets offsets = offsets_of(value);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    // TensorFlow spells out that it takes every row.
    const bool takes_all = starts[i] == 0 && strides[i] == 1 && ends[i] >= std::numeric_limits<int>::max();
    if (takes_all) continue;
    const int axis = value.inner_axis(axes[i]);
    const Index size = value.dims[axis];
    const Index stride = value.stride(axis);
    const bool forward = strides[i] > 0;
    const Index start = clamped_place(starts[i], size, 0, forward ? size : size - 1);
    const Index end = clamped_place(ends[i], size, forward ? 0 : -1, forward ? size : size - 1);
    offsets[axis].clear();
    for (Index at = start; at < size && (forward ? at < end : at > end); at += strides[i])
      offsets[axis].push_back(at * stride);
  }
  return rearranged(value, offsets);
}

Value import_split(Node& node) {
  const Value& value = node.input(0);
  const int axis = value.inner_axis(node.integer("axis", 0));
  const Index size = value.dims[axis];
  const Index parts = node.outputs();
  Dims sizes = node.integers("split", 1);
  if (sizes.empty()) {
    sizes.assign(parts, ceil_div(size, parts));
    sizes.back() = size - (parts - 1) * sizes.front();
  }
  if (node.integer("num_outputs", parts) != parts || std::ssize(sizes) != parts ||
      std::ranges::min(sizes) < 0 || std::ranges::max(sizes) > size ||
      std::reduce(sizes.begin(), sizes.end()) != size)
    refuse("it cannot split {} into {} parts of [{}]", value.shape_text(), parts, fmt::join(sizes, ", "));
  for (Index part = 1, first = sizes[0]; part < parts; first += sizes[part++])
    node.further_outputs.push_back(picked(value, axis, steps(sizes[part], 1, first)));
  return picked(value, axis, steps(sizes[0], 1));
}

Value import_pad(Node& node) {
  const Value& value = node.input(0);
  if (node.text("mode", "constant") != "constant") refuse("only padding with a constant is supported");
  const Dims amounts = node.integers("pads", 1);
  const Dims axes = node.has_input(3) ? node.integers_in(3) : steps(value.rank(), 1);
  if (amounts.size() != 2 * axes.size() || std::ssize(axes) > value.rank())
    refuse("its pads do not fit {}", value.shape_text());
  Offsets offsets = offsets_of(value);
  Dims dims = value.dims;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index before = amounts[i];
    const Index after = amounts[axes.size() + i];
    if (before == 0 && after == 0) continue;
    const int axis = value.inner_axis(axes[i]);
    dims[axis] = before + value.dims[axis] + after;
    count_values(dims);
    const Index stride = value.stride(axis);
    offsets[axis] = steps(dims[axis], 1, -before);
    for (Index& at : offsets[axis]) at = at >= 0 && at < value.dims[axis] ? at * stride : -1;
  }
  return rearranged(value, offsets, node.number("value", 2, 0));
}

Value import_concat(Node& node) {
  const Value& first = node.input(0);
  const int axis = first.inner_axis(node.integer("axis", 1));
  Dims dims = first.dims;
  std::vector<const Value*> parts;
  for (int i = 0; i < node.inputs(); ++i) {
    const Value& part = node.input(i);
    Dims expected = first.dims;
    if (part.rank() == first.rank()) expected[part.inner_axis(axis)] = part.dims[axis];
    if (part.dims != expected) refuse("it cannot join {} to {}", part.shape_text(), first.shape_text());
    if (i > 0) dims[axis] += part.dims[axis];
    if (part.size() > 0) parts.push_back(&part);
  }
  std::vector<Index> places;
  places.reserve(count_values(dims));
  const Index blocks = count_values({dims.begin(), dims.begin() + axis});
  for (Index block = 0; block < blocks; ++block) {
    Index start = 0;
    for (const Value* part : parts) {
      const Index size = part->size() / blocks;
      std::ranges::copy(steps(size, 1, start + block * size), std::back_inserter(places));
      start += part->size();
    }
  }
  Value result = rearranged(side_by_side(parts), {places});
  result.whole = first.whole;
  return with_dims(std::move(result), dims);
}

Value import_dropout(Node& node) {
  node.require_evaluation_mode(node.number("training_mode", 2, 0) != 0);
  return node.any(0);
}

}  // namespace

Operators shape_operators() {
  return {{"Concat", import_concat},
          {"Constant", import_constant},
          {"ConstantOfShape", import_constant_of_shape},
          {"Dropout", import_dropout},
          {"Expand", import_expand},
          {"Flatten", import_flatten},
          {"Gather", import_gather},
          {"Identity", [](Node& node) { return node.any(0); }},
          {"Pad", import_pad},
          {"Reshape", import_reshape},
          {"Shape", import_shape},
          {"Slice", import_slice},
          {"Split", import_split},
          {"Squeeze", import_squeeze},
          {"Transpose", import_transpose},
          {"Unsqueeze", import_unsqueeze},
          {"ai.onnx.ml.ArrayFeatureExtractor", import_feature_extractor}};
}

}  // namespace sprintnn::onnx
