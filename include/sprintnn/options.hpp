#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sprintnn/activation.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn {

class Dataset;
class Model;

/// `multilabel` answers yes or no for each target. It is also what `classify` does with several targets.
enum class Task { automatic, classify, regress, multilabel };
/// `poisson`, `gamma` and `tweedie` predict the mean of a target that is never negative, and so never predict
/// below zero. `quantile` predicts several quantiles of each target, which never cross.
enum class Loss {
  automatic,
  cross_entropy,
  binary_cross_entropy,
  squared,
  absolute,
  huber,
  poisson,
  gamma,
  tweedie,
  quantile,
  expression
};
/// With `log`, the network learns the target's logarithm. Predictions are still in the target's own units.
enum class TargetTransform { none, log };
enum class Metric { automatic, log_loss, rmse, auc, accuracy, mae };
/// `nesterov` is SGD with Nesterov's momentum. `lm` is Levenberg-Marquardt. Each epoch of `lbfgs` or
/// `lm` is one iteration on all the rows.
enum class Optimizer { sgd, adam, adamw, nesterov, lbfgs, lm };
/// `invscaling` falls with the rows seen, and `adaptive` to a fifth whenever the training stalls.
enum class RateSchedule { constant, cosine, one_cycle, invscaling, adaptive };
/// `standard` brings a number to mean 0 and deviation 1. `robust` goes by its median and quartiles, and clips
/// it softly. `quantile` takes its quantiles to those of a normal distribution.
enum class Scaling { automatic, standard, robust, quantile };
/// How many settings a table's default model is blended from. `automatic` is `thorough` where a GPU can be
/// used, and otherwise `quick`.
enum class Effort { automatic, quick, thorough };

/// How many rows of one class were taken for one class. Both index `Model::classes`.
struct Confusion {
  int actual = 0;
  int predicted = 0;
  std::size_t rows = 0;
};

/// The figures of `Metrics` for a constant prediction: each class's share of the scored rows, or their mean
/// or quantiles.
struct Baseline {
  std::optional<double> accuracy = {};
  std::optional<double> log_loss = {};
  std::optional<double> auc = {};
  std::optional<double> average_precision = {};
  std::optional<double> rmse = {};
  std::optional<double> mae = {};
  std::optional<double> r2 = {};
  std::optional<double> deviance = {};
  std::optional<double> pinball_loss = {};
};

/// How well a model fits some rows. Classification sets accuracy and log loss, and regression RMSE, R² and
/// MAE. For several labels, each figure is the mean of theirs.
struct Metrics {
  std::size_t rows = 0;
  std::optional<double> accuracy = {};
  std::optional<double> log_loss = {};
  std::optional<double> rmse = {};
  std::optional<double> r2 = {};
  /// For classification, the pairs that occur, in order.
  std::vector<Confusion> confusion = {};
  /// Labels that are none of the model's classes. Their rows count as mistakes, and not in the log loss.
  std::vector<std::string> unseen_labels = {};
  std::size_t unseen_rows = 0;
  /// For two classes, if the rows have both. The second of `Model::classes` is the positive one.
  std::optional<double> auc = {};
  std::optional<double> average_precision = {};
  std::optional<double> mae = {};
  Baseline baseline = {};
  /// The mean deviance of a Poisson, gamma or Tweedie model, if all the targets lie in that loss's range.
  std::optional<double> deviance = {};
  /// For quantiles, its mean over them. The RMSE, R² and MAE are then those of the median, if that is one.
  std::optional<double> pinball_loss = {};
  /// The share of the targets that lie within their intervals, or from the lowest quantile to the highest.
  std::optional<double> coverage = {};
};

/// Of one network, except for the steps, which count all of them.
struct Progress {
  /// Counted from 1, among all the networks that will be trained, whether or not they are kept.
  int member = 1;
  int members = 1;
  int epoch = 0;  ///< Counted from 1.
  int epochs = 0;
  std::size_t steps_done = 0;
  std::size_t steps = 0;
  bool epoch_ended = false;
  double loss = 0;  ///< Mean training loss of this epoch so far.
  /// Set at the end of an epoch, if rows are held out. It has the AUC, the average precision and the baseline
  /// only under `Metric::auc`. `Effort::thorough` scores about ten epochs, and repeats the kept one's
  /// between.
  std::optional<Metrics> validation = {};
  /// The epoch whose weights would be kept if this were the last; 0 while there is none.
  int kept_epoch = 0;
  /// As `validation`, for the epoch that is kept. Set at the end of the last epoch.
  std::optional<Metrics> kept_validation = {};
  /// The settings that compete, and this network's place among the members of its own; both from 1.
  int setting = 1;
  int settings = 1;
  int network = 1;
  int networks = 1;
  /// Whether it is trained again on all the rows, after a split by time.
  bool refitting = false;
  /// Whether `TrainOptions::tolerance` ends the training here. `epochs` is then this epoch.
  bool converged = false;
};

/// As `TrainOptions::hidden`, makes a linear model.
inline const std::vector<int> kNoHiddenLayers{0};

