#include "data/picture.hpp"

#include <algorithm>
#include <cmath>

#include "data/table.hpp"

namespace sprintnn {
namespace {

/// One channel, from 0 for black to 1 for white.
struct Plane {
  int height = 0;
  int width = 0;
  std::vector<float> values = std::vector<float>(static_cast<std::size_t>(height) * width);

  [[nodiscard]] float at(int y, int x) const { return values[Index{y} * width + x]; }
  [[nodiscard]] std::vector<float> border() const {
    std::vector<float> edge;
    for (int y = 0; y < height; ++y) {
      const int step = y == 0 || y + 1 == height ? 1 : std::max(1, width - 1);
      for (int x = 0; x < width; x += step) edge.push_back(at(y, x));
    }
    return edge;
  }
};

/// In pixels; it may reach beyond the plane.
struct Frame {
  double top = 0;
  double left = 0;
  double height = 0;
  double width = 0;
};

/// Where a plane of ink on nothing has its ink.
struct Subject {
  int height = 0;
  int width = 0;
  double y = 0;  ///< The centre of its mass.
  double x = 0;

  explicit Subject(const Plane& ink) {
    constexpr float kVisible = 0.25F;
    int top = ink.height;
    int left = ink.width;
    int bottom = 0;
    int right = 0;
    double mass = 0;
    for (int row = 0; row < ink.height; ++row) {
      for (int column = 0; column < ink.width; ++column) {
        const float value = ink.at(row, column);
        if (value < kVisible) continue;
        std::tie(top, left) = std::pair(std::min(top, row), std::min(left, column));
        std::tie(bottom, right) = std::pair(row + 1, std::max(right, column + 1));
        mass += value;
        y += value * (row + 0.5);
        x += value * (column + 0.5);
      }
    }
    if (mass == 0) return;
    std::tie(height, width, y, x) = std::tuple(bottom - top, right - left, y / mass, x / mass);
  }

  /// The source pixels for each pixel of `shape` at which it would just fit.
  [[nodiscard]] double zoom(const MapShape& shape) const {
    return std::max(static_cast<double>(height) / shape.height, static_cast<double>(width) / shape.width);
  }
};

float middle_of(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

Plane plane_of(const RgbPicture& picture, int channel, int channels, float black, float white) {
  Plane plane{picture.height, picture.width};
  for (std::size_t i = 0; i < plane.values.size(); ++i) {
    const std::uint16_t* const rgb = &picture.pixels[3 * i];
    // The luma of ITU-R BT.601, in whole numbers so that grey stays exact.
    const int level = channels == 1 ? 299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] : 1000 * rgb[channel];
    plane.values[i] = (static_cast<float>(level) - 1000 * black) / (1000 * (white - black));
  }
  return plane;
}

/// Each pixel of the result is the mean of its part of the frame. Outside the plane is 0.
Plane resample(const Plane& plane, const Frame& frame, const MapShape& shape) {
  const auto for_each_covered = [](double from, double length, int extent, auto visit) {
    for (int i = std::max(0, static_cast<int>(from)); i < extent && i < from + length; ++i)
      visit(i, (std::min<double>(i + 1, from + length) - std::max<double>(i, from)) / length);
  };
  Plane result{shape.height, shape.width};
  const double tall = frame.height / shape.height;
  const double wide = frame.width / shape.width;
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x) {
      double sum = 0;
      for_each_covered(frame.top + y * tall, tall, plane.height, [&](int row, double row_share) {
        for_each_covered(frame.left + x * wide, wide, plane.width,
                         [&](int column, double share) { sum += row_share * share * plane.at(row, column); });
      });
      result.values[Index{y} * shape.width + x] = static_cast<float>(sum);
    }
  }
  return result;
}

/// Paper is taken to be what the border mostly shows, and ink what differs from it most.
Plane ink_of(Plane plane) {
  // Shadows and grain in a photograph stay below this share of the ink's contrast.
  constexpr float kPaperNoise = 0.3F;
  const float paper = middle_of(plane.border());
  const auto [darkest, lightest] = std::ranges::minmax(plane.values);
  const float contrast = paper - darkest > lightest - paper ? darkest - paper : lightest - paper;
  for (float& value : plane.values)
    value =
        contrast == 0 ? 0 : std::max(0.0F, ((value - paper) / contrast - kPaperNoise) / (1 - kPaperNoise));
  return plane;
}

void invert(Plane& plane) {
  for (float& value : plane.values) value = 1 - value;
}

