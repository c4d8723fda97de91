// Models in any format, which a file's name chooses.
#pragma once

#include <filesystem>

#include "formats/c/c_file.hpp"
#include "formats/model/model_file.hpp"
#include "formats/onnx/onnx_file.hpp"

namespace sprintnn {

inline FittedModel read_any_model(const std::filesystem::path& path) {
  return has_onnx_name(path) ? read_onnx(path) : read_model(path);
}

inline void write_any_model(const std::filesystem::path& path, const FittedModel& model) {
  if (has_c_name(path)) return write_c(path, model);
  (has_onnx_name(path) ? write_onnx : write_model)(path, model);
}

}  // namespace sprintnn
