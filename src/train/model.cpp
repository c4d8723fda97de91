#include "sprintnn/model.hpp"

#include <nlohmann/json.hpp>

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
  if (task() == Task::classify) description["classes"] = fitted_->targets.classes;
  if (!fitted_->targets.quantiles.empty()) description["quantiles"] = fitted_->targets.quantiles;
  if (fitted_->targets.threshold) description["threshold"] = *fitted_->targets.threshold;
  if (fitted_->targets.interval) description["interval"] = *fitted_->targets.interval;
  return description.dump();
}

}  // namespace sprintnn
