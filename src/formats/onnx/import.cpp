// Walks a graph from its inputs to its outputs.
#include "formats/onnx/import.hpp"

#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "formats/onnx/idioms.hpp"
#include "formats/onnx/node.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string operator_name(const std::string& domain, const std::string& type) {
  return is_standard(domain) ? type : fmt::format("{}.{}", domain, type);
}

std::string operator_name(const proto::NodeProto& node) {
  return operator_name(node.domain(), node.op_type());
}

Operators operators_for(const proto::ModelProto& model) {
  Operators operators = shape_operators();
  operators.merge(arithmetic_operators());
  operators.merge(layer_operators());
  operators.merge(function_operators());
  operators.merge(reduction_operators());
  operators.merge(class_operators());
  for (const proto::FunctionProto& function : model.functions()) {
    if (const std::string name = operator_name(function.domain(), function.name()); operators.contains(name))
      refuse("it has a function of its own called {}; inline its functions", in_quotes(name));
  }
  std::set<std::string> unknown;
  for (const proto::NodeProto& node : model.graph().node()) {
    if (node.output_size() > 0 && !operators.contains(operator_name(node)))
      unknown.insert(operator_name(node));
  }
  if (!unknown.empty()) {
    constexpr std::size_t kMostListed = 300;  // More than the standard has.
    refuse("it uses operators that are not supported: {}",
           list_in_quotes(std::vector(unknown.begin(), unknown.end()), kMostListed));
  }
  return operators;
}

/// The highest that the model names, or 0. One newer than those known here may give an operator a new
/// meaning, as 13 did to Softmax.
Index standard_opset(const proto::ModelProto& model) {
  constexpr Index kNewestOpset = 29;
  constexpr Index kNewestMlOpset = 5;
  Index standard = 0;
  for (const proto::OperatorSetIdProto& opset : model.opset_import()) {
    const auto require_at_most = [&](Index newest, const char* domain) {
      if (opset.version() > newest)
        refuse("it uses opset {} of {}; export it for opset {} or earlier", opset.version(), domain, newest);
    };
    if (opset.domain() == "ai.onnx.ml") require_at_most(kNewestMlOpset, "ai.onnx.ml");
    if (!is_standard(opset.domain())) continue;
    require_at_most(kNewestOpset, "ai.onnx");
    standard = std::max<Index>(standard, opset.version());
  }
  return standard;
}

/// With 1 for the rows.
Dims row_dims(const proto::ValueInfoProto& input) {
  const proto::TypeProto_Tensor& type = input.type().tensor_type();
  if (type.elem_type() != proto::TensorProto::FLOAT && type.elem_type() != proto::TensorProto::DOUBLE &&
      !is_whole_type(type.elem_type()))
    refuse("it is no tensor of floats, doubles or integers");
  Dims dims;
  for (const proto::TensorShapeProto_Dimension& dim : type.shape().dim())
    dims.push_back(dims.empty() ? 1 : dim.dim_value());
  if (dims.empty() || std::ranges::min(dims) < 1)
    refuse("it needs a first axis for the rows, and a fixed size along every other");
  return dims;
}

template <class Action>
void at_place(const std::string& place, Action action) {
  try {
    action();
  } catch (const OptionError& error) {
    refuse("{}: {}", place, error.what());
  }
}

class Importer {
 public:
  Importer(const proto::ModelProto& model, TensorReader& tensors)
      : graph_(model.graph()),
        operators_(operators_for(model)),
        context_{tensors, standard_opset(model)},
        last_values_(last_values(graph_)) {}

  FittedModel run() {
    if (graph_.sparse_initializer_size() > 0) refuse("it stores sparse tensors, which are not supported");
    for (const proto::TensorProto& tensor : graph_.initializer()) {
      at_place(fmt::format("tensor {}", in_quotes(tensor.name())),
               [&] { define(tensor.name(), context_.tensors.read(tensor)); });
    }
    define_inputs();
    for (int index = 0; index < graph_.node_size(); ++index) {
      const proto::NodeProto& node = graph_.node(index);
      if (node.output_size() == 0) continue;
      const std::string name = node.name().empty() ? "" : fmt::format(" {}", in_quotes(node.name()));
      at_place(fmt::format("node {} ({}{})", index + 1, node.op_type(), name), [&] { evaluate(node); });
    }
    std::vector<std::pair<std::string, const Value*>> outputs;
    for (const proto::ValueInfoProto& output : graph_.output())
      outputs.emplace_back(output.name(), &find(output.name()));
    FittedModel model = assemble_model(outputs);
    describe_data(model);
    return model;
  }

