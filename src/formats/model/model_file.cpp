#include "formats/model/model_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/json.hpp"
#include "expr/loss_function.hpp"
#include "formats/model/reading_json.hpp"
#include "formats/model/safetensors.hpp"
#include "net/network_json.hpp"

namespace sprintnn {
namespace {

using nlohmann::json;

constexpr int kFormat = 2;
constexpr const char* kMetadataKey = "sprintnn";
constexpr std::array<std::string_view, 5> kLinkNames{"identity", "softmax", "sigmoid", "log-softmax", "exp"};
constexpr std::array<std::string_view, 7> kShapeNames{"linear", "soft-clip", "ramp",    "equals",
                                                      "sine",   "missing",   "quantile"};

struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void require(bool condition, const char* problem) {
  if (!condition) throw Malformed(problem);
}

template <class Enum, std::size_t kCount>
Enum named(const std::array<std::string_view, kCount>& names, const json& name, const char* problem) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  require(found != names.end(), problem);
  return static_cast<Enum>(found - names.begin());
}

/// A model of one network keeps the plain names that other programs expect.
std::string tensor_name(std::size_t member, std::size_t members, const std::string& name) {
  return members == 1 ? name : fmt::format("members.{}.{}", member, name);
}

json describe_inputs(const FittedModel& model) {
  const auto& [header, roles, types, offsets, reading] = model.schema;
  const InputMap& map = model.input_map;
  json inputs{{"columns", header.columns},  {"names", header.names},    {"image", header.image},
              {"features", roles.features}, {"targets", roles.targets}, {"shift", map.shift},
              {"scale", map.scale},         {"source", map.source},     {"shape", json::array()},
              {"types", json::array()}};
  if (!offsets.empty()) inputs["offsets"] = offsets;
  for (const InputShape shape : map.shape)
    inputs["shape"].push_back(kShapeNames.at(static_cast<std::size_t>(shape)));
  for (const auto& entry : map.ramps) {
    json& own = inputs["ramps"].emplace_back(json::array());
    for (const auto& [shift, scale, height] : entry.second) {
      if (height != 0) own.push_back({shift, scale, height});
    }
  }
  for (std::size_t feature = 0; feature < types.size(); ++feature) {
    const auto& [kind, categories] = types[feature];
    if (kind != ColumnKind::number)
      inputs["types"].push_back({{"feature", feature}, {"kind", name_of(kind)}, {"categories", categories}});
  }
  return inputs;
}

std::vector<double> parse_offsets(const json& object, std::size_t count) {
  auto offsets = object.value("offsets", std::vector<double>());
  require((offsets.empty() || offsets.size() == count) && all_finite(offsets),
          "the offsets do not fit the columns");
  return offsets;
}

Schema parse_schema(const json& inputs) {
  Schema schema{{inputs.at("columns"), inputs.at("names"), inputs.at("image")},
                {inputs.at("features"), inputs.at("targets")},
                std::vector<ColumnType>(inputs.at("features").size())};
  const Header& header = schema.header;
  const ColumnRoles& roles = schema.roles;
  const auto exists = [&](int column) { return column >= 0 && column < header.columns; };
  require(header.names.empty() || std::ssize(header.names) == header.columns,
          "the names do not fit the columns");
  const auto is_target = [&](int column) { return std::ranges::count(roles.targets, column) > 0; };
  require(!roles.features.empty() && std::ranges::all_of(roles.features, exists) &&
              std::ranges::all_of(roles.targets, exists) && std::ranges::none_of(roles.features, is_target) &&
              std::set(roles.targets.begin(), roles.targets.end()).size() == roles.targets.size() &&
              std::ranges::adjacent_find(roles.features, std::greater_equal()) == roles.features.end(),
          "a column number is wrong");
  for (const json& type : inputs.at("types")) {
    const std::size_t feature = type.at("feature");
    require(feature < schema.types.size(), "a type belongs to no feature");
    schema.types[feature] = {named<ColumnKind>(kColumnKindNames, type.at("kind"), "a type is unknown"),
                             type.at("categories")};
    require(schema.types[feature].kind != ColumnKind::text, "a type is unknown");
  }
  schema.offsets = parse_offsets(inputs, schema.types.size());
  return schema;
}

void parse_ramps(const json& all, InputMap& map) {
  require(std::ssize(all) == std::ranges::count(map.shape, InputShape::quantile),
          "the ramps do not fit the inputs");
  for (int input = 0; input < std::ssize(map.shape); ++input) {
    if (map.shape[input] != InputShape::quantile) continue;
    const auto own = all.at(map.ramps.size()).get<std::vector<std::array<float, 3>>>();
    std::array<Ramp, kQuantileRamps>& ramps = map.ramps[input];
    require(own.size() <= ramps.size(), "an input has too many ramps");
    for (std::size_t i = 0; i < own.size(); ++i) {
      require(all_finite(own[i]), "a ramp is not finite");
      ramps[i] = {own[i][0], own[i][1], own[i][2]};
    }
  }
}

InputMap parse_input_map(const json& inputs, int features) {
  InputMap map{inputs.at("shift"), inputs.at("scale"), inputs.at("source")};
  for (const json& shape : inputs.at("shape"))
    map.shape.push_back(named<InputShape>(kShapeNames, shape, "an input's shape is unknown"));
  if (!map.source.empty()) map.columns = features;
  require(map.scale.size() == map.shift.size() && map.shape.size() == map.source.size() &&
              map.inputs() == (map.is_plain() ? features : std::ssize(map.source)) &&
              std::ranges::all_of(map.source, [&](int source) { return source >= 0 && source < features; }) &&
              all_finite(map.shift) && all_finite(map.scale),
          "the encoding does not fit the features");
  parse_ramps(inputs.value("ramps", json::array()), map);
  return map;
}

json describe_pictures(const PictureFormat& format) {
  json pictures{{"black", format.black}, {"white", format.white}};
  if (format.backdrop)
    pictures["backdrop"] = {{"white", format.backdrop->white}, {"fill", format.backdrop->fill}};
  if (format.channels_last) pictures["channels_last"] = *format.channels_last;
  return pictures;
}

PictureFormat parse_pictures(const json& pictures, const FittedModel& model) {
  PictureFormat format{model.members.front().network.picture(), pictures.at("black"), pictures.at("white")};
  if (pictures.contains("backdrop"))
    format.backdrop = {pictures["backdrop"].at("white"), pictures["backdrop"].at("fill")};
  if (pictures.contains("channels_last")) format.channels_last = pictures["channels_last"].get<bool>();
  const float fill = format.backdrop.value_or(Backdrop()).fill;
  require(format.shape.size() == std::ssize(model.schema.types) && fill > 0 && fill <= 1,
          "the pictures' format is wrong");
  return format;
}

FieldFormat parse_field_format(const json& field, const FittedModel& model) {
  FieldFormat format{field.at("sides"), field.at("black"), field.at("white")};
  double cells = 1;
  for (const Index side : format.sides) cells *= static_cast<double>(std::max<Index>(side, 0));
  require(std::ssize(format.sides) == model.input_map.inputs() && format.sides.size() > 1 &&
              model.input_map.is_plain() && cells >= 1 && cells <= kMostRows && format.black < format.white,
          "the field's format is wrong");
  return format;
}

json describe_outputs(const TargetEncoding& targets) {
  json spreads = json::array();
  for (const Spread& spread : targets.spreads)
    spreads.push_back({{"mean", spread.mean}, {"deviation", spread.deviation}});
  json outputs{{"names", targets.names},
               {"link", kLinkNames.at(static_cast<std::size_t>(targets.link))},
               {"classes", targets.classes},
               {"spreads", spreads}};
  if (!targets.offsets.empty()) outputs["offsets"] = targets.offsets;
  if (!targets.answers.empty()) outputs["answers"] = targets.answers;
  if (targets.power) outputs["power"] = *targets.power;
  if (!targets.quantiles.empty()) outputs["quantiles"] = targets.quantiles;
  for (const auto& [rows, predictions, sizes, quantiles] : targets.errors)
    outputs["errors"].push_back(
        {{"rows", rows}, {"predictions", predictions}, {"sizes", sizes}, {"quantiles", quantiles}});
  if (targets.threshold) outputs["threshold"] = *targets.threshold;
  if (targets.interval) outputs["interval"] = *targets.interval;
  if (targets.groups.size > 0)
    outputs["groups"] = {{"size", targets.groups.size}, {"stride", targets.groups.stride}};
  return outputs;
}

void parse_power_and_quantiles(const json& outputs, TargetEncoding& targets) {
  require(targets.link != Link::exp || (targets.classes.empty() && !outputs.contains("offsets")),
          "the link does not fit the targets");
  if (outputs.contains("power")) {
    targets.power = outputs["power"].get<double>();
    require(targets.link == Link::exp && targets.power >= 1 && targets.power <= 2, "the power is wrong");
  }
  if (!outputs.contains("quantiles")) return;
  require(targets.classes.empty() && !targets.power &&
              (targets.link == Link::identity || targets.link == Link::exp),
          "the quantiles do not fit the link");
  TrainOptions stored;
  stored.loss = Loss::quantile;
  outputs["quantiles"].get_to(stored.quantiles);
  targets.set_quantiles(loss_with_arguments(stored).arguments);
}

ErrorProfile parse_error_profile(const json& errors) {
  ErrorProfile profile{errors.at("rows"), errors.at("predictions"), errors.at("sizes"),
                       errors.at("quantiles")};
  const auto& [rows, predictions, sizes, quantiles] = profile;
  require(rows > 1 && !sizes.empty() && sizes.size() == predictions.size() && quantiles.size() > 1 &&
              all_finite(predictions) && all_finite(sizes) && all_finite(quantiles) &&
              std::ranges::min(sizes) > 0 &&
              std::ranges::adjacent_find(predictions, std::greater_equal()) == predictions.end(),
          "the held-out errors are wrong");
  return profile;
}

void parse_decisions(const json& outputs, TargetEncoding& targets) {
  for (const json& errors : outputs.value("errors", json::array()))
    targets.errors.push_back(parse_error_profile(errors));
  require(targets.errors.empty() || targets.errors.size() == targets.names.size(),
          "the held-out errors do not fit the targets");
  if (outputs.contains("threshold")) targets.set_threshold(outputs["threshold"]);
  if (outputs.contains("interval")) targets.set_interval(outputs["interval"]);
}

TargetEncoding parse_outputs(const json& outputs) {
  TargetEncoding targets{outputs.at("names"),
                         named<Link>(kLinkNames, outputs.at("link"), "the link is unknown"),
                         outputs.at("classes"),
                         {}};
  for (const json& spread : outputs.at("spreads"))
    targets.spreads.push_back({spread.at("mean"), spread.at("deviation")});
  parse_power_and_quantiles(outputs, targets);
  targets.answers = outputs.value("answers", std::vector<std::string>());
  require(targets.answers.empty() || (targets.answers.size() == 2 * targets.names.size() &&
                                      targets.classes.empty() && targets.link == Link::sigmoid),
          "the answers do not fit the targets");
  require(targets.classes.empty() ? targets.spreads.size() == targets.columns().size()
                                  : targets.classes.size() > 1 && targets.names.size() == 1,
          "the targets are inconsistent");
  targets.offsets = parse_offsets(outputs, targets.classes.empty() ? targets.spreads.size() : 0);
  if (outputs.contains("groups")) {
    const auto [size, stride] =
        targets.groups = {outputs["groups"].at("size"), outputs["groups"].at("stride")};
    require(size > 0 && stride > 0 && targets.outputs() % (Index{size} * stride) == 0 &&
                (targets.link == Link::softmax || targets.link == Link::log_softmax),
            "the softmax's groups do not fit the outputs");
  }
  parse_decisions(outputs, targets);
  return targets;
}

void parse_members(const json& networks, const Safetensors& file, FittedModel& model) {
  const InputMap& map = model.input_map;
  for (const json& description : networks) {
    Member member{network_from_json(description), {}};
    const Network& network = member.network;
    const auto has_source = [&](const Embedding& embedding) { return embedding.source < map.columns; };
    require(network.inputs() == network.embedded_inputs() + map.inputs() &&
                std::ranges::all_of(network.embeddings(), has_source) &&
                network.outputs() == model.targets.outputs(),
            "the network does not fit the features or the targets");
    for (const Parameter& block : network.parameters()) {
      const auto found = file.tensors.find(tensor_name(model.members.size(), networks.size(), block.name));
      require(found != file.tensors.end() && found->second.shape == block.shape,
              "a tensor is missing or has the wrong shape");
      std::ranges::copy(found->second.values, std::back_inserter(member.parameters));
    }
    require(all_finite(member.parameters), "a weight is not finite");
    model.members.push_back(std::move(member));
  }
  require(!model.members.empty(), "it has no network");
}

FittedModel parse_model(const Safetensors& file, const std::filesystem::path& path) {
  require(file.metadata.contains(kMetadataKey), "it has no description");
  const json description = parse_json(file.metadata.at(kMetadataKey));
  if (const int format = description.at("format"); format < 1 || format > kFormat) {
    fail<DataError>("{}: it is in model format {}, and this version reads up to {}; update sprintnn",
                    path.string(), format, kFormat);
  }
  FittedModel model;
  model.schema = parse_schema(description.at("inputs"));
  model.input_map = parse_input_map(description.at("inputs"), static_cast<int>(model.schema.types.size()));
  model.targets = parse_outputs(description.at("outputs"));
  if (description.contains("reading"))
    model.schema.reading =
        reading_from_json(description["reading"], model.schema.types.size(), model.targets.names.size());
  parse_members(description.at("networks"), file, model);
  if (description.contains("pictures")) model.pictures = parse_pictures(description["pictures"], model);
  if (description.contains("field")) model.field = parse_field_format(description["field"], model);
  return model;
}

}  // namespace

