#include "formats/onnx/graph_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/overloaded.hpp"

namespace sprintnn::onnx {
namespace {

void declare(proto::ValueInfoProto& info, const std::string& name, const Sizes& row, ElementType element) {
  info.set_name(name);
  proto::TypeProto_Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(element);
  type.mutable_shape()->add_dim()->set_dim_param("rows");
  for (const Index size : row) type.mutable_shape()->add_dim()->set_dim_value(size);
}

}  // namespace

std::string GraphWriter::input(const std::string& name, const Sizes& row, ElementType type) {
  declare(*graph_.add_input(), name, row, type);
  return name;
}

void GraphWriter::output(const std::string& name, const std::string& value, const Sizes& row,
                         ElementType type) {
  node("Identity", {value});
  graph_.mutable_node(graph_.node_size() - 1)->set_output(0, name);
  declare(*graph_.add_output(), name, row, type);
}

std::string GraphWriter::tensor(const std::string& name, const std::vector<Index>& dims,
                                std::span<const float> values) {
  proto::TensorProto& stored = *graph_.add_initializer();
  stored.set_name(name);
  stored.set_data_type(proto::TensorProto::FLOAT);
  for (const Index size : dims) stored.add_dims(size);
  stored.set_raw_data(values.data(), values.size_bytes());
  return name;
}

std::string GraphWriter::floats(std::span<const float> values) {
  return tensor(constant_name(), {std::ssize(values)}, values);
}

std::string GraphWriter::numbers(std::span<const double> values, ElementType type) {
  if (type == proto::TensorProto::FLOAT) return floats(std::vector<float>(values.begin(), values.end()));
  std::string name = constant_name();
  proto::TensorProto& stored = *graph_.add_initializer();
  stored.set_name(name);
  stored.set_data_type(proto::TensorProto::DOUBLE);
  stored.add_dims(std::ssize(values));
  stored.mutable_double_data()->Assign(values.begin(), values.end());
  return name;
}

std::string GraphWriter::number(float value) { return tensor(constant_name(), {}, {&value, 1}); }

std::string GraphWriter::integers(const std::vector<Index>& values) {
  std::string name = constant_name();
  proto::TensorProto& stored = *graph_.add_initializer();
  stored.set_name(name);
  stored.set_data_type(proto::TensorProto::INT64);
  stored.add_dims(std::ssize(values));
  for (const Index value : values) stored.add_int64_data(value);
  return name;
}

std::string GraphWriter::node(const char* type, const std::vector<std::string>& inputs,
                              const std::vector<Attribute>& attributes) {
  proto::NodeProto& added = *graph_.add_node();
  added.set_op_type(type);
  added.set_name(fmt::format("{}_{}", type, graph_.node_size()));
  added.add_output(added.name());
  for (const std::string& name : inputs) added.add_input(name);
  for (const Attribute& attribute : attributes) {
    proto::AttributeProto& stored = *added.add_attribute();
    stored.set_name(attribute.name);
    std::visit(Overloaded{[&](Index value) {
                            stored.set_type(proto::AttributeProto::INT);
                            stored.set_i(value);
                          },
                          [&](float value) {
                            stored.set_type(proto::AttributeProto::FLOAT);
                            stored.set_f(value);
                          },
                          [&](const std::vector<Index>& values) {
                            stored.set_type(proto::AttributeProto::INTS);
                            for (const Index value : values) stored.add_ints(value);
                          }},
               attribute.value);
  }
  return added.name();
}

std::string GraphWriter::joined(const std::vector<std::string>& parts) {
  return parts.size() == 1 ? parts.front() : node("Concat", parts, {{"axis", 1}});
}

std::string GraphWriter::columns(const std::string& matrix, const std::vector<Index>& chosen) {
  return node("Gather", {matrix, integers(chosen)}, {{"axis", 1}});
}

std::string GraphWriter::sorted_in_runs(const std::string& matrix, Index count) {
  const std::string runs = node("Reshape", {matrix, integers({-1, count})});
  const std::string sorted = node("TopK", {runs, integers({count})}, {{"largest", Index{0}}});
  graph_.mutable_node(graph_.node_size() - 1)->add_output(sorted + "_places");
  return node("Reshape", {sorted, node("Shape", {matrix})});
}

void GraphWriter::drop_unused() {
  std::set<std::string> needed;
  for (const proto::ValueInfoProto& given : graph_.output()) needed.insert(given.name());
  for (int index = graph_.node_size() - 1; index >= 0; --index) {
    const proto::NodeProto& written = graph_.node(index);
    if (needed.contains(written.output(0))) needed.insert(written.input().begin(), written.input().end());
  }
  const auto drop = [&](auto& list, auto name_of) {
    const auto is_unused = [&](const auto& item) { return !needed.contains(name_of(item)); };
    list.erase(std::remove_if(list.begin(), list.end(), is_unused), list.end());
  };
  drop(*graph_.mutable_node(), [](const proto::NodeProto& written) { return written.output(0); });
  drop(*graph_.mutable_initializer(), [](const proto::TensorProto& stored) { return stored.name(); });
}

std::string GraphWriter::constant_name() const {
  return fmt::format("constant_{}", graph_.initializer_size());
}

}  // namespace sprintnn::onnx
