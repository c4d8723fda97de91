#include "formats/c/layers.hpp"

#include "formats/c/traced.hpp"
#include "step/step_values.hpp"

namespace sprintnn::c {
namespace {

constexpr Index kPrintedLanes = 8;

Index padded_outputs(Index outputs) { return outputs <= 2 ? outputs : round_up(outputs, kPrintedLanes); }

/// Blocks of outputs, from `first` to `end`, whose sums stay in registers while the inputs go past.
std::string dense_blocks(bool skips_zeros, Index inputs, Index outputs, Index first, Index end, Index block) {
  if (first == end) return "";
  return filled(R"(
    for (int first = $first; first < $end; first += $block) {
      float sums[$lanes] = {0};
      for (int k = 0; $more; ++k) {
        const float* const row = weights + $input * $stride + first;
        const float value = x[$input];
        for (int j = 0; j < $lanes; ++j) sums[j] += value * row[j];
      }
      for (int j = 0; j < $block; ++j) y[first + j] = sums[j] + biases[first + j];
    })",
                {{"first", first},
                 {"end", end},
                 {"block", block},
                 {"lanes", padded_outputs(block)},
                 {"stride", padded_outputs(outputs)},
                 {"more", skips_zeros ? "nonzero[k] >= 0" : "k < " + std::to_string(inputs)},
                 {"input", skips_zeros ? "nonzero[k]" : "k"}});
}

/// A compiler may not reorder one sum, so there is a sum for each lane of a vector.
std::string dense_backward_loops(Index inputs, Index outputs) {
  const Index whole = outputs - outputs % kPrintedLanes;
  const std::string vectors = filled(R"(
    float sums[$lanes] = {0};
    for (int first = 0; first < $whole; first += $lanes) {
      for (int j = 0; j < $lanes; ++j) sums[j] += row[first + j] * g[first + j];
    }
    for (int j = 0; j < $lanes; ++j) sum += sums[j];)",
                                     {{"lanes", kPrintedLanes}, {"whole", whole}});
  const std::string rest = filled("for (int j = $whole; j < $outputs; ++j) sum += row[j] * g[j];",
                                  {{"whole", whole}, {"outputs", outputs}});
  return filled(R"(
    for (int i = 0; i < $inputs; ++i) {
      const float* const row = weights + i * $stride;
      float sum = 0.0f;
      $vectors
      $rest
      y[i] = sum;
    })",
                {{"inputs", inputs},
                 {"stride", padded_outputs(outputs)},
                 {"vectors", whole > 0 ? vectors : ""},
                 {"rest", whole < outputs ? rest : ""}});
}

std::string cleared(Index size) {
  return filled("for (int i = 0; i < $size; ++i) y[i] = 0.0f;\n", {{"size", size}});
}

/// Defines where along one axis the tap `t$axis` of the window for output 0 lies, and the range of the
/// outputs for which that tap is no padding.
std::string tap_range(const std::string& axis, const Slide& slide, int extent, int outputs) {
  return filled(R"(
    const int shift_$axis = t$axis * $dilation - $padding;
    const int first_$axis = shift_$axis < 0 ? ($stride - 1 - shift_$axis) / $stride : 0;
    const int reach_$axis = ($extent - shift_$axis + $stride - 1) / $stride;
    const int end_$axis = reach_$axis < $outputs ? reach_$axis : $outputs;)",
                {{"axis", axis},
                 {"dilation", slide.dilation},
                 {"padding", slide.pad_before},
                 {"stride", slide.stride},
                 {"extent", extent},
                 {"outputs", outputs}});
}

/// Defines the range of the inputs along one axis that the window for output `o$axis` covers.
std::string window_range(const std::string& axis, const Slide& slide, int extent) {
  return filled(R"(
    const int start_$axis = o$axis * $stride - $padding;
    const int first_$axis = start_$axis < 0 ? 0 : start_$axis;
    const int end_$axis = start_$axis + $size < $extent ? start_$axis + $size : $extent;)",
                {{"axis", axis},
                 {"stride", slide.stride},
                 {"padding", slide.pad_before},
                 {"size", slide.size},
                 {"extent", extent}});
}

/// What a pooling does before, at and after the inputs of one window.
struct PoolSteps {
  std::string before;
  std::string each;
  std::string after;
};

PoolSteps pool_steps(bool maximum, const Window& window, int width, Direction direction) {
  const bool forward = direction == Direction::forward;
  if (maximum) {
    return {filled("int best = corner + first_y * $width + first_x;", {{"width", width}}),
            "if (x[in] > x[best] || isnan(x[in])) best = in;",
            forward ? "y[out] = x[best];" : "y[best] += g[out];"};
  }
  const std::string count = window.counts_padding ? literal(static_cast<float>(window.taps()))
                                                  : "(float)((end_y - first_y) * (end_x - first_x))";
  if (forward) return {"float sum = 0.0f;", "sum += x[in];", "y[out] = sum / " + count + ";"};
  return {"const float share = g[out] / " + count + ";", "y[in] += share;", ""};
}

}  // namespace

std::vector<float> transposed_weights(std::span<const float> weights, Index outputs) {
  const Index inputs = std::ssize(weights) / outputs;
  const Index stride = padded_outputs(outputs);
  std::vector<float> rows(inputs * stride);
  for (Index i = 0; i < std::ssize(weights); ++i) rows[i % inputs * stride + i / inputs] = weights[i];
  return rows;
}

