#include "formats/model/ispass_weights.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "core/fail.hpp"
#include "core/input_stream.hpp"
#include "net/network_spec.hpp"

namespace sprintnn {
namespace {

/// Each output has a record: its bias, then its weights. The second layer's end in five unused numbers.
constexpr std::array<Index, 4> kRecordFloats{26, 156, 1251, 101};

std::vector<float> read_weight_file(const std::filesystem::path& path, Index floats) {
  if (!std::filesystem::exists(path)) {
    fail<FileError>(
        "{} is missing; the folder must hold lw1.wei to lw4.wei, from NN/data of the ISPASS 2009 benchmarks",
        path.string());
  }
  InputStream stream(path);
  const std::size_t bytes = floats * sizeof(float);
  const std::string_view content = stream.peek(bytes + 1);
  if (content.size() != bytes) {
    fail<DataError>("{}: it must have {} bytes, and has {}; copy it again", path.string(), bytes,
                    content.size() < bytes ? std::to_string(content.size()) : "more");
  }
  std::vector<float> values(floats);
  std::memcpy(values.data(), content.data(), bytes);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i]))
      fail<DataError>("{}, byte {}: the weight is not a number; copy the file again", path.string(), 4 * i);
  }
  return values;
}

}  // namespace

DigitRecogniser read_ispass_weights(const std::filesystem::path& folder, DigitCanvas canvas) {
  constexpr int kPixels = kDigitSide * kDigitSide;
  // The first layer's padding is the row and the column of the canvas that the picture leaves blank.
  const std::string layers = fmt::format(
      "conv:6:5:2:pad={},scaled-tanh,conv:50:5:2,scaled-tanh,dense:100,scaled-tanh,dense:10,scaled-tanh",
      canvas == DigitCanvas::legacy ? "0x0x1x1" : "1x1x0x0");
  DigitRecogniser recogniser{
      build_network(layers, Network(kPixels), 0),
      {std::vector<float>(kPixels, 0),
       std::vector<float>(kPixels, canvas == DigitCanvas::legacy ? -0x1p-8F : -0x1p-7F)},
      {}};
  auto& [network, input_map, parameters] = recogniser;
  parameters.resize(network.parameter_count());
  for (std::size_t layer = 0; layer < kRecordFloats.size(); ++layer) {
    const Parameter& weights = network.parameters()[2 * layer];
    const Parameter& biases = network.parameters()[2 * layer + 1];
    const Index inputs = weights.count / biases.count;
    const std::vector<float> file =
        read_weight_file(folder / fmt::format("lw{}.wei", layer + 1), kRecordFloats[layer] * biases.count);
    // In a convolution's record the input channel varies fastest.
    const Index channels = weights.shape.size() == 4 ? weights.shape[1] : 1;
    for (Index out = 0; out < biases.count; ++out) {
      const float* const record = &file[out * kRecordFloats[layer]];
      float* const own = &parameters[weights.offset + out * inputs];
      for (Index i = 0; i < inputs; ++i)
        own[i % channels * (inputs / channels) + i / channels] = record[1 + i];
      // The 1 that the canvas adds to every pixel goes into the first biases, so that blank padding is 0.
      parameters[biases.offset + out] =
          static_cast<float>(std::accumulate(record, record + 1 + (layer == 0 ? inputs : 0), 0.0));
    }
  }
  return recogniser;
}

}  // namespace sprintnn
