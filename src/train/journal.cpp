#include "train/journal.hpp"

#include <utility>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/names.hpp"
#include "train/fingerprints.hpp"

namespace sprintnn {
namespace {

constexpr const char* kDataKey = "sprintnn_data";
constexpr const char* kSettingsKey = "sprintnn_settings";
/// Absent from a run that began in format 1.
constexpr const char* kEffortKey = "sprintnn_effort";
constexpr const char* kRulesKey = "sprintnn_rules";

}  // namespace

TrainingRules rules_to_follow(const TrainOptions& options) {
  const bool began_in_format_1 = options.resume && is_first_rank() &&
                                 std::filesystem::exists(options.checkpoint) &&
                                 !read_safetensors(options.checkpoint).metadata.contains(kRulesKey);
  return on_any_rank(joined_ranks(), began_in_format_1) ? TrainingRules::format_1 : TrainingRules::current;
}

Effort effort_to_follow(const TrainOptions& options) {
  std::string stored;
  if (options.resume && is_first_rank() && std::filesystem::exists(options.checkpoint))
    stored = read_safetensors(options.checkpoint).metadata[kEffortKey];
  for (const Effort effort : {Effort::quick, Effort::thorough}) {
    if (on_any_rank(joined_ranks(), stored == name_of(effort))) return effort;
  }
  return Effort::automatic;
}

Journal::Journal(const TrainingData& data, const TrainOptions& options, JobList jobs, BestModel best)
    : data_(data),
      options_(options),
      jobs_(std::move(jobs)),
      best_(std::move(best)),
      writes_(!options.checkpoint.empty() && is_first_rank()) {
  Ranks* const ranks = joined_ranks();
  if (options.checkpoint.empty() && ranks == nullptr) return;
  data_fingerprint_ = data_fingerprint(data);
  settings_fingerprint_ = settings_fingerprint(data, jobs_);
  if (ranks != nullptr) check_ranks(*ranks);
  if (writes_) check_writable(options.checkpoint);
  if (writes_ && options.resume) resume();
  if (ranks != nullptr) exchange(*ranks);
}

void Journal::check_ranks(Ranks& ranks) const {
  require_same_on_ranks(ranks, data_fingerprint_, "data", "give every rank the same file");
  require_same_on_ranks(ranks, settings_fingerprint_, "options", "give every rank the same command");
}

void Journal::resume() {
  const std::string name = options_.checkpoint.string();
  if (!std::filesystem::exists(options_.checkpoint)) {
    if (options_.on_note)
      options_.on_note(fmt::format("There is no {} yet, so training starts from the beginning", name));
    return;
  }
  const Safetensors file = read_safetensors(options_.checkpoint);
  if (!file.metadata.contains(kDataKey) || !file.metadata.contains(kSettingsKey))
    fail<DataError>("{}: it is a model, not a checkpoint; name the file that --checkpoint wrote", name);
  const auto require_same = [&](const char* key, const std::string& own, const char* what) {
    if (file.metadata.at(key) != own)
      fail<DataError>("{}: the checkpoint is of other {}; repeat its command, or name another checkpoint",
                      name, what);
  };
  require_same(kDataKey, data_fingerprint_, "data");
  require_same(kSettingsKey, settings_fingerprint_, "settings");
  states_ = restore_states(file, jobs_, data_, name);
  Index steps = 0;
  for (const auto& [id, state] : states_) {
    unshared_.push_back(id);
    steps += state.steps_done;
  }
  if (options_.on_note) options_.on_note(fmt::format("Resuming from {}, after {} steps", name, steps));
}

std::optional<MemberState> Journal::find(int id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = states_.find(id);
  return found == states_.end() ? std::nullopt : std::optional(found->second);
}

bool Journal::is_due(double seconds, bool epoch_ended) const {
  const std::scoped_lock lock(mutex_);
  const std::optional<double> interval = pace_.interval();
  return writes_ && (interval ? seconds >= *interval : epoch_ended);
}

void Journal::record(int id, MemberState state) {
  const std::scoped_lock lock(mutex_);
  states_[id] = std::move(state);
  unshared_.push_back(id);
  unsaved_ = true;
  if (!writes_) return;
  pace_.note_size(stored_bytes(states_));
  if (since_save_.seconds() >= pace_.interval().value_or(0)) save();
}

void Journal::end_round(bool stopped) {
  pace_.note_size(stored_bytes(states_));
  if (stopped || pace_.affords_another(since_start_.seconds())) save();
  warn_of_failed_save();
}

void Journal::warn_of_failed_save() {
  std::unique_lock lock(mutex_);
  if (save_failure_.empty() || std::exchange(warned_, true) || !options_.on_note) return;
  const std::string warning =
      fmt::format("Warning: training goes on without a new checkpoint. {}", save_failure_);
  lock.unlock();
  options_.on_note(warning);
}

void Journal::exchange(Ranks& ranks) {
  MemberStates own;
  for (const int id : std::exchange(unshared_, {})) own[id] = states_.at(id);
  Safetensors message;
  store_states(own, message);
  for (std::string& bytes : ranks.gather(encode_safetensors(message))) {
    const std::string source = "another rank's message";
    for (auto& [id, state] :
         restore_states(decode_safetensors(std::move(bytes), source), jobs_, data_, source)) {
      states_[id] = std::move(state);
      unsaved_ = true;
    }
  }
}

void Journal::save() {
  if (!writes_ || !std::exchange(unsaved_, false)) return;
  const Stopwatch stopwatch;
  Safetensors file = model_contents(best_(states_));
  file.metadata[kDataKey] = data_fingerprint_;
  file.metadata[kSettingsKey] = settings_fingerprint_;
  if (data_.rules != TrainingRules::format_1) file.metadata[kRulesKey] = "2";
  if (data_.blends) file.metadata[kEffortKey] = name_of(options_.effort);
  store_states(states_, file);
  try {
    write_file(options_.checkpoint, encode_safetensors(file));
  } catch (const FileError& error) {
    save_failure_ = error.what();
    unsaved_ = true;
  }
  pace_.note_save(stopwatch.seconds());
  since_save_ = {};
}

}  // namespace sprintnn
