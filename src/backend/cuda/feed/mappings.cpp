#include "backend/cuda/feed/mappings.hpp"

#include <algorithm>

#include "backend/cuda/feed/gather_sites.hpp"

namespace sprintnn::cuda {
namespace {

using divergence::Mapping;

constexpr Index kMostCountedRows = Index{1} << 20U;

divergence::Candidate candidate_to_take(const divergence::GatherSite& site, const divergence::Usage& usage,
                                        std::optional<Mapping> forced) {
  const divergence::MappingChoice choice = choose_mapping(site, usage);
  if (!forced) return choice.best();
  const auto found = std::ranges::find(choice.candidates, *forced, &divergence::Candidate::mapping);
  return found != choice.candidates.end() ? *found : choice.candidates.front();
}

TableLayout table_layout(const divergence::Candidate& candidate, const divergence::GatherSite& site) {
  if (candidate.mapping == Mapping::in_place) return {};
  if (candidate.mapping == Mapping::pad_rows) return {.pitch = static_cast<int>(candidate.size)};
  return {.order = divergence::by_frequency(site.frequencies), .hot_rows = static_cast<int>(candidate.size)};
}

}  // namespace

Mappings choose_mappings(const EngineSpec& spec, const Samples& samples, const GpuProperties& gpu,
                         Index spare_bytes) {
  const std::vector<Embedding>& embeddings = spec.network.shapes().embeddings;
  Mappings mappings{std::vector(1 + embeddings.size(), Mapping::in_place),
                    std::vector<TableLayout>(embeddings.size())};
  if (needs_records(samples, spec.input_map)) mappings.taken.front() = Mapping::repack_epoch;
  // A prediction reads each row once, which repays no move.
  if (!spec.training || samples.rows == 0 || samples.lattice != nullptr) return mappings;

  const Index batch = spec.training->batch;
  divergence::Usage usage =
      gather_usage(spec.network.shapes(), batch,
                   spec.planned_steps > 0 ? spec.planned_steps : ceil_div(samples.rows, batch));
  usage.multiprocessors = gpu.multiprocessors;
  usage.cache_bytes = gpu.cache_bytes;
  usage.spare_bytes = spare_bytes;
  RowOrder order{.count = samples.rows};
  if (samples.rows > batch) order.shuffle = {static_cast<unsigned>(samples.rows), 1};
  const std::vector<unsigned> rows = first_rows(samples, spec.input_map, order, kRequestsForChoice);
  const std::optional<Mapping> forced = spec.ablation.mapping;
  mappings.taken.front() =
      candidate_to_take(rows_site(samples, spec.input_map, embeddings, rows), usage, forced).mapping;

  for (std::size_t i = 0; i < embeddings.size(); ++i) {
    const bool may_move = forced ? forced != Mapping::in_place
                                 : worth_examining({embeddings[i].categories, embeddings[i].width}, usage);
    if (!may_move) continue;
    const divergence::GatherSite site =
        table_site("", samples, spec.input_map, embeddings[i], rows, kMostCountedRows);
    const divergence::Candidate candidate = candidate_to_take(site, usage, forced);
    mappings.taken[1 + i] = candidate.mapping;
    mappings.tables[i] = table_layout(candidate, site);
  }
  return mappings;
}

}  // namespace sprintnn::cuda
