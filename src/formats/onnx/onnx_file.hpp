// Models in either format, which a file's name chooses. docs/onnx.md says what is imported and exported.
#pragma once

#include <filesystem>

#include "formats/model/model_file.hpp"

namespace sprintnn {

bool has_onnx_name(const std::filesystem::path& path);

FittedModel read_onnx(const std::filesystem::path& path);
void write_onnx(const std::filesystem::path& path, const FittedModel& model);

inline FittedModel read_any_model(const std::filesystem::path& path) {
  return has_onnx_name(path) ? read_onnx(path) : read_model(path);
}

inline void write_any_model(const std::filesystem::path& path, const FittedModel& model) {
  (has_onnx_name(path) ? write_onnx : write_model)(path, model);
}

}  // namespace sprintnn
