#include "formats/onnx/network_builder.hpp"

#include <algorithm>
#include <map>

#include "core/finite.hpp"

namespace sprintnn::onnx {
namespace {

/// One dense layer that does the work of two in a row, if it is less work than they are.
StagePointer product_of_layers(const Stage& first, const Stage& second) {
  constexpr double kMostMultiplications = 1e9;
  const Index inputs = first.operands[0]->shape.size;
  const Index middle = first.shape.size;
  const Index outputs = second.shape.size;
  if (inputs * outputs > std::min(middle * (inputs + outputs), kMostValues) ||
      static_cast<double>(inputs * middle) * static_cast<double>(outputs) > kMostMultiplications)
    return nullptr;
  Stage product = make_stage(second.op, first.operands);
  for (Index output = 0; output < outputs; ++output) {
    std::vector<double> row(inputs);
    double bias = second.biases[output];
    for (Index k = 0; k < middle; ++k) {
      const double factor = second.weights[output * middle + k];
      for (Index i = 0; factor != 0 && i < inputs; ++i) row[i] += factor * first.weights[k * inputs + i];
      bias += factor * first.biases[k];
    }
    std::ranges::copy(row, product.weights.begin() + output * inputs);
    product.biases[output] = static_cast<float>(bias);
  }
  return shared(std::move(product));
}

bool are_equal(const InputMap& a, const InputMap& b) {
  return a.shift == b.shift && a.scale == b.scale && a.source == b.source && a.shape == b.shape;
}

class NetworkBuilder {
 public:
  explicit NetworkBuilder(const StagePointer& output) {
    count_readers(*output);
    network_ = Network(map_.inputs());
    add(output);
    network_.check_connected();
  }

  void finish(FittedModel& model) && {
    if (!all_finite(parameters_) || !all_finite(map_.shift) || !all_finite(map_.scale))
      refuse("a weight is not finite");
    model.input_map = std::move(map_);
    model.members.push_back({std::move(network_), std::move(parameters_)});
  }

 private:
  void count_readers(const Stage& stage) {
    if (readers_[&stage]++ > 0) return;
    if (stage.as<node::Input>() != nullptr) place_input(stage);
    for (const StagePointer& operand : stage.operands) count_readers(*operand);
  }

  /// Branches that scale or pick the data differently get their inputs side by side.
  void place_input(const Stage& input) {
    const auto same = std::ranges::find_if(
        first_input_, [&](const auto& known) { return are_equal(known.first->map, input.map); });
    first_input_[&input] = same != first_input_.end() ? same->second : map_.inputs();
    if (first_input_[&input] < map_.inputs()) return;
    if (map_.inputs() + input.shape.size > kMostUnits)
      refuse("its branches read more than {} values a row", kMostUnits);
    if (map_.inputs() == 0) {
      map_ = input.map;
      return;
    }
    InputMap joined{.shift = {}, .scale = {}, .columns = map_.row_size()};
    for (const InputMap* part : {static_cast<const InputMap*>(&map_), &input.map}) {
      for (int i = 0; i < part->inputs(); ++i)
        joined.add(part->is_plain() ? i : part->source[i],
                   part->is_plain() ? InputShape::linear : part->shape[i], part->shift[i], part->scale[i]);
    }
    map_ = std::move(joined);
  }

  /// `stage`, or its product with the dense layers before it that nothing else reads.
  StagePointer merged(const StagePointer& stage) {
    if (stage->as<node::Dense>() == nullptr) return stage;
    const StagePointer& before = stage->operands[0];
    if (before->as<node::Dense>() == nullptr || readers_[before.get()] > 1) return stage;
    const StagePointer first = merged(before);
    if (StagePointer product = product_of_layers(*first, *stage)) return product;
    nodes_[before.get()] = add_node(*first);
    return stage;
  }

  NodeId add(const StagePointer& stage) {
    if (const auto found = nodes_.find(stage.get()); found != nodes_.end()) return found->second;
    const NodeId id = stage->as<node::Input>() != nullptr ? add_input(*stage) : add_node(*merged(stage));
    return nodes_[stage.get()] = id;
  }

  NodeId add_input(const Stage& input) {
    if (input.shape.size == network_.inputs()) return Network::kInput;
    return add_once({node::Slice{first_input_.at(&input), static_cast<int>(input.shape.size)}},
                    {Network::kInput});
  }

  NodeId add_node(const Stage& stage) {
    std::vector<NodeId> operands;
    operands.reserve(stage.operands.size());
    for (const StagePointer& operand : stage.operands) operands.push_back(add(operand));
    if (const auto* reshape = stage.as<node::Reshape>();
        reshape != nullptr && operands[0] == Network::kInput && network_.picture().empty())
      network_.set_picture(reshape->maps);
    return add_once(stage, operands);
  }

  /// Each reader of a scaled or rearranged flow makes its own stages for it, and those that are equal become
  /// one node.
  NodeId add_once(const Stage& stage, const std::vector<NodeId>& operands) {
    for (NodeId id = 1; id <= network_.output(); ++id) {
      const sprintnn::Node& known = network_.nodes()[id];
      if (known.operands != operands || known.op != stage.op) continue;
      if (known.parameter < 0) return id;
      const auto weights = parameters_.begin() + network_.parameters()[known.parameter].offset;
      if (std::equal(stage.weights.begin(), stage.weights.end(), weights) &&
          std::equal(stage.biases.begin(), stage.biases.end(), weights + std::ssize(stage.weights)))
        return id;
    }
    parameters_.insert(parameters_.end(), stage.weights.begin(), stage.weights.end());
    parameters_.insert(parameters_.end(), stage.biases.begin(), stage.biases.end());
    return network_.add(stage.op, operands);
  }

  std::map<const Stage*, int> readers_;
  std::map<const Stage*, int> first_input_;
  std::map<const Stage*, NodeId> nodes_;
  InputMap map_;
  Network network_;
  std::vector<float> parameters_;
};

}  // namespace

void add_network(const StagePointer& output, FittedModel& model) { NetworkBuilder(output).finish(model); }

}  // namespace sprintnn::onnx
