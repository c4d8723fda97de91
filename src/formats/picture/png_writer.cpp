#include "formats/picture/png_writer.hpp"

#include <png.h>

#include <array>

#include "core/fail.hpp"

namespace sprintnn {

std::string encode_png(std::span<const std::uint8_t> pixels, int width, int height) {
  constexpr std::array<png_uint_32, 4> kFormats{PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                                PNG_FORMAT_RGBA};
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = width;
  image.height = height;
  image.format = kFormats.at(pixels.size() / width / height - 1);
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    fail<FileError>("cannot make a PNG file of {}x{} ({}); choose a smaller size", width, height,
                    image.message);
  file.resize(size);
  return file;
}

}  // namespace sprintnn
