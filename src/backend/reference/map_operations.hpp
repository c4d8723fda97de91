// The reference's operations on pictures and feature maps; part of reference_engine.cpp.
#pragma once

#include <algorithm>
#include <cmath>

#include "backend/reference/formulas.hpp"
#include "backend/reference/reference_engine.hpp"
#include "step/picture_shift.hpp"

namespace sprintnn::reference {

/// The inputs on which one output of a layer depends, and the derivative by each.
template <class Real>
class Receptive {
 public:
  /// A convolution's input is padded already.
  Receptive(const LayerShape& shape, std::span<const Real> parameters)
      : shape_(shape), window_(shape_.window), maps_(shape_.reads), parameters_(parameters) {
    if (!shape_.has_weights()) return;
    maps_ = window_.padded(maps_);
    window_.y.pad_before = window_.y.pad_after = window_.x.pad_before = window_.x.pad_after = 0;
  }

  [[nodiscard]] int channel(Index output) const {
    return static_cast<int>(output / shape_.gives.positions());
  }
  [[nodiscard]] Real bias(Index output) const {
    return shape_.has_weights() ? parameters_[shape_.biases + channel(output)] : 0;
  }

  /// Calls `visit(input, weight)` with the place of each weight among those of the output's channel.
  template <class Visit>
  void for_each_weight(Index output, Visit visit) const {
    for (int from = 0; from < maps_.channels; ++from)
      for_each_tap(output, from, [&](int tap, Index input) { visit(input, from * window_.taps() + tap); });
  }

  /// Calls `visit(input, factor)`. Only max pooling looks at `inputs`.
  template <class Visit>
  void for_each_term(Index output, std::span<const Real> inputs, Visit visit) const {
    if (shape_.has_weights()) {
      const Real* const weights = &parameters_[shape_.weights + Index{channel(output)} * shape_.inputs];
      return for_each_weight(output, [&](Index input, int weight) { visit(input, weights[weight]); });
    }
    std::vector<Index> places;
    for_each_tap(output, channel(output), [&](int /*tap*/, Index input) { places.push_back(input); });
    if (shape_.kind == LayerKind::max_pool)
      return visit(std::ranges::max(places, {}, [&](Index input) { return inputs[input]; }), Real{1});
    const auto count = static_cast<Real>(window_.counts_padding ? window_.taps() : std::ssize(places));
    for (const Index input : places) visit(input, 1 / count);
  }

 private:
  template <class Visit>
  void for_each_tap(Index output, int from, Visit visit) const {
    const auto position = static_cast<int>(output % shape_.gives.positions());
    for (int tap_y = 0; tap_y < window_.y.size; ++tap_y) {
      const int y = window_.y.input(position / shape_.gives.width, tap_y);
      for (int tap_x = 0; tap_x < window_.x.size && y >= 0 && y < maps_.height; ++tap_x) {
        const int x = window_.x.input(position % shape_.gives.width, tap_x);
        if (x >= 0 && x < maps_.width)
          visit(tap_y * window_.x.size + tap_x, (Index{from} * maps_.height + y) * maps_.width + x);
      }
    }
  }

  LayerShape shape_;
  Window window_;
  MapShape maps_;
  std::span<const Real> parameters_;
};

template <class Real>
void ReferenceEngine<Real>::run(const op::Shift& shift) {
  for (Index row = 0; row < batch_.rows; ++row) {
    PictureShift(batch_.step.dropout_key, static_cast<unsigned>(row), shift.most)
        .apply(shapes().picture,
               [&](int to, int from) { tensors_[shift.output](row, to) = tensors_[shift.input](row, from); });
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Relayout& relayout) {
  tensors_[relayout.output].values = tensors_[relayout.input].values;
  apply_slope(relayout.output, relayout.slope.tensor);
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Pad& pad) {
  const Window& window = shapes().layers[pad.layer].window;
  const MapShape maps = shapes().layers[pad.layer].reads;
  const MapShape padded = window.padded(maps);
  Matrix& input = tensors_[pad.input];
  Matrix& output = tensors_[pad.output];
  std::ranges::fill(output.values, Real{0});
  for (Index row = 0; row < batch_.rows; ++row) {
    for (Index inner = 0; inner < maps.size(); ++inner) {
      const Index y = inner / maps.width % maps.height + window.y.pad_before;
      const Index outer = (inner / maps.positions() * padded.height + y) * padded.width + inner % maps.width +
                          window.x.pad_before;
      const bool grows = output.columns > input.columns;
      output(row, grows ? outer : inner) = input(row, grows ? inner : outer);
    }
  }
  apply_slope(pad.output, pad.slope.tensor);
}

template <class Real>
void ReferenceEngine<Real>::run(const op::SlideWindow& slide) {
  const Receptive<Real> field(shapes().layers[slide.layer], state(State::weights));
  for (Index row = 0; row < batch_.rows; ++row) {
    const std::span<const Real> inputs = tensors_[slide.input].row(row);
    for (Index out = 0; out < tensors_[slide.output].columns; ++out) {
      Real& sum = tensors_[slide.output](row, out) = field.bias(out);
      field.for_each_term(out, inputs, [&](Index in, Real factor) { sum += factor * inputs[in]; });
    }
  }
  run(op::Activate{slide.layer, slide.activation, slide.dropout, slide.output, slide.output, slide.slope});
}

template <class Real>
void ReferenceEngine<Real>::run(const op::SlideWindowBackward& backward) {
  const Receptive<Real> field(shapes().layers[backward.layer], state(State::weights));
  Matrix& delta = tensors_[backward.delta];
  Matrix& result = tensors_[backward.input_delta];
  std::ranges::fill(result.values, Real{0});
  for (Index row = 0; row < batch_.rows; ++row) {
    const auto inputs = backward.input == kNoTensor ? std::span<Real>() : tensors_[backward.input].row(row);
    for (Index out = 0; out < delta.columns; ++out)
      field.for_each_term(out, inputs,
                          [&](Index in, Real factor) { result(row, in) += factor * delta(row, out); });
  }
  apply_slope(backward.input_delta, backward.slope.tensor);
}

template <class Real>
void ReferenceEngine<Real>::run(const op::ConvolutionGradient& gradient) {
  const Receptive<Real> field(shapes().layers[gradient.layer], state(State::weights));
  Matrix& delta = tensors_[gradient.delta];
  Matrix& sums = tensors_[gradient.parts];
  std::ranges::fill(sums.values, Real{0});
  for (Index row = 0; row < batch_.rows; ++row) {
    const std::span<const Real> inputs = tensors_[gradient.input].row(row);
    for (Index out = 0; out < delta.columns; ++out) {
      const std::span<Real> own = sums.row(field.channel(out));
      field.for_each_weight(out, [&](Index in, int weight) { own[weight] += delta(row, out) * inputs[in]; });
      own.back() += delta(row, out);
    }
  }
}

}  // namespace sprintnn::reference
