#include "backend/expanding_engine.hpp"

#include <utility>

namespace sprintnn {
namespace {

class ExpandingEngine final : public Engine {
 public:
  ExpandingEngine(InputMap map, int threads, std::unique_ptr<Engine> inner)
      : map_(std::move(map)), threads_(threads), inner_(std::move(inner)) {}

  void bind(const Samples& samples) override {
    const int inputs = map_.inputs();
    expanded_.resize(samples.rows * inputs);
    samples.visit_features([&](const auto* features) {
#pragma omp parallel for num_threads(threads_)
      for (Index row = 0; row < samples.rows; ++row) {
        for (int i = 0; i < inputs; ++i)
          expanded_[row * inputs + i] = map_.encode<float>(features + row * map_.row_size(), i);
      }
    });
    inner_->bind({samples.rows, expanded_, {}, samples.classes, samples.targets, samples.weights});
  }

  void write(State part, std::span<const float> values) override { inner_->write(part, values); }
  std::vector<float> read(State part) override { return inner_->read(part); }
  double train(const Steps& steps) override { return inner_->train(steps); }
  void predict(const RowOrder& rows) override { inner_->predict(rows); }
  void finish() override { inner_->finish(); }
  std::span<const float> outputs() override { return inner_->outputs(); }
  [[nodiscard]] const Plan& plan() const override { return inner_->plan(); }
  [[nodiscard]] std::vector<std::string> notes() const override { return inner_->notes(); }
  Timeline trace(const Steps& steps) override { return inner_->trace(steps); }

 private:
  InputMap map_;
  int threads_;
  std::vector<float> expanded_;
  std::unique_ptr<Engine> inner_;
};

}  // namespace

std::unique_ptr<Engine> with_expanded_inputs(EngineSpec spec,
                                             const std::function<std::unique_ptr<Engine>(EngineSpec)>& make) {
  if (spec.input_map.is_plain()) return make(std::move(spec));
  InputMap map = std::exchange(spec.input_map, InputMap::identity(spec.network.inputs));
  const int threads = spec.threads;
  return std::make_unique<ExpandingEngine>(std::move(map), threads, make(std::move(spec)));
}

}  // namespace sprintnn
