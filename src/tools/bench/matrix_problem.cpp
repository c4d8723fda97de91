#include "tools/bench/matrix_problem.hpp"

#include <cmath>
#include <limits>

#include "core/random.hpp"
#include "matrix/conditioning.hpp"

namespace sprintnn::bench {
namespace {

template <class T>
std::vector<T> random_entries(Index count, int use) {
  const unsigned key = random_key(0, Stream::synthetic_data, use);
  std::vector<T> entries(count);
  for (Index i = 0; i < count; ++i) entries[i] = random_symmetric(key, static_cast<unsigned>(i));
  return entries;
}

/// Of one vector for each matrix of a batch.
template <class T>
std::vector<double> image_under(const T* matrices, const std::vector<double>& vectors, Index size) {
  std::vector<double> image(vectors.size());
  for (Index row = 0; row < std::ssize(image); ++row) {
    const double* const vector = &vectors[row - row % size];
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index column = 0; column < size; ++column) sum += matrices[row * size + column] * vector[column];
    image[row] = sum;
  }
  return image;
}

}  // namespace

template <class T>
MatrixProblem<T>::MatrixProblem(MatrixOperation operation, Index size, Index batch)
    : operation_(operation), size_(size), batch_(batch), left_(random_entries<T>(batch * size * size, 0)) {
  std::vector<double> vector = random_entries<double>(batch * size, 1);
  // An entry near zero would hide a wrong column.
  for (double& value : vector) value += std::copysign(1.0, value);
  if (operation == MatrixOperation::multiply) {
    right_ = random_entries<T>(batch * size * size, 2);
    probe_ = vector;
    image_ = image_under(left_.data(), image_under(right_.data(), vector, size), size);
    return;
  }
  // The random part's singular values end near 1.15 √size.
  const Permutation columns(static_cast<unsigned>(size), 1);
  for (Index row = 0; row < size; ++row) {
    const Index column = columns(static_cast<unsigned>(row));
    for (Index matrix = 0; matrix < batch; ++matrix)
      left_[(matrix * size + row) * size + (column + matrix) % size] += static_cast<T>(2 * std::sqrt(size));
  }
  probe_ = image_under(left_.data(), vector, size);
  image_ = vector;
}

template <class T>
double MatrixProblem<T>::error_of(std::span<const T> result) const {
  const std::vector<double> image = image_under(result.data(), probe_, size_);
  double error = 0;
  double largest = 0;
  for (Index row = 0; row < batch_ * size_; ++row) {
    error = worse_of(error, std::abs(image[row] - image_[row]));
    largest = worse_of(largest, std::abs(image_[row]));
  }
  return error / largest;
}

template <class T>
double MatrixProblem<T>::tolerance() const {
  return 16 * std::sqrt(size_) * std::numeric_limits<T>::epsilon();
}

template class MatrixProblem<float>;
template class MatrixProblem<double>;

}  // namespace sprintnn::bench
