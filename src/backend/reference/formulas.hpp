// The textbook formulas in float64, written apart from the shared ones so that they can check them.
#pragma once

#include <span>

#include "expr/functions.hpp"
#include "expr/loss_function.hpp"
#include "sprintnn/options.hpp"
#include "step/step_values.hpp"

namespace sprintnn::reference {

struct Sloped {
  double value;
  double slope;
};

Sloped activate(const UnaryFunction& function, double z);
double combine(BinaryFunction function, double left, double right);

/// The term of the output in this `column`, for any loss but the cross-entropy.
Sloped output_loss(const LossFunction& loss, std::size_t column, double output, double target);

/// Returns one row's loss, and writes its derivative by each output.
double row_loss(const LossFunction& loss, std::span<const double> outputs, std::span<const double> targets,
                std::span<double> slopes);

struct Parameter {
  double weight;
  double first;
  double second;
};

Parameter advance(Optimizer optimizer, Parameter parameter, double gradient, const StepValues& step);

}  // namespace sprintnn::reference
