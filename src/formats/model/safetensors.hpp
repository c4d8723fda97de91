// The safetensors container, for float32 tensors, with a checksum over the whole file in its metadata.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"

namespace sprintnn {

struct StoredTensor {
  std::vector<Index> shape;
  std::vector<float> values;
};

struct Safetensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, StoredTensor> tensors;
};

/// Writes the right checksum into a file's bytes, and returns whether it was there already.
bool stamp_checksum(std::string& bytes);

std::string encode_safetensors(const Safetensors& contents);

/// Throws `DataError` for a file that is damaged, or was not written by `encode_safetensors`.
Safetensors read_safetensors(const std::filesystem::path& path);
/// The same from memory; `name` is for messages.
Safetensors decode_safetensors(std::string bytes, const std::string& name);

/// Judges by the first bytes alone.
bool looks_like_safetensors(const std::filesystem::path& path);

}  // namespace sprintnn
