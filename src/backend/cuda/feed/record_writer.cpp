#include "backend/cuda/feed/record_writer.hpp"

#include <algorithm>
#include <utility>

namespace sprintnn::cuda {
namespace {

std::vector<RecordField> record_fields(std::span<const divergence::RowLayout> arrays, const InputMap& map,
                                       std::span<const Embedding> embeddings) {
  std::vector<RecordField> fields(arrays.front().pitch);
  const int first_input = arrays[kFeatureArray].offset + leading_zeros(embeddings);
  for (int i = 0; i < map.inputs(); ++i) {
    // The gather scales the features of a plain map, wherever they lie.
    fields[first_input + i] = map.is_plain() ? RecordField{.kind = FieldKind::feature, .source = i}
                                             : RecordField{FieldKind::encoded, map.shape[i], map.source[i],
                                                           map.shift[i], map.scale[i]};
  }
  for (int first = 0; const auto& entry : map.ramps)
    fields[first_input + entry.first].first_ramp = std::exchange(first, first + kQuantileRamps);
  const auto copy_array = [&](SampleArray array, FieldKind kind) {
    for (int i = 0; i < arrays[array].columns; ++i)
      fields[arrays[array].offset + i] = {.kind = kind, .source = i};
  };
  copy_array(kTargetArray, FieldKind::target);
  copy_array(kClassArray, FieldKind::label);
  copy_array(kWeightArray, FieldKind::weight);
  for (std::size_t i = 0; i < embeddings.size(); ++i) {
    fields[arrays[kFirstCodeArray + i].offset] = {.kind = FieldKind::code,
                                                  .source = embeddings[i].source,
                                                  .scale = static_cast<float>(embeddings[i].categories)};
  }
  return fields;
}

}  // namespace

RecordWriter::RecordWriter(const Gpu& gpu, Handle kernel, const Samples& samples, const InputMap& map,
                           std::span<const Embedding> embeddings)
    : gpu_(gpu), kernel_(kernel), arrays_(arrays_in_records(samples, map, embeddings)) {
  constexpr int kBlockValues = 1024;
  copy_.features = map.row_size();
  copy_.targets = arrays_[kTargetArray].columns;
  copy_.fields = fields_.upload<RecordField>(record_fields(arrays_, map, embeddings));
  std::vector<Ramp> ramps;
  for (const auto& entry : map.ramps) ramps.insert(ramps.end(), entry.second.begin(), entry.second.end());
  copy_.ramps = ramps_.upload<Ramp>(ramps);
  copy_.record = arrays_.front().pitch;
  // Eight rows share each sector of a column.
  copy_.block_rows = round_up(ceil_div(kBlockValues, copy_.record), samples.column_major ? 8 : 1);
}

DeviceSamples RecordWriter::copy(const DeviceSamples& from, const RowList& list) {
  records_.reserve(list.count * record_bytes());
  copy_.from = from;
  copy_.list = list;
  copy_.to = records_.as<float>();
  if (list.count > 0)
    gpu_.launch(kernel_, {.blocks = ceil_div(list.count, copy_.block_rows), .threads = 256}, copy_);
  const auto start = [&](std::size_t array) {
    return array < arrays_.size() && arrays_[array].columns > 0 ? copy_.to + arrays_[array].offset : nullptr;
  };
  return {.floats = start(kFeatureArray),
          .bytes = nullptr,
          .classes = reinterpret_cast<const int*>(start(kClassArray)),
          .targets = start(kTargetArray),
          .weights = start(kWeightArray),
          .shift = from.shift,
          .scale = from.scale,
          .codes = reinterpret_cast<const int*>(start(kFirstCodeArray)),
          .record = copy_.record};
}

}  // namespace sprintnn::cuda
