#include <array>

#include "bindings.hpp"

namespace sprintnn::python {
namespace {

/// The library's messages name the command's flags.
std::string with_parameter_names(std::string message) {
  using Renaming = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Renaming, 19> kRenamings{{{"--batch", "batch_size"},
                                                 {"--bins", "bins"},
                                                 {"--categorical", "the category dtype"},
                                                 {"--class-weight", "class_weight"},
                                                 {"--device cpu", "device='cpu'"},
                                                 {"--device", "device"},
                                                 {"--dropout", "dropout"},
                                                 {"--epochs", "max_iter"},
                                                 {"--hidden", "hidden_layer_sizes"},
                                                 {"--activation", "activation"},
                                                 {"--lr", "learning_rate_init"},
                                                 {"--members", "members"},
                                                 {"--momentum", "momentum (or beta_1)"},
                                                 {"--network", "network"},
                                                 {"--precision", "precision"},
                                                 {"--time", "seconds"},
                                                 {"--trials", "trials"},
                                                 {"--validation", "validation_fraction"},
                                                 {"--weight-decay", "weight_decay"}}};
  for (const auto& [flag, name] : kRenamings) {
    for (std::size_t at = 0; (at = message.find(flag, at)) != std::string::npos;)
      message.replace(at, flag.size(), name);
  }
  return message;
}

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
  for (std::string& note : notes) note = with_parameter_names(std::move(note));
  return notes;
}

}  // namespace
}  // namespace sprintnn::python

NB_MODULE(_core, module) {
  using namespace sprintnn::python;
  nb::register_exception_translator(translate_error);
  module.attr("version") = SPRINTNN_VERSION;
  nb::class_<sprintnn::Dataset>(module, "Dataset").def_prop_ro("notes", notes_of);
  bind_model(module);
  bind_data(module);
  bind_gpu_tensor(module);
  bind_training(module);
  bind_matrices(module);
}
