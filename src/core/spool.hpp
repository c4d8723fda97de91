#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace sprintnn {

/// Bytes that are written once and then read once, in order. All but the last megabyte wait in a temporary
/// file that has no name, so a stream of any length needs little memory.
class Spool {
 public:
  void write(std::string_view bytes);
  template <class Value>
  void write(std::span<const Value> values) {
    write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }

  /// Returns the number of bytes read, which is less than `bytes` holds only at the end.
  std::size_t read(std::span<std::byte> bytes);
  /// Hands over all that has not been read, a part at a time.
  void drain(const std::function<void(std::string_view)>& take);

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::string recent_;
  std::size_t recent_read_ = 0;
  bool reading_ = false;
};

}  // namespace sprintnn
