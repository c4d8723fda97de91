#include "field/render.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/text.hpp"
#include "field/cell_predictor.hpp"
#include "formats/array/npy.hpp"
#include "formats/picture/png_writer.hpp"
#include "model/internals.hpp"
#include "net/coordinates.hpp"

namespace sprintnn {
namespace {

/// What is drawn of a model.
struct Canvas {
  /// One for each of the model's coordinates. A slice has one cell along z.
  std::vector<Index> sides;
  /// Of the array that results.
  std::vector<Index> shape;
  Index channels = 0;
  Index values = 0;

  Canvas(const FittedModel& model, const RenderOptions& options)
      : channels(std::ssize(model.targets.columns())) {
    const Network& network = model.members.front().network;
    const auto axes = static_cast<std::size_t>(network.inputs());
    const bool takes_a_box =
        coordinate_encoding(network) != CoordinateEncoding::none && model.input_map.is_plain();
    if (!(model.field || takes_a_box) || axes < 2 || axes > Lattice::kMostAxes) {
      fail<OptionError>(
          "the model is not a function of two or three coordinates; draw one that 'field' fitted, or whose "
          "--network starts with hashgrid, fourier or a layer of sine:omega");
    }
    if (options.size.empty() && !model.field)
      fail<OptionError>("the model was not fitted to a picture, so it has no size; give one with --size");
    double cells = 1;
    for (const std::size_t side : options.size) cells *= static_cast<double>(side);
    if (options.size.size() == 1 || options.size.size() > axes || cells < 1 || cells > kMostRows) {
      fail<OptionError>("--size must be a width and a height{}, with 1 to {} cells in all, not {}",
                        axes > 2 ? ", and may have a depth" : "", kMostRows, fmt::join(options.size, "x"));
    }
    sides = options.size.empty() ? model.field->sides
                                 : std::vector<Index>(options.size.begin(), options.size.end());
    shape.assign(sides.rbegin(), sides.rend());
    if (channels > 1) shape.push_back(channels);
    values = channels;
    for (const Index side : sides) values *= side;
    sides.resize(axes, 1);
  }
};

void render_npy(const FittedModel& model, const std::filesystem::path& path, const RenderOptions& options) {
  const Canvas canvas(model, options);
  // A target far from 0 keeps its digits only in float64.
  const bool wide = !model.targets.offsets.empty();
  AtomicFile file(path);
  file.write(npy_header(wide ? "<f8" : "<f4", canvas.shape));
  const auto write = [&](auto values) {
    file.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  };
  predict_cells(model, canvas.sides, options.execution, [&](Index /*first*/, std::span<const double> values) {
    if (wide) return write(values);
    write(std::span<const float>(std::vector<float>(values.begin(), values.end())));
  });
  file.commit();
}

void render_png(const FittedModel& model, const std::filesystem::path& path, RenderOptions options) {
  if (options.size.empty() && model.field)
    options.size.assign(model.field->sides.begin(), model.field->sides.begin() + 2);
  const Canvas canvas(model, options);
  if (options.size.size() > 2 || canvas.channels > 4)
    fail<OptionError>("{}: a PNG file holds one slice of up to 4 channels; write a .npy file", path.string());
  const auto predict = [&](const CellVisitor& visit) {
    predict_cells(model, canvas.sides, options.execution, visit);
  };
  FieldFormat format = model.field.value_or(FieldFormat{{}, HUGE_VAL, -HUGE_VAL});
  if (!model.field) {
    predict([&](Index /*first*/, std::span<const double> values) {
      format.black = std::min(format.black, std::ranges::min(values));
      format.white = std::max(format.white, std::ranges::max(values));
    });
  }
  require_memory(2 * canvas.values);
  std::vector<std::uint8_t> pixels;
  pixels.reserve(canvas.values);
  predict([&](Index /*first*/, std::span<const double> values) {
    for (const double value : values) pixels.push_back(shade_of(value, format.black, format.white));
  });
  write_file(path, encode_png(pixels, static_cast<int>(canvas.sides[0]), static_cast<int>(canvas.sides[1])));
}

}  // namespace

std::uint8_t shade_of(double value, double black, double white) {
  const double share = white > black ? std::clamp((value - black) / (white - black), 0.0, 1.0) : 0;
  return static_cast<std::uint8_t>(std::lround(share * kWhiteOf8Bits));
}

FieldArray render_array(const FittedModel& model, const RenderOptions& options,
                        const std::function<void()>& poll) {
  const Canvas canvas(model, options);
  require_memory(canvas.values * sizeof(float));
  FieldArray array{{canvas.shape.begin(), canvas.shape.end()}, {}};
  array.values.reserve(canvas.values);
  predict_cells(model, canvas.sides, options.execution, [&](Index /*first*/, std::span<const double> values) {
    if (poll) poll();
    array.values.insert(array.values.end(), values.begin(), values.end());
  });
  return array;
}

FieldArray render(const Model& model, const RenderOptions& options) {
  return render_array(Internals::fitted(model), options, {});
}

void render_file(const Model& model, const std::filesystem::path& path, const RenderOptions& options) {
  const std::string extension = path.extension().string();
  if (is_one_of(extension, {".png"})) return render_png(Internals::fitted(model), path, options);
  if (is_one_of(extension, {".npy"})) return render_npy(Internals::fitted(model), path, options);
  fail<OptionError>("{}: a model is drawn as .png or .npy; end the name in one of those", path.string());
}

}  // namespace sprintnn
