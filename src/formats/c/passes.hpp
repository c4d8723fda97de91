// Prints a network's nodes, and those of its backward pass, as calls in C.
#pragma once

#include <span>
#include <string>

#include "formats/c/source.hpp"
#include "net/network.hpp"

namespace sprintnn::c {

struct Pass {
  std::string statements = {};
  /// Where the statements expect their input, and where they leave their result.
  Place input = {};
  Place result = {};
  /// The floats of the scratch array that are in use after it.
  Index scratch = 0;
};

struct Passes {
  Pass forward;
  /// From the gradient by the network's outputs to that by its inputs. It reads the values that `forward`
  /// left and changes none, so it may run many times.
  Pass backward;
};

/// The passes leave the first `reserved` floats of the scratch array alone.
Passes print_passes(Source& source, const Network& network, std::span<const float> parameters,
                    Index reserved);

/// A statement that copies `count` floats.
std::string copy_floats(Source& source, const Place& from, const Place& to, Index count);

}  // namespace sprintnn::c
