#include "formats/table/table_file.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/picture/picture_file.hpp"
#include "formats/picture/picture_folder.hpp"
#include "formats/table/array_table.hpp"
#include "formats/table/csv.hpp"
#include "formats/table/labels.hpp"
#include "formats/table/libsvm.hpp"

namespace sprintnn {
namespace {

Table read_features(const std::filesystem::path& path, const TableRequest& request,
                    const std::optional<PictureFormat>& pictures) {
  if (std::error_code ignored; !is_directory(path, ignored)) {
    InputStream stream(path);
    if (const std::optional<ArrayHeader> array = read_array_header(stream))
      return read_array(stream, *array, request);
    if (!is_picture(stream)) {
      TextStream text = open_text(stream, request);
      Table table = request.text.separator == 0 && looks_like_libsvm(text) ? read_libsvm(text, request)
                                                                           : read_csv(text, request);
      // Unicode announces itself, so only the older encodings are worth remembering.
      if (!folded(request.text.encoding).starts_with("utf")) table.reading.encoding = request.text.encoding;
      return table;
    }
  }
  if (!request.keep.empty())
    fail<OptionError>("{}: pictures have no columns to keep; each prediction names its file, so drop --keep",
                      path.string());
  return read_pictures(path, request.choose_roles, pictures, request.text.threads);
}

}  // namespace

TextStream open_text(InputStream& stream, const TableRequest& request) {
  const bool trained = request.schema != nullptr && request.schema->reading;
  return TextStream(stream, request.text.encoding, trained ? request.schema->reading->encoding : "");
}

Table read_table(const std::filesystem::path& path, const TableRequest& request, const TableFiles& files) {
  std::optional<LabelFile> labels;
  const auto complete = [&](Table& batch, bool last) {
    if (!files.labels.empty()) {
      if (!labels) labels.emplace(files.labels, request, files.target_names, batch);
      labels->attach(batch, last);
    }
    if (last || batch.rows > 0) batch.check();
  };
  TableRequest own = request;
  if (request.on_batch) {
    own.on_batch = [&](Table batch) {
      complete(batch, false);
      request.on_batch(std::move(batch));
    };
  }
  Table table = read_features(path, own, files.pictures);
  complete(table, true);
  return table;
}

}  // namespace sprintnn
