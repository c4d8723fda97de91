#include "formats/c/link.hpp"

#include <stdexcept>

#include "formats/c/passes.hpp"

namespace sprintnn::c {
namespace {

bool has_groups(const TargetEncoding& targets) {
  return targets.link == Link::log_softmax || targets.groups.size > 0;
}

/// A new link or a new member of the encoding stops the compiler here, since the export would otherwise leave
/// it out in silence.
bool ends_in_softmax(const TargetEncoding& targets) {
  [[maybe_unused]] const auto& [names, link, classes, spreads, groups, offsets, power, quantiles,
                                quantile_columns, answers, errors, threshold, interval] = targets;
  switch (link) {
    case Link::identity:
    case Link::exp:
      return false;
    case Link::sigmoid:
    case Link::softmax:
      return has_groups(targets) || targets.task() == Task::classify;
    case Link::log_softmax:
      return true;
  }
  throw std::logic_error("unknown link");
}

/// The outputs from the first of one softmax to the first of the next block of them.
Index softmax_span(const TargetEncoding& targets) {
  const auto [size, stride] = targets.groups;
  return size > 0 ? Index{size} * stride : std::ssize(targets.columns());
}

void combine_with_spreads(Member& member, BinaryFunction function, const TargetEncoding& targets,
                          double Spread::* part) {
  std::vector<float> values;
  values.reserve(targets.spreads.size());
  for (const Spread& spread : targets.spreads) values.push_back(static_cast<float>(spread.*part));
  Network& network = member.network;
  // A new node's parameters go before the embeddings' tables.
  member.parameters.insert(member.parameters.begin() + network.first_table(), values.begin(), values.end());
  const NodeId output = network.output();
  network.add(node::Combine{function}, {output, network.add(node::Constant{{std::ssize(values)}}, {})});
}

/// Sorts each target's quantiles. They share one spread, so the outputs are in the order of the values.
std::string sort_quantiles(Source& source, const TargetEncoding& targets, const Place& outputs,
                           const Place& values) {
  const std::string body =
      filled(R"(
    for (int i = 0; i < $count; ++i) {
      int place = i;
      for (; place % $quantiles > 0 && y[place - 1] > x[i]; --place) y[place] = y[place - 1];
      y[place] = x[i];
    })",
             {{"count", std::ssize(targets.columns())}, {"quantiles", std::ssize(targets.quantiles)}});
  return source.call("sort", {reads("x", outputs), writes("y", values)}, body);
}

/// Puts the slope of 1 at the output that the sorting brought to `output`.
std::string sorted_slopes(Source& source, const TargetEncoding& targets, const Place& outputs,
                          const Place& slopes) {
  const std::string body =
      filled(R"(
    const int first = output - output % $quantiles;
    for (int i = 0; i < $count; ++i) y[i] = 0.0f;
    for (int i = first; i < first + $quantiles; ++i) {
      int place = first;
      for (int j = first; j < first + $quantiles; ++j) place += j < i ? x[j] <= x[i] : x[j] < x[i];
      if (place == output) y[i] = 1.0f;
    })",
             {{"count", std::ssize(targets.columns())}, {"quantiles", std::ssize(targets.quantiles)}});
  return source.call("sort_slopes", {reads("x", outputs), {"int output", "output"}, writes("y", slopes)},
                     body);
}

}  // namespace

bool has_spreads(const TargetEncoding& targets) {
  return targets.task() != Task::classify && !has_groups(targets) && targets.link != Link::exp;
}

Member with_link_nodes(Member member, const TargetEncoding& targets) {
  Network& network = member.network;
  using Kind = UnaryFunction::Kind;
  const auto append = [&](Kind kind, float factor = 0) {
    return network.append(node::Activate{{kind, {factor, 0}}});
  };
  if (targets.link == Link::exp) {
    combine_with_spreads(member, BinaryFunction::multiply, targets, &Spread::deviation);
    combine_with_spreads(member, BinaryFunction::add, targets, &Spread::mean);
    append(Kind::exp);
  }
  if (targets.link != Link::sigmoid) return member;
  if (targets.task() == Task::classify && targets.outputs() == 1) {
    // The probabilities of two classes are the softmax of 0 and the one output.
    const NodeId output = network.output();
    network.add(node::Concatenate{}, {append(Kind::affine, 0), output});
    return member;
  }
  // The sigmoid's logarithm keeps the digits of a small probability. Its softmax scales several to sum to 1.
  append(Kind::affine, -1);
  append(Kind::softplus);
  append(Kind::affine, -1);
  if (targets.task() != Task::classify) append(Kind::exp);
  return member;
}

std::string finish_link(Source& source, const TargetEncoding& targets, const Place& outputs,
                        const Place& values) {
  const Index count = std::ssize(targets.columns());
  if (targets.quantiles.size() > 1) return sort_quantiles(source, targets, outputs, values);
  if (!ends_in_softmax(targets)) return copy_floats(source, outputs, values, count);
  const std::string body =
      filled(R"(
    for (int block = 0; block < $count; block += $span) {
      for (int first = block; first < block + $stride; ++first) {
        float largest = x[first], sum = 0.0f;
        for (int i = first; i < block + $span; i += $stride) largest = x[i] > largest ? x[i] : largest;
        for (int i = first; i < block + $span; i += $stride) sum += y[i] = expf(x[i] - largest);
        for (int i = first; i < block + $span; i += $stride) y[i] = $value;
      }
    })",
             {{"count", count},
              {"span", softmax_span(targets)},
              {"stride", targets.groups.stride},
              {"value", targets.link == Link::log_softmax ? "x[i] - largest - logf(sum)" : "y[i] / sum"}});
  return source.call("softmax", {reads("x", outputs), writes("y", values)}, body);
}

std::string link_slopes(Source& source, const TargetEncoding& targets, const Place& outputs,
                        const Place& values, const Place& slopes) {
  const Index count = std::ssize(targets.columns());
  const Argument output{"int output", "output"};
  if (targets.quantiles.size() > 1) return sorted_slopes(source, targets, outputs, slopes);
  if (!ends_in_softmax(targets)) {
    return source.call(
        "unit_vector", {output, writes("y", slopes)},
        filled("for (int i = 0; i < $count; ++i) y[i] = i == output ? 1.0f : 0.0f;", {{"count", count}}));
  }
  // The slopes sum to 0. Taking the output's own from the others keeps the digits that 1 - p would lose.
  const std::string body = filled(
      R"(
    const int block = output - output % $span;
    for (int i = 0; i < $count; ++i) y[i] = 0.0f;
    for (int i = block + output % $stride; i < block + $span; i += $stride) {
      if (i == output) continue;
      y[i] = $slope;
      y[output] -= y[i];
    })",
      {{"count", count},
       {"span", softmax_span(targets)},
       {"stride", targets.groups.stride},
       {"slope", targets.link == Link::log_softmax ? "-expf(values[i])" : "-values[output] * values[i]"}});
  return source.call("softmax_slopes", {reads("values", values), output, writes("y", slopes)}, body);
}

}  // namespace sprintnn::c
