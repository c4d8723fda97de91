#include "formats/picture/picture_file.hpp"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr Index kMostPixels = 100'000'000;
constexpr std::size_t kMostPictureBytes = std::size_t{256} << 20U;

bool is_png(InputStream& stream) { return stream.peek(4).starts_with("\x89PNG"); }

Index checked_pixels(const std::string& name, Index height, Index width) {
  if (height < 1 || width < 1 || height > kMostPixels / width)
    fail<DataError>("{}: a picture may have {} pixels, and this one claims {}x{}; shrink it", name,
                    kMostPixels, height, width);
  return height * width;
}

/// The file without the chunks that state a gamma, by which libpng would change the stored values.
std::string without_gamma(std::string_view png) {
  constexpr std::size_t kSignature = 8;
  constexpr std::size_t kLengthTypeAndChecksum = 12;
  std::string kept(png.substr(0, kSignature));
  png.remove_prefix(kept.size());
  while (png.size() >= kLengthTypeAndChecksum) {
    const std::size_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(png.data()));
    const std::string_view chunk = png.substr(0, kLengthTypeAndChecksum + length);
    if (!is_one_of(chunk.substr(4, 4), {"gama", "srgb", "iccp"})) kept += chunk;
    png.remove_prefix(chunk.size());
  }
  return kept;
}

/// libpng gives 16 bits with the colours multiplied by their opacity.
std::vector<std::uint16_t> on_white(const std::vector<std::uint16_t>& rgba) {
  std::vector<std::uint16_t> rgb(rgba.size() / 4 * 3);
  for (std::size_t i = 0; i < rgb.size(); ++i)
    rgb[i] = rgba[i / 3 * 4 + i % 3] + (kWhiteOf16Bits - rgba[i / 3 * 4 + 3]);
  return rgb;
}

RgbPicture decode_png(const std::string& name, std::string_view file) {
  const std::string bytes = without_gamma(file);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, void (*)(png_imagep)> owner(&image, png_image_free);
  const auto require = [&](int succeeded) {
    if (succeeded == 0)
      fail<DataError>("{}: the PNG file is damaged ({}); save it again", name, image.message);
  };
  require(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  const Index pixels = checked_pixels(name, image.height, image.width);
  const auto height = static_cast<int>(image.height);
  const auto width = static_cast<int>(image.width);
  const bool grey = (image.format & PNG_FORMAT_FLAG_COLOR) == 0;
  if ((image.format & PNG_FORMAT_FLAG_LINEAR) != 0) {
    image.format = PNG_FORMAT_LINEAR_RGB_ALPHA;
    std::vector<std::uint16_t> rgba(4 * pixels);
    require(png_image_finish_read(&image, nullptr, rgba.data(), 0, nullptr));
    return {height, width, on_white(rgba), kWhiteOf16Bits, grey};
  }
  image.format = PNG_FORMAT_RGB;
  // Without a background colour, libpng composes onto what the buffer holds.
  std::vector<std::uint8_t> rgb(3 * pixels, kWhiteOf8Bits);
  require(png_image_finish_read(&image, nullptr, rgb.data(), 0, nullptr));
  return {height, width, {rgb.begin(), rgb.end()}, kWhiteOf8Bits, grey};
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

/// Whether libjpeg's complaint is a warning that leaves the picture whole. Its other warnings mean lost
/// pixels, which it fills with grey. It reports only the first, so the end of the last scan is looked for as
/// well.
bool is_harmless(std::string_view complaint, std::string_view file) {
  const std::array harmless{"extraneous bytes before marker", "unknown JFIF revision",
                            "Invalid SOS parameters"};
  const auto is_named = [&](const char* words) { return complaint.find(words) != std::string_view::npos; };
  return std::ranges::any_of(harmless, is_named) &&
         file.find("\xff\xd9", file.rfind("\xff\xda")) != std::string_view::npos;
}

/// JPEG files hold CMYK inverted, as Adobe's programs write it: 255 is no ink.
std::vector<std::uint16_t> rgb_of_cmyk(const std::vector<std::uint8_t>& cmyk) {
  std::vector<std::uint16_t> rgb(cmyk.size() / 4 * 3);
  for (std::size_t i = 0; i < rgb.size(); ++i)
    rgb[i] = (cmyk[i / 3 * 4 + i % 3] * cmyk[i / 3 * 4 + 3] + kWhiteOf8Bits / 2) / kWhiteOf8Bits;
  return rgb;
}

RgbPicture decode_jpeg(const std::string& name, std::string_view file) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  if (!decoder) throw std::bad_alloc();
  const auto require = [&](int status) {
    if (status == 0) return;
    if (const char* const complaint = tjGetErrorStr2(decoder.get()); !is_harmless(complaint, file))
      fail<DataError>("{}: the JPEG file cannot be read ({}); save it again", name, complaint);
  };
  const auto* const bytes = reinterpret_cast<const unsigned char*>(file.data());
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  require(tjDecompressHeader3(decoder.get(), bytes, file.size(), &width, &height, &subsampling, &colours));
  const bool inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  std::vector<std::uint8_t> decoded((inks ? 4 : 3) * checked_pixels(name, height, width));
  require(tjDecompress2(decoder.get(), bytes, file.size(), decoded.data(), width, 0, height,
                        inks ? TJPF_CMYK : TJPF_RGB, TJFLAG_LIMITSCANS));
  return turn_upright(
      {height, width,
       inks ? rgb_of_cmyk(decoded) : std::vector<std::uint16_t>(decoded.begin(), decoded.end()),
       kWhiteOf8Bits, colours == TJCS_GRAY},
      orientation_of(bytes, file.size()));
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
