// What several commands share.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/command.hpp"

namespace sprintnn::cli {

using Json = nlohmann::ordered_json;

struct OutputStyle {
  bool json = false;
  bool quiet = false;
};

void add_execution_flags(Command& command, Execution& execution);
void add_style_flags(Command& command, OutputStyle& style);

/// Adds the figures that are set.
void add_metrics(Json& object, const Metrics& metrics);
/// Such as "accuracy 98.12%, log loss 0.0671".
std::string format_metrics(const Metrics& metrics);

void print_json(const Json& object);

/// Throws unless `output` can be written, and is none of the files that the command reads.
void check_output(const std::filesystem::path& output, std::initializer_list<std::filesystem::path> inputs);

}  // namespace sprintnn::cli
