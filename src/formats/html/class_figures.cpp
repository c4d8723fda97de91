#include "formats/html/class_figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace sprintnn::report {
namespace {

struct ClassCounts {
  std::size_t rows = 0;
  std::size_t predicted = 0;
  std::size_t right = 0;

  static std::optional<double> share(std::size_t part, std::size_t whole) {
    return whole == 0 ? std::nullopt : std::optional(static_cast<double>(part) / static_cast<double>(whole));
  }
  [[nodiscard]] std::array<std::optional<double>, 3> precision_recall_f1() const {
    return {share(right, predicted), share(right, rows), share(2 * right, rows + predicted)};
  }
};

std::vector<ClassCounts> count_by_class(std::size_t classes, std::span<const Confusion> confusion) {
  std::vector<ClassCounts> counts(classes);
  for (const auto& [actual, predicted, rows] : confusion) {
    counts[actual].rows += rows;
    counts[predicted].predicted += rows;
    if (actual == predicted) counts[actual].right += rows;
  }
  return counts;
}

std::string matrix_as_text(std::span<const std::string> names, std::size_t name_width,
                           std::span<const Confusion> confusion) {
  const auto matrix = full_matrix(names.size(), confusion);
  const std::size_t digits = std::to_string(std::ranges::max(confusion, {}, &Confusion::rows).rows).size();
  const auto width = [&](std::size_t column) { return 2 + std::max(digits, names[column].size()); };
  std::string text = fmt::format("\nActual classes down, predicted across:\n{:{}}", "", name_width);
  for (std::size_t column = 0; column < names.size(); ++column)
    text += fmt::format("{:>{}}", names[column], width(column));
  for (std::size_t row = 0; row < names.size(); ++row) {
    text += fmt::format("\n{:{}}", names[row], name_width);
    for (std::size_t column = 0; column < names.size(); ++column)
      text += fmt::format("{:>{}}", matrix[row][column], width(column));
  }
  return text + '\n';
}

std::string mistakes_as_text(std::span<const std::string> names, std::span<const Confusion> confusion) {
  constexpr std::size_t kMostMistakes = 10;
  const std::vector<Confusion> mistakes = commonest_mistakes(confusion, kMostMistakes);
  std::string text = mistakes.empty() ? "" : "\nThe commonest mistakes:\n";
  for (const auto& [actual, predicted, rows] : mistakes)
    text += fmt::format("{:>8}  {} taken for {}\n", rows, names[actual], names[predicted]);
  return text;
}

}  // namespace

std::vector<std::vector<std::size_t>> full_matrix(std::size_t classes, std::span<const Confusion> confusion) {
  std::vector matrix(classes, std::vector<std::size_t>(classes));
  for (const auto& [actual, predicted, rows] : confusion) matrix[actual][predicted] = rows;
  return matrix;
}

std::vector<Confusion> commonest_mistakes(std::span<const Confusion> confusion, std::size_t most) {
  std::vector<Confusion> mistakes(confusion.begin(), confusion.end());
  std::erase_if(mistakes, [](const Confusion& pair) { return pair.actual == pair.predicted; });
  std::ranges::stable_sort(mistakes, std::greater(), &Confusion::rows);
  mistakes.resize(std::min(mistakes.size(), most));
  return mistakes;
}

std::string classes_as_text(std::span<const std::string> classes, std::span<const Confusion> confusion) {
  constexpr std::size_t kWidestMatrix = 20;
  std::vector<std::string> names;
  std::size_t width = std::string_view("class").size();
  for (const std::string& name : classes) width = std::max(width, names.emplace_back(printable(name)).size());
  std::string text =
      fmt::format("\n{:{}}{:>10}{:>11}{:>11}{:>11}\n", "class", width, "rows", "precision", "recall", "F1");
  const std::vector<ClassCounts> counts = count_by_class(classes.size(), confusion);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    text += fmt::format("{:{}}{:>10}", names[i], width, counts[i].rows);
    for (const std::optional<double> figure : counts[i].precision_recall_f1())
      text += figure ? fmt::format("{:>10.2f}%", 100 * *figure) : fmt::format("{:>11}", "-");
    text += '\n';
  }
  if (confusion.empty()) return text;
  return text + (classes.size() <= kWidestMatrix ? matrix_as_text(names, width, confusion)
                                                 : mistakes_as_text(names, confusion));
}

nlohmann::ordered_json classes_as_json(std::span<const std::string> classes,
                                       std::span<const Confusion> confusion) {
  constexpr std::size_t kWidestMatrix = 1000;
  nlohmann::ordered_json object;
  const std::vector<ClassCounts> counts = count_by_class(classes.size(), confusion);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    nlohmann::ordered_json entry{{"name", classes[i]}, {"rows", counts[i].rows}};
    const auto figures = counts[i].precision_recall_f1();
    for (std::size_t k = 0; const char* key : {"precision", "recall", "f1"}) {
      entry[key] = nullptr;
      if (const std::optional<double> figure = figures[k++]) entry[key] = *figure;
    }
    object["classes"].push_back(entry);
  }
  if (classes.size() <= kWidestMatrix) object["confusion"] = full_matrix(classes.size(), confusion);
  return object;
}

}  // namespace sprintnn::report
