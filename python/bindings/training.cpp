#include <cmath>
#include <map>

#include "bindings.hpp"
#include "core/fail.hpp"
#include "core/names.hpp"
#include "expr/functions.hpp"
#include "expr/loss_function.hpp"
#include "model/internals.hpp"
#include "model/metrics_text.hpp"
#include "train/incremental.hpp"

namespace sprintnn::python {
namespace {

/// Calls `take` with the option's text, if it is given.
template <class Take>
void read_text(const nb::dict& options, const char* key, Take take) {
  std::optional<std::string> text;
  read_option(options, key, text);
  try {
    if (text) take(*text);
  } catch (const OptionError& error) {
    fail<OptionError>("{}: {}", key, error.what());
  }
}

template <class Enum, class Destination>
void read_choice(const nb::dict& options, const char* key, Destination& value) {
  read_text(options, key, [&](const std::string& name) { value = from_name<Enum>(name); });
}

/// Of one setting's first network, except that all its networks must have `converged`.
struct LearningCurve {
  std::vector<double> losses;
  /// The held-out accuracy or R², if rows are held out.
  std::vector<double> scores;
  bool converged = true;

  void add(const Progress& progress) {
    if (progress.epoch == progress.epochs && !progress.converged) converged = false;
    if (progress.network > 1) return;
    losses.push_back(progress.loss);
    if (const std::optional<Metrics>& held_out = progress.validation)
      scores.push_back(held_out->accuracy.value_or(held_out->r2.value_or(NAN)));
  }
};

/// By `Progress::setting`.
using LearningCurves = std::map<int, LearningCurve>;

/// Runs Python's signal handlers, and so ends the training on Ctrl-C. Its arguments must outlive the result.
std::function<void(const Progress&)> watch(nb::handle on_epoch, LearningCurves* curves) {
  return [on_epoch, curves, check = signal_check()](const Progress& progress) {
    check();
    if (!progress.epoch_ended) return;
    if (curves != nullptr && !progress.refitting) (*curves)[progress.setting].add(progress);
    if (on_epoch.is_none()) return;
    const nb::gil_scoped_acquire held;
    on_epoch(progress.setting, progress.settings, progress.network, progress.networks, progress.refitting,
             progress.epoch, progress.loss);
  };
}

TrainOptions train_options(const nb::dict& given, nb::handle on_epoch, LearningCurves* curves = nullptr) {
  TrainOptions options{.execution = execution_of(given), .on_progress = watch(on_epoch, curves)};
  read_choice<Task>(given, "task", options.task);
  read_text(given, "activation", [&](const std::string& text) { set_activation(options, text); });
  read_text(given, "loss", [&](const std::string& text) { set_loss(options, text); });
  read_choice<TargetTransform>(given, "target_transform", options.target_transform);
  read_choice<Metric>(given, "metric", options.metric);
  read_choice<Optimizer>(given, "solver", options.optimizer);
  read_choice<RateSchedule>(given, "learning_rate", options.rate_schedule);
  read_option(given, "hidden_layer_sizes", options.hidden);
  read_option(given, "network", options.network);
  read_option(given, "dropout", options.dropout);
  read_option(given, "learning_rate_init", options.learning_rate);
  read_option(given, "momentum", options.momentum);
  read_option(given, "weight_decay", options.weight_decay);
  read_option(given, "max_iter", options.epochs);
  read_option(given, "tol", options.tolerance);
  read_option(given, "n_iter_no_change", options.patience);
  read_option(given, "max_fun", options.max_evaluations);
  read_option(given, "power_t", options.rate_power);
  read_option(given, "beta_2", options.second_decay);
  read_option(given, "epsilon", options.epsilon);
  read_option(given, "batch_size", options.batch);
  read_option(given, "validation_fraction", options.validation);
  read_option(given, "members", options.members);
  read_option(given, "bins", options.bins);
  read_choice<Effort>(given, "effort", options.effort);
  read_choice<Scaling>(given, "scaling", options.scaling);
  read_option(given, "periodic", options.periodic);
  read_option(given, "sigma", options.sigma);
  read_option(given, "input_dropout", options.input_dropout);
  read_option(given, "shuffle", options.shuffle);
  read_option(given, "random_state", options.seed);
  read_option(given, "report", options.report);
  if (given.contains("read_validation")) {
    // The dictionary outlives the training, and keeps the function alive.
    options.read_validation =
        [read = nb::handle(nb::object(given["read_validation"]).ptr())](const Model& model) {
          const nb::gil_scoped_acquire held;
          return nb::cast<Dataset>(read(BoundModel{model}));
        };
  }
  options.on_note = [](const std::string& note) {
    const nb::gil_scoped_acquire held;
    if (PyErr_WarnEx(PyExc_UserWarning, with_parameter_names(note).c_str(), 1) != 0) throw nb::python_error();
  };
  return options;
}

template <class Scores>
nb::dict dict_of_figures(const Scores& scores) {
  nb::dict figures;
  for (const auto& [name, value] : named_figures(scores)) figures[name] = value;
  return figures;
}

nb::dict figures_of(const std::optional<Metrics>& metrics) {
  return metrics ? dict_of_figures(*metrics) : nb::dict();
}

/// Under the estimators' names.
nb::dict settings_of(const TrainOptions& options) {
  nb::dict settings;
  // A model that was fine-tuned brought its own layers.
  if (!options.hidden.empty()) {
    settings["hidden_layer_sizes"] =
        nb::tuple(nb::cast(options.hidden == kNoHiddenLayers ? std::vector<int>() : options.hidden));
    settings["activation"] = activation_of(options).text();
    settings["dropout"] = options.dropout;
  }
  settings["learning_rate_init"] = options.learning_rate;
  settings["weight_decay"] = options.weight_decay;
  settings["max_iter"] = options.epochs;
  settings["batch_size"] = options.batch;
  settings["bins"] = options.bins;
  if (options.scaling != Scaling::automatic) settings["scaling"] = std::string(name_of(options.scaling));
  if (options.periodic) settings["periodic"] = options.periodic;
  if (options.sigma) settings["sigma"] = options.sigma;
  if (options.input_dropout) settings["input_dropout"] = options.input_dropout;
  return settings;
}

/// One for each of the data's columns, with 0 for those that the model leaves out.
nb::object importances_of(const TrainResult& result) {
  if (result.importances.empty()) return nb::none();
  const Schema& schema = Internals::fitted(result.model).schema;
  const auto columns = static_cast<std::size_t>(schema.header.columns);
  std::vector<double> importances(columns);
  for (std::size_t i = 0; i < result.importances.size(); ++i)
    importances[schema.roles.features[i]] = result.importances[i];
  return to_numpy(std::move(importances), {columns});
}

nb::dict outcome_of(const TrainResult& result, const LearningCurves& curves) {
  nb::dict outcome;
  const auto& [rows, values] = result.held_out;
  outcome["held_out"] =
      rows.empty() ? nb::object(nb::none())
                   : nb::object(nb::make_tuple(to_numpy(rows, {rows.size()}),
                                               to_numpy(values, {rows.size(), values.size() / rows.size()})));
  outcome["baseline"] = result.validation ? dict_of_figures(result.validation->baseline) : nb::dict();
  outcome["importances"] = importances_of(result);
  outcome["report"] = result.report;
  outcome["model"] = BoundModel{result.model};
  const LearningCurve& curve = curves.at(result.blend.front().number);
  outcome["losses"] = curve.losses;
  outcome["scores"] = curve.scores;
  outcome["converged"] = curve.converged;
  outcome["loss"] = result.loss;
  outcome["validation"] = figures_of(result.validation);
  outcome["settings"] = settings_of(result.settings);
  return outcome;
}

nb::dict run_training(const Dataset& data, const nb::dict& given, nb::handle on_epoch) {
  LearningCurves curves;
  const TrainOptions options = train_options(given, on_epoch, &curves);
  return outcome_of(without_gil([&] { return train(data, options); }), curves);
}

nb::dict run_search(const Dataset& data, const nb::dict& given, nb::handle on_epoch) {
  LearningCurves curves;
  const TrainOptions options = train_options(given, on_epoch, &curves);
  SearchOptions limits;
  read_option(given, "trials", limits.trials);
  read_option(given, "seconds", limits.seconds);
  const SearchResult result = without_gil([&] { return search(data, limits, options); });
  nb::list leaderboard;
  for (const Trial& trial : result.leaderboard) {
    nb::dict entry;
    entry["params"] = settings_of(trial.settings);
    entry["screening"] = figures_of(trial.screening);
    entry["validation"] = figures_of(trial.validation);
    entry["in_model"] = trial.in_model;
    leaderboard.append(entry);
  }
  nb::dict outcome = outcome_of(result.training, curves);
  outcome["leaderboard"] = leaderboard;
  return outcome;
}

nb::dict run_fine_tuning(const BoundModel& from, const Dataset& data, const nb::dict& given,
                         nb::handle on_epoch) {
  LearningCurves curves;
  const TrainOptions options = train_options(given, on_epoch, &curves);
  return outcome_of(without_gil([&] { return fine_tune(from.model, data, options); }), curves);
}

BoundModel start_model(const Dataset& data, const nb::dict& given) {
  const TrainOptions options = train_options(given, nb::none());
  return {without_gil([&] { return untrained_model(data, options); })};
}

/// Returns the model, the optimiser's steps and moments, and the loss.
nb::tuple run_pass(const BoundModel& from, Index steps, const Contiguous<float>& moments,
                   bool follows_training, double rate_share, const Dataset& data, const nb::dict& given) {
  const TrainOptions options = train_options(given, nb::none());
  IncrementResult result = without_gil([&] {
    return train_further(from.model, {steps, {moments.data(), moments.data() + moments.size()}},
                         follows_training, data, options, rate_share);
  });
  const std::size_t count = result.memory.moments.size();
  return nb::make_tuple(BoundModel{result.model}, result.memory.steps,
                        to_numpy(std::move(result.memory.moments), {count}), result.loss);
}

}  // namespace

Execution execution_of(const nb::dict& options) {
  Execution execution;
  read_option(options, "device", execution.device);
  read_choice<Precision>(options, "precision", execution.precision);
  read_option(options, "threads", execution.threads);
  return execution;
}

TrainerOptions trainer_options_of(const nb::dict& given) {
  TrainerOptions options{.execution = execution_of(given)};
  read_option(given, "learning_rate", options.learning_rate);
  read_choice<Optimizer>(given, "optimizer", options.optimizer);
  read_option(given, "momentum", options.momentum);
  read_option(given, "weight_decay", options.weight_decay);
  read_choice<Loss>(given, "loss", options.loss);
  read_option(given, "label_smoothing", options.label_smoothing);
  read_option(given, "seed", options.seed);
  read_option(given, "second_decay", options.second_decay);
  read_option(given, "epsilon", options.epsilon);
  return options;
}

void bind_training(nb::module_& module) {
  module.def("train", run_training, nb::arg(), nb::arg(), nb::arg().none());
  module.def("search", run_search, nb::arg(), nb::arg(), nb::arg().none());
  module.def("fine_tune", run_fine_tuning, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("untrained_model", start_model);
  module.def("train_further", run_pass);
}

}  // namespace sprintnn::python
