#include "backend/cuda/feed/sample_layout.hpp"

namespace sprintnn {

std::vector<divergence::RowLayout> arrays_in_place(const Samples& samples, const InputMap& map) {
  const auto array = [&](auto values) {
    return divergence::RowLayout{samples.rows,
                                 static_cast<int>(std::ssize(values) / std::max<Index>(1, samples.rows))};
  };
  return {{.rows = samples.rows,
           .columns = map.row_size(),
           .element_bytes = samples.bytes.empty() ? 4 : 1,
           .column_major = samples.column_major},
          array(samples.targets),
          array(samples.classes),
          array(samples.weights)};
}

std::vector<divergence::RowLayout> arrays_in_records(const Samples& samples, const InputMap& map,
                                                     std::span<const Embedding> embeddings) {
  std::vector<divergence::RowLayout> arrays = arrays_in_place(samples, map);
  arrays[kFeatureArray].columns = leading_zeros(embeddings) + map.inputs();
  arrays.insert(arrays.end(), embeddings.size(), {samples.rows, 1});
  return as_records(std::move(arrays));
}

int leading_zeros(std::span<const Embedding> embeddings) {
  int embedded = 0;
  for (const Embedding& embedding : embeddings) embedded += embedding.width;
  return embedded % kTile;
}

}  // namespace sprintnn
