#include "sprintnn/model.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/names.hpp"
#include "core/text.hpp"
#include "formats/any_model.hpp"
#include "model/internals.hpp"
#include "net/description.hpp"

namespace sprintnn {

Model::Model(std::shared_ptr<const FittedModel> fitted) : fitted_(std::move(fitted)) {}

Model Model::load(const std::filesystem::path& path) { return Internals::model(read_any_model(path)); }

void Model::save(const std::filesystem::path& path) const { write_any_model(path, *fitted_); }

std::size_t Model::members() const { return fitted_->members.size(); }

Task Model::task() const { return fitted_->targets.task(); }

const std::vector<std::string>& Model::targets() const { return fitted_->targets.names; }

const std::vector<std::string>& Model::classes() const { return fitted_->targets.classes; }

std::map<std::string, WeightArray> Model::weights() const {
  std::map<std::string, WeightArray> weights;
  for (auto& [name, tensor] : model_contents(*fitted_).tensors)
    weights[name] = {{tensor.shape.begin(), tensor.shape.end()}, std::move(tensor.values)};
  return weights;
}

Model Model::with_weights(const std::map<std::string, WeightArray>& weights) const {
  Safetensors contents = model_contents(*fitted_);
  for (const auto& [name, given] : weights) {
    const auto found = contents.tensors.find(name);
    if (found == contents.tensors.end())
      fail<DataError>("the model has no tensor {}; use the names that its weights have", in_quotes(name));
    StoredTensor& tensor = found->second;
    if (given.shape != std::vector<std::size_t>(tensor.shape.begin(), tensor.shape.end())) {
      fail<DataError>("{} must have the shape ({}), not ({})", in_quotes(name), fmt::join(tensor.shape, ", "),
                      fmt::join(given.shape, ", "));
    }
    if (given.values.size() != tensor.values.size())
      fail<DataError>("{} must have {} values, not {}", in_quotes(name), tensor.values.size(),
                      given.values.size());
    if (!all_finite(given.values))
      fail<DataError>("{} has a value that is not finite in float32", in_quotes(name));
    tensor.values = given.values;
  }
  FittedModel changed = model_from_contents(contents, "the new weights");
  changed.targets.forget_errors();
  return Internals::model(std::move(changed));
}

std::string Model::describe() const {
  using nlohmann::ordered_json;
  const Network& first = fitted_->members.front().network;
  std::size_t parameters = 0;
  for (const Member& member : fitted_->members) parameters += member.parameters.size();
  ordered_json description{{"kind", "model"},
                           {"task", name_of(task())},
                           {"features", fitted_->schema.types.size()},
                           {"feature_names", fitted_->schema.header.names_of(fitted_->schema.roles.features)},
                           {"inputs", first.inputs()},
                           {"members", members()},
                           {"layers", describe_layers(first)},
                           {"parameters", parameters},
                           {"targets", targets()}};
  if (!first.picture().empty()) description["picture"] = first.picture().text();
  if (fitted_->field) description["size"] = fmt::format("{}", fmt::join(fitted_->field->sides, "x"));
  if (task() == Task::classify) description["classes"] = fitted_->targets.classes;
  if (!fitted_->targets.quantiles.empty()) description["quantiles"] = fitted_->targets.quantiles;
  if (fitted_->targets.threshold) description["threshold"] = *fitted_->targets.threshold;
  if (fitted_->targets.interval) description["interval"] = *fitted_->targets.interval;
  return description.dump();
}

}  // namespace sprintnn
