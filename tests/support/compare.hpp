#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <span>
#include <string>

namespace sprintnn::test {

/// ‖actual − expected‖ / ‖expected‖. Compare it with `<`, which NaN and a wrong size both fail.
inline double relative_error(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size()) return std::numeric_limits<double>::quiet_NaN();
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(double{actual[i]} - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return error == 0 ? 0 : std::sqrt(error / size);
}

/// Matches a callable that throws `Exception` with all of `parts` in its message.
template <class Exception, class... Parts>
auto fails_with(const Parts&... parts) {
  return testing::ThrowsMessage<Exception>(testing::AllOf(testing::_, testing::HasSubstr(parts)...));
}

}  // namespace sprintnn::test