Plane reframe(const Plane& plane, const MapShape& shape, const Backdrop& backdrop) {
  const Plane ink = ink_of(plane);
  const Subject subject(ink);
  Plane result{shape.height, shape.width};
  if (const double zoom = subject.zoom(shape) / backdrop.fill; zoom > 0) {
    const double height = zoom * shape.height;
    const double width = zoom * shape.width;
    result = resample(ink, {subject.y - height / 2, subject.x - width / 2, height, width}, shape);
    // Shrinking makes a thin stroke faint.
    const float strongest = std::ranges::max(result.values);
    for (float& value : result.values) value = strongest > 0 ? value / strongest : 0;
  }
  if (backdrop.white) invert(result);
  return result;
}

}  // namespace

PictureFormat measure_pictures(const Table& table, const MapShape& shape) {
  constexpr Index kSampledValues = 1 << 20;
  constexpr float kDimmestByte = 64;
  constexpr float kPlainWithin = 0.05F;
  constexpr double kPlainShare = 0.8;
  const Index rows = std::clamp<Index>(kSampledValues / shape.size(), 1, table.rows);
  const Table sample = table.excerpt({.count = rows});
  PictureFormat format{.shape = shape, .channels_last = table.header.channels_last};
  float least = HUGE_VALF;
  float most = -HUGE_VALF;
  for (Index row = 0; row < rows; ++row) {
    for (int i = 0; i < shape.size(); ++i) {
      least = std::min(least, sample.value(row, i));
      most = std::max(most, sample.value(row, i));
    }
  }
  // Pictures in bytes need not reach both ends, however the bytes were stored.
  const bool in_bytes = least >= 0 && most > kDimmestByte && most <= kWhiteOf8Bits;
  if (table.format == "pictures") {
    format.white = table.bytes.empty() ? kWhiteOf16Bits : kWhiteOf8Bits;
  } else if (!in_bytes && least < most) {
    std::tie(format.black, format.white) = std::pair(least, most);
  }
  if (shape.channels != 1) return format;

  std::vector<Plane> planes;
  std::vector<float> borders;
  for (Index row = 0; row < rows; ++row) {
    Plane& plane = planes.emplace_back(Plane{shape.height, shape.width});
    for (int i = 0; i < shape.size(); ++i)
      plane.values[i] = (sample.value(row, i) - format.black) / (format.white - format.black);
    if (std::ranges::any_of(plane.values, [](float value) { return std::isnan(value); })) return format;
    std::ranges::copy(plane.border(), std::back_inserter(borders));
  }
  const bool white = middle_of(borders) > 0.5F;
  const auto plain = std::ranges::count_if(
      borders, [&](float value) { return std::abs(value - (white ? 1.0F : 0.0F)) < kPlainWithin; });
  std::vector<float> fills;
  for (Plane& plane : planes) {
    if (white) invert(plane);
    fills.push_back(static_cast<float>(Subject(plane).zoom(shape)));
  }
  if (const float fill = middle_of(fills);
      fill > 0 && static_cast<double>(plain) >= kPlainShare * static_cast<double>(borders.size()))
    format.backdrop = {white, fill};
  return format;
}

PictureChange fit_picture(const RgbPicture& picture, const PictureFormat& format, std::span<float> values) {
  const MapShape& shape = format.shape;
  const bool same_size = picture.height == shape.height && picture.width == shape.width;
  const auto levels = static_cast<float>(picture.white);
  const float range = format.white - format.black;
  const bool as_stored = picture.white == kWhiteOf16Bits && format.white > kWhiteOf8Bits;
  const auto [black, white] = as_stored ? std::pair(format.black, format.white) : std::pair(0.0F, levels);
  PictureChange change = PictureChange::none;
  for (int channel = 0; channel < shape.channels; ++channel) {
    Plane plane = plane_of(picture, channel, shape.channels, black, white);
    if (!same_size) {
      change = format.backdrop ? PictureChange::reframed : PictureChange::resized;
      plane =
          format.backdrop
              ? reframe(plane, shape, *format.backdrop)
              : resample(plane, {0, 0, static_cast<double>(plane.height), static_cast<double>(plane.width)},
                         shape);
    } else if (format.backdrop) {
      // A subject may cover much of the border, but hardly all of it.
      const auto [darkest, lightest] = std::ranges::minmax(plane.border());
      if (format.backdrop->white ? lightest < 0.5F || middle_of(plane.border()) < 0.02F
                                 : darkest > 0.5F || middle_of(plane.border()) > 0.98F) {
        change = PictureChange::inverted;
        invert(plane);
      }
    }
    std::ranges::transform(plane.values, values.begin() + channel * shape.positions(), [&](float value) {
      if (as_stored) return std::round(format.black + value * range);
      return format.black + std::round(levels * value) * (range / levels);
    });
  }
  return change;
}

}  // namespace sprintnn
