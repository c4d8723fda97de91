// The reference's periodic layer. Only reference_engine.cpp includes this.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backend/reference/reference_engine.hpp"

namespace sprintnn::reference {

/// One output of a periodic layer, for one value of its input.
struct WaveTerms {
  double value = 0;
  double by_input = 0;
  double by_frequency = 0;
  double by_phase = 0;
  double by_gain = 0;

  template <class Real>
  WaveTerms(const LayerShape& shape, const std::vector<Real>& parameters, int output, double x) {
    constexpr double kTurn = 2 * std::numbers::pi;
    const double frequency = parameters[shape.weights + Index{kPeriodicWeights} * output];
    const double phase = parameters[shape.weights + Index{kPeriodicWeights} * output + 1];
    const double gain = parameters[shape.biases + output];
    const double z = frequency * x + phase;
    const bool is_wave = shape.periodic.is_wave(output);
    by_gain = is_wave ? std::sin(kTurn * z) : z;
    value = gain * by_gain;
    by_phase = is_wave ? gain * kTurn * std::cos(kTurn * z) : gain;
    by_frequency = by_phase * x;
    by_input = by_phase * frequency;
  }
};

template <class Real>
template <class Visit>
void ReferenceEngine<Real>::for_each_wave(int layer, TensorId input, Visit visit) {
  const LayerShape& shape = shapes().layers[layer];
  for (Index row = 0; row < batch_.rows; ++row) {
    for (int output = 0; output < shape.outputs; ++output) {
      const double x = tensors_[input](row, shape.periodic.source(output));
      visit(row, output, WaveTerms(shape, state(State::weights), output, x));
    }
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Periodic& periodic) {
  for_each_wave(periodic.layer, periodic.input, [&](Index row, int output, const WaveTerms& terms) {
    tensors_[periodic.output](row, output) = static_cast<Real>(terms.value);
  });
}

template <class Real>
void ReferenceEngine<Real>::run(const op::PeriodicBackward& backward) {
  Matrix& result = tensors_[backward.input_delta];
  std::ranges::fill(result.values, Real{0});
  for_each_wave(backward.layer, backward.input, [&](Index row, int output, const WaveTerms& terms) {
    if (const int source = shapes().layers[backward.layer].periodic.source(output); source < result.columns)
      result(row, source) += static_cast<Real>(tensors_[backward.delta](row, output) * terms.by_input);
  });
}

template <class Real>
void ReferenceEngine<Real>::run(const op::PeriodicGradient& gradient) {
  Matrix& sums = tensors_[gradient.parts];
  std::ranges::fill(sums.values, Real{0});
  for_each_wave(gradient.layer, gradient.input, [&](Index row, int output, const WaveTerms& terms) {
    const double delta = tensors_[gradient.delta](row, output);
    sums(output, 0) += static_cast<Real>(delta * terms.by_frequency);
    sums(output, 1) += static_cast<Real>(delta * terms.by_phase);
    sums.row(output).back() += static_cast<Real>(delta * terms.by_gain);
  });
}

}  // namespace sprintnn::reference
