// Prints the bodies of the functions that a file of C offers.
#pragma once

#include <string>
#include <vector>

#include "formats/c/inputs.hpp"
#include "formats/c/source.hpp"
#include "model/fitted_model.hpp"

namespace sprintnn::c {

class ModelPrinter {
 public:
  /// Adds the model's arrays and the functions of its members to `source`.
  ModelPrinter(Source& source, const FittedModel& model);

  /// They read `features` and write `outputs`, and then `jacobian`, which are arrays of `type`.
  [[nodiscard]] std::string predict(const std::string& type) const;
  [[nodiscard]] std::string jacobian(const std::string& type) const;

  /// The bytes of the arrays that each needs at one time.
  [[nodiscard]] Index predict_bytes() const { return 4 * (predict_scratch_ + widest_dense_input_); }
  [[nodiscard]] Index jacobian_bytes() const { return 4 * (jacobian_scratch_ + widest_dense_input_); }

  [[nodiscard]] bool has_missing_numbers() const { return inputs_.has_missing_numbers(); }

 private:
  /// Statements that add a member's values to the sums, and that write the gradient of `values[output]` by
  /// the encoded inputs at `gradient`.
  struct MemberCalls {
    std::string forward;
    std::string backward;
    Index gradient = 0;
  };

  void add_member(const Member& member);
  void add_scaling();
  [[nodiscard]] std::string start(const std::string& type, Index scratch) const;
  [[nodiscard]] std::string finish(const std::string& type) const;

  Source& source_;
  const FittedModel& model_;
  Index features_ = model_.input_map.row_size();
  Index outputs_ = std::ssize(model_.targets.columns());
  // The start of the scratch array holds the stored row and then these. The members take turns in the rest.
  Place encoded_{features_};
  Place slopes_ = encoded_ + model_.input_map.inputs();
  Place values_ = slopes_ + model_.input_map.inputs();
  Place sums_ = values_ + outputs_;
  InputPrinter inputs_{source_, model_, Place{}};
  std::vector<MemberCalls> members_;
  /// An output is its `centres_` entry plus its `factors_` entry times the members' sum.
  std::string centres_;
  std::string factors_;
  Index predict_scratch_ = 0;
  Index jacobian_scratch_ = 0;
  Index widest_dense_input_ = 0;
};

}  // namespace sprintnn::c
