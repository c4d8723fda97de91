#pragma once

#include <unordered_map>
#include <vector>

#include "expr/expression.hpp"

namespace sprintnn::expr {

/// Makes a result for each part of some expressions from the results for its operands, once for a shared
/// part. The expressions must outlive it.
template <class Result>
class Fold {
 public:
  using Rule = std::function<Result(const Expr&, const std::vector<Result>&)>;

  explicit Fold(Rule rule) : rule_(std::move(rule)) {}

  Result operator()(const Expr& expression) {
    if (const auto found = known_.find(expression.identity()); found != known_.end()) return found->second;
    std::vector<Result> operands;
    operands.reserve(expression.operands().size());
    for (const Expr& operand : expression.operands()) operands.push_back((*this)(operand));
    return known_.emplace(expression.identity(), rule_(expression, operands)).first->second;
  }

 private:
  Rule rule_;
  std::unordered_map<const void*, Result> known_;
};

}  // namespace sprintnn::expr
