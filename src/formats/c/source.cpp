#include "formats/c/source.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/text.hpp"

namespace sprintnn::c {
namespace {

template <class Number>
std::string real_literal(Number number, std::string_view suffix) {
  if (std::isnan(number)) return "NAN";
  if (std::isinf(number)) return number > 0 ? "INFINITY" : "-INFINITY";
  const std::string digits = fmt::format("{}", number);
  return fmt::format("{}{}{}", digits, digits.find_first_of(".e") == std::string::npos ? ".0" : "", suffix);
}

}  // namespace

std::string literal(float number) { return real_literal(number, "f"); }
std::string literal(double number) { return real_literal(number, ""); }
std::string literal(int number) { return std::to_string(number); }

std::string filled(std::string_view pattern, std::initializer_list<Filling> fillings) {
  std::string text;
  for (std::size_t mark = pattern.find('$'); mark != std::string_view::npos; mark = pattern.find('$')) {
    text += pattern.substr(0, mark);
    pattern.remove_prefix(mark + 1);
    const std::string_view key(pattern.begin(), std::ranges::find_if_not(pattern, is_letter));
    const Filling* const found = std::ranges::find(fillings, key, &Filling::key);
    if (found == fillings.end()) throw std::logic_error(fmt::format("nothing fills ${}", key));
    text += found->text;
    pattern.remove_prefix(key.size());
  }
  return text += pattern;
}

std::string braced(std::string_view body) {
  std::string text = "{\n";
  Index depth = 1;
  for (const std::string_view line : split_at(body, '\n')) {
    if (line.empty()) continue;
    text += fmt::format("{:{}}{}\n", "", 2 * (line.starts_with('}') ? depth - 1 : depth), line);
    depth += std::ranges::count(line, '{') - std::ranges::count(line, '}');
  }
  return text + "}\n";
}

std::string Place::text() const { return offset == 0 ? array : fmt::format("{} + {}", array, offset); }

Argument reads(std::string_view name, const Place& place) {
  return {fmt::format("const float* {}", name), place.text()};
}

Argument writes(std::string_view name, const Place& place) {
  return {fmt::format("float* {}", name), place.text()};
}

std::string Source::numbered(std::string_view name) {
  return fmt::format("{}_{}_{}", prefix_, name, counts_[std::string(name)]++);
}

template <class Number>
std::string Source::define_array(std::string_view type, std::string_view name,
                                 std::span<const Number> values) {
  constexpr std::size_t kPerLine = 8;
  std::string full_name = numbered(name);
  arrays_ += fmt::format("{} const {} {}[{}] = {{", qualifiers(), type, full_name, values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    arrays_ += (i % kPerLine == 0 ? "\n  " : " ") + literal(values[i]) + ",";
  arrays_ += "\n};\n";
  return full_name;
}

std::string Source::array(std::string_view name, std::span<const float> values) {
  return define_array("float", name, values);
}

std::string Source::array(std::string_view name, std::span<const double> values) {
  return define_array("double", name, values);
}

std::string Source::array(std::string_view name, std::span<const int> values) {
  return define_array("int", name, values);
}

std::string Source::call(std::string_view name, const std::vector<Argument>& arguments,
                         std::string_view body) {
  std::vector<std::string_view> declarations;
  std::vector<std::string_view> values;
  for (const Argument& argument : arguments) {
    declarations.emplace_back(argument.declaration);
    values.emplace_back(argument.value);
  }
  const auto [entry, is_new] =
      defined_.try_emplace(fmt::format("({}) {}", fmt::join(declarations, ", "), braced(body)));
  if (is_new) {
    entry->second = numbered(name);
    functions_ += fmt::format("{} void {}{}\n", qualifiers(), entry->second, entry->first);
  }
  return fmt::format("{}({});\n", entry->second, fmt::join(values, ", "));
}

}  // namespace sprintnn::c
