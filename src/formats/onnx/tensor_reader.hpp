#pragma once

#include <onnx_schema.pb.h>

#include <filesystem>
#include <set>

#include "formats/onnx/value.hpp"

namespace sprintnn::onnx {

bool is_whole_type(Index type);

/// Reads a model's stored tensors, and keeps the import's memory in proportion to the files.
class TensorReader {
 public:
  TensorReader(std::filesystem::path model, std::size_t model_bytes);

  Value read(const proto::TensorProto& tensor);

  /// Counts memory that the import keeps, and refuses once that is too much.
  void charge(std::size_t bytes);

 private:
  std::string read_side_file(const proto::TensorProto& tensor, std::size_t bytes);
  [[nodiscard]] std::filesystem::path find_side_file(const std::string& location) const;

  std::filesystem::path model_;
  std::set<std::filesystem::path> side_files_;
  std::size_t file_bytes_;
  std::size_t charged_ = 0;
};

}  // namespace sprintnn::onnx
