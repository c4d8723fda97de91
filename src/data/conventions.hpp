// Settles whether 1,234 has a decimal comma, and whether 01/02/2024 starts with the day.
#pragma once

#include <optional>
#include <string>

#include "data/survey.hpp"

namespace sprintnn {

/// One of those two questions, for all the columns of a source.
class Convention {
 public:
  /// What decides a column's case, besides its cells.
  struct Setting {
    /// Of a number or a date.
    ColumnKind kind = ColumnKind::number;
    /// The user's answer.
    std::optional<bool> told = {};
    /// 0 for columns in memory.
    char separator = 0;
    /// Whether nothing but the cells could show that the source is written unlike the training data.
    bool resembles_training = false;
    /// A matrix has no thousands marks unless a cell proves it.
    bool matrix = false;
  };

  struct Answer {
    /// Whether it is a decimal comma, or the day first.
    bool second = false;
    /// Why, if the user should be told; it follows the reading in a note.
    std::string reason = {};
    /// Cells further on could still overturn it, and are worth looking for.
    bool weak = false;
  };

  explicit Convention(const Setting& setting) : setting_(setting) {}

  /// Adds what some of one column's cells show. `trained` is that column's answer in a model.
  void add(const Evidence& evidence, std::optional<bool> trained);

  /// Nothing if the column has shown no cell that depends on it, or if the source leaves it in doubt.
  [[nodiscard]] std::optional<Answer> answer(const Evidence& own, std::optional<bool> trained) const;

  /// For a column that never needed an answer, but may in new data.
  [[nodiscard]] std::optional<bool> usual() const { return setting_.told ? setting_.told : all_.consensus(); }

  /// The flag that gives that answer.
  [[nodiscard]] const char* flag(bool second) const;
  /// What to say of a cell that is left in doubt, with the remedy.
  [[nodiscard]] std::string doubt() const;

 private:
  Setting setting_;
  Evidence all_;
  bool unlike_training_ = false;
};

}  // namespace sprintnn
