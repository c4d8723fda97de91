#include "backend/cpu/cpu_engine.hpp"

#include <utility>

#include "backend/cpu/cpu_planning.hpp"
#include "backend/cpu/executor.hpp"

namespace sprintnn::cpu {
namespace {

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(EngineSpec spec) : spec_(std::move(spec)), predictor_(plan_prediction(spec_)) {
    if (spec_.training) {
      spec_.training->ranks = spec_.ranks != nullptr ? spec_.ranks->size : 1;
      context_.full_batch = spec_.training->batch;
      trainer_.emplace(plan_training(spec_, *spec_.training));
      context_.label_smoothing = spec_.training->label_smoothing;
    }
    const int parts = trainer_ ? kStateParts : 1;
    for (int index = 0; index < spec_.network.depth(); ++index) {
      PackedLayer& layer = layers_.emplace_back();
      layer.shape = spec_.network.shape(index);
      const Layer& description = spec_.network.layers[index];
      if (!description.has_weights()) continue;
      if (spec_.ranks != nullptr) layer.message.resize(tiles_in(layer.shape.outputs) * layer.strip_floats());
      if (!description.is_dense()) layer.offsets = {description.window, layer.shape};
      for (int part = 0; part < parts; ++part) {
        layer.state[part] = TileMatrix(layer.bias_tile() * kTile + 1, layer.shape.outputs);
      }
      if (spec_.prediction == Prediction::input_gradient ||
          (trainer_ && (index > 0 || !spec_.network.embeddings.empty())))
        layer.transposed = TileMatrix(layer.shape.outputs, layer.shape.inputs);
    }
    for (const Embedding& embedding : spec_.network.embeddings) {
      PackedEmbedding& table = embeddings_.emplace_back();
      table.embedding = embedding;
      table.first_input = spec_.network.embedded_inputs(embeddings_.size() - 1);
      for (int part = 0; part < parts; ++part)
        table.state[part].resize(Index{embedding.categories} * table.stride());
      table.uses.resize(context_.full_batch);
      table.deltas.resize(context_.full_batch * embedding.width);
      table.gradient.resize(table.stride());
    }
    context_.network = &spec_.network;
    context_.embeddings = embeddings_;
    context_.layers = layers_;
    context_.samples = &samples_;
    context_.input_map = &spec_.input_map;
  }

  void write(State part, std::span<const float> values) override {
    for_each_parameter(part, [&](Index flat, float& packed) { packed = values[flat]; });
    for (const PackedLayer& layer : layers_) {
      const TileView transposed = layer.transposed.view();
      if (part != State::weights || transposed.data == nullptr) continue;
      for (Index out = 0; out < layer.shape.outputs; ++out) {
        for (Index in = 0; in < layer.shape.inputs; ++in)
          transposed.element(out, in) = layer.view(part).element(in, out);
      }
    }
  }

  std::vector<float> read(State part) override {
    std::vector<float> values(spec_.network.parameter_count());
    for_each_parameter(part, [&](Index flat, float packed) { values[flat] = packed; });
    return values;
  }

  void bind(const Samples& samples) override { samples_ = samples; }

  double train(const Steps& steps) override { return run_steps(steps, nullptr); }

  Timeline trace(const Steps& steps) override {
    Timeline timeline;
    run_steps(steps, &timeline);
    return timeline;
  }

  void predict(const RowOrder& rows) override {
    outputs_.resize(rows.count * spec_.predicted_columns());
    context_.order = rows;
    context_.first = 0;
    context_.ranks = nullptr;
    context_.outputs = outputs_.data();
    predictor_.run(context_, ceil_div(rows.count, predictor_.plan().graph.batch()), {});
  }

  std::span<const float> outputs() override { return outputs_; }
  [[nodiscard]] const Plan& plan() const override { return trainer_ ? trainer_->plan() : predictor_.plan(); }

 private:
  double run_steps(const Steps& steps, Timeline* timeline) {
    context_.order = steps.order;
    context_.first = steps.first_batch * context_.full_batch;
    context_.ranks = spec_.ranks;
    const double loss = trainer_.value().run(context_, std::ssize(steps.values), steps.values, timeline);
    return spec_.ranks != nullptr ? sum_over(*spec_.ranks, static_cast<float>(loss)) : loss;
  }

  template <class Visit>
  void for_each_parameter(State part, Visit visit) {
    for (const PackedLayer& layer : layers_) {
      const LayerShape& shape = layer.shape;
      const TileView packed = layer.view(part);
      for (Index out = 0; out < shape.outputs; ++out) {
        for (Index in = 0; in < shape.inputs; ++in)
          visit(shape.weights + out * shape.inputs + in, packed.element(in, out));
        visit(shape.biases + out, packed.element(layer.bias_tile() * kTile, out));
      }
    }
    Index flat = spec_.network.table_start(0);
    for (PackedEmbedding& table : embeddings_) {
      for (Index code = 0; code < table.embedding.categories; ++code) {
        for (int i = 0; i < table.embedding.width; ++i) visit(flat++, table.row(part, code)[i]);
      }
    }
  }

  EngineSpec spec_;
  std::vector<PackedLayer> layers_;
  std::vector<PackedEmbedding> embeddings_;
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
