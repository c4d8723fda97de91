#include "backend/cpu/cpu_engine.hpp"

#include <utility>

#include "backend/cpu/cpu_planning.hpp"
#include "backend/cpu/executor.hpp"

namespace sprintnn::cpu {
namespace {

class CpuEngine final : public SingleEngine {
 public:
  explicit CpuEngine(EngineSpec spec) : spec_(std::move(spec)), predictor_(plan_prediction(spec_)) {
    const int parts = spec_.training ? kStateParts : 1;
    pack_embeddings(parts);
    if (spec_.training) {
      context_.full_batch = spec_.training->batch;
      trainer_.emplace(plan_training(spec_, *spec_.training));
      context_.label_smoothing = spec_.training->label_smoothing;
    }
    for (const LayerShape& shape : shapes().layers) pack_layer(shape, parts);
    const KernelGraph& graph = predictor_.plan().graph;
    for (const Kernel& kernel : graph.kernels) {
      if (const auto* constant = std::get_if<op::Constant>(&kernel.operation))
        constants_[constant->offset].resize(graph.tensors[constant->result].columns);
    }
    if (trainer_) keep_transposes_for(trainer_->plan().graph);
    keep_transposes_for(graph);
    if (shapes().grid) context_.grid = &grid_.emplace(*shapes().grid, spec_.training.has_value());
    context_.constants = &constants_;
    context_.embeddings = embeddings_;
    context_.layers = layers_;
    context_.samples = &samples_;
    context_.input_map = &spec_.input_map;
  }

  void write_state(State part, std::span<const float> values) override {
    for_each_parameter(part, [&](Index flat, float& packed) { packed = values[flat]; });
    if (grid_) grid_->write(part, values);
    for (PackedEmbedding& table : embeddings_) {
      const Index width = table.embedding.width;
      const auto whole = values.subspan(table.shape.offset, table.embedding.categories * width);
      if (table.shard)
        table.shard->rows().take(whole, table.state[static_cast<int>(part)].data(), table.stride());
      for (int code = 0; !table.shard && code < table.embedding.categories; ++code)
        std::copy_n(&whole[code * width], width, table.row(part, code));
    }
    for (const PackedLayer& layer : layers_) {
      const TileView transposed = layer.transposed.view();
      if (part != State::weights || transposed.data == nullptr) continue;
      for (Index out = 0; out < layer.shape.outputs; ++out) {
        for (Index in = 0; in < layer.shape.inputs; ++in)
          transposed.element(out, in) = layer.view(part).element(in, out);
      }
    }
  }

  std::vector<float> read_state(State part) override {
    std::vector<float> values(shapes().parameter_count);
    for_each_parameter(part, [&](Index flat, float packed) { values[flat] = packed; });
    if (grid_) grid_->read(part, values);
    for (PackedEmbedding& table : embeddings_) {
      const Index width = table.embedding.width;
      const auto whole = std::span(values).subspan(table.shape.offset, table.embedding.categories * width);
      if (table.shard)
        table.shard->rows().assemble(table.state[static_cast<int>(part)].data(), table.stride(), whole);
      for (int code = 0; !table.shard && code < table.embedding.categories; ++code)
        std::copy_n(table.row(part, code), width, &whole[code * width]);
    }
    return values;
  }

  void bind(const Samples& samples) override { samples_ = samples.by_rows(); }

  double train_steps(const Steps& steps) override { return run_steps(steps, nullptr); }

  Timeline trace(const Steps& steps) override {
    Timeline timeline;
    run_steps(steps, &timeline);
    return timeline;
  }

  void start_prediction(const RowOrder& rows) override {
    outputs_.resize(rows.count * spec_.predicted_columns());
    context_.order = rows;
    context_.first = 0;
    context_.ranks = nullptr;
    context_.outputs = outputs_.data();
    if (spec_.ranks != nullptr) take_own_rows(*spec_.ranks);
    predictor_.predict(context_);
    if (spec_.ranks != nullptr) sum_over(*spec_.ranks, outputs_);
  }

  std::span<const float> await_outputs() override { return outputs_; }
  [[nodiscard]] const Plan& plan() const override { return trainer_ ? trainer_->plan() : predictor_.plan(); }

 private:
  [[nodiscard]] const Shapes& shapes() const { return spec_.network.shapes(); }

  void pack_layer(const LayerShape& shape, int parts) {
    PackedLayer& layer = layers_.emplace_back();
    layer.shape = shape;
    if (!shape.has_weights()) return;
    if (spec_.ranks != nullptr) layer.message.resize(tiles_in(shape.outputs) * layer.panel_floats());
    if (shape.slides_a_window()) layer.offsets = ConvolutionOffsets(shape);
    for (int part = 0; part < parts; ++part)
      layer.state[part] = TileMatrix(layer.bias_tile() * kTile + 1, shape.outputs);
    if (shape.kind == LayerKind::periodic) layer.periodic = {shape.periodic, layer.view(State::weights)};
  }

