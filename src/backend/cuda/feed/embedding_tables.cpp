#include "backend/cuda/feed/embedding_tables.hpp"

#include <algorithm>

namespace sprintnn::cuda {

EmbeddingTables::EmbeddingTables(const Gpu& gpu, const EngineSpec& spec)
    : gpu_(gpu), spec_(spec), module_(gpu, source()) {
  std::vector<EmbeddingTable> descriptions;
  for (int index = 0; index < std::ssize(spec.network.shapes().embeddings); ++index) {
    descriptions.push_back(tables_.emplace_back(make_table(index)).on_device);
    lookups_.widest = std::max(lookups_.widest, descriptions.back().width);
  }
  lookups_.tables = descriptions_.upload<EmbeddingTable>(descriptions);
  lookups_.count = static_cast<int>(tables_.size());
  lookups_.inputs = spec.network.shapes().embedded_inputs;
}

EmbeddingTables::Table EmbeddingTables::make_table(int index) const {
  const Shapes& shapes = spec_.network.shapes();
  Table table{.places = Buffer(gpu_)};
  EmbeddingTable& own = table.on_device;
  own.stored_rows = own.categories = shapes.embeddings[index].categories;
  own.width = shapes.embeddings[index].width;
  own.first_input = shapes.tables[index].first_input;
  own.rule = shapes.tables[index].rule;
  for (ShardedTable& sharded : spec_.shards ? std::span(spec_.shards->tables) : std::span<ShardedTable>()) {
    if (sharded.embedding != index) continue;
    table.exchange =
        std::make_unique<RowExchange>(gpu_, module_[kRouteRows], sharded, own.width, *spec_.ranks);
    own.stored_rows = static_cast<int>(table.exchange->rows().count());
    table.places.upload<int>(table.exchange->rows().places());
    own.places = table.places.as<int>();
  }
  const Index fetched_values = table.exchange ? std::max(share(), kMostFetchedRows) * own.width : 0;
  table.state.emplace_back(gpu_, (table.stored_values() + fetched_values) * sizeof(float));
  for (int part = 1; part < kStateParts; ++part)
    table.state.emplace_back(gpu_, spec_.training ? table.stored_values() * sizeof(float) : 0);
  own.state = {table.state[0].as<float>(), table.state[1].as<float>(), table.state[2].as<float>()};
  return table;
}

void EmbeddingTables::write(State part, std::span<const float> values) {
  for (Table& table : tables_) {
    const std::span<const float> whole = values.first(table.values());
    std::vector<float> stored(table.exchange ? table.stored_values() : 0);
    if (table.exchange) table.exchange->rows().take(whole, stored.data(), table.on_device.width);
    table.state[static_cast<int>(part)].upload<float>(table.exchange ? stored : whole);
    values = values.subspan(whole.size());
  }
}

void EmbeddingTables::read(State part, std::span<float> values) {
  for (const Table& table : tables_) {
    const std::span<float> whole = values.first(table.values());
    std::vector<float> stored(table.exchange ? table.stored_values() : 0);
    table.state[static_cast<int>(part)].download<float>(table.exchange ? stored : whole);
    if (table.exchange) table.exchange->rows().assemble(stored.data(), table.on_device.width, whole);
    values = values.subspan(whole.size());
  }
}

Lookups EmbeddingTables::lookups_for_training(Job job) {
  const Index blocks = ceil_div(job.list.count, job.batch) * lookups_.count;
  for (Buffer& uses : uses_) uses.reserve(blocks * job.batch * sizeof(CodeUse));
  job.lookups = lookups_;
  job.lookups.uses = uses_[0].as<CodeUse>();
  const int warps = job.batch < 2048 ? kFewSortWarps : kManySortWarps;
  gpu_.launch(module_[sort_kernel(warps)],
              {.blocks = blocks, .threads = warps * kLanes, .shared_bytes = sort_bytes(warps)}, job,
              uses_[0].as<CodeUse>(), uses_[1].as<CodeUse>());
  return job.lookups;
}

Index EmbeddingTables::most_rows() const {
  constexpr Index kMostUses = Index{1} << 24U;
  return ceil_div(kMostUses, lookups_.count);
}

void EmbeddingTables::fetch(const Samples& samples, const RowOrder& order, Index first, Index count,
                            bool training) {
  if (!transport_) transport_ = connect_gpus(*spec_.ranks, gpu_, {});
  std::vector<int> codes(count);
  std::vector<std::span<const int>> lookups(spec_.ranks->size, codes);
  for (Index start = 0; std::span<const int> & own : lookups) {
    if (training) own = own.subspan(start, std::min(share(), count - start));
    start += std::ssize(own);
  }
  for (Table& table : tables_) {
    if (!table.exchange) continue;
    const Embedding& embedding = spec_.network.shapes().embeddings[table.exchange->table().embedding];
    for (Index i = 0; i < count; ++i)
      codes[i] =
          embedding.code(samples.feature(order[first + i], embedding.source, spec_.input_map.row_size()));
    table.exchange->fetch(lookups, table.on_device, *transport_);
    if (training) table.exchange->record_traffic();
  }
}

void EmbeddingTables::review_traffic() {
  for (Table& table : tables_) {
    if (table.exchange && table.exchange->review_traffic() && spec_.shards->on_drift)
      spec_.shards->on_drift(table.exchange->table());
  }
}

KernelGraph spread_embedding_updates(KernelGraph graph, int workers) {
  constexpr Index kBlocksEach = 4;
  std::vector<Access>& tables = graph.kernels.front().reads;
  for (Access& table : tables) {
    table.scattered = true;
    graph.tensors[table.tensor].rows = graph.batch();
  }
  for (Kernel& kernel : graph.kernels) {
    const auto* update = std::get_if<op::UpdateEmbedding>(&kernel.operation);
    if (update == nullptr) continue;
    kernel.depth_parts = static_cast<int>(
        std::min(ceil_div(graph.batch(), kUseWindow), ceil_div(kBlocksEach * workers, std::ssize(tables))));
    kernel.writes = {{tables[update->embedding].tensor, Axis::depth, Axis::all}};
    kernel.reads = {
        kernel.writes.front(),
        {.tensor = update->input_delta, .rows = Axis::all, .columns = Axis::all, .scattered = true}};
  }
  return graph;
}

}  // namespace sprintnn::cuda
