#include "formats/c/legend.hpp"

#include <fmt/format.h>

#include <string_view>

namespace sprintnn::c {
namespace {

/// Without `*` no comment starts or ends, and without `?` there is no trigraph. Compilers warn of some
/// characters beyond ASCII, and disagree on their encoding.
std::string inert(std::string_view text) {
  constexpr std::string_view kEscaped = "*?\\\"";
  std::string shown = "\"";
  for (const char c : text) {
    const bool plain = c >= ' ' && c <= '~' && kEscaped.find(c) == std::string_view::npos;
    shown += plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return shown + '"';
}

std::string feature_lines(const Schema& schema) {
  std::string lines;
  for (std::size_t i = 0; i < schema.types.size(); ++i) {
    const ColumnType& type = schema.types[i];
    lines += fmt::format(" *   {} {}", i, inert(schema.header.name(schema.roles.features[i])));
    if (type.kind == ColumnKind::date) lines += ", in days since 1970";
    if (type.kind == ColumnKind::boolean) lines += ", as 0 or 1";
    if (type.kind == ColumnKind::category) lines += ", as one of these codes, or -1 for another category";
    lines += '\n';
    for (std::size_t code = 0; code < type.categories.size(); ++code)
      lines += fmt::format(" *       {} {}\n", code, inert(type.categories[code]));
  }
  return lines;
}

std::string_view meaning_of_outputs(const TargetEncoding& targets) {
  if (targets.task() == Task::regress) return "";
  if (targets.task() == Task::multilabel) return ", the probability of each label";
  if (targets.link == Link::identity) return ", the scores of the classes";
  return targets.link == Link::log_softmax ? ", the log-probabilities of the classes"
                                           : ", the probabilities of the classes";
}

}  // namespace

std::string legend(const FittedModel& model) {
  const MapShape& picture = model.members.front().network.picture();
  std::string lines = " * Features; NaN is a missing value:\n";
  if (!model.schema.header.image) {
    lines += feature_lines(model.schema);
  } else if (picture.empty()) {
    lines += fmt::format(" *   the {} values of one row of the array\n", model.schema.types.size());
  } else {
    lines += fmt::format(" *   a picture of {}, channel after channel, each row after row\n", picture.text());
  }
  lines += fmt::format(" * Outputs{}:\n", meaning_of_outputs(model.targets));
  const std::vector<std::string>& columns = model.targets.columns();
  for (std::size_t i = 0; i < columns.size(); ++i) lines += fmt::format(" *   {} {}\n", i, inert(columns[i]));
  if (model.targets.threshold)
    lines += fmt::format(" * The model's threshold on the probability is {}.\n", *model.targets.threshold);
  if (model.targets.interval) lines += " * The model's intervals are left out.\n";
  return lines;
}

}  // namespace sprintnn::c
