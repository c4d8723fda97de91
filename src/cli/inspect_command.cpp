#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "formats/html/text_table.hpp"
#include "formats/model/safetensors.hpp"
#include "formats/onnx/onnx_file.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn::cli {
namespace {

struct InspectArguments {
  std::filesystem::path file;
  LoadOptions load;
  OutputStyle style;
};

/// A list's items with commas, and an object's values with spaces.
std::string as_text(const Json& value) {
  constexpr std::size_t kMostItems = 30;
  if (value.is_string()) return value;
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_primitive()) return value.dump();
  std::vector<std::string> items;
  for (auto item = value.begin(); item != value.end() && items.size() < kMostItems; ++item)
    items.push_back(as_text(*item));
  if (value.size() > kMostItems) items.push_back(fmt::format("and {} more", value.size() - kMostItems));
  return fmt::format("{}", fmt::join(items, value.is_array() ? ", " : " "));
}

void print_columns(const Json& columns) {
  constexpr std::size_t kMostColumns = 200;
  report::TextTable rows{{"#", "name", "role", "kind", "missing", "values"}};
  for (const Json& column : columns) {
    if (rows.size() > kMostColumns) break;
    rows.push_back({std::to_string(rows.size()), printable(column["name"].get<std::string>()), column["role"],
                    column["kind"], column["missing"] == 0 ? "" : column["missing"].dump(),
                    column["values"]});
  }
  print_out("\n{}", report::columns_of_text(rows));
  if (columns.size() > kMostColumns)
    print_out("and {} more, which --json lists\n", columns.size() - kMostColumns);
}

void run(const InspectArguments& arguments) {
  const Json description = Json::parse(has_onnx_name(arguments.file) || looks_like_safetensors(arguments.file)
                                           ? Model::load(arguments.file).describe()
                                           : Dataset::load(arguments.file, arguments.load).describe());
  if (arguments.style.json) {
    print_json(description);
    return;
  }
  for (const auto& [key, value] : description.items()) {
    if (key == "columns" || key == "notes" || (key == "feature_names" && description.contains("columns")))
      continue;
    std::string label = key;
    std::ranges::replace(label, '_', ' ');
    if (!value.empty()) print_out("{:<15}{}\n", label, as_text(value));
  }
  if (description.contains("columns")) print_columns(description["columns"]);
  for (const std::string note : description.value("notes", Json::array())) print_out("{}\n", note);
}

}  // namespace

Command inspect_command() {
  const auto arguments = std::make_shared<InspectArguments>();
  Command command{
      .name = "inspect",
      .summary = "Describe a model, or show how a data file is understood",
      .examples = "  sprintnn inspect model.safetensors\n  sprintnn inspect flowers.csv --target species",
      .flags = {required(option("FILE", "FILE", "A model or a data file", arguments->file))},
      .run = [arguments] { run(*arguments); }};
  add_load_flags(command, arguments->load);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