Safetensors model_contents(const FittedModel& model) {
  json description{
      {"format", kFormat}, {"inputs", describe_inputs(model)}, {"outputs", describe_outputs(model.targets)}};
  if (model.schema.reading) description["reading"] = reading_to_json(*model.schema.reading);
  if (model.pictures) description["pictures"] = describe_pictures(*model.pictures);
  if (const std::optional<FieldFormat>& field = model.field)
    description["field"] = {{"sides", field->sides}, {"black", field->black}, {"white", field->white}};
  Safetensors file;
  for (std::size_t index = 0; index < model.members.size(); ++index) {
    const auto& [network, parameters] = model.members[index];
    description["networks"].push_back(network_to_json(network));
    for (const Parameter& block : network.parameters()) {
      const auto first = parameters.begin() + block.offset;
      file.tensors[tensor_name(index, model.members.size(), block.name)] = {block.shape,
                                                                            {first, first + block.count}};
    }
  }
  file.metadata[kMetadataKey] = description.dump();
  return file;
}

void write_model(const std::filesystem::path& path, const FittedModel& model) {
  write_file(path, encode_safetensors(model_contents(model)));
}

FittedModel read_model(const std::filesystem::path& path) {
  return model_from_contents(read_safetensors(path), path);
}

FittedModel model_from_contents(const Safetensors& file, const std::filesystem::path& path) {
  std::string problem;
  try {
    return parse_model(file, path);
  } catch (const json::exception& error) {
    problem = error.what();
  } catch (const Malformed& error) {
    problem = error.what();
  } catch (const OptionError& error) {
    problem = error.what();
  } catch (const std::out_of_range& error) {
    problem = error.what();
  }
  fail<DataError>("{}: the model is malformed ({}); train it again", path.string(), problem);
}

}  // namespace sprintnn
