#include "formats/picture/picture_folder.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <type_traits>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "formats/picture/picture_file.hpp"

namespace sprintnn {
namespace {

/// Hidden files, and what archivers and file browsers leave behind.
bool is_litter(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" || name == "desktop.ini";
}

bool has_picture_name(const std::filesystem::path& path) {
  return is_one_of(path.extension().string(), {".png", ".jpg", ".jpeg"});
}

std::vector<std::filesystem::path> list_pictures(const std::filesystem::path& folder, Table& table) {
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> others;
  std::error_code error;
  std::filesystem::recursive_directory_iterator entry(
      folder, std::filesystem::directory_options::follow_directory_symlink, error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    if (is_litter(entry->path())) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; !entry->is_directory(ignored)) {
      (has_picture_name(entry->path()) ? files : others).push_back(entry->path());
    }
  }
  if (error) fail<FileError>("cannot list {}: {}", folder.string(), error.message());
  if (files.empty())
    fail<DataError>("{}: it holds no .png, .jpg or .jpeg file; give a folder of pictures, or a table",
                    folder.string());
  if (!others.empty()) {
    table.notes.push_back(
        fmt::format("Left out {} files that are not PNG or JPEG, such as {}", others.size(),
                    in_quotes(std::ranges::min(others).lexically_relative(folder).string())));
  }
  std::ranges::sort(files);
  return files;
}

void name_classes(const std::filesystem::path& folder, const std::vector<std::filesystem::path>& files,
                  Table& table) {
  TargetColumn target{.name = "label", .kind = TargetKind::classes};
  for (const std::filesystem::path& file : files) {
    const std::filesystem::path inside = file.lexically_relative(folder);
    if (!inside.has_parent_path()) {
      table.notes.push_back(fmt::format("The pictures have no classes, since {} is in no subfolder",
                                        in_quotes(inside.string())));
      return;
    }
    if (target.spellings.empty() || target.spellings.back() != *inside.begin())
      target.spellings.push_back(*inside.begin());
    target.codes.push_back(static_cast<int>(target.spellings.size()) - 1);
  }
  table.add_notes(target.name, target.settle());
  table.targets.push_back(std::move(target));
}

MapShape shape_for_training(const std::filesystem::path& first) {
  constexpr double kLongestSide = 64;
  InputStream stream(first);
  const RgbPicture picture = read_picture(stream);
  const double zoom = std::min(1.0, kLongestSide / std::max(picture.height, picture.width));
  const auto side = [&](int pixels) { return std::max(1, static_cast<int>(std::lround(zoom * pixels))); };
  return {3, side(picture.height), side(picture.width)};
}

/// Keeps one channel of three, if they are the same throughout.
template <class Value>
void drop_colour_if_grey(std::vector<Value>& values, MapShape& shape) {
  const Index plane = shape.positions();
  for (auto row = values.begin(); row != values.end(); row += shape.size()) {
    if (!std::equal(row, row + 2 * plane, row + plane)) return;
  }
  const Index rows = std::ssize(values) / shape.size();
  for (Index row = 1; row < rows; ++row)
    std::copy_n(&values[row * shape.size()], plane, &values[row * plane]);
  values.resize(rows * plane);
  values.shrink_to_fit();
  shape.channels = 1;
}

void note_changes(const std::vector<PictureChange>& changes, const MapShape& shape, Table& table) {
  const auto note = [&](PictureChange change, const std::string& what) {
    if (const auto count = std::ranges::count(changes, change); count > 0)
      table.notes.push_back(fmt::format("{} of {} pictures: {}", count, changes.size(), what));
  };
  note(PictureChange::resized, fmt::format("resized to {}x{}", shape.height, shape.width));
  note(PictureChange::inverted, "inverted, to match the background of the model's training pictures");
  note(PictureChange::reframed,
       "cropped, centred and set on the background of the model's training pictures");
}

/// The pictures in the format `wanted`, row after row. Training rounds nothing, so it gets no bytes if a
/// picture has 16 bits.
template <class Value>
std::vector<Value> fit_pictures(const std::vector<std::filesystem::path>& files, PictureFormat& wanted,
                                bool for_training, int threads, Table& table) {
  const Index size = wanted.shape.size();
  std::vector<Value> rows(files.size() * size);
  std::vector<PictureChange> changes(files.size());
  std::atomic<bool> too_deep = false;
  run_jobs(files.size(), thread_count(threads), [&](std::size_t row) {
    if (too_deep) return;
    InputStream stream(files[row]);
    const RgbPicture picture = read_picture(stream);
    if (std::is_integral_v<Value> && for_training && picture.white > kWhiteOf8Bits) too_deep = true;
    std::vector<float> values(size);
    changes[row] = fit_picture(picture, wanted, values);
    std::ranges::transform(values, rows.begin() + static_cast<Index>(row) * size, [](float value) {
      return static_cast<Value>(std::is_integral_v<Value> ? std::round(value) : value);
    });
  });
  if (too_deep) return {};
  if (for_training) drop_colour_if_grey(rows, wanted.shape);
  note_changes(changes, wanted.shape, table);
  return rows;
}

}  // namespace

Table read_pictures(const std::filesystem::path& path, const RoleChooser& choose_roles,
                    const std::optional<PictureFormat>& format, int threads) {
  Table table;
  table.source = path.string();
  table.format = "pictures";
  const bool folder = is_directory(path);
  const std::vector<std::filesystem::path> files = folder ? list_pictures(path, table) : std::vector{path};
  table.rows = std::ssize(files);
  PictureFormat wanted = format ? *format : PictureFormat{shape_for_training(files.front())};
  if (wanted.shape.channels != 1 && wanted.shape.channels != 3)
    fail<DataError>("{}: the model takes pictures of {}, which PNG and JPEG cannot give; use .npy",
                    table.source, wanted.shape.text());

  if (wanted.black == 0 && wanted.white == kWhiteOf8Bits)
    table.bytes = fit_pictures<std::uint8_t>(files, wanted, !format, threads, table);
  if (table.bytes.empty()) {
    if (!format) wanted.white = kWhiteOf16Bits;
    std::vector<float> floats = fit_pictures<float>(files, wanted, !format, threads, table);
    const std::span<const float> kept = floats;
    table.keep_floats(kept, std::move(floats));
  }

  const auto [channels, height, width] = wanted.shape;
  table.header = {.columns = static_cast<int>(wanted.shape.size()),
                  .image = true,
                  .picture = wanted.shape,
                  .axes = {channels, height, width}};
  table.roles = choose_roles(table.header, table.source);
  if (table.features() != table.header.columns)
    fail<OptionError>("{}: pictures have no columns to choose; their subfolders name their classes",
                      table.source);
  table.types.resize(table.features());
  if (folder) {
    name_classes(path, files, table);
    for (const std::filesystem::path& file : files)
      table.files.push_back(file.lexically_relative(path).string());
  }
  return table;
}

}  // namespace sprintnn