  /// A backward product reads a transposed copy of the weights. In training every core would fetch that copy
  /// anew in each step, so a dense layer at a small batch transposes its deltas instead.
  void keep_transposes_for(const KernelGraph& graph) {
    constexpr Index kMostTransposedRows = 512;
    const bool small_batch = spec_.training && spec_.training->share() <= kMostTransposedRows;
    const auto keep = [](PackedLayer& layer) {
      if (layer.shape.has_weights()) layer.transposed = TileMatrix(layer.shape.outputs, layer.shape.inputs);
    };
    for (const Kernel& kernel : graph.kernels) {
      if (const auto* dense = std::get_if<op::DenseBackward>(&kernel.operation)) {
        if (!small_batch || layers_[dense->layer].shape.outputs > kMostTransposedColumns)
          keep(layers_[dense->layer]);
      } else if (const auto* window = std::get_if<op::SlideWindowBackward>(&kernel.operation)) {
        keep(layers_[window->layer]);
      }
    }
  }

  void pack_embeddings(int parts) {
    embeddings_.resize(shapes().embeddings.size());
    for (ShardedTable& table : spec_.shards ? std::span(spec_.shards->tables) : std::span<ShardedTable>()) {
      embeddings_[table.embedding].shard.emplace(table, shapes().embeddings[table.embedding].width,
                                                 *spec_.ranks);
      spec_.training.value().sharded.push_back(table.embedding);
    }
    for (std::size_t index = 0; index < embeddings_.size(); ++index) {
      PackedEmbedding& table = embeddings_[index];
      table.embedding = shapes().embeddings[index];
      table.shape = shapes().tables[index];
      const Index rows = table.shard ? table.shard->rows().count() : table.embedding.categories;
      for (int part = 0; part < parts; ++part) table.state[part].resize(rows * table.stride());
      table.gradient.resize(table.stride());
    }
  }

  /// Narrows a prediction to this rank's part of the rows. The others' outputs are zero until they are
  /// summed.
  void take_own_rows(const Ranks& ranks) {
    std::ranges::fill(outputs_, 0.0F);
    const Index rows = context_.order.count;
    context_.first = rows * ranks.rank / ranks.size;
    context_.order.count = rows * (ranks.rank + 1) / ranks.size;
    for (PackedEmbedding& table : embeddings_) {
      if (table.shard) fetch_rows(context_, table, context_.first, context_.order.count - context_.first);
    }
  }

  double run_steps(const Steps& steps, Timeline* timeline) {
    context_.order = steps.order;
    context_.first = steps.first_batch * context_.full_batch;
    context_.ranks = spec_.ranks;
    context_.outputs = steps.stored_rows;
    // Each step fetches for the next.
    for (PackedEmbedding& table : embeddings_) {
      if (table.shard) fetch_own_share(context_, table, context_.first);
    }
    const double loss = trainer_.value().run(context_, std::ssize(steps.values), steps.values, timeline);
    for (PackedEmbedding& table : embeddings_) {
      if (table.shard && table.shard->review_traffic() && spec_.shards->on_drift)
        spec_.shards->on_drift(table.shard->table());
    }
    return spec_.ranks != nullptr ? sum_over(*spec_.ranks, static_cast<float>(loss)) : loss;
  }

  /// All but the tables of the grid and the embeddings. Constants have no moments.
  template <class Visit>
  void for_each_parameter(State part, Visit visit) {
    for (auto& [offset, values] : constants_) {
      for (Index i = 0; part == State::weights && i < std::ssize(values); ++i) visit(offset + i, values[i]);
    }
    for (const PackedLayer& layer : layers_) {
      const LayerShape& shape = layer.shape;
      const TileView packed = layer.view(part);
      for (Index out = 0; out < shape.outputs; ++out) {
        for (Index in = 0; in < shape.inputs; ++in)
          visit(shape.weights + out * shape.inputs + in, packed.element(in, out));
        visit(shape.biases + out, packed.element(layer.bias_tile() * kTile, out));
      }
    }
  }

  EngineSpec spec_;
  std::vector<PackedLayer> layers_;
  std::vector<PackedEmbedding> embeddings_;
  std::optional<PackedGrid> grid_;
  Constants constants_;
  Executor predictor_;
  std::optional<Executor> trainer_;
  Samples samples_;
  StepContext context_;
  std::vector<float> outputs_;
};

}  // namespace

std::unique_ptr<Engine> make_cpu_engine(EngineSpec spec) {
  return std::make_unique<CpuEngine>(std::move(spec));
}

}  // namespace sprintnn::cpu
