// The residuals of some sets of rows, their Jacobian J, and its normal equations, all in float64. Each back
// end implements it.
#pragma once

#include "step/residuals.hpp"

namespace sprintnn {

/// An input of the network is (column - shift) × scale, and derivatives are by the column.
struct InputScaling {
  std::vector<double> shift;
  std::vector<double> scale;

  static InputScaling none(std::size_t inputs) {
    return {std::vector(inputs, 0.0), std::vector(inputs, 1.0)};
  }
};

struct FitSpec {
  /// The network's flat vector.
  std::vector<double> parameters;
  InputScaling scaling;
  /// All that will be bound, so that a GPU can compile them side by side. They are of one network, and must
  /// outlive the fit.
  std::vector<const ResidualRule*> rules;
  /// So many of those, from the first, will be given to `descend`.
  std::size_t descending_rules = 0;
  int unknowns = 0;
};

struct AdamState {
  static constexpr double kFirstDecay = 0.9;
  static constexpr double kSecondDecay = 0.99;
  static constexpr double kEpsilon = 1e-12;

  std::vector<double> point;
  std::vector<double> first = std::vector<double>(point.size());
  std::vector<double> second = std::vector<double>(point.size());
};

/// A *point* holds the parameters that learn, and then the unknowns. The residuals come set after set, and in
/// a set row after row. No result depends on the number of threads.
class LeastSquares {
 public:
  using Vector = std::vector<double>;
  using Sets = std::span<const ResidualRows>;

  explicit LeastSquares(FitSpec spec) : spec_(std::move(spec)) {}
  LeastSquares(const LeastSquares&) = delete;
  LeastSquares& operator=(const LeastSquares&) = delete;
  virtual ~LeastSquares() = default;

  /// Its unknowns are 0.
  [[nodiscard]] Vector first_point() const;
  [[nodiscard]] std::vector<float> parameters_at(const Vector& point) const;

  /// Sets the rows that later calls use. They must stay as they are until then.
  virtual void bind(Sets sets) { sets_ = sets; }

  [[nodiscard]] virtual Vector residuals(const Vector& point) = 0;
  /// Jᵀ × `weights`, which has a number for each residual. If it is empty, those are the residuals. For rules
  /// that are made for autograd, `by_inputs` gets the same sum's gradient by each row's inputs.
  [[nodiscard]] virtual Vector transposed_times(const Vector& point, std::span<const double> weights,
                                                Vector* by_inputs) = 0;

  /// Makes the Gram matrix, and returns its trace. That is JᵀJ, for which J is never held whole, or `of_rows`
  /// it is JJᵀ.
  virtual double make_gram(const Vector& point, bool of_rows) = 0;
  /// Factors it, plus a diagonal. Returns false if rounding leaves no factor, as when that is too small.
  [[nodiscard]] virtual bool factor(std::span<const double> added) = 0;
  /// Divides by the matrix that was factored last.
  virtual void solve(std::span<double> vector) = 0;

  /// Takes a step of Adam for each of `rates`, which a GPU does in float32. A step takes the next
  /// `batches[i]` rows of set i, and after the last whole batch the first again. It passes over what is not
  /// finite.
  virtual void descend(AdamState& state, std::span<const Index> batches, std::span<const double> rates);

 protected:
  /// Replaces the parameters that learn.
  void spread(const Vector& point, Vector& parameters) const;
  [[nodiscard]] Index residual_count() const;
  static Index batch_start(const ResidualRows& set, Index batch, Index step) {
    return step % (set.row_count() / batch) * batch;
  }

  FitSpec spec_;
  Sets sets_;
};

}  // namespace sprintnn
