// Settles how the rows of some data, and each embedding's table, lie on the GPU. Pure host code.
#pragma once

#include "backend/cuda/feed/embedding_tables.hpp"
#include "divergence/mapping.hpp"

namespace sprintnn::cuda {

struct Mappings {
  /// That of the data's rows, and then each table's.
  std::vector<divergence::Mapping> taken;
  std::vector<TableLayout> tables;
};

/// `spare_bytes` bounds the records of all the rows.
Mappings choose_mappings(const EngineSpec& spec, const Samples& samples, const GpuProperties& gpu,
                         Index spare_bytes);

}  // namespace sprintnn::cuda