 private:
  /// Several inputs lie side by side in a row of the data.
  void define_inputs() {
    std::vector<std::pair<const proto::ValueInfoProto*, Dims>> inputs;
    for (const proto::ValueInfoProto& input : graph_.input()) {
      if (values_.contains(input.name())) continue;
      at_place(fmt::format("input {}", in_quotes(input.name())), [&] {
        const Index size = count_values(inputs.emplace_back(&input, row_dims(input)).second);
        if (header_.columns + size > kMostUnits) refuse("a row may have at most {} values", kMostUnits);
        header_.columns += static_cast<int>(size);
      });
    }
    if (inputs.empty()) refuse("it has no input");
    if (const Index rows = inputs[0].first->type().tensor_type().shape().dim(0).dim_value(); rows > 0)
      context_.rows = static_cast<double>(rows);
    if (inputs.size() == 1) picture_ = picture_shape(inputs[0].second);

    const StagePointer data = shared({.op = node::Input{header_.columns},
                                      .shape = {header_.columns},
                                      .map = InputMap::identity(header_.columns),
                                      .is_data = true});
    int first = 0;
    for (const auto& [input, dims] : inputs) {
      Value flow{.dims = dims,
                 .numbers = std::vector(count_values(dims), 0.0),
                 .whole = is_whole_type(input->type().tensor_type().elem_type()),
                 .stage = data};
      flow.scales.assign(flow.size(), 1);
      const Index channels = inputs.size() == 1 && has_channels_last(dims) ? dims[3] : 1;
      for (Index i = 0; i < flow.size(); ++i)
        flow.units.push_back(first +
                             static_cast<int>(i % channels * (flow.size() / channels) + i / channels));
      first += static_cast<int>(flow.size());
      if (inputs.size() > 1 && std::ssize(inputs) == header_.columns) header_.names.push_back(input->name());
      define(input->name(), std::move(flow));
    }
  }

  void describe_data(FittedModel& model) const {
    Network& network = model.members.front().network;
    if (network.picture().empty() && picture_.size() == network.inputs()) network.set_picture(picture_);
    model.schema.header = header_;
    model.schema.header.image = !picture_.empty() && picture_ == network.picture();
    model.schema.roles.features.resize(header_.columns);
    std::iota(model.schema.roles.features.begin(), model.schema.roles.features.end(), 0);
    model.schema.types.resize(header_.columns);
  }

  void evaluate(const proto::NodeProto& given) {
    if (context_.opset < 1 && is_standard(given.domain())) refuse("the model names no opset");

    std::vector<const Value*> inputs;
    for (const std::string& name : given.input()) {
      inputs.push_back(name.empty() ? nullptr : &find(name));
      // What is read counts too, which bounds the time as well as the memory.
      if (!name.empty()) context_.tensors.charge(inputs.back()->size());
    }
    Node node(given, std::move(inputs), context_, last_values_.contains(given.output(0)));
    Value result = operators_.at(operator_name(given))(node);
    node.check_attributes();
    define(given.output(0), std::move(result));
    for (int i = 0; i < std::ssize(node.further_outputs); ++i)
      define(given.output(i + 1), std::move(node.further_outputs[i]));
  }

  void define(const std::string& name, Value value) {
    if (value.is_flow() && value.size() == 0) refuse("its output is empty");
    std::size_t bytes = 0;
    for (const Value* part : {static_cast<const Value*>(&value), value.argument.get()}) {
      if (part == nullptr) continue;
      bytes +=
          (part->numbers.size() + part->scales.size()) * sizeof(double) + part->units.size() * sizeof(int);
      for (const std::string& text : part->strings) bytes += sizeof(std::string) + text.size();
      if (part->is_flow()) bytes += uncounted_bytes(*part->stage);
    }
    context_.tensors.charge(bytes);
    if (!values_.emplace(name, std::move(value)).second) refuse("{} is defined twice", in_quotes(name));
  }

  std::size_t uncounted_bytes(const Stage& stage) {
    if (!stages_.insert(&stage).second) return 0;
    std::size_t bytes =
        sizeof(Stage) +
        (stage.weights.size() + stage.biases.size() + 4 * stage.map.shift.size()) * sizeof(float);
    for (const StagePointer& operand : stage.operands) bytes += uncounted_bytes(*operand);
    return bytes;
  }

  [[nodiscard]] const Value& find(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end())
      refuse("{} is no input, no stored tensor, and no earlier node's first output", in_quotes(name));
    return found->second;
  }

  const proto::GraphProto& graph_;
  Operators operators_;
  Context context_;
  std::set<std::string> last_values_;
  Header header_;
  MapShape picture_;
  std::map<std::string, Value> values_;
  /// Those whose memory has been counted.
  std::set<const Stage*> stages_;
};

}  // namespace

FittedModel import_model(proto::ModelProto& model, TensorReader& tensors) {
  simplify(*model.mutable_graph());
  return Importer(model, tensors).run();
}

}  // namespace sprintnn::onnx
