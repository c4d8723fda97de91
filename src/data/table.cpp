#include "data/table.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {

void TargetColumn::parse_cells() {
  for (const std::string& cell : cells) {
    const std::optional<double> number = parse_number(cell);
    if (!number) {
      numbers = {};
      return;
    }
    numbers.push_back(*number);
  }
}

std::string TargetColumn::spelling(Index row) const {
  return cells.empty() ? fmt::format("{}", numbers[row]) : cells[row];
}

void Table::check() const {
  if (rows == 0) fail<DataError>("{}: there are no rows of data; check that this is the right file", source);
  if (rows > kMostRows)
    fail<DataError>("{}: {} rows are more than the limit of {}; use fewer", source, rows, kMostRows);

  const auto not_finite = [](double value) { return !std::isfinite(static_cast<float>(value)); };
  constexpr const char* kRemedy = "is not a finite float32 number; fill it in, or remove the row";
  if (const auto bad = std::ranges::find_if(floats, not_finite); bad != floats.end()) {
    const Index at = bad - floats.begin();
    fail<DataError>("{}, row {}, {}: {} {}", source, at / features() + 1,
                    header.describe(roles.features[at % features()]), *bad, kRemedy);
  }
  for (const TargetColumn& target : targets) {
    if (const auto bad = std::ranges::find_if(target.numbers, not_finite); bad != target.numbers.end()) {
      fail<DataError>("{}, row {}: the target {} {}", source, bad - target.numbers.begin() + 1, *bad,
                      kRemedy);
    }
  }
  const auto bad =
      std::ranges::find_if(weights, [&](float weight) { return not_finite(weight) || weight < 0; });
  if (bad != weights.end()) {
    fail<DataError>("{}, row {}: the weight is {}; weights must be 0 or more", source,
                    bad - weights.begin() + 1, *bad);
  }
}

}  // namespace sprintnn
