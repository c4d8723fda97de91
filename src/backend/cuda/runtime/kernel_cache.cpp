// An entry is a line with the checksum of the rest, the key, a line for each symbol, and the cubin.
#include "backend/cuda/runtime/kernel_cache.hpp"

#include <fmt/ranges.h>

#include <fstream>
#include <optional>
#include <sstream>

#include "backend/cuda/runtime/driver.hpp"
#include "backend/cuda/runtime/precompiled.hpp"
#include "core/atomic_file.hpp"
#include "core/checksum.hpp"
#include "core/environment.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn::cuda {
namespace {

namespace fs = std::filesystem;

/// Adds the checksums of the headers that `text` includes, and of those that they do.
void add_headers(std::string_view text, std::string& key) {
  constexpr std::string_view kInclude = "#include \"";
  for (std::size_t at = 0; (at = text.find(kInclude, at)) != std::string_view::npos;) {
    at += kInclude.size();
    const std::string_view name = text.substr(at, text.find('"', at) - at);
    const std::string entry = fmt::format("\n{} ", name);
    if (key.find(entry) != std::string::npos) continue;
    for (const EmbeddedHeader& header : embedded_headers()) {
      if (header.name != name) continue;
      key += entry + checksum(header.text);
      add_headers(header.text, key);
    }
  }
}

/// Everything that decides the binary. An entry holds it whole, so a clash of file names is only a miss.
std::string key_of(const Source& source, const Target& target) {
  std::string headers;
  add_headers(source.text, headers);
  return fmt::format("{}\n{}\n{}\n{}{}\n", compiler_version(),
                     fmt::join(compiler_options(source, target), " "), fmt::join(source.kernels, "\n"),
                     source.text, headers);
}

std::optional<Binary> read_entry(const fs::path& path, const std::string& key, std::size_t kernels) {
  std::ostringstream file;
  file << std::ifstream(path, std::ios::binary).rdbuf();
  std::string_view rest = file.view();
  const auto take_line = [&] {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    return line;
  };
  const std::string_view stated = take_line();
  if (stated != checksum(rest) || !rest.starts_with(key)) return std::nullopt;
  rest.remove_prefix(key.size());
  Binary binary;
  while (binary.symbols.size() < kernels) binary.symbols.emplace_back(take_line());
  binary.cubin = rest;
  return binary;
}

fs::path path_of(const std::string& key, const fs::path& folder) {
  return folder / fmt::format("{:016x}.kernel", std::hash<std::string>{}(key));
}

void write_entry(const fs::path& path, const std::string& key, const Binary& binary) {
  const std::string body = fmt::format("{}{}\n", key, fmt::join(binary.symbols, "\n")) + binary.cubin;
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  try {
    write_file(path, checksum(body) + '\n' + body);
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the next run compiles again.
  }
}

}  // namespace

fs::path default_cache_folder() {
  if (const fs::path own = environment("SPRINTNN_CACHE_DIR"); !own.empty()) return own;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches / "sprintnn";
  const fs::path home = environment("HOME");
  return home.empty() ? home : home / ".cache/sprintnn";
}

std::optional<Binary> find_compiled(const Source& source, const Target& target, const fs::path& folder) {
  if (std::optional<Binary> built_in = find_precompiled(source, target, driver_version())) return built_in;
  if (folder.empty()) return std::nullopt;
  const std::string key = key_of(source, target);
  return read_entry(path_of(key, folder), key, source.kernels.size());
}

Binary compile_cached(const Source& source, const Target& target, const fs::path& folder) {
  if (std::optional<Binary> found = find_compiled(source, target, folder)) return std::move(*found);
  Binary binary = compile(source, target);
  if (folder.empty()) return binary;
  const std::string key = key_of(source, target);
  write_entry(path_of(key, folder), key, binary);
  return binary;
}

}  // namespace sprintnn::cuda
