#include "backend/cpu/tangent_tile.hpp"

#include <algorithm>
#include <numeric>

#include "backend/cpu/matrix_ops.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cpu {
namespace {

void add_doubles(const double* from, Index count, double* to) {
  for (Index i = 0; i < count; ++i) to[i] += from[i];
}

/// Taking the mean is its own transpose, so this serves both passes.
void add_row_means(const std::vector<double>& from, Index width, std::vector<double>& to) {
  for (Index first = 0; first < std::ssize(from); first += width) {
    const double sum = std::accumulate(from.begin() + first, from.begin() + first + width, 0.0);
    for (Index i = first; i < first + width; ++i) to[i] += sum / static_cast<double>(width);
  }
}

}  // namespace

template <class Number, class Tensor>
void TangentTile::list_streams(Tensor& tensor, int step, std::vector<Strided<Number>>& list) const {
  for (Index stream = 0; stream < streams(); ++stream) list.push_back({&tensor[step][stream * plane(step)]});
}

/// Calls `visit(operand, place in it, place in the step, count)` for each run of values.
template <class Visit>
void TangentTile::for_each_copied(const tangent::Columns& op, int step, Visit visit) const {
  Index from = op.first;
  Index to = 0;
  for (const int operand : graph_->steps[step].operands) {
    const Index count = std::min(width(operand) - from, width(step) - to);
    for (Index row = 0; row < streams() * rows_; ++row)
      visit(operand, row * width(operand) + from, row * width(step) + to, count);
    from = 0;
    to += count;
  }
}

/// Calls `visit(op, step, operand)`.
template <class Visit>
void TangentTile::for_each_dense(Visit visit) const {
  for (int step = 0; step < std::ssize(graph_->steps); ++step) {
    if (const auto* dense = std::get_if<tangent::Dense>(&graph_->steps[step].op))
      visit(*dense, step, graph_->steps[step].operands.front());
  }
}

void TangentTile::forward(const TangentGraph& graph, const double* parameters, const InputScaling& scaling,
                          Strided<const double> rows, Index count) {
  graph_ = &graph;
  parameters_ = parameters;
  rows_ = count;
  values_.resize(graph.steps.size());
  for (int step = 0; step < std::ssize(values_); ++step) values_[step].assign(streams() * plane(step), 0);
  for (Index row = 0; row < count; ++row) {
    double* const inputs = &values_[0][row * width(0)];
    for (Index i = 0; i < width(0); ++i)
      inputs[i] = (rows.first[row * rows.stride + i] - scaling.shift[i]) * scaling.scale[i];
    for (Index stream = 0; stream < streams(); ++stream) {
      const Derivative& by = graph.streams[stream];
      for (Index i = 0; by.size() == 1 && i < width(0); ++i) {
        const double along = by[0] == width(0) ? rows.first[row * rows.stride + width(0) + i]
                             : by[0] == i      ? 1
                                               : 0;
        inputs[stream * plane(0) + i] = along * scaling.scale[i];
      }
    }
  }
  for (int step = 1; step < std::ssize(values_); ++step)
    std::visit([&](const auto& op) { run(op, step); }, graph.steps[step].op);
}

Strided<const double> TangentTile::output(int stream, int column) const {
  const int last = static_cast<int>(values_.size()) - 1;
  return {&values_[last][stream * plane(last) + column], width(last)};
}

void TangentTile::clear_gradients() {
  gradients_.resize(values_.size());
  for (std::size_t step = 0; step < values_.size(); ++step) gradients_[step].assign(values_[step].size(), 0);
}

Strided<double> TangentTile::output_gradient(int stream, int column) {
  const int last = static_cast<int>(values_.size()) - 1;
  return {&gradients_[last][stream * plane(last) + column], width(last)};
}

void TangentTile::backward() {
  const std::vector<Step>& steps = graph_->steps;
  for (int step = static_cast<int>(steps.size()) - 1; step > 0; --step) {
    if (std::ranges::any_of(steps[step].operands, [&](int operand) { return steps[operand].learns; }))
      std::visit([&](const auto& op) { go_back(op, step); }, steps[step].op);
  }
}

void TangentTile::write_gradient_of_each_row(Strided<double> jacobian) const {
  for_each_dense([&](const tangent::Dense& op, int step, int operand) {
    const double* const deltas = gradients_[step].data();
    if (op.weights.learned >= 0) {
      outer_products({streams(),
                      rows_,
                      width(step),
                      width(operand),
                      deltas,
                      values_[operand].data(),
                      {jacobian.first + op.weights.learned, jacobian.stride}});
    }
  });
  add_gradients_of_vectors(jacobian);
}

void TangentTile::add_gradient_of_all_rows(double* gradient) {
  for_each_dense([&](const tangent::Dense& op, int step, int operand) {
    const double* const deltas = gradients_[step].data();
    if (op.weights.learned >= 0) {
      product_.resize(width(step) * width(operand));
      multiply_matrices(transposed<double>({deltas, streams() * rows_, width(step)}),
                        {values_[operand].data(), streams() * rows_, width(operand)}, product_.data(), 1);
      add_doubles(product_.data(), std::ssize(product_), gradient + op.weights.learned);
    }
  });
  add_gradients_of_vectors({gradient, 0});
}

