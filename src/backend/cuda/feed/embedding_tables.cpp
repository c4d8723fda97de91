#include "backend/cuda/feed/embedding_tables.hpp"

#include <algorithm>

namespace sprintnn::cuda {

EmbeddingTables::EmbeddingTables(const Gpu& gpu, const Shapes& shapes, bool training)
    : gpu_(gpu), shapes_(shapes), parts_(training ? kStateParts : 1), module_(gpu, source()) {
  for (std::size_t index = 0; index < shapes.embeddings.size(); ++index)
    tables_.push_back(make_table(index, {}));
  publish();
}

void EmbeddingTables::write(State part, std::span<const float> values) {
  for (const Table& table : tables_) {
    flat_.upload(values.first(table.values()));
    move(table, static_cast<int>(part), flat_, true);
    values = values.subspan(table.values());
  }
}

void EmbeddingTables::read(State part, std::span<float> values) {
  for (const Table& table : tables_) {
    flat_.reserve(table.values() * sizeof(float));
    move(table, static_cast<int>(part), flat_, false);
    flat_.download(values.first(table.values()));
    values = values.subspan(table.values());
  }
}

void EmbeddingTables::lay_out(std::vector<TableLayout> layouts) {
  for (std::size_t index = 0; index < tables_.size(); ++index) {
    if (layouts[index] == tables_[index].layout) continue;
    Table moved = make_table(index, std::move(layouts[index]));
    flat_.reserve(moved.values() * sizeof(float));
    for (int part = 0; part < parts_; ++part) {
      move(tables_[index], part, flat_, false);
      move(moved, part, flat_, true);
    }
    tables_[index] = std::move(moved);
  }
  publish();
}

std::vector<const int*> EmbeddingTables::places() const {
  std::vector<const int*> places(tables_.size());
  std::ranges::transform(tables_, places.begin(), [](const Table& table) { return table.on_device.places; });
  return places;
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

EmbeddingTables::Table EmbeddingTables::make_table(std::size_t index, TableLayout layout) const {
  const Embedding& embedding = shapes_.embeddings[index];
  Table table{std::move(layout), {}, {}, Buffer(gpu_), Buffer(gpu_)};
  EmbeddingTable& own = table.on_device;
  own.categories = embedding.categories;
  own.width = embedding.width;
  own.pitch = std::max(embedding.width, table.layout.pitch);
  own.first_input = shapes_.tables[index].first_input;
  own.rule = shapes_.tables[index].rule;
  own.hot_rows = table.layout.hot_rows;
  for (int part = 0; part < kStateParts; ++part)
    table.state.emplace_back(gpu_, part < parts_ ? Index{own.categories} * own.pitch * sizeof(float) : 0);
  own.state = {table.state[0].as<float>(), table.state[1].as<float>(), table.state[2].as<float>()};

  const std::vector<unsigned>& order = table.layout.order;
  std::vector<int> places(order.size());
  for (int place = 0; place < std::ssize(order); ++place) places[order[place]] = place;
  own.places = table.places.upload<int>(places);
  table.categories_at.upload<unsigned>(order);
  own.categories_at = table.categories_at.as<int>();
  return table;
}

void EmbeddingTables::move(const Table& table, int part, const Buffer& flat, bool inward) const {
  gpu_.launch(module_[kMoveTable], Grid::covering(table.values()), table.on_device, flat.as<float>(),
              table.state[part].as<float>(), inward);
}

void EmbeddingTables::publish() {
  lookups_ = {};
  std::vector<EmbeddingTable> descriptions;
  for (const Table& table : tables_) {
    EmbeddingTable& own = descriptions.emplace_back(table.on_device);
    own.hot_start = lookups_.hot_floats;
    own.hot_rows = std::min(own.hot_rows, (kHotFloats - own.hot_start) / own.pitch);
    lookups_.hot_floats += round_up(own.hot_rows * own.pitch, 2);
    lookups_.widest = std::max(lookups_.widest, own.width);
  }
  lookups_.tables = descriptions_.upload<EmbeddingTable>(descriptions);
  lookups_.count = static_cast<int>(tables_.size());
  lookups_.inputs = shapes_.embedded_inputs;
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
