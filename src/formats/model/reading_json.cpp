#include "formats/model/reading_json.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace sprintnn {
namespace {

constexpr std::array<std::string_view, 3> kSpellingNames{"exact", "any-case", "any-number"};
constexpr std::array<std::pair<const char*, std::optional<bool> Notation::*>, 3> kNotationChoices{
    {{"decimal_comma", &Notation::decimal_comma},
     {"day_first", &Notation::day_first},
     {"zoned", &Notation::zoned}}};
constexpr std::array<std::pair<const char*, std::string Notation::*>, 2> kNotationWords{
    {{"unit", &Notation::unit}, {"symbol", &Notation::symbol}}};

/// Only the columns of which something is known.
nlohmann::json notations_to_json(const std::vector<Notation>& notations) {
  nlohmann::json list = nlohmann::json::array();
  for (std::size_t index = 0; index < notations.size(); ++index) {
    const Notation& notation = notations[index];
    if (notation == Notation()) continue;
    nlohmann::json& entry = list.emplace_back(nlohmann::json{{"index", index}});
    for (const auto& [key, choice] : kNotationChoices) {
      if (notation.*choice) entry[key] = *(notation.*choice);
    }
    for (const auto& [key, word] : kNotationWords) {
      if (!(notation.*word).empty()) entry[key] = notation.*word;
    }
    if (notation.spelling != Notation().spelling)
      entry["spelling"] = kSpellingNames.at(static_cast<std::size_t>(notation.spelling));
  }
  return list;
}

std::vector<Notation> notations_from_json(const nlohmann::json& list, std::size_t count) {
  std::vector<Notation> notations(count);
  for (const nlohmann::json& entry : list) {
    const std::size_t index = entry.at("index");
    if (index >= count) throw std::out_of_range("a notation belongs to no column");
    Notation& notation = notations[index];
    for (const auto& [key, choice] : kNotationChoices) {
      if (entry.contains(key)) notation.*choice = entry[key].get<bool>();
    }
    for (const auto& [key, word] : kNotationWords) notation.*word = entry.value(key, "");
    const auto* const spelling = std::ranges::find(kSpellingNames, entry.value("spelling", "any-case"));
    if (spelling == kSpellingNames.end()) throw std::out_of_range("a rule of spelling is unknown");
    notation.spelling = static_cast<Spelling>(spelling - kSpellingNames.begin());
  }
  return notations;
}

}  // namespace

nlohmann::json reading_to_json(const Reading& reading) {
  return {{"missing", reading.missing},
          {"encoding", reading.encoding},
          {"separator", static_cast<unsigned char>(reading.separator)},
          {"features", notations_to_json(reading.features)},
          {"targets", notations_to_json(reading.targets)}};
}

Reading reading_from_json(const nlohmann::json& object, std::size_t features, std::size_t targets) {
  return {.missing = object.at("missing"),
          .encoding = object.at("encoding"),
          .separator = static_cast<char>(object.at("separator").get<unsigned char>()),
          .features = notations_from_json(object.at("features"), features),
          .targets = notations_from_json(object.at("targets"), targets)};
}

}  // namespace sprintnn
