#include "net/description.hpp"

#include <fmt/ranges.h>

#include "core/overloaded.hpp"
#include "net/layer_chain.hpp"

namespace sprintnn {
namespace {

std::string describe_node(const Node& node) {
  const std::string shape = node.shape.text();
  const auto slid = [&](const char* type, const Window& window) {
    return fmt::format("{} {}x{} -> {}", type, window.y.size, window.x.size, shape);
  };
  return std::visit(
      Overloaded{
          [&](const node::Input&) { return "input " + shape; },
          [&](const node::Constant&) { return "constant " + shape; },
          [&](const node::Dense&) { return "dense " + shape; },
          [&](const node::Periodic& n) { return fmt::format("periodic {} -> {}", n.columns.waves, shape); },
          [&](const node::HashGrid& n) {
            return fmt::format("hashgrid of {} levels up to {} -> {}", n.grid.level_count(),
                               n.grid.levels.back().side, shape);
          },
          [&](const node::Convolution& n) { return slid("conv", n.window); },
          [&](const node::Pool& n) { return slid(n.maximum ? "maxpool" : "avgpool", n.window); },
          [](const node::Activate& n) { return n.function.text(); },
          [](const node::Dropout& n) { return fmt::format("dropout {}", n.share); },
          [](const node::Normalize&) { return std::string("layernorm"); },
          [](const node::Combine& n) { return std::string(name_of(n.function)); },
          [&](const node::Concatenate&) { return "concatenation -> " + shape; },
          [](const node::Slice& n) { return fmt::format("values {} to {}", n.first, n.first + n.count - 1); },
          [&](const node::Reshape&) { return "reshape -> " + shape; }},
      node.op);
}

std::vector<std::string> describe_graph(const Network& network) {
  std::vector<int> readers(network.nodes().size());
  for (const Node& node : network.nodes()) {
    for (const NodeId operand : node.operands) ++readers[operand];
  }
  std::vector<std::string> lines;
  std::vector<std::size_t> line_of{0};
  for (const Node& node : std::span(network.nodes()).subspan(1)) {
    if (node.as<node::Reshape>() || node.as<node::Dropout>()) {
      line_of.push_back(line_of[node.operands[0]]);
      continue;
    }
    std::vector<std::string> sources;
    sources.reserve(node.operands.size());
    for (const NodeId operand : node.operands)
      sources.push_back(line_of[operand] == 0 ? "the input" : fmt::format("item {}", line_of[operand]));
    const bool follows = node.operands.size() == 1 && line_of[node.operands[0]] == lines.size();
    if (follows && node.as<node::Activate>() && network.nodes()[node.operands[0]].layer >= 0 &&
        readers[node.operands[0]] == 1) {
      lines.back() += " " + describe_node(node);
    } else {
      lines.push_back(describe_node(node));
      if (!follows && !sources.empty()) lines.back() += fmt::format(" of {}", fmt::join(sources, " and "));
    }
    line_of.push_back(lines.size());
  }
  return lines;
}

}  // namespace

std::vector<std::string> describe_layers(const Network& network) {
  const auto links = as_layer_chain(network);
  if (!links) return describe_graph(network);
  std::vector<std::string> lines;
  for (const ChainLink& link : *links) {
    std::string& line = lines.emplace_back(describe_node(network.nodes()[link.layer]));
    if (link.activation != Activation::identity) line.append(" ").append(link.activation.text());
    if (link.normalize) line += " normalized";
    if (link.residual) line += " residual";
  }
  return lines;
}

}  // namespace sprintnn
