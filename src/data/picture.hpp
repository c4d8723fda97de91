// Brings a picture of any size and colour to the form of those that a model was trained on.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/map_shape.hpp"

namespace sprintnn {

struct Table;

constexpr int kWhiteOf8Bits = 255;
constexpr int kWhiteOf16Bits = 65535;

/// Red, green and blue as the file stores them, pixel after pixel.
struct RgbPicture {
  int height = 0;
  int width = 0;
  std::vector<std::uint16_t> pixels;
  int white = kWhiteOf8Bits;
  /// Whether the file stores one channel, which all three then repeat.
  bool grey = false;
};

/// Of pictures that show one thing on plain black or white, as digits do.
struct Backdrop {
  bool white = false;
  /// The share of the picture's side that the thing's longer side usually takes.
  float fill = 1;
};

struct PictureFormat {
  MapShape shape = {};
  /// The values that stand for black and white.
  float black = 0;
  float white = 255;
  std::optional<Backdrop> backdrop = {};
  /// Whether the training data had its channels last. Model format 1 does not say.
  std::optional<bool> channels_last = {};
};

/// From the table's first rows, which are pictures of `shape`.
PictureFormat measure_pictures(const Table& table, const MapShape& shape);

/// What `fit_picture` had to do.
enum class PictureChange { none, resized, inverted, reframed };

/// `shape` has 1 or 3 channels. With a backdrop, a picture of another size is cropped to its subject,
/// centred, and set on that backdrop; and one of the same size is inverted if its own is the opposite.
/// Sixteen bits keep their stored values, if the format has room for more than eight.
PictureChange fit_picture(const RgbPicture& picture, const PictureFormat& format, std::span<float> values);

}  // namespace sprintnn
