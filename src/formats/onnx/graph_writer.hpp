// Adds nodes and tensors to a graph. Each call returns the name of what it made.
#pragma once

#include <onnx_schema.pb.h>

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/arithmetic.hpp"

namespace sprintnn::onnx {

using Sizes = std::vector<Index>;

using ElementType = proto::TensorProto::DataType;

struct Attribute {
  const char* name;
  std::variant<Index, float, std::vector<Index>> value;
};

class GraphWriter {
 public:
  explicit GraphWriter(proto::GraphProto& graph) : graph_(graph) {}

  /// `row` is the shape after the open number of rows.
  std::string input(const std::string& name, const Sizes& row, ElementType type);
  void output(const std::string& name, const std::string& value, const Sizes& row, ElementType type);

  std::string tensor(const std::string& name, const std::vector<Index>& dims, std::span<const float> values);
  std::string floats(std::span<const float> values);
  /// Stored as floats or doubles.
  std::string numbers(std::span<const double> values, ElementType type);
  std::string number(float value);
  std::string integers(const std::vector<Index>& values);

  std::string node(const char* type, const std::vector<std::string>& inputs,
                   const std::vector<Attribute>& attributes = {});
  std::string cast(const std::string& value, ElementType type) {
    return node("Cast", {value}, {{"to", Index{type}}});
  }
  /// The columns of `parts`, side by side.
  std::string joined(const std::vector<std::string>& parts);
  std::string columns(const std::string& matrix, const std::vector<Index>& chosen);
  /// Sorts each run of `count` columns in rising order.
  std::string sorted_in_runs(const std::string& matrix, Index count);

  /// Removes the nodes and tensors that no output needs.
  void drop_unused();

 private:
  [[nodiscard]] std::string constant_name() const;

  proto::GraphProto& graph_;
};

}  // namespace sprintnn::onnx