/// A table for which neither `hidden` nor `network` is given gets an ensemble whose settings suit its size;
/// src/train/portfolio.cpp lists them. The values given here for what is unset are those for everything else.
struct TrainOptions {
  Task task = Task::automatic;
  /// The widths of the hidden layers. Empty: 256 and 256; 100 for L-BFGS; and for Levenberg-Marquardt two
  /// tanh layers of 16 to 32, by the table's size.
  std::vector<int> hidden = {};
  /// In place of `hidden`, `activation`, `residual`, `layer_norm` and `dropout`: "digits", a JSON file, or
  /// layers such as "conv:16:3,relu,maxpool:2,dense:64,relu". The output layer is added to fit the target.
  /// Unless told, a convolution has stride 1 and a pooling its kernel's stride, neither pads, and `avgpool`
  /// does not count padding.
  std::string network = {};
  /// Each step moves each picture by up to this many pixels. Unset: 1 for "digits", 0 otherwise.
  std::optional<int> shift = {};
  /// Unset: ReLU.
  std::optional<Activation> activation = {};
  /// Adds each hidden layer's input to its output, where the layer before is hidden too and as wide.
  bool residual = false;
  /// Brings each row of every hidden layer's output to mean 0 and variance 1 before the next layer reads it.
  bool layer_norm = false;
  /// The share of each hidden layer's units that a training step silences. Unset: 0.
  std::optional<double> dropout = {};
  Loss loss = Loss::automatic;
  double label_smoothing = 0;
  Optimizer optimizer = Optimizer::adamw;
  /// The peak rate. Unset: 0.003, or 0.05 for SGD.
  std::optional<double> learning_rate = {};
  RateSchedule rate_schedule = RateSchedule::one_cycle;
  /// SGD's momentum, and Adam's first decay rate.
  double momentum = 0.9;
  /// Never applied to biases. Unset: 0.01 for AdamW, 0 otherwise.
  std::optional<double> weight_decay = {};
  /// Unset: 20, and more for data too small to give 1,000 steps in 20.
  std::optional<int> epochs = {};
  /// Unset: 256, and less for fewer than 4,096 rows.
  std::optional<int> batch = {};
  /// The share of rows held out to choose the best epoch; with 0 the last epoch is kept.
  /// Unset: a tenth, up to 2,000 rows, and none of fewer than 200 rows; several members each hold out a fold.
  std::optional<double> validation = {};
  /// Networks whose predictions are averaged. Member i, from 0, has the seed `seed + i`. Unset: 1.
  std::optional<int> members = {};
  /// Scales each number robustly, and adds up to this many piecewise-linear bins. Unset: it is standardised.
  std::optional<int> bins = {};
  /// Gives every class the same weight in all, before `class_weights`.
  bool balance_classes = false;
  /// Multiplies the loss of each row of a class.
  std::map<std::string, double> class_weights = {};
  bool shuffle = true;
  std::uint64_t seed = 0;
  Execution execution = {};
  /// Asks for `TrainResult::report` and `TrainResult::importances`.
  bool report = false;
  /// Written after the first epoch and then at intervals. It also opens as the best model so far.
  std::filesystem::path checkpoint = {};
  /// Continues from `checkpoint`, if it exists, to the same model as an unbroken run on the same device.
  bool resume = false;
  /// Once another thread or a signal handler sets it, training returns the best model so far.
  const std::atomic<bool>* stop = nullptr;
  /// Told, on the calling thread, what a user should know, such as that a run is resumed.
  std::function<void(const std::string&)> on_note = {};
  /// Called on the calling thread several times a second, and after every epoch; epochs of one step
  /// without validation may be reported several at a time.
  std::function<void(const Progress&)> on_progress = {};
  /// For an activation that takes arguments: the lower and the upper bound of `Activation::clamp`.
  std::array<float, 2> activation_arguments = {-1, 1};
  /// Gives rows to validate on, in place of holding any out. It is called once, with the model before its
  /// training, so that `Model::read` can read them as the training rows were read.
  std::function<Dataset(const Model&)> read_validation = {};
  /// What chooses the epochs and the settings, on the held-out rows. `automatic` is the log loss for classes,
  /// and for numbers the error that `loss` is about.
  Metric metric = Metric::automatic;
  /// For `Loss::tweedie`: above 1, which would be Poisson, and below 2, which would be gamma.
  double tweedie_power = 1.5;
  /// For `Loss::quantile`: up to 99 of them, in rising order, each above 0 and below 1.
  std::vector<double> quantiles = {};
  TargetTransform target_transform = TargetTransform::none;
  /// If either is set, training ends after more than `patience` epochs in a row (unset: 10) that gain less
  /// than `tolerance` (unset: 0.0001). L-BFGS ends when no part of the gradient is above `tolerance`.
  /// Levenberg-Marquardt always ends so, with 30 and 0.001 unless set, and its gains are shares of the loss.
  std::optional<double> tolerance = {};
  std::optional<int> patience = {};
  /// Of the loss and its gradient, by L-BFGS. Unset: no limit.
  std::optional<int> max_evaluations = {};
  /// `RateSchedule::invscaling` divides the rate by the rows seen to this power. Unset: 0.5.
  std::optional<double> rate_power = {};
  /// Adam's second decay rate, and what it adds to the root of the second moment. Unset: 0.999 and 1e-8.
  std::optional<double> second_decay = {};
  std::optional<double> epsilon = {};
  /// For a table with neither `hidden` nor `network`. If this is set, `members` counts each setting's
  /// networks.
  Effort effort = Effort::automatic;
  /// `automatic` is `robust` if `bins` is set, and otherwise `standard`.
  Scaling scaling = Scaling::automatic;
  /// Puts a periodic layer before the hidden ones: a learned scale for each input, and this many learned
  /// waves for each number.
  std::optional<int> periodic = {};
  /// The deviation of those waves' first frequencies, in cycles for each unit of a scaled number. Unset: 0.3.
  std::optional<double> sigma = {};
  /// The share of the first hidden layer's inputs that a training step silences. Unset: 0.
  std::optional<double> input_dropout = {};
  /// For `Loss::expression`: in `prediction` and `target`, which have the target's own units.
  std::string loss_expression = {};
  /// In `z`. Unless it is empty, it takes the place of `activation`.
  std::string activation_expression = {};
};

}  // namespace sprintnn
