#include "sprintnn/trainer.hpp"

#include "model/internals.hpp"
#include "train/learner.hpp"

namespace sprintnn {

struct Trainer::Workspace {
  RowStore rows;
  Learner learner;
};

Trainer::Trainer(const Model& model, const TrainerOptions& options)
    : workspace_(std::make_unique<Workspace>(
          Workspace{RowStore(Internals::fitted(model)), Learner(Internals::fitted(model), options)})) {}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

double Trainer::step(std::span<const float> features, std::span<const float> targets,
                     std::span<const float> weights) {
  return workspace_->learner.step(workspace_->rows.store(features), targets, weights);
}

double Trainer::step(std::span<const float> features, std::span<const int> classes,
                     std::span<const float> weights) {
  return workspace_->learner.step(workspace_->rows.store(features), classes, weights);
}

double Trainer::step(std::span<const double> features, std::span<const double> targets,
                     std::span<const float> weights) {
  return workspace_->learner.step(workspace_->rows.store(features), targets, weights);
}

void Trainer::predict(std::span<const float> features, std::span<float> outputs) {
  workspace_->learner.predict(workspace_->rows.store(features), outputs);
}

void Trainer::predict(std::span<const double> features, std::span<double> outputs) {
  workspace_->learner.predict(workspace_->rows.store(features), outputs);
}

double Trainer::learning_rate() const { return workspace_->learner.learning_rate(); }

void Trainer::set_learning_rate(double rate) { workspace_->learner.set_learning_rate(rate); }

Model Trainer::model() const { return Internals::model(workspace_->learner.model()); }

}  // namespace sprintnn
