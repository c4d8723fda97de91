#pragma once

#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn::bench {

enum class MatrixOperation { multiply, invert };

constexpr const char* operation_name(MatrixOperation operation) {
  return operation == MatrixOperation::multiply ? "multiply" : "invert";
}

/// Random square operands, and a check of a result that costs far less than computing one.
template <class T>
class MatrixProblem {
 public:
  /// A matrix to invert is well conditioned, so that the check is sharp, but cannot do without pivoting.
  MatrixProblem(MatrixOperation operation, Index size, Index batch = 1);

  [[nodiscard]] MatrixOperation operation() const { return operation_; }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index batch() const { return batch_; }
  [[nodiscard]] MatrixView<T> left() const { return {left_.data(), size_, size_, batch_}; }
  [[nodiscard]] MatrixView<T> right() const { return {right_.data(), size_, size_, batch_}; }

  /// Applies each matrix of `result` to a random vector whose true image is known. Returns the largest error,
  /// as a share of the image's largest entry; NaN in `result` makes it infinite.
  [[nodiscard]] double error_of(std::span<const T> result) const;
  /// The most that rounding explains.
  [[nodiscard]] double tolerance() const;

 private:
  MatrixOperation operation_;
  Index size_;
  Index batch_;
  std::vector<T> left_;
  std::vector<T> right_;
  std::vector<double> probe_;
  std::vector<double> image_;
};

}  // namespace sprintnn::bench
