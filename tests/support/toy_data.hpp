#pragma once

#include <string>
#include <vector>

#include "core/random.hpp"
#include "sprintnn/sprintnn.hpp"

namespace sprintnn::test {

/// Two features in (-1, 1).
struct ToyRows {
  std::vector<float> features;

  explicit ToyRows(unsigned rows, unsigned key = 1) {
    for (unsigned i = 0; i < 2 * rows; ++i) features.push_back(random_symmetric(key, i));
  }

  /// `function(x, y)` for each row.
  template <class Function>
  [[nodiscard]] auto map(Function function) const {
    std::vector<decltype(function(0.0F, 0.0F))> values;
    for (std::size_t i = 0; i < features.size(); i += 2)
      values.push_back(function(features[i], features[i + 1]));
    return values;
  }

  /// The quadrants alternate, so no straight line separates the classes.
  [[nodiscard]] Dataset chequered(const std::string& same = "same",
                                  const std::string& other = "other") const {
    const auto labels = map([&](float x, float y) { return x * y > 0 ? same : other; });
    return Dataset({.features = features, .columns = 2, .labels = labels});
  }
};

}  // namespace sprintnn::test
