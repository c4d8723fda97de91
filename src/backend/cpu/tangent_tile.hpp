// Runs a tangent graph on a few rows, forward and backward, in float64.
#pragma once

#include "backend/cpu/float64_kernels.hpp"
#include "backend/least_squares.hpp"

namespace sprintnn::cpu {

/// One thread's. Each step's values and gradients lie as [stream][row][column].
class TangentTile {
 public:
  /// The graph and the parameters must last until the calls that follow have ended.
  void forward(const TangentGraph& graph, const double* parameters, const InputScaling& scaling,
               Strided<const double> rows, Index count);

  [[nodiscard]] Strided<const double> output(int stream, int column) const;

  /// Sets the gradients to 0, so that the caller can add those by the outputs.
  void clear_gradients();
  [[nodiscard]] Strided<double> output_gradient(int stream, int column);
  void backward();

  /// These follow `backward`. The last two add to the list of the parameters that learn, but the first of
  /// them overwrites a dense layer's weights.
  [[nodiscard]] std::span<const double> input_gradient() const {
    return std::span(gradients_[0]).first(plane(0));
  }
  void write_gradient_of_each_row(Strided<double> jacobian) const;
  void add_gradient_of_all_rows(double* gradient);

 private:
  using Step = tangent::Step;

  [[nodiscard]] Index streams() const { return std::ssize(graph_->streams); }
  [[nodiscard]] Index width(int step) const { return graph_->steps[step].width; }
  [[nodiscard]] Index plane(int step) const { return rows_ * width(step); }

  void run(const tangent::Constant& op, int step);
  void run(const tangent::Literal& op, int step);
  void run(const tangent::Dense& op, int step);
  void run(const tangent::Pointwise& op, int step);
  void run(const tangent::Columns& op, int step);
  void run(const tangent::Repeat& op, int step);
  void run(const tangent::Mean& op, int step);
  void run(const tangent::Lookup& op, int step);
  void go_back(const tangent::Dense& op, int step);
  void go_back(const tangent::Pointwise& op, int step);
  void go_back(const tangent::Columns& op, int step);
  void go_back(const tangent::Repeat& op, int step);
  void go_back(const tangent::Mean& op, int step);
  /// The others have no operand that learns.
  void go_back(const auto& /*op*/, int /*step*/) {}

  [[nodiscard]] Index place_in_table(const tangent::Lookup& op, int step, Index element) const;
  /// Those of the biases, the constants and the table.
  void add_gradients_of_vectors(Strided<double> gradients) const;

  template <class Number, class Tensor>
  void list_streams(Tensor& tensor, int step, std::vector<Strided<Number>>& list) const;
  template <class Visit>
  void for_each_copied(const tangent::Columns& op, int step, Visit visit) const;
  template <class Visit>
  void for_each_dense(Visit visit) const;

  const TangentGraph* graph_ = nullptr;
  const double* parameters_ = nullptr;
  Index rows_ = 0;
  std::vector<std::vector<double>> values_;
  std::vector<std::vector<double>> gradients_;
  std::vector<double> product_;
  std::vector<Strided<const double>> variables_;
  std::vector<Strided<double>> sums_;
};

}  // namespace sprintnn::cpu
