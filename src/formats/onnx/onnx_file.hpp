// Models as ONNX files. docs/onnx.md says what is imported and exported.
#pragma once

#include <filesystem>

#include "formats/model/model_file.hpp"

namespace sprintnn {

bool has_onnx_name(const std::filesystem::path& path);

FittedModel read_onnx(const std::filesystem::path& path);
void write_onnx(const std::filesystem::path& path, const FittedModel& model);

}  // namespace sprintnn
