#include "cli/common.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "core/atomic_file.hpp"
#include "core/text.hpp"

namespace sprintnn::cli {
namespace {

template <class Choice>
Flag either(std::string names, const std::string& no, const std::string& yes, std::string help,
            Choice& target) {
  return {std::move(names), no + "|" + yes, std::move(help), [=, &target](const std::string& text) {
            if (text != no && text != yes) fail<OptionError>("{} is not {} or {}", in_quotes(text), no, yes);
            target = text == yes;
          }};
}

char parse_separator(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() != 1 || text.find_first_of("\"\r\n") == 0)
    fail<OptionError>("{} is not tab, space, or one character other than a quote", in_quotes(text));
  return text.front();
}

}  // namespace

void add_layout_flags(Command& command, TextOptions& text) {
  command.add(
      {{"--separator", "CHARACTER",
        "Between cells: one character, tab or space (default: found from the file)",
        [&text](const std::string& value) { text.separator = parse_separator(value); }},
       either("--header", "no", "yes", "Whether the first row names the columns", text.header),
       either("--decimal", "point", "comma", "The decimal mark, where 1,234 leaves it in doubt",
              text.decimal_comma),
       option("--encoding", "NAME",
              "The text's encoding, such as GBK or Shift_JIS (default: Unicode, or else Windows-1252)",
              text.encoding)});
}

void add_text_flags(Command& command, TextOptions& text) {
  add_layout_flags(command, text);
  command.add(
      {either("--dates", "mdy", "dmy", "The order, where 01/02/2024 leaves it in doubt", text.day_first),
       {"--missing", "WORDS",
        "Cells that mean a missing value, besides blank, NA, ? and the like. A model remembers them",
        [&text](const std::string& words) {
          parse_into(words, text.missing);
          // An empty list still replaces a model's words.
          if (text.missing.empty()) text.missing = {""};
        }}});
}

void add_read_flags(Command& command, ReadOptions& read) {
  command.add(
      {either("--gaps", "fill", "error",
              "What to do with a missing value in a feature that had none in training (default: fill)",
              read.refuse_gaps)});
  add_text_flags(command, read.text);
}

void add_load_flags(Command& command, LoadOptions& load) {
  command.add(
      {option("--target", "COLUMN",
              "A name, a number from 1, first or last (the default); several with commas", load.target),
       option("--labels", "FILE", "Take the targets from this file instead", load.labels),
       option("--weight", "COLUMN", "A column of per-row weights", load.weight),
       option("--drop", "COLUMNS", "Leave these out", load.drop),
       option("--categorical", "COLUMNS", "Treat these as categories, even if they look like numbers",
              load.categorical)});
  add_text_flags(command, load.text);
}

void print_note(const std::string& note, const OutputStyle& style) {
  if (!style.quiet || note.starts_with("Warning: ")) print_err("{}\n", note);
}

void print_notes(const Dataset& data, const OutputStyle& style) {
  for (const std::string& note : data.notes()) print_note(note, style);
}

Flag threads_flag(int& threads) { return option("--threads", "N", "CPU threads (default: all)", threads); }

void add_execution_flags(Command& command, Execution& execution) {
  command.add(
      {option("--device", "DEVICE", "auto (by the job's size; the default), cpu, cuda, cuda:N or reference",
              execution.device),
       option("--precision", "NAME", "auto (bf16 to train on a GPU, else fp32), fp32 or bf16",
              execution.precision),
       threads_flag(execution.threads),
       option("--schedule", "NAME", "auto (the default), sequential, graph, tiles or fused",
              execution.schedule)});
}

void add_style_flags(Command& command, OutputStyle& style) {
  command.add({toggle("--json", "Print the result as one JSON object", style.json),
               toggle("-q,--quiet", "Print no progress or notes, only warnings", style.quiet)});
}

void add_metrics(Json& object, const Metrics& metrics) {
  object["rows"] = metrics.rows;
  for (const auto& [name, value] : named_figures(metrics)) object[name] = value;
  for (const auto& [name, value] : named_figures(metrics.baseline)) object["baseline"][name] = value;
  if (metrics.unseen_rows > 0)
    object.update({{"unseen_labels", metrics.unseen_labels}, {"unseen_rows", metrics.unseen_rows}});
}

void print_json(const Json& object) {
  print_out("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void check_not_input(const std::filesystem::path& output,
                     std::initializer_list<std::filesystem::path> inputs) {
  for (const std::filesystem::path& input : inputs) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(output, ignored) &&
        std::filesystem::equivalent(output, input == "-" ? "/dev/stdin" : input, ignored)) {
      fail<OptionError>("{}: the output would overwrite this input; choose another name", output.string());
    }
  }
}

void check_output(const std::filesystem::path& output, std::initializer_list<std::filesystem::path> inputs) {
  check_not_input(output, inputs);
  check_writable(output);
}

void save_model(const Model& model, const std::filesystem::path& path, std::string_view report,
                const std::filesystem::path& report_path) {
  model.save(path);
  if (!report.empty()) write_file(report_path, report);
  if (!is_one_of(path.extension().string(), {"", ".safetensors", ".onnx", ".c", ".h", ".cu"})) {
    print_err(
        "Warning: {} is a safetensors file, despite its name; only a name that ends in .onnx, .c, .h or .cu "
        "gives another format\n",
        path.string());
  }
}

void check_outputs(std::initializer_list<std::filesystem::path> outputs,
                   std::initializer_list<std::filesystem::path> inputs) {
  std::set<std::filesystem::path> taken;
  for (const std::filesystem::path& output : outputs) {
    if (output.empty()) continue;
    check_output(output, inputs);
    if (!taken.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(output))).second)
      fail<OptionError>("{}: one output would overwrite another; give each its own name", output.string());
  }
}

}  // namespace sprintnn::cli
