// The one interface that every back end implements.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/input_map.hpp"
#include "core/random.hpp"
#include "core/ranks.hpp"
#include "core/samples.hpp"
#include "divergence/grid_mapping.hpp"
#include "plan/plan.hpp"
#include "step/lower.hpp"
#include "step/step_values.hpp"

namespace sprintnn {

namespace divergence {
enum class Mapping;
}  // namespace divergence

struct TableShards;

/// Lets a benchmark measure what each of the planner's choices is worth. By default each is made only
/// where it pays: affinity on the CPU, and write policies nowhere.
struct Ablation {
  std::optional<bool> affinity = {};
  bool write_policies = false;
  /// Taken wherever it is possible, and the plain mapping elsewhere.
  std::optional<divergence::Mapping> mapping = {};
  divergence::ForcedGridMapping grid = {};
};

struct EngineSpec {
  StepGraphs network;
  InputMap input_map;
  std::optional<Training> training = {};
  /// The rows that `predict` will be given, if known, so that a back end can prepare for both jobs at once.
  Index prediction_rows = 0;
  Precision precision = Precision::fp32;
  int threads = 1;
  Schedule schedule = Schedule::automatic;
  Ablation ablation = {};
  Prediction prediction = Prediction::outputs;
  /// If set, each trains on its part of every batch, and all must make the same calls to their engines.
  Ranks* ranks = nullptr;
  /// The training steps still to come, which must repay any move of the data. 0 stands for one pass.
  Index planned_steps = 0;
  /// The tables that the ranks divide among them, if any. Each holds all other weights.
  std::shared_ptr<TableShards> shards = {};

  /// If not empty, the engine trains all of these at once. They have the inputs and outputs of `network`.
  std::vector<StepGraphs> members = {};

  /// The values that `predict` gives for each row.
  [[nodiscard]] int predicted_columns() const {
    return prediction == Prediction::outputs ? network.shapes().outputs : network.shapes().inputs;
  }
};

/// Consecutive steps of one pass over `order`, whose last batch may be short. If one batch holds all of
/// `order`, every step takes it, so that many epochs fit in one call.
struct Steps {
  RowOrder order;
  Index first_batch = 0;
  std::span<const StepValues> values;  ///< One for each step.
  /// For the rows that a `StepPart` stores. Only the engines on the host take such a step.
  float* stored_rows = nullptr;
};

/// When one worker ran a task of one of the plan's groups, in microseconds from any origin.
struct TaskTime {
  int worker = 0;
  int group = 0;
  double start = 0;
  double end = 0;
};
using Timeline = std::vector<TaskTime>;

enum class State { weights, first_moments, second_moments };
constexpr int kStateParts = 3;

/// One network on one device, or several members that train on the same data in the same calls. Calls come
/// from one thread at a time.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Both use the flat layout of the parameters. Everything starts at zero.
  virtual void write_member(std::size_t member, State part, std::span<const float> values) = 0;
  [[nodiscard]] virtual std::vector<float> read_member(std::size_t member, State part) = 0;
  /// Sets the present weights aside, in place of those before. The result reads them, as often as it is
  /// called.
  [[nodiscard]] virtual std::function<std::vector<float>()> keep_weights(std::size_t member) {
    return [weights = read_member(member, State::weights)] { return weights; };
  }

  /// Sets the rows that later calls use; they must stay alive until then.
  virtual void bind(const Samples& samples) = 0;

  /// Takes each member's steps, which may be none, and returns the sum of its rows' weighted losses. An
  /// engine that leaves the host idle may call `meanwhile`, if it is set, while its device works.
  virtual std::vector<double> train_members(std::span<const Steps> steps,
                                            const std::function<void()>& meanwhile) = 0;

  /// More members than this take their steps in turns.
  [[nodiscard]] virtual std::size_t members_at_once() const { return 1; }

  /// Starts computing each member's outputs for its rows, which may be none.
  virtual void predict_members(std::span<const RowOrder> rows) = 0;
  /// Waits until the device is idle.
  virtual void finish() {}
  /// Waits for the last prediction. The outputs, row after row, are valid until the next one.
  [[nodiscard]] virtual std::span<const float> member_outputs(std::size_t member) = 0;

  // The same calls, for an engine of one member.
  void write(State part, std::span<const float> values) { write_member(0, part, values); }
  [[nodiscard]] std::vector<float> read(State part) { return read_member(0, part); }
  virtual double train(const Steps& steps) { return train_members({&steps, 1}, {}).front(); }
  void predict(const RowOrder& rows) { predict_members({&rows, 1}); }
  [[nodiscard]] std::span<const float> outputs() { return member_outputs(0); }

  /// The plan of a training step, or of a prediction if the engine does not train.
  [[nodiscard]] virtual const Plan& plan() const = 0;
  /// On a GPU, the name of the path that runs that plan.
  [[nodiscard]] virtual std::string_view path() const { return {}; }
  /// What the back end adds to that plan, in sentences.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }
  /// On a GPU, how the bound rows lie.
  [[nodiscard]] virtual std::optional<divergence::Mapping> mapping() const { return {}; }
  /// As `train`, and times the tasks of the last step. Empty if they are not ours to time.
  [[nodiscard]] virtual Timeline trace(const Steps& steps) = 0;
};

/// The base of the engines that hold exactly one member.
class SingleEngine : public Engine {
 public:
  void write_member(std::size_t /*member*/, State part, std::span<const float> values) final {
    write_state(part, values);
  }
  std::vector<float> read_member(std::size_t /*member*/, State part) final { return read_state(part); }
  std::vector<double> train_members(std::span<const Steps> steps,
                                    const std::function<void()>& /*meanwhile*/) final {
    return {train(steps.front())};
  }
  /// It makes no list of losses, so that a `Trainer`'s step allocates nothing.
  double train(const Steps& steps) final { return steps.values.empty() ? 0 : train_steps(steps); }
  void predict_members(std::span<const RowOrder> rows) final {
    has_outputs_ = rows.front().count > 0;
    if (has_outputs_) start_prediction(rows.front());
  }
  std::span<const float> member_outputs(std::size_t /*member*/) final {
    return has_outputs_ ? await_outputs() : std::span<const float>();
  }

 private:
  virtual void write_state(State part, std::span<const float> values) = 0;
  virtual std::vector<float> read_state(State part) = 0;
  /// These two are never given an empty job.
  virtual double train_steps(const Steps& steps) = 0;
  virtual void start_prediction(const RowOrder& rows) = 0;
  virtual std::span<const float> await_outputs() = 0;

  bool has_outputs_ = false;
};

}  // namespace sprintnn
