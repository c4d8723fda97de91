// What several commands share.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "model/metrics.hpp"
#include "sprintnn/dataset.hpp"

namespace sprintnn::cli {

using Json = nlohmann::ordered_json;

struct OutputStyle {
  bool json = false;
  bool quiet = false;
};

Flag threads_flag(int& threads);
void add_execution_flags(Command& command, Execution& execution);
void add_style_flags(Command& command, OutputStyle& style);
/// How a text file is written.
void add_text_flags(Command& command, TextOptions& text);
/// Which columns play which part, and the flags for text.
void add_load_flags(Command& command, LoadOptions& load);

/// Prints what the reader left out or guessed, on stderr.
void print_notes(const Dataset& data, const OutputStyle& style);

/// Adds the figures that are set.
void add_metrics(Json& object, const Metrics& metrics);

void print_json(const Json& object);

/// Throws unless `output` can be written, and is none of the files that the command reads.
void check_output(const std::filesystem::path& output, std::initializer_list<std::filesystem::path> inputs);
/// The same for each that is not empty, and they must differ.
void check_outputs(std::initializer_list<std::filesystem::path> outputs,
                   std::initializer_list<std::filesystem::path> inputs);

/// For a model that was saved under the extension of a format that it is not in, such as .pt.
void warn_of_misleading_name(const std::filesystem::path& model);

}  // namespace sprintnn::cli
