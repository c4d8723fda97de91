// The reference's operations without a product; part of reference_engine.cpp.
#pragma once

#include <algorithm>

#include "backend/reference/formulas.hpp"
#include "backend/reference/reference_engine.hpp"

namespace sprintnn::reference {

template <class Real>
void ReferenceEngine<Real>::run(const op::Combine& operation) {
  std::ranges::transform(tensors_[operation.left].values, tensors_[operation.right].values,
                         tensors_[operation.result].values.begin(), [&](Real left, Real right) {
                           return static_cast<Real>(combine(operation.function, left, right));
                         });
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Activate& operation) {
  Matrix& input = tensors_[operation.input];
  const DropoutMask mask(batch_.step.dropout_key, operation.stream, static_cast<int>(input.columns),
                         operation.dropout);
  for (Index row = 0; row < batch_.rows; ++row) {
    for (Index column = 0; column < input.columns; ++column) {
      const Sloped result = activate(operation.activation, input(row, column));
      const double kept = mask.factor(static_cast<unsigned>(row), static_cast<unsigned>(column));
      tensors_[operation.output](row, column) = static_cast<Real>(kept * result.value);
      if (operation.slope != kNoTensor)
        tensors_[operation.slope](row, column) = static_cast<Real>(kept * result.slope);
    }
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::CopyColumns& copy) {
  Matrix& result = tensors_[copy.result];
  std::ranges::fill(result.values, Real{0});
  for (const auto& [tensor, from, to, count] : {copy.first, copy.second}) {
    for (Index row = 0; row < batch_.rows && count > 0; ++row)
      std::copy_n(&tensors_[tensor](row, from), count, &result(row, to));
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Constant& constant) {
  Matrix& result = tensors_[constant.result];
  for (Index row = 0; row < batch_.rows; ++row)
    std::copy_n(&state(State::weights)[constant.offset], result.columns, &result(row, 0));
}

}  // namespace sprintnn::reference
