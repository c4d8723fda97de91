#include "cli/common.hpp"

#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"

namespace sprintnn::cli {

void add_execution_flags(Command& command, Execution& execution) {
  command.flags.insert(
      command.flags.end(),
      {option("--device", "DEVICE", "auto (by the job's size; the default), cpu, cuda, cuda:N or reference",
              execution.device),
       option("--precision", "NAME", "auto (bf16 to train on a GPU, else fp32), fp32 or bf16",
              execution.precision),
       option("--threads", "N", "CPU threads (default: all)", execution.threads),
       option("--schedule", "NAME", "auto (the default), sequential, graph, tiles or fused",
              execution.schedule)});
}

void add_style_flags(Command& command, OutputStyle& style) {
  command.flags.insert(command.flags.end(),
                       {toggle("--json", "Print the result as one JSON object", style.json),
                        toggle("-q,--quiet", "Print no progress or notes", style.quiet)});
}

void add_metrics(Json& object, const Metrics& metrics) {
  object["rows"] = metrics.rows;
  if (metrics.accuracy) object["accuracy"] = *metrics.accuracy;
  if (metrics.log_loss) object["log_loss"] = *metrics.log_loss;
  if (metrics.rmse) object["rmse"] = *metrics.rmse;
  if (metrics.r2) object["r2"] = *metrics.r2;
}

std::string format_metrics(const Metrics& metrics) {
  if (metrics.accuracy)
    return fmt::format("accuracy {:.2f}%, log loss {:.4f}", 100 * *metrics.accuracy,
                       metrics.log_loss.value_or(0));
  return fmt::format("RMSE {:.6g}, R² {:.4f}", metrics.rmse.value_or(0), metrics.r2.value_or(0));
}

void print_json(const Json& object) {
  fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void check_output(const std::filesystem::path& output, std::initializer_list<std::filesystem::path> inputs) {
  for (const std::filesystem::path& input : inputs) {
    std::error_code ignored;
    if (std::filesystem::equivalent(output, input, ignored)) {
      fail<OptionError>("{}: the output would overwrite this input; choose another name", output.string());
    }
  }
  check_writable(output);
}

}  // namespace sprintnn::cli
