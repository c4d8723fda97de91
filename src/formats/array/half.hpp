#pragma once

#include <cmath>
#include <cstdint>

namespace sprintnn {

/// IEEE 754's float of 16 bits, as files store it.
struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits / 1024 % 32;
    const int fraction = bits % 1024;
    const double special = fraction == 0 ? HUGE_VAL : NAN;
    const double size = exponent == 31  ? special
                        : exponent == 0 ? std::ldexp(fraction, -24)
                                        : std::ldexp(fraction + 1024, exponent - 25);
    return bits >= 0x8000 ? -size : size;
  }
};

}  // namespace sprintnn
