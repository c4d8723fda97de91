// Prints the way from the caller's features to a network's inputs. Each function returns statements.
#pragma once

#include <string>
#include <vector>

#include "formats/c/source.hpp"
#include "formats/c/traced.hpp"
#include "model/fitted_model.hpp"

namespace sprintnn::c {

class InputPrinter {
 public:
  /// The statements keep the stored features at `row`.
  InputPrinter(Source& source, const FittedModel& model, Place row);

  /// Stores `features`, an array of `type`, as a table would: in float32, less their offsets, and with NaN
  /// for the numbers that mean a missing value.
  [[nodiscard]] std::string store(const std::string& type) const;
  /// Writes the encoded inputs, or the slope of each by the feature that it reads.
  [[nodiscard]] std::string encode(Wanted wanted, const Place& to) const;
  /// Writes the rows of a member's embeddings.
  [[nodiscard]] std::string embed(const Member& member, Place to) const;

  /// An expression for the feature that input `i` reads.
  [[nodiscard]] std::string feature() const { return sources_.empty() ? "i" : sources_ + "[i]"; }
  /// Whether some number means a missing value.
  [[nodiscard]] bool has_missing_numbers() const { return !missing_.empty(); }

 private:
  Source& source_;
  const FittedModel& model_;
  Place row_;
  std::vector<double> missing_;
  /// The names of arrays. Those that the model does not need are empty.
  std::string kinds_;
  std::string offsets_;
  std::string shifts_;
  std::string scales_;
  std::string ramps_;
  std::string sources_;
  std::string shapes_;
};

}  // namespace sprintnn::c
