#pragma once

#include <string_view>

#include "data/picture.hpp"
#include "io/input_stream.hpp"

namespace sprintnn {

/// Whether the stream starts as a PNG or a JPEG file does.
bool is_picture(InputStream& stream);

/// What is transparent becomes white, and a photograph is turned upright.
RgbPicture read_picture(InputStream& stream);

}  // namespace sprintnn
