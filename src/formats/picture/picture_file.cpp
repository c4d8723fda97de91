#include "formats/picture/picture_file.hpp"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>

#include "core/fail.hpp"

namespace sprintnn {
namespace {

constexpr Index kMostPixels = 100'000'000;
constexpr std::size_t kMostPictureBytes = std::size_t{256} << 20U;

bool is_png(InputStream& stream) { return stream.peek(4).starts_with("\x89PNG"); }

RgbPicture blank_picture(const std::string& name, Index height, Index width) {
  if (height < 1 || width < 1 || height > kMostPixels / width)
    fail<DataError>("{}: a picture may have {} pixels, and this one claims {}x{}; shrink it", name,
                    kMostPixels, height, width);
  return {static_cast<int>(height), static_cast<int>(width),
          std::vector<std::uint8_t>(3 * height * width, 255)};
}

RgbPicture decode_png(const std::string& name, std::string_view bytes) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, void (*)(png_imagep)> owner(&image, png_image_free);
  if (png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) != 0) {
    RgbPicture picture = blank_picture(name, image.height, image.width);
    image.format = PNG_FORMAT_RGB;
    image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    // Without a background colour, libpng composes onto what the buffer holds.
    if (png_image_finish_read(&image, nullptr, picture.pixels.data(), 0, nullptr) != 0) return picture;
  }
  fail<DataError>("{}: the PNG file is damaged ({}); save it again", name, image.message);
}

/// EXIF's orientation: 1 is upright, 5 to 8 lie on their side.
int orientation_of(const unsigned char* bytes, std::size_t size) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(bytes, static_cast<unsigned>(size)), exif_data_unref);
  const ExifEntry* const entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

RgbPicture turn_upright(RgbPicture stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool sideways = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_below = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  RgbPicture upright = stored;
  if (sideways) std::swap(upright.height, upright.width);
  for (Index y = 0; y < upright.height; ++y) {
    for (Index x = 0; x < upright.width; ++x) {
      const auto [row, column] = sideways ? std::pair(x, y) : std::pair(y, x);
      const Index from = (from_below ? stored.height - 1 - row : row) * stored.width +
                         (from_right ? stored.width - 1 - column : column);
      std::copy_n(&stored.pixels[3 * from], 3, &upright.pixels[3 * (y * upright.width + x)]);
    }
  }
  return upright;
}

RgbPicture decode_jpeg(const std::string& name, std::string_view file) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  if (!decoder) throw std::bad_alloc();
  const auto* const bytes = reinterpret_cast<const unsigned char*>(file.data());
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  if (tjDecompressHeader3(decoder.get(), bytes, file.size(), &width, &height, &subsampling, &colours) == 0) {
    RgbPicture picture = blank_picture(name, height, width);
    if (tjDecompress2(decoder.get(), bytes, file.size(), picture.pixels.data(), width, 0, height, TJPF_RGB,
                      TJFLAG_LIMITSCANS) == 0)
      return turn_upright(std::move(picture), orientation_of(bytes, file.size()));
  }
  fail<DataError>("{}: the JPEG file cannot be read ({}); save it again, in RGB or grey", name,
                  tjGetErrorStr2(decoder.get()));
}

}  // namespace

bool is_picture(InputStream& stream) { return is_png(stream) || stream.peek(3).starts_with("\xff\xd8\xff"); }

RgbPicture read_picture(InputStream& stream) {
  if (!is_picture(stream))
    fail<DataError>("{}: it is neither PNG nor JPEG; convert or remove it", stream.name());
  std::string_view bytes;
  for (std::size_t wanted = 4096; (bytes = stream.peek(wanted)).size() >= wanted; wanted = 2 * bytes.size()) {
    if (bytes.size() > kMostPictureBytes)
      fail<DataError>("{}: it has over {} bytes; shrink it", stream.name(), kMostPictureBytes);
  }
  return (is_png(stream) ? decode_png : decode_jpeg)(stream.name(), stream.peek(bytes.size()));
}

}  // namespace sprintnn
