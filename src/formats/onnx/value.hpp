// What the importer knows of a tensor. It runs the graph once on these, and so folds whatever is constant,
// affine or a mere rearrangement; only the rest becomes nodes.
#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/fail.hpp"
#include "data/targets.hpp"

namespace sprintnn::onnx {

using Dims = std::vector<Index>;

/// In one tensor or one layer's weights.
constexpr Index kMostValues = Index{1} << 25U;
constexpr std::size_t kMostAxes = 8;
/// Stands in a shape for a number of rows that the model leaves open.
constexpr double kAnyRows = std::numeric_limits<double>::quiet_NaN();

/// Stops the import, which adds the file and the node to the message.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  fail<OptionError>(message, std::forward<Args>(args)...);
}

struct Stage;

enum class Form {
  plain,
  softmax,  ///< Of the values as they stand. At the end of a network it is the link, and needs no node.
  log_softmax,
  label  ///< The class of the greatest of `argument`. It can only end a network.
};

/// A constant, or a flow: one row of a tensor that depends on the data, so its first axis is always 1. Value
/// i of a flow is `scales[i]` × output `units[i]` of its stage + `numbers[i]`. Padding has the unit -1.
struct Value {
  Dims dims;
  std::vector<double> numbers = {};
  bool whole = false;
  /// A constant's text, or the names of a flow's classes.
  std::vector<std::string> strings = {};

  std::shared_ptr<const Stage> stage = {};
  std::vector<int> units = {};
  std::vector<double> scales = {};
  Form form = Form::plain;
  /// What the function that made its stage was applied to, place by place; for a comparison with a constant,
  /// the difference. By this, a SiLU, a GELU or a softplus that is spelt out is recognised.
  std::shared_ptr<const Value> argument = {};
  SoftmaxGroups groups = {};

  [[nodiscard]] bool is_flow() const { return stage != nullptr; }
  [[nodiscard]] bool is_plain() const { return form == Form::plain; }
  [[nodiscard]] int rank() const { return static_cast<int>(dims.size()); }
  [[nodiscard]] Index size() const { return std::ssize(numbers); }
  /// Counted from the end if negative.
  [[nodiscard]] int axis(Index given) const;
  /// The same, for an axis to work along, which must not be a flow's rows.
  [[nodiscard]] int inner_axis(Index given) const;
  /// The values in one step along `axis`.
  [[nodiscard]] Index stride(int axis) const;
  /// Such as "[rows, 3, 4]".
  [[nodiscard]] std::string shape_text() const;
};

/// The values in a tensor of this shape, which is refused if it is beyond the limits.
Index count_values(const Dims& dims);

inline Value scalar(double number) { return {{}, {number}}; }

Value with_argument(Value result, Value argument);

/// For each axis of a new tensor, what each place along it adds to the offset in an old one; negative for
/// padding.
using Offsets = std::vector<std::vector<Index>>;
std::vector<Index> steps(Index count, Index step, Index first = 0);
Offsets offsets_of(const Value& value);
Value rearranged(const Value& value, const Offsets& offsets, double padding = 0);

Dims broadcast_dims(const Dims& left, const Dims& right);
Value broadcast(const Value& value, const Dims& dims);

/// `value` × `scale` + `shift`, where those two are constants.
Value affine(const Value& value, const Value& scale, const Value& shift);
inline Value affine(const Value& value, double scale, double shift = 0) {
  return affine(value, scalar(scale), scalar(shift));
}

/// One number for each channel of `flow`, shaped to broadcast over it.
Value along_channels(const Value& flow, std::vector<double> numbers);

}  // namespace sprintnn::onnx
