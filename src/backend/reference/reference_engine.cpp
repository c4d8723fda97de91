#include "backend/reference/reference_engine.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "backend/reference/elementwise_operations.hpp"
#include "backend/reference/formulas.hpp"
#include "backend/reference/grid_operations.hpp"
#include "backend/reference/map_operations.hpp"
#include "backend/reference/periodic_operations.hpp"
#include "core/float_mode.hpp"
#include "core/stopwatch.hpp"
#include "expr/encoding.hpp"

namespace sprintnn::reference {
namespace {

constexpr Index kPredictionBatch = 64;

struct RowStatistics {
  double mean = 0;
  double inverse_deviation = 0;

  template <class Real>
  explicit RowStatistics(std::span<Real> row) {
    const auto count = static_cast<double>(row.size());
    for (const Real value : row) mean += value / count;
    double variance = 0;
    for (const Real value : row) variance += (value - mean) * (value - mean) / count;
    inverse_deviation = 1 / std::sqrt(variance + kNormalizeEpsilon);
  }

  [[nodiscard]] double normalized(double value) const { return (value - mean) * inverse_deviation; }
};

}  // namespace

template <class Real>
ReferenceEngine<Real>::ReferenceEngine(EngineSpec spec)
    : spec_(std::move(spec)),
      prediction_plan_(make_plan(spec_.network.prediction(kPredictionBatch, spec_.prediction), kOneWorker,
                                 Schedule::sequential)) {
  if (spec_.training) {
    training_ = *spec_.training;
    training_plan_ = make_plan(spec_.network.training(training_), kOneWorker, Schedule::sequential);
  }
  for (int part = 0; part < (spec_.training ? kStateParts : 1); ++part)
    state_[part].resize(shapes().parameter_count);
}

template <class Real>
void ReferenceEngine<Real>::write_state(State part, std::span<const float> values) {
  std::ranges::copy(values, state(part).begin());
}

template <class Real>
std::vector<float> ReferenceEngine<Real>::read_state(State part) {
  return {state(part).begin(), state(part).end()};
}

template <class Real>
double ReferenceEngine<Real>::train_steps(const Steps& steps) {
  const ScopedFloatMode float_mode;
  allocate(training_plan_);
  loss_ = 0;
  stored_rows_ = steps.stored_rows;
  Index first = steps.first_batch * training_.batch;
  for (const StepValues& step : steps.values) {
    batch_ = {steps.order, first, std::min(training_.batch, steps.order.count - first), step};
    run(training_plan_);
    if (steps.order.count > training_.batch) first += training_.batch;
  }
  return loss_;
}

template <class Real>
Timeline ReferenceEngine<Real>::trace(const Steps& steps) {
  train(steps);
  return timeline_;
}

template <class Real>
void ReferenceEngine<Real>::start_prediction(const RowOrder& rows) {
  const ScopedFloatMode float_mode;
  allocate(prediction_plan_);
  outputs_.resize(rows.count * spec_.predicted_columns());
  stored_rows_ = outputs_.data();
  for (Index first = 0; first < rows.count; first += kPredictionBatch) {
    batch_ = {rows, first, std::min(kPredictionBatch, rows.count - first)};
    run(prediction_plan_);
  }
}

template <class Real>
void ReferenceEngine<Real>::allocate(const Plan& plan) {
  tensors_.clear();
  for (const Tensor& tensor : plan.graph.tensors) {
    tensors_.push_back(
        {tensor.columns, std::vector<Real>(tensor.persistent ? 0 : tensor.rows * tensor.columns)});
  }
}

/// With one worker there is nothing to wait for, and each kernel is taken whole.
template <class Real>
void ReferenceEngine<Real>::run(const Plan& plan) {
  const Stopwatch stopwatch;
  timeline_.clear();
  for (int group = 0; group < std::ssize(plan.groups); ++group) {
    const double start = 1e6 * stopwatch.seconds();
    std::visit([this](const auto& operation) { this->run(operation); },
               plan.first_kernel(plan.groups[group]).operation);
    timeline_.push_back({0, group, start, 1e6 * stopwatch.seconds()});
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::GatherInputs& gather) {
  Matrix& inputs = tensors_[gather.inputs];
  const InputMap& map = spec_.input_map;
  for (Index row = 0; row < batch_.rows; ++row) {
    Real* next = &inputs(row, 0);
    for (std::size_t index = 0; index < shapes().embeddings.size(); ++index) {
      const Embedding& embedding = shapes().embeddings[index];
      const Index code = code_of(embedding, row);
      for (int i = 0; i < embedding.width; ++i)
        *next++ =
            code < 0 ? 0 : state(State::weights)[shapes().tables[index].offset + code * embedding.width + i];
    }
    if (samples_.lattice != nullptr) {
      std::array<float, Lattice::kMostAxes> centre{};
      for (int i = 0; i < map.inputs(); ++i) {
        centre[i] = samples_.lattice->centre(source_row(row), i);
        next[i] = encode_input<Real>(map, centre.data(), i);
      }
      continue;
    }
    samples_.visit_features([&](const auto* features) {
      for (int i = 0; i < map.inputs(); ++i)
        *next++ = encode_input<Real>(map, features + source_row(row) * map.row_size(), i);
    });
  }
}

template <class Real>
int ReferenceEngine<Real>::code_of(const Embedding& embedding, Index row) const {
  return embedding.code(samples_.feature(source_row(row) * spec_.input_map.row_size() + embedding.source));
}

template <class Real>
void ReferenceEngine<Real>::run(const op::GatherTargets& gather) {
  const int outputs = shapes().outputs;
  for (Index row = 0; row < batch_.rows; ++row) {
    const Index source = source_row(row);
    for (int i = 0; i < outputs; ++i) {
      tensors_[gather.targets](row, i) =
          samples_.lattice != nullptr ? samples_.lattice->target(source, i)
          : samples_.classes.empty()
              ? samples_.targets[source * outputs + i]
              : class_target(samples_.classes[source], i, outputs, training_.label_smoothing);
    }
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Dense& dense) {
  const LayerShape& shape = shapes().layers[dense.layer];
  const std::vector<Real>& parameters = state(State::weights);
  Matrix& input = tensors_[dense.input];
  for (Index row = 0; row < batch_.rows; ++row) {
    for (Index out = 0; out < shape.outputs; ++out) {
      Real sum = parameters[shape.biases + out];
      for (Index in = 0; in < shape.inputs; ++in) {
        sum += input(row, in) * parameters[shape.weights + out * shape.inputs + in];
      }
      tensors_[dense.output](row, out) = sum;
    }
  }
  run(op::Activate{dense.layer, dense.activation, dense.dropout, dense.output, dense.output, dense.slope});
}

template <class Real>
void ReferenceEngine<Real>::run(const op::LossGradient& loss) {
  const int count = shapes().outputs;
  std::vector<double> outputs(count);
  std::vector<double> targets(count);
  std::vector<double> slopes(count);
  for (Index row = 0; row < batch_.rows; ++row) {
    std::copy_n(&tensors_[loss.outputs](row, 0), count, outputs.begin());
    std::copy_n(&tensors_[loss.targets](row, 0), count, targets.begin());
    const double weight = samples_.weights.empty() ? 1 : samples_.weights[source_row(row)];
    loss_ += weight * row_loss(loss.loss, outputs, targets, slopes);
    for (int i = 0; i < count; ++i) {
      tensors_[loss.delta](row, i) = static_cast<Real>(weight * slopes[i] / static_cast<double>(batch_.rows));
    }
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::DenseBackward& backward) {
  const LayerShape& shape = shapes().layers[backward.layer];
  const std::vector<Real>& parameters = state(State::weights);
  Matrix& result = tensors_[backward.input_delta];
  std::ranges::fill(result.values, Real{0});
  for (Index row = 0; row < batch_.rows; ++row) {
    for (Index out = 0; out < shape.outputs; ++out) {
      const Real delta = tensors_[backward.delta](row, out);
      for (Index in = 0; in < result.columns; ++in) {
        result(row, in) += delta * parameters[shape.weights + out * shape.inputs + in];
      }
    }
  }
  apply_slope(backward.input_delta, backward.slope);
}

template <class Real>
void ReferenceEngine<Real>::apply_slope(TensorId values, TensorId slope) {
  if (slope != kNoTensor) run(op::Combine{BinaryFunction::multiply, values, slope, values});
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Normalize& normalize) {
  Matrix& input = tensors_[normalize.input];
  for (Index row = 0; row < batch_.rows; ++row) {
    const RowStatistics statistics(input.row(row));
    for (Index i = 0; i < input.columns; ++i)
      tensors_[normalize.output](row, i) = static_cast<Real>(statistics.normalized(input(row, i)));
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::NormalizeBackward& backward) {
  Matrix& input = tensors_[backward.input];
  Matrix& delta = tensors_[backward.delta];
  const auto count = static_cast<double>(input.columns);
  for (Index row = 0; row < batch_.rows; ++row) {
    const RowStatistics statistics(input.row(row));
    double mean = 0;
    double along_output = 0;
    for (Index i = 0; i < input.columns; ++i) {
      mean += delta(row, i) / count;
      along_output += delta(row, i) * statistics.normalized(input(row, i)) / count;
    }
    for (Index i = 0; i < input.columns; ++i) {
      const double remainder = delta(row, i) - mean - along_output * statistics.normalized(input(row, i));
      tensors_[backward.input_delta](row, i) = static_cast<Real>(remainder * statistics.inverse_deviation);
    }
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Update& update) {
  const LayerShape& shape = shapes().layers[update.layer];
  Matrix& input = tensors_[update.input];
  for (Index out = 0; out < shape.outputs; ++out) {
    std::vector<Real> gradient(shape.inputs + 1);
    for (Index row = 0; row < batch_.rows; ++row) {
      const Real delta = tensors_[update.delta](row, out);
      for (Index in = 0; in < shape.inputs; ++in) gradient[in] += delta * input(row, in);
      gradient.back() += delta;
    }
    advance_output(shape, out, update.optimizer, gradient);
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Apply& apply) {
  const LayerShape& shape = shapes().layers[apply.layer];
  for (Index out = 0; out < shape.outputs; ++out)
    advance_output(shape, out, apply.optimizer, tensors_[apply.parts].row(out));
}

template <class Real>
void ReferenceEngine<Real>::run(const op::UpdateEmbedding& update) {
  const Embedding& embedding = shapes().embeddings[update.embedding];
  const auto& [table, first_input, rule] = shapes().tables[update.embedding];
  std::map<Index, Real> gradient;
  for (Index row = 0; row < batch_.rows; ++row) {
    const Index code = code_of(embedding, row);
    for (int i = 0; i < embedding.width && code >= 0; ++i)
      gradient[table + code * embedding.width + i] += tensors_[update.input_delta](row, first_input + i);
  }
  for (const auto& [index, sum] : gradient)
    advance_parameter(index, update.optimizer, sum, batch_.step.under(rule));
}

template <class Real>
void ReferenceEngine<Real>::advance_output(const LayerShape& shape, Index output, Optimizer optimizer,
                                           std::span<const Real> gradient) {
  for (Index in = 0; in < shape.inputs; ++in)
    advance_parameter(shape.weights + output * shape.inputs + in, optimizer, gradient[in],
                      batch_.step.under(shape.weight_rule));
  advance_parameter(shape.biases + output, optimizer, gradient.back(), batch_.step.under(shape.bias_rule));
}

template <class Real>
void ReferenceEngine<Real>::advance_parameter(Index index, Optimizer optimizer, Real gradient,
                                              const StepValues& step) {
  auto& [weights, first, second] = state_;
  const Parameter next = advance(optimizer, {weights[index], first[index], second[index]}, gradient, step);
  weights[index] = static_cast<Real>(next.weight);
  first[index] = static_cast<Real>(next.first);
  second[index] = static_cast<Real>(next.second);
}

template <class Real>
void ReferenceEngine<Real>::run(const op::StoreOutputs& store) {
  const Matrix& outputs = tensors_[store.outputs];
  std::copy_n(outputs.values.begin(), batch_.rows * outputs.columns,
              stored_rows_ + batch_.first * outputs.columns);
}

template class ReferenceEngine<float>;
template class ReferenceEngine<double>;

}  // namespace sprintnn::reference
