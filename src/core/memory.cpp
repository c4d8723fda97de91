#include "core/memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <new>
#include <optional>
#include <string>

#include "core/cgroups.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

/// Below this, asking would cost more than filling the memory.
constexpr std::size_t kLargeRequest = std::size_t{32} << 20U;

class OutOfMemory final : public std::bad_alloc {
 public:
  /// Allocates nothing: the sizes fit in a string's own bytes.
  OutOfMemory(std::size_t bytes, std::optional<std::size_t> free) {
    char* end = fmt::format_to(message_.data(), "out of memory: {} more is needed", format_bytes(bytes));
    if (free) end = fmt::format_to(end, ", and {} is free", format_bytes(*free));
    fmt::format_to(end, "; use a smaller network or batch, or fewer rows");
  }

  [[nodiscard]] const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 160> message_{};
};

/// From one of the kernel's lists of "Name: 123 kB".
std::optional<long long> listed_bytes(const char* path, std::string_view name) {
  std::ifstream list(path);
  for (std::string word; list >> word;) {
    if (long long kibibytes = 0; word == name && list >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

/// Errs on the high side, so that no job is refused that could have run.
std::size_t free_memory() {
  constexpr long long kUnknown = std::numeric_limits<long long>::max() / 2;
  static const long long limit = cgroup_memory_limit("/").value_or(kUnknown);
  const long long in_container = limit - listed_bytes("/proc/self/status", "RssAnon:").value_or(0);
  const long long in_machine = listed_bytes("/proc/meminfo", "MemAvailable:").value_or(kUnknown);
  return std::max(0LL, std::min(in_container, in_machine)) +
         listed_bytes("/proc/meminfo", "SwapFree:").value_or(0);
}

}  // namespace

void fail_out_of_memory(std::size_t bytes) { throw OutOfMemory(bytes, std::nullopt); }

void require_memory(std::size_t bytes) {
  if (bytes < kLargeRequest) return;
  if (const std::size_t free = free_memory(); bytes > free) throw OutOfMemory(bytes, free);
}

}  // namespace sprintnn
