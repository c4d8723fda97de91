#include "backend/cuda/feed/gather_sites.hpp"

#include <algorithm>

namespace sprintnn {

divergence::Usage gather_usage(const Shapes& network, Index batch, Index steps) {
  // Round figures from docs/performance.md. They only set the scale on which a saving is judged.
  constexpr double kLeastStep = 5;
  constexpr double kLeastTiledStep = 25;
  constexpr double kMultiplyAddsInMicrosecond = 4e7;
  const Index tables = std::ssize(network.embeddings);
  divergence::Usage usage{.batch = batch, .steps = steps};
  usage.step_microseconds = (tables > 0 ? kLeastTiledStep : kLeastStep) +
                            static_cast<double>(batch) * network.multiply_adds / kMultiplyAddsInMicrosecond;
  return usage;
}

std::vector<unsigned> first_rows(const Samples& samples, const InputMap& map, const RowOrder& order,
                                 Index requests, Index unit) {
  const Index each = divergence::requests_per_batch(arrays_in_records(samples, map, {}), unit);
  const Index units = std::max<Index>(1, std::min(requests / std::max<Index>(1, each), order.count / unit));
  std::vector<unsigned> rows(std::min(units * unit, order.count));
  for (Index i = 0; i < std::ssize(rows); ++i) rows[i] = static_cast<unsigned>(order[i]);
  return rows;
}

divergence::GatherSite rows_site(const Samples& samples, const InputMap& map,
                                 std::span<const Embedding> embeddings, std::vector<unsigned> rows) {
  return {.name = "rows of the data",
          .arrays = arrays_in_place(samples, map),
          .draws = std::move(rows),
          .records = arrays_in_records(samples, map, embeddings),
          .needs_records = needs_records(samples, map)};
}

divergence::GatherSite table_site(std::string name, const Samples& samples, const InputMap& map,
                                  const Embedding& embedding, std::span<const unsigned> rows) {
  divergence::GatherSite site{std::move(name),
                              {{embedding.categories, embedding.width}},
                              {},
                              std::vector<double>(embedding.categories)};
  const auto code_in = [&](Index row) {
    return embedding.code(samples.feature(row, embedding.source, map.row_size()));
  };
  for (Index row = 0; row < samples.rows; ++row) {
    if (const int code = code_in(row); code >= 0) ++site.frequencies[code];
  }
  for (const unsigned row : rows) site.draws.push_back(code_in(row) >= 0 ? code_in(row) : divergence::kNoRow);
  // A column with no code at all still needs a distribution.
  if (std::ranges::max(site.frequencies) == 0) site.frequencies.front() = 1;
  return site;
}

}  // namespace sprintnn
