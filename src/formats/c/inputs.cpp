#include "formats/c/inputs.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace sprintnn::c {
namespace {

template <class Items, class Projection>
std::vector<int> as_integers(const Items& items, Projection projection) {
  std::vector<int> integers;
  integers.reserve(items.size());
  for (const auto& item : items) integers.push_back(static_cast<int>(std::invoke(projection, item)));
  return integers;
}

}  // namespace

InputPrinter::InputPrinter(Source& source, const FittedModel& model, Place row)
    : source_(source), model_(model), row_(std::move(row)) {
  const Schema& schema = model.schema;
  if (schema.reading) missing_ = schema.reading->missing_numbers();
  if (!missing_.empty() || !schema.offsets.empty() ||
      std::ranges::count(schema.types, ColumnKind::date, &ColumnType::kind) > 0) {
    kinds_ = source.array("kinds", as_integers(schema.types, &ColumnType::kind));
  }
  if (!schema.offsets.empty()) offsets_ = source.array("offsets", schema.offsets);

  const InputMap& map = model.input_map;
  const auto any_shape_but = [&](std::initializer_list<InputShape> shapes) {
    return map.is_plain() || std::ranges::any_of(map.shape, [&](InputShape shape) {
             return std::ranges::count(shapes, shape) == 0;
           });
  };
  // A compiler would warn of an array that no formula reads.
  if (any_shape_but({InputShape::missing, InputShape::quantile})) shifts_ = source.array("shifts", map.shift);
  if (any_shape_but({InputShape::missing, InputShape::quantile, InputShape::equals}))
    scales_ = source.array("scales", map.scale);
  if (map.source.empty()) return;
  std::vector<float> ramps;
  for (const auto& entry : map.ramps) {
    for (const auto& [shift, scale, height] : entry.second) ramps.insert(ramps.end(), {shift, scale, height});
  }
  if (!ramps.empty()) ramps_ = source.array("ramps", ramps);
  sources_ = source.array("sources", map.source);
  shapes_ = source.array("shapes", as_integers(map.shape, std::identity()));
}

std::string InputPrinter::store(const std::string& type) const {
  std::string steps = "row[i] = (float)features[i];";
  if (!kinds_.empty()) {
    // As `stored_value`, to the last bit: the cycles of a date would magnify any other rounding.
    steps = filled(R"(
      const double value = (double)features[i];
      const int is_date = $kinds[i] == $date;
      const float rounded = (float)(is_date ? floor(value * 86400.0 + 1e-4) / 86400.0 : value);
      row[i] = rounded;)",
                   {{"kinds", kinds_}, {"date", static_cast<int>(ColumnKind::date)}});
  }
  if (!offsets_.empty()) {
    steps += filled(R"(
      if ($offsets[i] != 0.0) {
        row[i] = (float)(value - $offsets[i]);
        const double sum = (double)row[i] + $offsets[i];
        const float restored = (float)(is_date ? floor(sum * 86400.0 + 1e-4) / 86400.0 : sum);
        if (restored != rounded && isfinite(rounded)) {
          row[i] = nextafterf(row[i], rounded > restored ? INFINITY : -INFINITY);
        }
      })",
                    {{"offsets", offsets_}});
  }
  for (const double code : missing_) {
    steps +=
        filled("\nif ($kinds[i] == $number && (value == $code || value == (double)$rounded)) row[i] = NAN;",
               {{"kinds", kinds_},
                {"number", static_cast<int>(ColumnKind::number)},
                {"code", literal(code)},
                {"rounded", literal(static_cast<float>(code))}});
  }
  return source_.call("store", {{"const " + type + "* features", "features"}, writes("row", row_)},
                      filled("for (int i = 0; i < $count; ++i) {\n$steps\n}",
                             {{"count", model_.input_map.row_size()}, {"steps", steps}}));
}

std::string InputPrinter::encode(Wanted wanted, const Place& to) const {
  const InputMap& map = model_.input_map;
  bool reads_row = false;
  const auto formula = [&](InputShape shape) {
    if (shape == InputShape::quantile) {
      const Traced term = traced_quantile_term(wanted, "row[" + feature() + "]");
      reads_row = true;
      return filled(
          "y[i] = 0.0f;\nfor (int k = 0; k < $count; ++k, ramp += 3) {\n$statements y[i] += $result;\n}\n",
          {{"count", kQuantileRamps}, {"statements", term.statements}, {"result", term.result}});
    }
    const Traced traced =
        traced_encoding(shape, wanted, "row[" + feature() + "]", shifts_ + "[i]", scales_ + "[i]");
    reads_row = reads_row || !traced.statements.empty();
    return traced.statements + "y[i] = " + traced.result + ";\n";
  };
  std::string steps;
  for (const InputShape shape : std::set(map.shape.begin(), map.shape.end())) {
    steps += filled("$otherwise if ($shapes[i] == $shape) {\n$formula}",
                    {{"otherwise", steps.empty() ? "" : " else"},
                     {"shapes", shapes_},
                     {"shape", static_cast<int>(shape)},
                     {"formula", formula(shape)}});
  }
  if (map.is_plain()) steps = formula(InputShape::linear);
  std::vector<Argument> arguments{writes("y", to)};
  if (reads_row) arguments.insert(arguments.begin(), reads("row", row_));
  return source_.call(wanted == Wanted::value ? "encode" : "encode_slopes", arguments,
                      filled("$start for (int i = 0; i < $count; ++i) {\n$steps\n}",
                             {{"start", ramps_.empty() ? "" : "const float* ramp = " + ramps_ + ";\n"},
                              {"count", map.inputs()},
                              {"steps", steps}}));
}

std::string InputPrinter::embed(const Member& member, Place to) const {
  std::string statements;
  for (std::size_t i = 0; i < member.network.embeddings().size(); ++i) {
    const Embedding& embedding = member.network.embeddings()[i];
    const Parameter& entry = member.network.tables()[i];
    const Place table{
        0, source_.array("embedding", std::span(member.parameters).subspan(entry.offset, entry.count))};
    const std::string body = filled(
        R"(
      const int is_known = *code >= 0.0f && *code < $categories;
      for (int i = 0; i < $width; ++i) y[i] = is_known ? table[(int)*code * $width + i] : 0.0f;)",
        {{"categories", literal(static_cast<float>(embedding.categories))}, {"width", embedding.width}});
    statements += source_.call(
        "embed", {reads("table", table), reads("code", row_ + embedding.source), writes("y", to)}, body);
    to.offset += embedding.width;
  }
  return statements;
}

}  // namespace sprintnn::c
