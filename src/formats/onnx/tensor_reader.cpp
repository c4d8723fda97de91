#include "formats/onnx/tensor_reader.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>

#include "core/text.hpp"

namespace sprintnn::onnx {
namespace {

using Stored = proto::TensorProto;

template <class T>
double load_as(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return static_cast<double>(value);
}

struct StoredType {
  std::size_t bytes;
  double (*load)(const char*);
};

template <class T>
constexpr StoredType kStoredAs{sizeof(T), load_as<T>};

/// The floats of 16 bits are loaded as their bits.
StoredType stored_type(int type) {
  static_assert(std::endian::native == std::endian::little);
  switch (type) {
    case Stored::FLOAT:
      return kStoredAs<float>;
    case Stored::DOUBLE:
      return kStoredAs<double>;
    case Stored::BOOL:
    case Stored::UINT8:
      return kStoredAs<std::uint8_t>;
    case Stored::INT8:
      return kStoredAs<std::int8_t>;
    case Stored::FLOAT16:
    case Stored::BFLOAT16:
    case Stored::UINT16:
      return kStoredAs<std::uint16_t>;
    case Stored::INT16:
      return kStoredAs<std::int16_t>;
    case Stored::INT32:
      return kStoredAs<std::int32_t>;
    case Stored::INT64:
      return kStoredAs<std::int64_t>;
    default:
      refuse("its element type, number {}, is not supported", type);
  }
}

std::vector<double> listed_numbers(const Stored& tensor) {
  const auto all = [](const auto& field) { return std::vector<double>(field.begin(), field.end()); };
  if (tensor.data_type() == Stored::FLOAT) return all(tensor.float_data());
  if (tensor.data_type() == Stored::DOUBLE) return all(tensor.double_data());
  return tensor.data_type() == Stored::INT64 ? all(tensor.int64_data()) : all(tensor.int32_data());
}

std::size_t byte_count(const std::string& text) {
  std::size_t count = 0;
  const char* const end = text.data() + text.size();
  if (const auto [stop, error] = std::from_chars(text.data(), end, count);
      stop != end || error != std::errc())
    refuse("its offset or length, {}, is no number of bytes", in_quotes(text));
  return count;
}

bool lies_in(const std::filesystem::path& file, const std::filesystem::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

bool is_whole_type(Index type) {
  return (type >= Stored::UINT8 && type <= Stored::INT64) || type == Stored::BOOL;
}

TensorReader::TensorReader(std::filesystem::path model, std::size_t model_bytes)
    : model_(std::move(model)), file_bytes_(model_bytes) {}

Value TensorReader::read(const Stored& tensor) {
  const int type = tensor.data_type();
  Value value{.dims = {tensor.dims().begin(), tensor.dims().end()}, .whole = is_whole_type(type)};
  const auto count = static_cast<std::size_t>(count_values(value.dims));
  if (type == Stored::STRING) {
    value.strings.assign(tensor.string_data().begin(), tensor.string_data().end());
    value.numbers.resize(value.strings.size());
  } else if (const auto [width, load] = stored_type(type);
             tensor.data_location() == Stored::EXTERNAL || tensor.has_raw_data()) {
    const std::string bytes = tensor.data_location() == Stored::EXTERNAL
                                  ? read_side_file(tensor, count * width)
                                  : tensor.raw_data();
    if (bytes.size() != count * width)
      refuse("its shape {} needs {} bytes, but it holds {}", value.shape_text(), count * width, bytes.size());
    value.numbers.resize(count);
    for (std::size_t i = 0; i < count; ++i) value.numbers[i] = load(&bytes[i * width]);
  } else {
    value.numbers = listed_numbers(tensor);
  }
  if (value.numbers.size() != count)
    refuse("its shape {} needs {} values, but it holds {}", value.shape_text(), count, value.size());
  if (type != Stored::FLOAT16 && type != Stored::BFLOAT16) return value;
  for (double& number : value.numbers) {
    const auto bits = static_cast<std::uint16_t>(static_cast<int>(number));
    number = type == Stored::FLOAT16 ? static_cast<double>(std::bit_cast<_Float16>(bits))
                                     : std::bit_cast<float>(std::uint32_t{bits} << 16U);
  }
  return value;
}

void TensorReader::charge(std::size_t bytes) {
  constexpr std::size_t kAllowance = std::size_t{1} << 29U;
  constexpr std::size_t kBytesPerFileByte = 32;
  const std::size_t limit = kAllowance + kBytesPerFileByte * file_bytes_;
  charged_ += bytes;
  if (charged_ > limit)
    refuse("importing it takes more than {}, the limit for a model of its size", format_bytes(limit));
}

std::filesystem::path TensorReader::find_side_file(const std::string& location) const {
  namespace fs = std::filesystem;
  const fs::path relative(location);
  const auto refuse_place = [&] {
    refuse("its side file {} lies outside the model's folder, where nothing is read", in_quotes(location));
  };
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0) refuse_place();
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_).parent_path(), error);
  fs::path file = fs::canonical(folder / relative, error);
  if (error || !fs::is_regular_file(file, error)) {
    fail<FileError>("{}: its weights are in the file {}, which is missing; put that beside the model",
                    model_.string(), in_quotes(location));
  }
  // A model that is itself a link, as in a download cache, may have its side file beside its target.
  const fs::path target = fs::canonical(model_, error);
  if (!lies_in(file, folder) && (error || file.parent_path() != target.parent_path())) refuse_place();
  return file;
}

std::string TensorReader::read_side_file(const Stored& tensor, std::size_t bytes) {
  std::string location;
  std::size_t offset = 0;
  for (const proto::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_count(entry.value());
    if (entry.key() == "length" && byte_count(entry.value()) != bytes)
      refuse("its shape needs {} bytes, but its length is {}", bytes, entry.value());
  }
  const std::filesystem::path path = find_side_file(location);
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path, error);
  if (error || offset > size || bytes > size - offset) {
    fail<DataError>("{}: its side file {} ends inside the tensor {}; fetch or save both again",
                    model_.string(), in_quotes(location), in_quotes(tensor.name()));
  }
  if (side_files_.insert(path).second) file_bytes_ += size;
  std::string data(bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(offset)).read(data.data(), std::ssize(data)))
    fail<FileError>("{}: cannot read it; check its permissions", path.string());
  return data;
}

}  // namespace sprintnn::onnx
