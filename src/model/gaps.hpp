// Missing values in features that had none in training, which a model can only guess at.
#pragma once

#include <string>
#include <vector>

#include "data/table.hpp"
#include "model/fitted_model.hpp"

namespace sprintnn {

/// For each feature, whether the model has learnt what a missing value means.
std::vector<bool> knows_gaps(const FittedModel& model);

class GapWatch {
 public:
  GapWatch(const FittedModel& model, bool refuse)
      : known_(knows_gaps(model)), counts_(known_.size()), refuse_(refuse) {}

  /// Counts the gaps of the next rows, or throws `DataError` for the first if they are refused.
  void add(const Table& table);
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  std::vector<bool> known_;
  std::vector<Index> counts_;
  bool refuse_;
  Index rows_ = 0;
  Header header_;
  std::vector<int> columns_;
};

}  // namespace sprintnn
