#include "formats/onnx/export_grid.hpp"

#include <array>
#include <vector>

namespace sprintnn::onnx {
namespace {

/// The lower and the upper corners along one axis, each as [rows, levels].
struct AxisCorners {
  std::array<std::string, 2> terms;
  std::array<std::string, 2> weights;
};

template <class Number>
std::vector<Number> by_level(const GridShape& grid, auto value_of) {
  std::vector<Number> values;
  values.reserve(grid.levels.size());
  for (const GridLevel& level : grid.levels) values.push_back(static_cast<Number>(value_of(level)));
  return values;
}

AxisCorners corners_along(GraphWriter& writer, const GridShape& grid, const std::string& inside, int axis) {
  const auto apply = [&](const char* type, const std::string& left, const std::string& right) {
    return writer.node(type, {left, right});
  };
  const std::string scales = writer.floats(by_level<float>(grid, [](const GridLevel& l) { return l.scale; }));
  const std::string lasts =
      writer.floats(by_level<float>(grid, [](const GridLevel& l) { return l.side - 1; }));
  const std::string factors =
      writer.integers(by_level<Index>(grid, [=](const GridLevel& l) { return l.factor(axis); }));
  const std::string one = writer.number(1);
  const std::string position =
      apply("Add", apply("Mul", writer.columns(inside, {axis}), scales), writer.number(0.5F));
  const std::string lower = writer.node("Floor", {position});
  const std::string up = apply("Sub", position, lower);
  AxisCorners corners{{lower, apply("Min", apply("Add", lower, one), lasts)}, {apply("Sub", one, up), up}};
  for (std::string& term : corners.terms)
    term = apply("Mul", writer.cast(term, proto::TensorProto::INT64), factors);
  for (std::string& weight : corners.weights) {
    if (!grid.smooth) continue;
    const std::string twice = apply("Add", weight, weight);
    const std::string rest = apply("Sub", writer.number(3), twice);
    weight = apply("Mul", apply("Mul", weight, weight), rest);
  }
  return corners;
}

}  // namespace

std::string write_grid(GraphWriter& writer, const GridShape& grid, const std::string& table,
                       const std::string& points) {
  const std::string inside = writer.node("Clip", {points, writer.number(0), writer.number(1)});
  std::vector<AxisCorners> axes;
  axes.reserve(grid.axes);
  for (int axis = 0; axis < grid.axes; ++axis) axes.push_back(corners_along(writer, grid, inside, axis));
  const auto integers = [&](auto member) {
    return writer.integers(by_level<Index>(grid, [=](const GridLevel& level) { return level.*member; }));
  };
  const std::string is_hashed = writer.cast(integers(&GridLevel::hashed), proto::TensorProto::BOOL);
  const std::string sizes = integers(&GridLevel::entries);
  const std::string firsts = integers(&GridLevel::first);
  const std::string last_axis = writer.integers({2});
  std::vector<std::string> shares;
  for (int corner = 0; corner < grid.corners(); ++corner) {
    std::string sum = axes[0].terms.at(corner % 2);
    std::string hash = sum;
    std::string weight = axes[0].weights.at(corner % 2);
    for (int axis = 1; axis < grid.axes; ++axis) {
      const int side = (corner >> axis) % 2;
      sum = writer.node("Add", {sum, axes[axis].terms.at(side)});
      hash = writer.node("BitwiseXor", {hash, axes[axis].terms.at(side)});
      weight = writer.node("Mul", {weight, axes[axis].weights.at(side)});
    }
    const std::string entry = writer.node("Mod", {writer.node("Where", {is_hashed, hash, sum}), sizes});
    const std::string values = writer.node("Gather", {table, writer.node("Add", {entry, firsts})});
    shares.push_back(writer.node("Mul", {values, writer.node("Unsqueeze", {weight, last_axis})}));
  }
  return writer.node("Flatten", {writer.node("Sum", shares)});
}

}  // namespace sprintnn::onnx
