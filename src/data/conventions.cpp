#include "data/conventions.hpp"

#include <fmt/format.h>

namespace sprintnn {

void Convention::add(const Evidence& evidence, std::optional<bool> trained) {
  all_.add(evidence);
  const std::optional<bool> shown = evidence.majority();
  unlike_training_ = unlike_training_ || (shown && trained && shown != trained);
}

std::optional<Convention::Answer> Convention::answer(const Evidence& own, std::optional<bool> trained) const {
  if (setting_.told) return Answer{*setting_.told};
  if (const std::optional<bool> shown = own.majority()) return Answer{*shown};
  if (own.doubtful_line == 0) return std::nullopt;

  const bool number = setting_.kind == ColumnKind::number;
  const char separator = setting_.separator;
  const bool has_point = own.doubtful.substr(0, own.doubtful.find(' ')).find('.') != std::string::npos;
  if (unlike_training_) trained.reset();
  const bool is_trained_mark = number && trained == !has_point;
  constexpr const char* kAsTrained = "as the training data was written";
  if (trained && (!number || setting_.resembles_training))
    return Answer{*trained, is_trained_mark || separator == 0 ? "" : kAsTrained};
  if (const std::optional<bool> shown = all_.consensus()) return Answer{*shown};
  // Those who write decimal commas separate with semicolons or tabs, and only day-first dates have points.
  if (number && has_point && (separator == ',' || setting_.matrix)) return Answer{false};
  if (is_trained_mark) return Answer{*trained, kAsTrained, true};
  // A frame's text most often comes from a file with commas.
  const bool marks_thousands = (separator == ',' || separator == 0) && !setting_.matrix;
  const bool usual = number ? marks_thousands || (has_point && separator != ';') : has_point;
  if (!usual) return std::nullopt;
  return Answer{!number, "which is a guess", true};
}

const char* Convention::flag(bool second) const {
  if (setting_.kind == ColumnKind::number) return second ? "--decimal comma" : "--decimal point";
  return second ? "--dates dmy" : "--dates mdy";
}

std::string Convention::doubt() const {
  const bool number = setting_.kind == ColumnKind::number;
  return fmt::format(
      "{}; {}",
      number ? "has a mark that may be for decimals or thousands" : "may start with the day or the month",
      setting_.separator != 0 ? fmt::format("say which with {} or {}", flag(false), flag(true))
                              : "convert the column from text to dates");
}

}  // namespace sprintnn
