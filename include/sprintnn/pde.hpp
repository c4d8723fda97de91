// Differential equations, solved by a network that is trained to leave no residual.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sprintnn/device.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn {

/// The fields are the keys of a problem file. docs/equations.md explains them, and the expressions in them.
struct PdeProblem {
  struct Input {
    std::string name;
    double low = 0;
    double high = 1;
  };
  struct Condition {
    std::string where;
    std::string holds;
  };

  /// Reads a TOML file. Throws `DataError`, which names the line or the key. Its `data` is a path from that
  /// file's folder. A range's end or a constant may be an expression in quotes, and a constant may use those
  /// before it.
  static PdeProblem load(const std::filesystem::path& path);

  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, double> constants = {};
  std::vector<std::string> equations = {};
  std::vector<Condition> conditions = {};
  std::vector<std::string> periodic = {};
  std::map<std::string, std::string> form = {};
  std::string inside = {};
  std::filesystem::path data = {};
  /// With their starting values.
  std::map<std::string, double> unknowns = {};
  std::string network = {};
  /// What messages call the problem.
  std::string source = "the problem";
};

struct PdeProgress {
  /// Of Levenberg-Marquardt; 0 after the steps of Adam that come first.
  int iteration = 0;
  double seconds = 0;
  /// On fresh points, as in `PdeResult`.
  double residual = 0;
  double relative_residual = 0;
  std::map<std::string, double> unknowns = {};
};

struct PdeOptions {
  /// Unset: no limit. With one, the model depends on the machine's speed.
  std::optional<double> seconds = {};
  /// The most of Levenberg-Marquardt. It ends sooner once the residual has stopped falling.
  int iterations = 1000;
  std::uint64_t seed = 0;
  /// Levenberg-Marquardt works in float64 on every device.
  Execution execution = {};
  /// Asks for `PdeResult::report`.
  bool report = false;
  /// Once another thread or a signal handler sets it, the solver returns its best model so far.
  const std::atomic<bool>* stop = nullptr;
  /// Both are called on the calling thread. The progress comes after each iteration, with the figures of the
  /// latest check.
  std::function<void(const std::string&)> on_note = {};
  std::function<void(const PdeProgress&)> on_progress = {};
};

struct PdeResult {
  /// Of an equation, a condition, or a column of the data.
  struct Residual {
    std::string name;
    /// Root mean square, in its own units.
    double absolute = 0;
    /// As a share of the size that its terms have for a smooth solution of the expected magnitude.
    double relative = 0;
  };

  /// Its features are the inputs, and its targets the outputs.
  Model model;
  /// The root mean square over all the equations, on fresh points, with the weights as they are saved.
  double residual;
  /// The largest of the equations' and the conditions'.
  double relative_residual;
  /// Whether that is below 0.001.
  bool converged;
  std::vector<Residual> residuals;
  std::map<std::string, double> unknowns;
  int iterations;
  double seconds;
  std::string network;
  bool stopped;
  /// A self-contained HTML page, if `PdeOptions::report` asked for one.
  std::string report;
  /// Such as "cpu" or "cuda:0".
  std::string device;
};

/// Throws `DataError` for a mistake in the problem. The same problem, options and device give a
/// bit-identical model, on any number of threads.
PdeResult solve_pde(const PdeProblem& problem, const PdeOptions& options = {});

}  // namespace sprintnn
