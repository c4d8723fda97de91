// What several commands share.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "model/metrics_text.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn::cli {

using Json = nlohmann::ordered_json;

struct OutputStyle {
  bool json = false;
  bool quiet = false;
};

Flag threads_flag(int& threads);
void add_execution_flags(Command& command, Execution& execution);
void add_style_flags(Command& command, OutputStyle& style);
/// How a text file is written: what a matrix needs, and all that a table does.
void add_layout_flags(Command& command, TextOptions& text);
void add_text_flags(Command& command, TextOptions& text);
/// How a model's data is read.
void add_read_flags(Command& command, ReadOptions& read);
/// Which columns play which part, and the flags for text.
void add_load_flags(Command& command, LoadOptions& load);

/// Prints what was left out or guessed, on stderr. A quiet style prints only warnings.
void print_note(const std::string& note, const OutputStyle& style);
void print_notes(const Dataset& data, const OutputStyle& style);

/// Adds the figures that are set.
void add_metrics(Json& object, const Metrics& metrics);

void print_json(const Json& object);

/// Throws if `output` is one of the files that the command reads.
void check_not_input(const std::filesystem::path& output,
                     std::initializer_list<std::filesystem::path> inputs);
/// Also if it cannot be written.
void check_output(const std::filesystem::path& output, std::initializer_list<std::filesystem::path> inputs);
/// The same for each that is not empty, and they must differ.
void check_outputs(std::initializer_list<std::filesystem::path> outputs,
                   std::initializer_list<std::filesystem::path> inputs);

/// It warns of the extension of a format that the model is not in, such as .pt. A report that is empty is not
/// written.
void save_model(const Model& model, const std::filesystem::path& path, std::string_view report = {},
                const std::filesystem::path& report_path = {});

}  // namespace sprintnn::cli
