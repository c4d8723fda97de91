#include "train/member_states.hpp"

#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/json.hpp"
#include "core/names.hpp"

namespace sprintnn {
namespace {

constexpr const char* kStatesKey = "sprintnn_states";
constexpr std::array<const char*, kStateParts> kPartNames{"weights", "first_moments", "second_moments"};

std::string state_tensor(int id, std::string_view part) { return fmt::format("states.{}.{}", id, part); }

nlohmann::json record_to_json(const EpochRecord& record) {
  return {record.epoch, record.loss, record.error ? nlohmann::json(*record.error) : nlohmann::json()};
}

/// JSON holds what is not finite as null.
double number_or_nan(const nlohmann::json& value) {
  return value.is_null() ? std::nan("") : value.get<double>();
}

EpochRecord record_from_json(const nlohmann::json& record) {
  return {record.at(0), number_or_nan(record.at(1)),
          record.at(2).is_null() ? std::nullopt : std::optional<double>(record.at(2))};
}

MemberState restore_state(const Safetensors& file, const nlohmann::json& entry, const MemberJob& job,
                          Index columns) {
  const auto tensor = [&](std::string_view part, Index size, bool needed) {
    const auto found = file.tensors.find(state_tensor(job.id, part));
    if (found == file.tensors.end() ? needed : std::ssize(found->second.values) != size)
      throw std::out_of_range(fmt::format("{} is missing or of the wrong size", state_tensor(job.id, part)));
    return found == file.tensors.end() ? std::vector<float>() : found->second.values;
  };
  MemberState state{.steps_done = entry.at("steps"), .epoch_loss = number_or_nan(entry.at("epoch_loss"))};
  if (state.steps_done < 0 || state.steps_done > job.schedule.steps)
    throw std::out_of_range("a position is wrong");
  const bool finished = state.is_finished(job);
  for (int part = 0; part < kStateParts; ++part)
    state.engine[part] = tensor(kPartNames[part], job.network.parameter_count(), !finished);
  if (entry.contains("lowest"))
    state.lowest = {number_or_nan(entry["lowest"].at(0)), number_or_nan(entry["lowest"].at(1))};
  if (entry.contains("stall"))
    state.stall = {entry["stall"].at(0), entry["stall"].at(1), entry["stall"].at(2)};
  MemberResult& result = state.result;
  result.parameters = tensor("kept", job.network.parameter_count(), finished);
  result.kept = record_from_json(entry.at("kept"));
  for (const nlohmann::json& record : entry.at("history")) result.history.push_back(record_from_json(record));
  if (finished && result.history.empty()) throw std::out_of_range("a member has no epochs");
  result.schedule = from_name<Schedule>(entry.at("schedule").get<std::string>());
  const RowOrder& held_out = job.rows.held_out;
  result.held_out.values = tensor("held_out", held_out.count * columns, finished && held_out.count > 0);
  for (Index i = 0; i < held_out.count && !result.held_out.values.empty(); ++i)
    result.held_out.rows.push_back(held_out[i]);
  return state;
}

}  // namespace

void store_states(const MemberStates& states, Safetensors& file) {
  nlohmann::json entries = nlohmann::json::array();
  for (const auto& [id, state] : states) {
    const MemberResult& result = state.result;
    nlohmann::json entry{{"id", id},
                         {"steps", state.steps_done},
                         {"epoch_loss", state.epoch_loss},
                         {"kept", record_to_json(result.kept)},
                         {"history", nlohmann::json::array()},
                         {"schedule", name_of(result.schedule)}};
    for (const EpochRecord& record : result.history) entry["history"].push_back(record_to_json(record));
    if (state.lowest) entry["lowest"] = {state.lowest->mean, state.lowest->noise};
    if (state.stall) entry["stall"] = {state.stall->lowest, state.stall->epochs, state.stall->rate};
    entries.push_back(std::move(entry));
    const auto add = [&, own = id](std::string_view part, const std::vector<float>& values) {
      if (!values.empty()) file.tensors[state_tensor(own, part)] = {{std::ssize(values)}, values};
    };
    for (int part = 0; part < kStateParts; ++part) add(kPartNames[part], state.engine[part]);
    add("kept", result.parameters);
    add("held_out", result.held_out.values);
  }
  file.metadata[kStatesKey] = entries.dump();
}

std::size_t stored_bytes(const MemberStates& states) {
  std::size_t values = 0;
  for (const auto& [id, state] : states) {
    for (const std::vector<float>& part : state.engine) values += part.size();
    values += state.result.parameters.size() + state.result.held_out.values.size();
  }
  return values * sizeof(float);
}

MemberStates restore_states(const Safetensors& file, const JobList& jobs, const TrainingData& data,
                            const std::string& source) {
  std::string problem;
  try {
    MemberStates states;
    for (const nlohmann::json& entry : parse_json(file.metadata.at(kStatesKey))) {
      const int id = entry.at("id");
      if (id < 0 || id >= jobs.size) throw std::out_of_range("a member is unknown");
      states[id] = restore_state(file, entry, jobs.at(id), std::ssize(data.targets.columns()));
    }
    return states;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    problem = error.what();
  }
  fail<DataError>("{}: the training's state is malformed ({}); start again without --resume", source,
                  problem);
}

}  // namespace sprintnn
