#pragma once

#include <string_view>

#include "core/input_stream.hpp"
#include "data/picture.hpp"

namespace sprintnn {

/// Whether the stream starts as a PNG or a JPEG file does.
bool is_picture(InputStream& stream);

/// The stored values, whatever gamma the file states. What is transparent becomes white, and a photograph is
/// turned upright.
RgbPicture read_picture(InputStream& stream);

}  // namespace sprintnn
