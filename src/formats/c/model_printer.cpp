#include "formats/c/model_printer.hpp"

#include <algorithm>

#include "formats/c/link.hpp"
#include "formats/c/passes.hpp"

namespace sprintnn::c {

ModelPrinter::ModelPrinter(Source& source, const FittedModel& model) : source_(source), model_(model) {
  for (const Member& member : model.members) add_member(with_link_nodes(member, model.targets));
  add_scaling();
}

void ModelPrinter::add_member(const Member& member) {
  const Network& network = member.network;
  const auto [forward, backward] = print_passes(source_, network, member.parameters, sums_.offset + outputs_);
  predict_scratch_ = std::max(predict_scratch_, forward.scratch);
  jacobian_scratch_ = std::max(jacobian_scratch_, backward.scratch);
  for (const Node& node : network.nodes()) {
    if (node.as<node::Dense>() != nullptr && !source_.for_cuda())
      widest_dense_input_ = std::max(widest_dense_input_, network.shape(node.operands[0]).size);
  }

  const int embedded = network.embedded_inputs();
  std::string body = inputs_.embed(member, forward.input);
  body += copy_floats(source_, encoded_, forward.input + embedded, model_.input_map.inputs());
  body += forward.statements + finish_link(source_, model_.targets, forward.result, values_);
  body += filled("for (int i = 0; i < $count; ++i) work[$sums + i] += work[$values + i];",
                 {{"count", outputs_}, {"sums", sums_.offset}, {"values", values_.offset}});
  const Argument work = writes("work", {});
  const std::string backward_body =
      link_slopes(source_, model_.targets, forward.result, values_, backward.input) + backward.statements;
  members_.push_back({source_.call("member", {work}, body),
                      source_.call("member_backward", {work, {"int output", "output"}}, backward_body),
                      backward.result.offset + embedded});
}

void ModelPrinter::add_scaling() {
  const TargetEncoding& targets = model_.targets;
  std::vector<double> centres;
  std::vector<float> factors;
  for (Index i = 0; i < outputs_; ++i) {
    const Spread spread = has_spreads(targets) ? targets.spreads[i] : Spread{0, 1};
    centres.push_back(spread.mean);
    factors.push_back(static_cast<float>(spread.deviation / static_cast<double>(members_.size())));
  }
  // A small processor may have no float64, so only targets far from 0 use it.
  centres_ = targets.offsets.empty()
                 ? source_.array("centres", std::vector<float>(centres.begin(), centres.end()))
                 : source_.array("centres", centres);
  factors_ = source_.array("factors", factors);
}

std::string ModelPrinter::start(const std::string& type, Index scratch) const {
  return filled(R"(
    $name_STORAGE float work[$scratch];
    $store
    $encode
    for (int i = 0; i < $outputs; ++i) work[$sums + i] = 0.0f;
  )",
                {{"name", source_.prefix()},
                 {"scratch", scratch},
                 {"store", inputs_.store(type)},
                 {"encode", inputs_.encode(Wanted::value, encoded_)},
                 {"outputs", outputs_},
                 {"sums", sums_.offset}});
}

std::string ModelPrinter::finish(const std::string& type) const {
  return filled(
      R"(
    for (int i = 0; i < $outputs; ++i) {
      const $centre value = ($centre)($factors[i] * work[$sums + i]);
      outputs[i] = ($type)($centres[i] + value);
    })",
      {{"outputs", outputs_},
       {"type", type},
       {"centre", std::string(model_.targets.offsets.empty() ? "float" : "double")},
       {"centres", centres_},
       {"factors", factors_},
       {"sums", sums_.offset}});
}

std::string ModelPrinter::predict(const std::string& type) const {
  std::string body = start(type, predict_scratch_);
  for (const MemberCalls& member : members_) body += member.forward;
  return body + finish(type);
}

std::string ModelPrinter::jacobian(const std::string& type) const {
  std::string body = start(type, jacobian_scratch_);
  body += inputs_.encode(Wanted::slope, slopes_);
  body += filled("for (int i = 0; i < $count; ++i) jacobian[i] = 0;\n", {{"count", outputs_ * features_}});
  for (const MemberCalls& member : members_) {
    body += member.forward;
    body += filled(R"(
      for (int output = 0; output < $outputs; ++output) {
        $backward
        for (int i = 0; i < $inputs; ++i) {
          const float share = $factors[output] * work[$gradient + i] * work[$slopes + i];
          jacobian[output * $features + $feature] += ($type)share;
        }
      }
    )",
                   {{"outputs", outputs_},
                    {"backward", member.backward},
                    {"type", type},
                    {"inputs", model_.input_map.inputs()},
                    {"features", features_},
                    {"feature", inputs_.feature()},
                    {"factors", factors_},
                    {"gradient", member.gradient},
                    {"slopes", slopes_.offset}});
  }
  return body + finish(type);
}

}  // namespace sprintnn::c
