#include "formats/onnx/idioms.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace sprintnn::onnx {
namespace {

using proto::NodeProto;

/// Keeps a malformed node from being copied many times over.
constexpr std::size_t kMostCopiedBytes = 4096;

class Producers {
 public:
  void add(const NodeProto& node) {
    if (node.output_size() == 1 && node.domain().empty()) nodes_.emplace(node.output(0), &node);
  }

  /// The node that gives input `index` of `reader`, if it is a `type` with so many inputs; otherwise null.
  [[nodiscard]] const NodeProto* find(const NodeProto* reader, int index, const char* type,
                                      int inputs) const {
    if (reader == nullptr || index >= reader->input_size()) return nullptr;
    const auto found = nodes_.find(reader->input(index));
    if (found == nodes_.end()) return nullptr;
    return found->second->op_type() == type && found->second->input_size() == inputs ? found->second
                                                                                     : nullptr;
  }

 private:
  std::map<std::string, const NodeProto*> nodes_;
};

void replace_with(NodeProto& node, const char* type, const std::vector<std::string>& inputs) {
  node.set_domain("sprintnn");
  node.set_op_type(type);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
}

/// d / Sqrt(ReduceMean(d ^ power) + epsilon) with d = x - ReduceMean(x), from PyTorch before opset 17.
void find_layer_norm(NodeProto& division, const Producers& producers) {
  const NodeProto* const centred = producers.find(&division, 0, "Sub", 2);
  const NodeProto* const mean = producers.find(centred, 1, "ReduceMean", 1);
  const NodeProto* const sum = producers.find(producers.find(&division, 1, "Sqrt", 1), 0, "Add", 2);
  const NodeProto* const variance = producers.find(sum, 0, "ReduceMean", 1);
  const NodeProto* const power = producers.find(variance, 0, "Pow", 2);
  if (mean == nullptr || power == nullptr || mean->input(0) != centred->input(0) ||
      power->input(0) != division.input(0) || mean->ByteSizeLong() > kMostCopiedBytes)
    return;
  const auto bytes = [](const proto::AttributeProto& attribute) { return attribute.SerializeAsString(); };
  if (!std::ranges::equal(mean->attribute(), variance->attribute(), {}, bytes, bytes)) return;
  *division.mutable_attribute() = mean->attribute();
  replace_with(division, "Normalize", {centred->input(0), power->input(1), sum->input(1)});
}

}  // namespace

void simplify(proto::GraphProto& graph) {
  Producers producers;
  for (NodeProto& node : *graph.mutable_node()) {
    if (node.domain().empty() && node.op_type() == "Div") find_layer_norm(node, producers);
    producers.add(node);
  }
  std::set<std::string> needed;
  for (const proto::ValueInfoProto& output : graph.output()) needed.insert(output.name());
  for (int index = graph.node_size() - 1; index >= 0; --index) {
    NodeProto& node = *graph.mutable_node(index);
    if (std::ranges::none_of(node.output(), [&](const std::string& name) { return needed.contains(name); }))
      node.Clear();
    needed.insert(node.input().begin(), node.input().end());
    needed.erase("");
  }
}

std::set<std::string> last_values(const proto::GraphProto& graph) {
  std::set<std::string> read;
  for (int index = graph.node_size() - 1; index >= 0; --index) {
    const NodeProto& node = graph.node(index);
    const bool passes_on = node.op_type() == "Identity" || node.op_type() == "Cast";
    if (!passes_on || (node.output_size() > 0 && read.contains(node.output(0))))
      read.insert(node.input().begin(), node.input().end());
  }
  std::set<std::string> last;
  for (const NodeProto& node : graph.node()) {
    if (node.output_size() > 0 && !read.contains(node.output(0))) last.insert(node.output(0));
  }
  return last;
}

}  // namespace sprintnn::onnx
