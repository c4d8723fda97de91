#include "formats/onnx/node.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "formats/onnx/reductions.hpp"

namespace sprintnn::onnx {

Index to_integer(double number) {
  if (std::isnan(number)) refuse("it depends on the number of rows");
  return static_cast<Index>(std::clamp(number, -0x1p53, 0x1p53));
}

const Value& Node::any(int index) const {
  if (!has_input(index)) refuse("it lacks input {}", index + 1);
  return *inputs_[index];
}

const Value& Node::input(int index) const {
  const Value& value = any(index);
  if (value.form == Form::label) refuse("it follows an ArgMax, which must end the network");
  if (!value.strings.empty()) refuse("its input {} is text", index + 1);
  if (value.is_plain()) return value;
  if (!computed_softmaxes_.contains(index)) computed_softmaxes_.emplace(index, computed_softmax(value));
  return computed_softmaxes_.at(index);
}

const Value& Node::flow(int index) const {
  const Value& value = input(index);
  if (!value.is_flow()) refuse("its input {} must depend on the data", index + 1);
  if (value.whole)
    refuse("it computes with integers or booleans that depend on the data; cast them to floats");
  return value;
}

const Value& Node::constant(int index) const {
  if (any(index).is_flow()) refuse("its input {} must be a constant, but depends on the data", index + 1);
  return input(index);
}

Dims Node::integers_in(int index) const {
  Dims result;
  std::ranges::transform(constant(index).numbers, std::back_inserter(result), to_integer);
  return result;
}

const proto::AttributeProto* Node::attribute(std::string_view name,
                                             proto::AttributeProto::AttributeType type) {
  for (const proto::AttributeProto& given : node_.attribute()) {
    if (given.name() != name) continue;
    if (given.has_type() && given.type() != type)
      refuse("its attribute {} must be of type {}", in_quotes(name),
             proto::AttributeProto::AttributeType_Name(type));
    asked_.insert(given.name());
    return &given;
  }
  return nullptr;
}

Index Node::integer(std::string_view name, Index otherwise) {
  const auto* const given = attribute(name, proto::AttributeProto::INT);
  return given == nullptr ? otherwise : to_integer(static_cast<double>(given->i()));
}

double Node::number(std::string_view name, double otherwise) {
  const auto* const given = attribute(name, proto::AttributeProto::FLOAT);
  return given == nullptr ? otherwise : given->f();
}

std::string Node::text(std::string_view name, std::string_view otherwise) {
  const auto* const given = attribute(name, proto::AttributeProto::STRING);
  return given == nullptr ? std::string(otherwise) : given->s();
}

Dims Node::integers(std::string_view name, Dims otherwise) {
  if (const auto* const given = attribute(name, proto::AttributeProto::INTS)) {
    otherwise.clear();
    for (const Index number : given->ints()) otherwise.push_back(to_integer(static_cast<double>(number)));
  }
  return otherwise;
}

Dims Node::integers(std::string_view name, int index) {
  return has_input(index) ? integers_in(index) : integers(name);
}

double Node::number(std::string_view name, int index, double otherwise) {
  if (!has_input(index)) return number(name, otherwise);
  if (constant(index).size() != 1) refuse("its {} must be one number", name);
  return constant(index).numbers[0];
}

void Node::require_evaluation_mode(bool trains) {
  if (trains || integer("is_test", context_.opset < 7 ? 0 : 1) == 0)
    refuse("it is in training mode; export in evaluation mode");
}

void Node::check_attributes() const {
  for (const proto::AttributeProto& given : node_.attribute()) {
    // These matter only in training, for outputs after the first, or for types that are not read.
    const bool harmless = is_one_of(given.name(), {"momentum", "ratio", "seed", "storage_order", "stash_type",
                                                   "saturate", "round_mode", "broadcast", "consumed_inputs"});
    if (!harmless && !asked_.contains(given.name()))
      refuse("its attribute {} is not supported", in_quotes(given.name()));
  }
}

}  // namespace sprintnn::onnx
