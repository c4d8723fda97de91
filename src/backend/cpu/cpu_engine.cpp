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
      trainer_.emplace(plan_training(spec_, *spec_.training));
      context_.label_smoothing = spec_.training->label_smoothing;
    }
    for (int index = 0; index < spec_.network.depth(); ++index) {
      PackedLayer& layer = layers_.emplace_back();
      layer.shape = spec_.network.shape(index);
      for (int part = 0; part < (trainer_ ? kStateParts : 1); ++part) {
        layer.state[part] = TileMatrix(layer.bias_tile() * kTile + 1, layer.shape.outputs);
      }
      if (trainer_ && index > 0) layer.transposed = TileMatrix(layer.shape.outputs, layer.shape.inputs);
    }
    context_.layers = layers_;
    context_.samples = &samples_;
    context_.scaling = &spec_.scaling;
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
    outputs_.resize(rows.count * spec_.network.outputs());
    context_.order = rows;
    context_.first = 0;
    context_.outputs = outputs_.data();
    predictor_.run(context_, ceil_div(rows.count, predictor_.plan().graph.batch()), {});
  }

  std::span<const float> outputs() override { return outputs_; }
  [[nodiscard]] const Plan& plan() const override { return trainer_ ? trainer_->plan() : predictor_.plan(); }

 private:
  double run_steps(const Steps& steps, Timeline* timeline) {
    context_.order = steps.order;
    context_.first = steps.first_batch * plan().graph.batch();
    return trainer_.value().run(context_, std::ssize(steps.values), steps.values, timeline);
  }

  template <class Visit>
  void for_each_parameter(State part, Visit visit) const {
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
