// Plain loops on one thread: the oracle for the other back ends, and the baseline for their speed.
#pragma once

#include <array>
#include <stdexcept>

#include "backend/engine.hpp"
#include "plan/plan.hpp"

namespace sprintnn::reference {

/// `Real` is float or double.
template <class Real>
class ReferenceEngine final : public SingleEngine {
 public:
  explicit ReferenceEngine(EngineSpec spec);

  void write_state(State part, std::span<const float> values) override;
  std::vector<float> read_state(State part) override;
  void bind(const Samples& samples) override { samples_ = samples.by_rows(); }
  double train_steps(const Steps& steps) override;
  void start_prediction(const RowOrder& rows) override;
  std::span<const float> await_outputs() override { return outputs_; }
  [[nodiscard]] const Plan& plan() const override {
    return spec_.training ? training_plan_ : prediction_plan_;
  }
  Timeline trace(const Steps& steps) override;

  /// The state at full precision, which finite differences need.
  std::vector<Real>& state(State part) { return state_[static_cast<int>(part)]; }

 private:
  struct Matrix {
    Index columns = 0;
    std::vector<Real> values;

    Real& operator()(Index row, Index column) { return values[row * columns + column]; }
    std::span<Real> row(Index index) { return std::span(values).subspan(index * columns, columns); }
  };

  struct Batch {
    RowOrder order;
    Index first = 0;
    Index rows = 0;
    StepValues step{};
  };

  void allocate(const Plan& plan);
  void run(const Plan& plan);
  void run(const op::GatherInputs& gather);
  void run(const op::GatherTargets& gather);
  void run(const op::Dense& dense);
  void run(const op::LossGradient& loss);
  void run(const op::DenseBackward& backward);
  void run(const op::Combine& operation);
  void run(const op::Activate& operation);
  void run(const op::CopyColumns& copy);
  void run(const op::Constant& constant);
  void run(const op::Normalize& normalize);
  void run(const op::NormalizeBackward& backward);
  void run(const op::Update& update);
  void run(const op::Gradient& /*gradient*/) { throw std::logic_error("a dense layer's gradient in parts"); }
  void run(const op::FetchRows& /*fetch*/) { throw std::logic_error("several ranks"); }
  void run(const op::StartSum& /*start*/) { throw std::logic_error("several ranks"); }
  void run(const op::FinishSum& /*finish*/) { throw std::logic_error("several ranks"); }
  void run(const op::Apply& apply);
  void run(const op::UpdateEmbedding& update);
  void run(const op::Shift& shift);
  void run(const op::Relayout& relayout);
  void run(const op::Pad& pad);
  void run(const op::SlideWindow& slide);
  void run(const op::SlideWindowBackward& backward);
  /// It sums all the parts into the first.
  void run(const op::ConvolutionGradient& gradient);
  void run(const op::Periodic& periodic);
  void run(const op::PeriodicBackward& backward);
  void run(const op::PeriodicGradient& gradient);
  void run(const op::Grid& grid);
  void run(const op::GridBackward& backward);
  void run(const op::UpdateGrid& update);
  void run(const op::StoreOutputs& store);

  template <class Visit>
  void for_each_corner(TensorId input, Visit visit);
  template <class Visit>
  void for_each_wave(int layer, TensorId input, Visit visit);
  void apply_slope(TensorId values, TensorId slope);
  /// `gradient` is of one output's weights, with its bias's last.
  void advance_output(const LayerShape& shape, Index output, Optimizer optimizer,
                      std::span<const Real> gradient);
  void advance_parameter(Index index, Optimizer optimizer, Real gradient, const StepValues& step);
  [[nodiscard]] const Shapes& shapes() const { return prediction_plan_.graph.shapes; }
  [[nodiscard]] int code_of(const Embedding& embedding, Index row) const;
  [[nodiscard]] Index source_row(Index row) const { return batch_.order[batch_.first + row]; }

  EngineSpec spec_;
  Training training_;
  Plan training_plan_;
  Plan prediction_plan_;
  std::array<std::vector<Real>, kStateParts> state_;
  Samples samples_;
  Batch batch_;
  std::vector<Matrix> tensors_;
  double loss_ = 0;
  Timeline timeline_;
  std::vector<float> outputs_;
  float* stored_rows_ = nullptr;
};

}  // namespace sprintnn::reference
