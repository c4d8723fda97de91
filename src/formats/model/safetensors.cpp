// The file is an 8-byte length, a JSON header of that length, and the tensors' bytes. The checksum is taken
// with its own digits set to zeros.
#include "formats/model/safetensors.hpp"

#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/input_stream.hpp"
#include "core/json.hpp"

namespace sprintnn {
namespace {

using nlohmann::json;

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr const char* kMetadata = "__metadata__";
constexpr std::string_view kChecksumKey = R"("crc32":")";
constexpr std::string_view kBlankChecksum = "00000000";

/// No header reaches 4 GiB, so the length ends in four zeros.
bool starts_like_safetensors(std::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

void verify_checksum(std::string& bytes, const std::string& name) {
  if (bytes.find(kChecksumKey) == std::string::npos)
    fail<DataError>("{}: it is damaged, or not a sprintnn model; 'sprintnn train' makes one", name);
  if (!stamp_checksum(bytes)) {
    fail<DataError>(
        "{}: its checksum is wrong, so it was cut short or changed; copy it again, or train it again", name);
  }
}

StoredTensor decode_tensor(const json& entry, std::string_view data) {
  StoredTensor tensor{.shape = entry.at("shape"), .values = {}};
  const std::size_t begin = entry.at("data_offsets").at(0);
  const std::size_t end = entry.at("data_offsets").at(1);
  double bytes = sizeof(float);
  for (const Index extent : tensor.shape) bytes *= static_cast<double>(extent);
  if (entry.at("dtype") != "F32" || begin >= end || end > data.size() ||
      bytes != static_cast<double>(end - begin)) {
    throw std::out_of_range("a tensor's type or size is wrong");
  }
  tensor.values.resize((end - begin) / sizeof(float));
  std::memcpy(tensor.values.data(), &data[begin], end - begin);
  return tensor;
}

Safetensors decode(std::string_view bytes) {
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  const std::string_view data = bytes.substr(kLengthBytes + length);
  const json header = parse_json(bytes.substr(kLengthBytes, length));
  Safetensors contents{.metadata = header.at(kMetadata), .tensors = {}};
  for (const auto& [name, entry] : header.items()) {
    if (name != kMetadata) contents.tensors[name] = decode_tensor(entry, data);
  }
  return contents;
}

}  // namespace

bool stamp_checksum(std::string& bytes) {
  const std::size_t key = bytes.find(kChecksumKey);
  if (key == std::string::npos) return false;
  const std::size_t digits = key + kChecksumKey.size();
  const std::string stated = bytes.substr(digits, kBlankChecksum.size());
  const std::string right = checksum(bytes.replace(digits, kBlankChecksum.size(), kBlankChecksum));
  bytes.replace(digits, right.size(), right);
  return stated == right;
}

std::string encode_safetensors(const Safetensors& contents) {
  json header{{kMetadata, contents.metadata}};
  header[kMetadata]["crc32"] = kBlankChecksum;
  std::size_t end = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    const std::size_t begin = std::exchange(end, end + tensor.values.size() * sizeof(float));
    header[name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {begin, end}}};
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), kLengthBytes), ' ');

  const std::uint64_t length = text.size();
  std::string bytes(reinterpret_cast<const char*>(&length), kLengthBytes);
  bytes += text;
  for (const auto& [name, tensor] : contents.tensors) {
    bytes.append(reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size() * sizeof(float));
  }
  stamp_checksum(bytes);
  return bytes;
}

Safetensors read_safetensors(const std::filesystem::path& path) {
  InputStream stream(path);
  if (!starts_like_safetensors(stream.peek(kLengthBytes + 1))) {
    fail<DataError>("{}: it is not a model; the model comes before the data, and 'sprintnn train' makes one",
                    stream.name());
  }
  return decode_safetensors(std::string(stream.peek_model()), stream.name());
}

Safetensors decode_safetensors(std::string bytes, const std::string& name) {
  verify_checksum(bytes, name);
  const auto malformed = [&](const std::exception& error) {
    fail<DataError>("{}: its header is malformed ({}); train the model again", name, error.what());
  };
  Safetensors contents;
  try {
    contents = decode(bytes);
  } catch (const json::exception& error) {
    malformed(error);
  } catch (const std::out_of_range& error) {
    malformed(error);
  }
  return contents;
}

bool looks_like_safetensors(const std::filesystem::path& path) {
  // Looking into a pipe would consume its start.
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         starts_like_safetensors(InputStream(path).peek(kLengthBytes + 1));
}

}  // namespace sprintnn