std::string dense_loops(const Source& source, Index inputs, Index outputs, Direction direction) {
  if (direction == Direction::backward) return dense_backward_loops(inputs, outputs);
  // ReLU leaves about half of the inputs at zero. The threads of a warp would skip different ones, and then
  // no longer load the same weights.
  const bool skips_zeros = !source.for_cuda();
  // The list ends in a mark. Given a count, GCC at -O3 vectorises along the list, which is ten times slower.
  const std::string listing = filled(R"(
    $name_STORAGE int nonzero[$inputs + 1];
    int count = 0;
    for (int i = 0; i < $inputs; ++i) {
      nonzero[count] = i;
      count += x[i] != 0.0f;
    }
    nonzero[count] = -1;)",
                                     {{"name", source.prefix()}, {"inputs", inputs}});
  const Index block = source.for_cuda() ? 16 : 64;
  const Index whole = outputs - outputs % block;
  return (skips_zeros ? listing : "") + dense_blocks(skips_zeros, inputs, outputs, 0, whole, block) +
         dense_blocks(skips_zeros, inputs, outputs, whole, outputs, outputs - whole);
}

std::string convolution_loops(const Window& window, const MapShape& from, const MapShape& to,
                              Direction direction) {
  const bool forward = direction == Direction::forward;
  const std::string biases = filled("for (int i = 0; i < $size; ++i) y[i] = biases[i / $positions];",
                                    {{"size", to.size()}, {"positions", to.positions()}});
  return filled(R"(
    $start
    for (int to = 0; to < $outChannels; ++to) {
      for (int from = 0; from < $channels; ++from) {
        for (int ty = 0; ty < $tapsY; ++ty) {
          $rangeY
          for (int tx = 0; tx < $tapsX; ++tx) {
            $rangeX
            const float weight = *weights++;
            for (int oy = first_y; oy < end_y; ++oy) {
              for (int ox = first_x; ox < end_x; ++ox) {
                const int out = (to * $outHeight + oy) * $outWidth + ox;
                const int in = (from * $height + oy * $strideY + shift_y) * $width + ox * $strideX + shift_x;
                $step
              }
            }
          }
        }
      }
    })",
                {{"start", forward ? biases : cleared(from.size())},
                 {"step", forward ? "y[out] += weight * x[in];" : "y[in] += weight * g[out];"},
                 {"channels", from.channels},
                 {"height", from.height},
                 {"width", from.width},
                 {"outChannels", to.channels},
                 {"outHeight", to.height},
                 {"outWidth", to.width},
                 {"tapsY", window.y.size},
                 {"tapsX", window.x.size},
                 {"strideY", window.y.stride},
                 {"strideX", window.x.stride},
                 {"rangeY", tap_range("y", window.y, from.height, to.height)},
                 {"rangeX", tap_range("x", window.x, from.width, to.width)}});
}

std::string pool_loops(bool maximum, const Window& window, const MapShape& from, const MapShape& to,
                       Direction direction) {
  const PoolSteps steps = pool_steps(maximum, window, from.width, direction);
  return filled(R"(
    $start
    for (int out = 0; out < $size; ++out) {
      const int corner = out / $outPositions * $positions;
      const int oy = out % $outPositions / $outWidth;
      const int ox = out % $outWidth;
      $rangeY
      $rangeX
      $before
      for (int iy = first_y; iy < end_y; ++iy) {
        for (int ix = first_x; ix < end_x; ++ix) {
          const int in = corner + iy * $width + ix;
          $each
        }
      }
      $after
    })",
                {{"start", direction == Direction::forward ? "" : cleared(from.size())},
                 {"size", to.size()},
                 {"positions", from.positions()},
                 {"width", from.width},
                 {"outPositions", to.positions()},
                 {"outWidth", to.width},
                 {"rangeY", window_range("y", window.y, from.height)},
                 {"rangeX", window_range("x", window.x, from.width)},
                 {"before", steps.before},
                 {"each", steps.each},
                 {"after", steps.after}});
}

std::string periodic_loops(const PeriodicColumns& columns, Index inputs, Direction direction) {
  const bool forward = direction == Direction::forward;
  const Traced formula = traced_periodic(forward ? Wanted::value : Wanted::slope);
  return filled(R"(
    $start
    for (int i = 0; i < $outputs; ++i) {
      const int source = i < $kept ? i : $first + (i - $kept) / $each;
      const float is_wave = i >= $kept && (i - $kept) % $each != 0 ? 1.0f : 0.0f;
      $statements $step $result;
    })",
                {{"start", forward ? "" : cleared(inputs)},
                 {"outputs", columns.outputs()},
                 {"kept", columns.kept},
                 {"first", columns.first_number},
                 {"each", columns.waves + 1},
                 {"statements", formula.statements},
                 {"step", forward ? "y[i] =" : "y[source] += g[i] *"},
                 {"result", formula.result}});
}

std::string normalize_loops(Index size, Direction direction) {
  const std::string statistics = R"(
    float mean = 0.0f, variance = 0.0f;
    for (int i = 0; i < $size; ++i) mean += x[i];
    mean /= $count;
    for (int i = 0; i < $size; ++i) variance += (x[i] - mean) * (x[i] - mean);
    const float scale = 1.0f / sqrtf(variance / $count + $epsilon);
    for (int i = 0; i < $size; ++i) y[i] = (x[i] - mean) * scale;)";
  const std::string backward = R"(
    float total = 0.0f, along = 0.0f;
    for (int i = 0; i < $size; ++i) {
      total += g[i];
      along += g[i] * y[i];
    }
    for (int i = 0; i < $size; ++i) y[i] = (g[i] - (total + along * y[i]) / $count) * scale;)";
  return filled(direction == Direction::forward ? statistics : statistics + backward,
                {{"size", size},
                 {"count", literal(static_cast<float>(size))},
                 {"epsilon", literal(kNormalizeEpsilon)}});
}

}  // namespace sprintnn::c
