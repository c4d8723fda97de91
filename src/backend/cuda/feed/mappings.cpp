#include "backend/cuda/feed/mappings.hpp"

#include <algorithm>

#include "backend/cuda/feed/gather_sites.hpp"

namespace sprintnn::cuda {

divergence::Mapping map_rows(const EngineSpec& spec, const Samples& samples, const GpuProperties& gpu,
                             Index spare_bytes) {
  using enum divergence::Mapping;
  // A prediction reads each row once, which repays no move.
  if (!spec.training || samples.rows == 0 || samples.lattice != nullptr)
    return needs_records(samples, spec.input_map) ? repack_epoch : in_place;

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
  const divergence::MappingChoice choice =
      choose_mapping(rows_site(samples, spec.input_map, spec.network.shapes().embeddings, rows), usage);
  const std::optional<divergence::Mapping> forced = spec.ablation.mapping;
  if (!forced) return choice.best().mapping;
  const bool is_possible =
      std::ranges::count(choice.candidates, *forced, &divergence::Candidate::mapping) > 0;
  return is_possible ? *forced : choice.candidates.front().mapping;
}

}  // namespace sprintnn::cuda