void TangentTile::add_gradients_of_vectors(Strided<double> gradients) const {
  for (int step = 1; step < std::ssize(values_); ++step) {
    const auto add = [&](const tangent::Place& place, auto within) {
      for (Index row = 0; place.learned >= 0 && row < rows_; ++row) {
        double* const sums = gradients.first + row * gradients.stride + place.learned;
        for (Index i = 0; i < width(step); ++i)
          sums[within(row, i)] += gradients_[step][row * width(step) + i];
      }
    };
    const auto& op = graph_->steps[step].op;
    if (const auto* dense = std::get_if<tangent::Dense>(&op))
      add(dense->biases, [](Index, Index i) { return i; });
    if (const auto* constant = std::get_if<tangent::Constant>(&op))
      add(constant->place, [&](Index, Index i) { return i * constant->stride; });
    if (const auto* lookup = std::get_if<tangent::Lookup>(&op))
      add(lookup->table,
          [&](Index row, Index i) { return place_in_table(*lookup, step, row * width(step) + i); });
  }
}

void TangentTile::run(const tangent::Constant& op, int step) {
  for (Index i = 0; i < plane(step); ++i)
    values_[step][i] = parameters_[op.place.offset + i % width(step) * op.stride];
}

void TangentTile::run(const tangent::Literal& op, int step) {
  for (Index row = 0; row < rows_; ++row) std::ranges::copy(op.values, &values_[step][row * width(step)]);
}

void TangentTile::run(const tangent::Repeat& op, int step) {
  const int operand = graph_->steps[step].operands.front();
  for (Index row = 0; row < streams() * rows_; ++row) {
    for (Index i = 0; i < width(step); ++i)
      values_[step][row * width(step) + i] = values_[operand][row * width(operand) + op.sources[i]];
  }
}

void TangentTile::go_back(const tangent::Repeat& op, int step) {
  const int operand = graph_->steps[step].operands.front();
  for (Index row = 0; row < streams() * rows_; ++row) {
    for (Index i = 0; i < width(step); ++i)
      gradients_[operand][row * width(operand) + op.sources[i]] += gradients_[step][row * width(step) + i];
  }
}

Index TangentTile::place_in_table(const tangent::Lookup& op, int step, Index element) const {
  std::array<double, kMostGridAxes> lower{};
  std::ranges::transform(graph_->steps[step].operands, lower.begin(),
                         [&](int axis) { return values_[axis][element]; });
  return op.place(static_cast<int>(element % width(step)), lower.data());
}

void TangentTile::run(const tangent::Lookup& op, int step) {
  for (Index i = 0; i < plane(step); ++i)
    values_[step][i] = parameters_[op.table.offset + place_in_table(op, step, i)];
}

void TangentTile::run(const tangent::Dense& op, int step) {
  const int operand = graph_->steps[step].operands.front();
  multiply_matrices({values_[operand].data(), streams() * rows_, width(operand)},
                    transposed<double>({parameters_ + op.weights.offset, width(step), width(operand)}),
                    values_[step].data(), 1);
  for (Index row = 0; row < rows_; ++row)
    add_doubles(parameters_ + op.biases.offset, width(step), &values_[step][row * width(step)]);
}

void TangentTile::go_back(const tangent::Dense& op, int step) {
  const int operand = graph_->steps[step].operands.front();
  product_.resize(values_[operand].size());
  multiply_matrices<double>({gradients_[step].data(), streams() * rows_, width(step)},
                            {parameters_ + op.weights.offset, width(step), width(operand)}, product_.data(),
                            1);
  add_doubles(product_.data(), std::ssize(product_), gradients_[operand].data());
}

void TangentTile::run(const tangent::Pointwise& op, int step) {
  variables_.clear();
  sums_.clear();
  for (const int operand : graph_->steps[step].operands) list_streams(values_, operand, variables_);
  list_streams(values_, step, sums_);
  add_results(op.forward, variables_, sums_, plane(step));
}

void TangentTile::go_back(const tangent::Pointwise& op, int step) {
  variables_.clear();
  sums_.clear();
  for (const int operand : graph_->steps[step].operands) {
    list_streams(values_, operand, variables_);
    list_streams(gradients_, operand, sums_);
  }
  list_streams(gradients_, step, variables_);
  add_results(op.backward, variables_, sums_, plane(step));
}

void TangentTile::run(const tangent::Columns& op, int step) {
  for_each_copied(op, step, [&](int operand, Index from, Index to, Index count) {
    add_doubles(&values_[operand][from], count, &values_[step][to]);
  });
}

void TangentTile::go_back(const tangent::Columns& op, int step) {
  for_each_copied(op, step, [&](int operand, Index from, Index to, Index count) {
    add_doubles(&gradients_[step][to], count, &gradients_[operand][from]);
  });
}

void TangentTile::run(const tangent::Mean& /*op*/, int step) {
  add_row_means(values_[graph_->steps[step].operands.front()], width(step), values_[step]);
}

void TangentTile::go_back(const tangent::Mean& /*op*/, int step) {
  add_row_means(gradients_[step], width(step), gradients_[graph_->steps[step].operands.front()]);
}

}  // namespace sprintnn::cpu
