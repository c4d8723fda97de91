#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "io/safetensors.hpp"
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

void run(const InspectArguments& arguments) {
  const Json description = Json::parse(looks_like_safetensors(arguments.file)
                                           ? Model::load(arguments.file).describe()
                                           : Dataset::load(arguments.file, arguments.load).describe());
  if (arguments.style.json) {
    print_json(description);
    return;
  }
  for (const auto& [key, value] : description.items()) {
    std::string label = key;
    std::ranges::replace(label, '_', ' ');
    if (!value.empty()) fmt::print("{:<15}{}\n", label, as_text(value));
  }
}

}  // namespace

Command inspect_command() {
  const auto arguments = std::make_shared<InspectArguments>();
  Command command{
      .name = "inspect",
      .summary = "Describe a model, or show how a data file is understood",
      .examples = "  sprintnn inspect model.safetensors\n  sprintnn inspect flowers.csv --target species",
      .flags = {required(option("FILE", "FILE", "A model or a data file", arguments->file)),
                option("--target", "COLUMN", "As for train", arguments->load.target),
                option("--labels", "FILE", "As for train", arguments->load.labels),
                option("--weight", "COLUMN", "As for train", arguments->load.weight)},
      .run = [arguments] { run(*arguments); }};
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
