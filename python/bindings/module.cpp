#include <array>

#include "bindings.hpp"
#include "core/atomic_file.hpp"
#include "core/option_names.hpp"
#include "core/stopwatch.hpp"

namespace sprintnn::python {

std::filesystem::path report_path(const nb::dict& options) {
  std::filesystem::path path;
  read_option(options, "report", path);
  if (!path.empty()) check_writable(path);
  return path;
}

std::function<void()> signal_check() {
  // Taking the GIL may mean a wait of some milliseconds for another thread.
  constexpr double kSecondsBetweenChecks = 0.05;
  return [since_check = std::make_shared<Stopwatch>()] {
    if (since_check->seconds() < kSecondsBetweenChecks) return;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    *since_check = Stopwatch();
  };
}

std::string with_parameter_names(std::string_view message) {
  constexpr auto kRenamings = std::to_array<Renaming>(
      {{"the row or list it under --missing", "the row"},
       {"with the column under --categorical or --drop", "without the column, or with the category dtype"},
       {"--activation", "activation"},
       {"--batch", "batch_size"},
       {"--bins", "bins"},
       {"--categorical", "the category dtype"},
       {"--class-weight", "class_weight"},
       {"--dates dmy", "dates='dmy'"},
       {"--dates mdy", "dates='mdy'"},
       {"--dates", "dates"},
       {"--decimal comma", "decimal='comma'"},
       {"--decimal point", "decimal='point'"},
       {"--decimal", "decimal"},
       {"--device cpu", "device='cpu'"},
       {"--device", "device"},
       {"--dropout", "dropout"},
       {"--effort", "effort"},
       {"--encoding", "encoding="},
       {"--epochs", "max_iter"},
       {"--epsilon", "epsilon"},
       {"--gaps error", "Model.predict(gaps='error')"},
       {"--gaps fill", "gaps='fill'"},
       {"--header no", "header=False"},
       {"--header yes", "header=True"},
       {"--hidden", "hidden_layer_sizes"},
       {"--input-dropout", "input_dropout"},
       {"--iterations", "iterations"},
       {"--loss huber", "loss='huber'"},
       {"--loss poisson", "loss='poisson'"},
       {"--loss squared", "loss='squared_error'"},
       {"--loss tweedie", "loss='tweedie'"},
       {"--loss", "loss"},
       {"--lr-power", "power_t"},
       {"--lr-schedule invscaling", "learning_rate='invscaling'"},
       {"--lr-schedule", "learning_rate"},
       {"--lr", "learning_rate_init"},
       {"--max-evaluations", "max_fun"},
       {"--members", "members"},
       {"--metric", "the metric"},
       {"--missing", "missing="},
       {"--momentum", "momentum (or beta_1)"},
       {"--network", "network"},
       {"--optimizer lbfgs", "solver='lbfgs'"},
       {"--optimizer", "solver"},
       {"--patience", "n_iter_no_change"},
       {"--periodic", "periodic"},
       {"--precision", "precision"},
       {"--second-decay", "beta_2"},
       {"--separator", "separator="},
       {"--sigma", "sigma"},
       {"--size", "size"},
       {"--split-by-group", "groups="},
       {"--split-by-time", "times="},
       {"--steps", "steps"},
       {"--target-transform", "target_transform"},
       {"--time", "seconds"},
       {"--tolerance", "tol"},
       {"--trials", "trials"},
       {"--validation 0", "early_stopping=False"},
       {"--validation", "validation_fraction"},
       {"--valid", "X_val"},
       {"--weight-decay", "weight_decay"}});
  return renamed(message, kRenamings);
}

namespace {

void raise_as(const char* type, const std::exception& error) {
  // Formatting replaces bytes that are not UTF-8, as a path may hold.
  PyErr_Format(nb::module_::import_("sprintnn._errors").attr(type).ptr(), "%s",
               with_parameter_names(error.what()).c_str());
}

void translate_error(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const SingularMatrixError& error) {
    raise_as("SingularMatrixError", error);
  } catch (const DataError& error) {
    raise_as("DataError", error);
  } catch (const OptionError& error) {
    raise_as("OptionError", error);
  } catch (const FileError& error) {
    raise_as("FileError", error);
  } catch (const DeviceError& error) {
    raise_as("DeviceError", error);
  } catch (const DivergenceError& error) {
    raise_as("DivergenceError", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

std::vector<std::string> notes_of(const Dataset& data) {
  std::vector<std::string> notes = data.notes();
  for (std::string& note : notes) note = with_parameter_names(note);
  return notes;
}

}  // namespace
}  // namespace sprintnn::python

NB_MODULE(_core, module) {
  using namespace sprintnn::python;
  // PyTorch's compiler keeps the modules that it has traced until after the interpreter has ended.
  nb::set_leak_warnings(false);
  sprintnn::keep_flags_in_messages();
  nb::register_exception_translator(translate_error);
  module.attr("version") = SPRINTNN_VERSION;
  nb::class_<sprintnn::Dataset>(module, "Dataset").def_prop_ro("notes", notes_of);
  bind_model(module);
  bind_coefficients(module);
  bind_data(module);
  bind_field(module);
  bind_pde(module);
  bind_gpu_tensor(module);
  bind_layer(module);
  bind_trainer(module);
  bind_training(module);
  bind_matrices(module);
}
