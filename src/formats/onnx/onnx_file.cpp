#include "formats/onnx/onnx_file.hpp"

#include <cstring>

#include "core/atomic_file.hpp"
#include "core/input_stream.hpp"
#include "core/text.hpp"
#include "formats/onnx/export.hpp"
#include "formats/onnx/import.hpp"

namespace sprintnn {
namespace {

namespace proto = onnx::proto;

/// Protobuf's limit.
constexpr std::size_t kMostFileBytes = std::numeric_limits<int>::max();

/// The model that we exported as `file`, from the description in its metadata. That holds what no graph
/// shows, such as the names of columns and categories, and is trusted only if it still gives this very graph.
std::optional<FittedModel> restore_export(const proto::ModelProto& file, const std::filesystem::path& path) {
  if (file.producer_name() != "sprintnn") return std::nullopt;
  Safetensors contents;
  for (const proto::StringStringEntryProto& entry : file.metadata_props())
    contents.metadata[entry.key()] = entry.value();
  for (const proto::TensorProto& tensor : file.graph().initializer()) {
    const std::string& bytes = tensor.raw_data();
    StoredTensor stored{{tensor.dims().begin(), tensor.dims().end()},
                        std::vector<float>(bytes.size() / sizeof(float))};
    double count = 1;
    for (const Index size : stored.shape) count *= static_cast<double>(size);
    if (stored.values.empty() || count != static_cast<double>(stored.values.size())) continue;
    std::memcpy(stored.values.data(), bytes.data(), stored.values.size() * sizeof(float));
    contents.tensors[tensor.name()] = std::move(stored);
  }
  try {
    FittedModel model = model_from_contents(contents, path);
    if (onnx::export_graph(model).SerializeAsString() != file.graph().SerializeAsString())
      return std::nullopt;
    return model;
  } catch (const DataError&) {
    return std::nullopt;
  }
}

}  // namespace

bool has_onnx_name(const std::filesystem::path& path) {
  return is_one_of(path.extension().string(), {".onnx"});
}

FittedModel read_onnx(const std::filesystem::path& path) {
  proto::ModelProto file;
  const auto check_size = [&](std::size_t bytes) {
    if (bytes > kMostFileBytes) {
      fail<DataError>(
          "{}: it is over 2 GiB, the most that an ONNX file holds; save its weights as external data",
          path.string());
    }
  };
  if (std::error_code ignored; is_regular_file(path, ignored)) check_size(file_size(path));
  std::size_t size = 0;
  {
    InputStream stream(path);
    const std::string_view bytes = stream.peek_model(kMostFileBytes + 1);
    size = bytes.size();
    check_size(size);
    if (bytes.starts_with("version https://git-lfs"))
      fail<DataError>("{}: it is a Git LFS pointer; fetch the model with 'git lfs pull'", path.string());
    if (!file.ParseFromArray(bytes.data(), static_cast<int>(size)) || !file.has_graph())
      fail<DataError>("{}: it is no ONNX model, or is cut short; fetch or export it again", path.string());
  }
  if (std::optional<FittedModel> model = restore_export(file, path)) return std::move(*model);
  try {
    onnx::TensorReader tensors(path, size);
    return onnx::import_model(file, tensors);
  } catch (const OptionError& error) {
    fail<DataError>("{}: {}; docs/onnx.md lists what can be imported", path.string(), error.what());
  }
}

void write_onnx(const std::filesystem::path& path, const FittedModel& model) {
  proto::ModelProto file;
  file.set_ir_version(8);
  file.set_producer_name("sprintnn");
  file.add_opset_import()->set_version(onnx::exported_opset(model));
  *file.mutable_graph() = onnx::export_graph(model);
  for (const auto& [key, value] : model_contents(model).metadata) {
    proto::StringStringEntryProto& entry = *file.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  if (file.ByteSizeLong() > kMostFileBytes)
    fail<DataError>("{}: an ONNX file holds at most 2 GiB; save the model as safetensors", path.string());
  write_file(path, file.SerializeAsString());
}

}  // namespace sprintnn
