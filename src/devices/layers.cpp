#include "devices/layers.hpp"

#include <list>
#include <utility>

#include "backend/cuda/cuda_layer.hpp"

namespace sprintnn {
namespace {

class HostLayer final : public AutogradLayer {
 public:
  HostLayer(StepGraphs network, ChosenDevice device)
      : network_(std::move(network)), device_(std::move(device)) {}

  void run(const LayerCall& call) override {
    const Shapes& shapes = network_.shapes();
    const auto rows_of = [&](const float* values, Index columns) {
      return std::span(values, values == nullptr ? 0 : call.rows * columns);
    };
    Engine& engine = engine_for(call.step());
    engine.write(State::weights, std::span<const float>(call.parameters, shapes.parameter_count));
    engine.bind({.rows = call.rows,
                 .floats = rows_of(call.inputs, shapes.inputs),
                 .targets = rows_of(call.output_gradient, shapes.outputs)});
    StepValues values{};
    if (call.dropout_key != nullptr) values.dropout_key = *call.dropout_key;
    engine.train({{.count = call.rows}, 0, {&values, 1}, call.stored_rows()});
    if (call.output_gradient != nullptr)
      std::ranges::copy(engine.read(State::first_moments), call.parameter_gradient);
  }

  void run_second_order(const LayerCall& call) override {
    const Shapes& shapes = network_.shapes();
    const auto widened = [](const float* values, Index count) {
      return std::vector<double>(values, values + count);
    };
    if (!rule_) rule_.emplace(network_.directional_rule());
    const auto fit = make_least_squares(
        {widened(call.parameters, shapes.parameter_count), InputScaling::none(shapes.inputs), {&*rule_}},
        device_);
    const ResidualRows rows{&*rule_, widened(call.inputs, call.rows * rule_->columns)};
    const std::vector<double> point = fit->first_point();
    fit->bind({&rows, 1});
    std::ranges::copy(fit->residuals(point), call.outputs);
    std::vector<double> by_inputs;
    const std::vector<double> gradient =
        fit->transposed_times(point, widened(call.output_gradient, call.rows * shapes.outputs), &by_inputs);
    std::ranges::copy(fit->parameters_at(gradient), call.parameter_gradient);
    std::ranges::copy(by_inputs, call.input_gradient);
  }

 private:
  /// An engine holds a batch's activations, so only the latest few are kept.
  Engine& engine_for(const Training& step) {
    constexpr std::size_t kMostEngines = 8;
    const auto found = std::ranges::find(engines_, step, &Planned::step);
    if (found != engines_.end()) {
      engines_.splice(engines_.begin(), engines_, found);
    } else {
      if (engines_.size() == kMostEngines) engines_.pop_back();
      engines_.push_front(
          {step, make_engine({network_, InputMap::identity(network_.shapes().inputs), step}, device_)});
    }
    return *engines_.front().engine;
  }

  struct Planned {
    Training step;
    std::unique_ptr<Engine> engine;
  };

  StepGraphs network_;
  ChosenDevice device_;
  std::list<Planned> engines_;
  std::optional<ResidualRule> rule_;
};

}  // namespace

std::unique_ptr<AutogradLayer> make_layer(StepGraphs network, const ChosenDevice& device) {
  if (device.kind == ChosenDevice::Kind::cuda)
    return cuda::make_cuda_layer(std::move(network), device.ordinal, device.precision);
  return std::make_unique<HostLayer>(std::move(network), device);
}

}  // namespace sprintnn
