#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace sprintnn {

/// The bytes of a PNG file. A pixel has 1 to 4 channels: grey or red, green and blue, and then its opacity.
std::string encode_png(std::span<const std::uint8_t> pixels, int width, int height);

}  // namespace sprintnn
