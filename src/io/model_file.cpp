#include "io/model_file.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "io/network_spec.hpp"
#include "io/safetensors.hpp"

namespace sprintnn {
namespace {

using nlohmann::json;

constexpr int kFormat = 1;
constexpr const char* kMetadataKey = "sprintnn";
constexpr std::array<std::string_view, 3> kLinkNames{"identity", "softmax", "sigmoid"};

struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void require(bool condition, const char* problem) {
  if (!condition) throw Malformed(problem);
}

json describe_inputs(const FittedModel& model) {
  const auto& [header, roles, types] = model.schema;
  return {{"columns", header.columns},   {"names", header.names},    {"image", header.image},
          {"features", roles.features},  {"targets", roles.targets}, {"shift", model.scaling.shift},
          {"scale", model.scaling.scale}};
}

void parse_inputs(const json& inputs, FittedModel& model) {
  model.schema = {{inputs.at("columns"), inputs.at("names"), inputs.at("image")},
                  {inputs.at("features"), inputs.at("targets")}, std::vector<ColumnType>(inputs.at("features").size())};
  model.scaling = {inputs.at("shift"), inputs.at("scale")};
  const Header& header = model.schema.header;
  const ColumnRoles& roles = model.schema.roles;
  const auto exists = [&](int column) { return column >= 0 && column < header.columns; };
  require(header.names.empty() || std::ssize(header.names) == header.columns,
          "the names do not fit the columns");
  require(std::ranges::all_of(roles.features, exists) && std::ranges::all_of(roles.targets, exists) &&
              std::ranges::adjacent_find(roles.features, std::greater_equal()) == roles.features.end(),
          "a column number is wrong");
  require(model.scaling.shift.size() == roles.features.size() &&
              model.scaling.scale.size() == roles.features.size(),
          "the scaling does not fit the features");
}

json describe_outputs(const TargetEncoding& targets) {
  json spreads = json::array();
  for (const Spread& spread : targets.spreads)
    spreads.push_back({{"mean", spread.mean}, {"deviation", spread.deviation}});
  return {{"names", targets.names},
          {"link", kLinkNames.at(static_cast<std::size_t>(targets.link))},
          {"classes", targets.classes},
          {"spreads", spreads}};
}

TargetEncoding parse_outputs(const json& outputs) {
  const auto* const link = std::ranges::find(kLinkNames, outputs.at("link").get<std::string>());
  require(link != kLinkNames.end(), "the link is unknown");
  TargetEncoding targets{
      outputs.at("names"), static_cast<Link>(link - kLinkNames.begin()), outputs.at("classes"), {}};
  for (const json& spread : outputs.at("spreads"))
    targets.spreads.push_back({spread.at("mean"), spread.at("deviation")});
  require(targets.classes.empty() ? targets.spreads.size() == targets.names.size()
                                  : targets.classes.size() > 1 && targets.names.size() == 1,
          "the targets are inconsistent");
  return targets;
}

void parse_network(const json& description, const Safetensors& file, FittedModel& model) {
  model.network = network_from_json(description);
  require(
      model.network.inputs == model.scaling.inputs() && model.network.outputs() == model.targets.outputs(),
      "the network does not fit the features or the targets");
  for (const ParameterBlock& block : parameter_blocks(model.network)) {
    const auto found = file.tensors.find(block.name);
    require(found != file.tensors.end() && found->second.shape == block.shape,
            "a tensor is missing or has the wrong shape");
    std::ranges::copy(found->second.values, std::back_inserter(model.parameters));
  }
  require(std::ranges::all_of(model.parameters, [](float value) { return std::isfinite(value); }),
          "a weight is not finite");
}

FittedModel parse_model(const Safetensors& file, const std::filesystem::path& path) {
  require(file.metadata.contains(kMetadataKey), "it has no description");
  const json description = json::parse(file.metadata.at(kMetadataKey));
  if (const int format = description.at("format"); format != kFormat) {
    fail<DataError>("{}: it is in model format {}, and this version reads {}; update sprintnn", path.string(),
                    format, kFormat);
  }
  FittedModel model;
  parse_inputs(description.at("inputs"), model);
  model.targets = parse_outputs(description.at("outputs"));
  parse_network(description.at("network"), file, model);
  return model;
}

}  // namespace

void write_model(const std::filesystem::path& path, const FittedModel& model) {
  const json description{{"format", kFormat},
                         {"inputs", describe_inputs(model)},
                         {"network", network_to_json(model.network)},
                         {"outputs", describe_outputs(model.targets)}};
  Safetensors file{.metadata = {{kMetadataKey, description.dump()}}, .tensors = {}};
  for (const ParameterBlock& block : parameter_blocks(model.network)) {
    const auto first = model.parameters.begin() + block.first;
    file.tensors[block.name] = {block.shape, {first, first + block.count}};
  }
  write_file(path, encode_safetensors(file));
}

FittedModel read_model(const std::filesystem::path& path) {
  const Safetensors file = read_safetensors(path);
  std::string problem;
  try {
    return parse_model(file, path);
  } catch (const json::exception& error) {
    problem = error.what();
  } catch (const Malformed& error) {
    problem = error.what();
  } catch (const OptionError& error) {
    problem = error.what();
  }
  fail<DataError>("{}: the model is malformed ({}); train it again", path.string(), problem);
}

}  // namespace sprintnn
