#include "formats/trace/trace_file.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/trace/trace_lines.hpp"

namespace sprintnn::trace {
namespace {

constexpr std::size_t kSniffedBytes = 4U << 20U;

void refuse_other_compression(InputStream& stream) {
  const std::string_view start = stream.peek(kSniffedBytes);
  const char* tool = start.starts_with("\xfd\x37zXZ")        ? "xz"
                     : start.starts_with("\x28\xb5\x2f\xfd") ? "zstd"
                                                             : nullptr;
  if (tool != nullptr) {
    fail<DataError>("{0}: it is packed with {1}, and only gzip is read; unpack it with '{1} -d'",
                    stream.name(), tool);
  }
  if (stream.name().ends_with(".tracez")) {
    fail<DataError>("{}: Accel-Sim's .tracez is not read; run post-traces-processing with --text",
                    stream.name());
  }
}

bool names_kernel_trace(std::string_view line) {
  return line.starts_with("kernel") && line.find(".trace") != std::string_view::npos &&
         line.find(',') == std::string_view::npos;
}

/// The files are beside the list, and may have been packed or unpacked since it was written.
std::filesystem::path listed_file(const std::filesystem::path& folder, std::string_view name) {
  if (name.ends_with(".xz")) name.remove_suffix(3);
  for (const char* ending : {"", ".gz", ".xz"}) {
    std::filesystem::path file = folder / (std::string(name) + ending);
    if (std::error_code ignored; std::filesystem::exists(file, ignored)) return file;
  }
  return folder / name;
}

void read_kernel_list(InputStream& list, const std::filesystem::path& folder, divergence::Profile& profile) {
  Lines lines(list);
  bool any_kernel = false;
  while (const auto line = lines.next()) {
    if (line->starts_with("Memcpy")) continue;
    if (!names_kernel_trace(*line))
      lines.reject(fmt::format("{} is neither a copy nor a kernel's trace; remove it", in_quotes(*line)));
    InputStream stream(listed_file(folder, *line));
    refuse_other_compression(stream);
    read_accel_sim(stream, profile);
    any_kernel = true;
  }
  if (!any_kernel) lines.reject("the list ends without naming a kernel; record the trace again");
}

}  // namespace
}  // namespace sprintnn::trace

namespace sprintnn {

std::optional<Trace> read_trace(const std::filesystem::path& path) {
  InputStream stream(path);
  trace::refuse_other_compression(stream);
  trace::skip_byte_order_mark(stream);
  std::string_view start = stream.peek(trace::kSniffedBytes);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  const auto contains = [&](std::string_view text) { return start.find(text) != std::string_view::npos; };
  Trace result;
  if (start.starts_with("-kernel name") || contains("\n#BEGIN_TB")) {
    result.format = "Accel-Sim";
    trace::read_accel_sim(stream, result.profile);
  } else if (contains("MEMTRACE: CTX ") || contains("NVBit (NVidia Binary Instrumentation Tool")) {
    result.format = "NVBit";
    trace::read_nvbit(stream, result.profile);
  } else if (start.starts_with("MemcpyHtoD,") ||
             trace::names_kernel_trace(start.substr(0, start.find('\n')))) {
    result.format = "Accel-Sim";
    trace::read_kernel_list(stream, path.parent_path(), result.profile);
  } else {
    return std::nullopt;
  }
  return result;
}

}  // namespace sprintnn
