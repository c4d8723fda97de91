#pragma once

#include <filesystem>
#include <optional>

#include "data/picture.hpp"
#include "data/request.hpp"
#include "formats/table/text_stream.hpp"

namespace sprintnn {

/// In the encoding that the request names, or else as the model's training file was where it is not UTF-8.
TextStream open_text(InputStream& stream, const TableRequest& request);

/// Where a table's parts are, besides its own file.
struct TableFiles {
  /// Unless it is empty, a second file that holds the targets, and the names that a model has for them.
  std::filesystem::path labels = {};
  std::span<const std::string> target_names = {};
  /// The form to bring PNG and JPEG files to.
  std::optional<PictureFormat> pictures = {};
};

/// Reads a table in any of our formats, told apart by their contents.
Table read_table(const std::filesystem::path& path, const TableRequest& request,
                 const TableFiles& files = {});

}  // namespace sprintnn
