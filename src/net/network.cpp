#include "net/network.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/random.hpp"

namespace sprintnn {

namespace {

/// The layer's shape, given that of the layer before.
LayerShape shape_after(const LayerShape& before, const Layer& layer) {
  LayerShape shape{.outputs = layer.units,
                   .weights = before.biases + before.outputs,
                   .reads = before.gives,
                   .kind = layer.kind,
                   .window = layer.window};
  if (layer.is_dense()) {
    shape.inputs = static_cast<int>(shape.reads.size());
    shape.gives = {layer.units};
  } else {
    shape.inputs = layer.has_weights() ? shape.reads.channels * layer.window.taps() : 0;
    shape.gives = {layer.has_weights() ? layer.units : shape.reads.channels,
                   layer.window.y.outputs(shape.reads.height), layer.window.x.outputs(shape.reads.width)};
  }
  shape.biases = shape.weights + Index{shape.inputs} * shape.outputs;
  return shape;
}

void check_slide(const Slide& slide, const Layer& layer) {
  constexpr int kLongest = 4096;
  const auto within = [](int value, int least) { return value >= least && value <= kLongest; };
  if (!within(slide.size, 1) || !within(slide.stride, 1) || !within(slide.dilation, 1) ||
      !within(slide.pad_before, 0) || !within(slide.pad_after, 0)) {
    fail<OptionError>("its kernel, stride and dilation must be from 1, and its padding from 0, to {}",
                      kLongest);
  }
  // Otherwise a window could hold nothing but padding.
  if (!layer.has_weights() &&
      (slide.dilation > 1 || std::max(slide.pad_before, slide.pad_after) >= slide.size))
    fail<OptionError>("pooling takes no dilation, and its padding must be smaller than its window");
}

void check_window(const Layer& layer, const MapShape& reads) {
  const Window& window = layer.window;
  check_slide(window.y, layer);
  check_slide(window.x, layer);
  if (layer.normalize || layer.residual)
    fail<OptionError>("only a dense layer can be normalised or residual");
  if (window.y.outputs(reads.height) == 0 || window.x.outputs(reads.width) == 0) {
    fail<OptionError>("its {}x{} window does not fit its {} input; pad it, or shrink the maps less before it",
                      window.y.span(), window.x.span(), reads.text());
  }
  if (window.padded(reads).size() > kMostUnits || Index{reads.channels} * window.taps() > kMostUnits)
    fail<OptionError>("its padded input or its window has more than {} values", kMostUnits);
}

}  // namespace

LayerShape Network::shape(int layer) const {
  LayerShape shape{.gives = picture.empty() ? MapShape{inputs} : picture};
  for (int i = 0; i <= layer; ++i) shape = shape_after(shape, layers[i]);
  return shape;
}

Index Network::table_start(std::size_t embedding) const {
  const LayerShape last = shape(depth() - 1);
  Index start = last.biases + last.outputs;
  for (std::size_t i = 0; i < embedding; ++i) start += Index{embeddings[i].categories} * embeddings[i].width;
  return start;
}

int Network::embedded_inputs(std::size_t embedding) const {
  int start = 0;
  for (std::size_t i = 0; i < embedding; ++i) start += embeddings[i].width;
  return start;
}

double Network::multiply_adds() const {
  double sum = 0;
  LayerShape current = shape(-1);
  for (const Layer& layer : layers) {
    current = shape_after(current, layer);
    sum += static_cast<double>(current.gives.size()) * current.inputs;
  }
  return sum;
}

void Network::append(const Layer& layer) {
  if (depth() == kMostLayers) fail<OptionError>("a network may have at most {} layers", kMostLayers);
  if (layer.has_weights() ? layer.units < 1 || layer.units > kMostUnits : layer.units != 0)
    fail<OptionError>("it must have from 1 to {} units or channels, not {}", kMostUnits, layer.units);
  if (!(layer.dropout >= 0 && layer.dropout < 1)) fail<OptionError>("dropout must be at least 0 and below 1");
  const LayerShape before = shape(depth() - 1);
  if (!layer.is_dense()) {
    if (layers.empty() ? picture.empty() : layers.back().is_dense()) {
      fail<OptionError>("it needs maps, but its input is a row of {} values; {}", before.gives.size(),
                        layers.empty() ? "begin with the pictures' shape, such as input:1x28x28"
                                       : "put it before the dense layers");
    }
    check_window(layer, before.gives);
  }
  if (layers.empty() && !embeddings.empty() && (layer.normalize || layer.residual))
    fail<OptionError>("a layer that reads embeddings cannot be normalised or residual");
  const MapShape gives = shape_after(before, layer).gives;
  if (gives.size() > kMostUnits)
    fail<OptionError>("its output of {} has more than {} values", gives.text(), kMostUnits);
  if (layer.residual && before.gives.size() != gives.size())
    fail<OptionError>("it cannot add its {} inputs to its {} outputs", before.gives.size(), gives.size());
  layers.push_back(layer);
}

Network make_mlp(int inputs, std::span<const int> hidden, int outputs, const Layer& style) {
  Network network{.inputs = inputs, .layers = {}};
  for (std::size_t i = 0; i < hidden.size(); ++i) {
    network.layers.push_back({hidden[i], style.activation, style.dropout, style.normalize && i > 0,
                              style.residual && i > 0 && hidden[i] == hidden[i - 1]});
  }
  network.layers.push_back({.units = outputs, .normalize = style.normalize && !hidden.empty()});
  return network;
}

std::vector<float> initial_parameters(const Network& network, std::uint64_t seed) {
  std::vector<float> parameters(network.parameter_count());
  for (int layer = 0; layer < network.depth(); ++layer) {
    const LayerShape shape = network.shape(layer);
    const unsigned key = random_key(seed, Stream::initial_weights, layer);
    const float bound = 1 / std::sqrt(static_cast<float>(shape.inputs));
    // Weights of variance 1 / inputs keep the signal's scale through the layers. Random biases spread the
    // units' bends over the inputs, which matters where there are only one or two of those.
    for (Index i = shape.weights; i < shape.biases + shape.outputs; ++i) {
      const float scale = i < shape.biases ? std::sqrt(3.0F) * bound : bound;
      parameters[i] = scale * random_symmetric(key, static_cast<unsigned>(i - shape.weights));
    }
  }
  // Small, so that a rare category starts near the unknown one, whose inputs are 0.
  constexpr float kEmbeddingBound = 0.1F;
  const unsigned key = random_key(seed, Stream::initial_weights, network.depth());
  for (Index i = network.table_start(0); i < std::ssize(parameters); ++i)
    parameters[i] = kEmbeddingBound * random_symmetric(key, static_cast<unsigned>(i));
  return parameters;
}

}  // namespace sprintnn
