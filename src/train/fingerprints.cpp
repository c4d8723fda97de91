#include "train/fingerprints.hpp"

#include <nlohmann/json.hpp>

#include "core/checksum.hpp"
#include "core/names.hpp"
#include "net/network_json.hpp"
#include "train/solver_options.hpp"

namespace sprintnn {
namespace {

template <class Values>
std::string checksum_of(const Values& values) {
  return checksum({reinterpret_cast<const char*>(std::data(values)), std::span(values).size_bytes()});
}

}  // namespace

std::string data_fingerprint(const TrainingData& data) {
  const Samples samples = data.samples();
  return checksum(checksum_of(samples.floats) + checksum_of(samples.bytes) + checksum_of(samples.classes) +
                  checksum_of(samples.targets) + checksum_of(data.table.weights));
}

std::string settings_fingerprint(const TrainingData& data, const JobList& jobs) {
  const InputMap& inputs = data.inputs.map;
  std::string text = checksum_of(inputs.source) + checksum_of(inputs.shape) + checksum_of(inputs.shift) +
                     checksum_of(data.weights);
  // The first release had no such option, and its checkpoints must still match.
  if (data.metric != Metric::automatic) text += name_of(data.metric);
  for (int id = 0; id < jobs.size; ++id) {
    const MemberJob job = jobs.at(id);
    const OptimizerSchedule& schedule = job.schedule;
    const RowSplit& rows = job.rows;
    const nlohmann::json settings{network_to_json(job.network),
                                  job.training.loss.text(),
                                  job.training.label_smoothing,
                                  job.training.batch,
                                  job.training.shift,
                                  name_of(schedule.optimizer),
                                  name_of(schedule.shape),
                                  schedule.peak_rate,
                                  schedule.momentum,
                                  schedule.weight_decay,
                                  schedule.steps,
                                  schedule.seed,
                                  job.shuffle,
                                  rows.training.first,
                                  rows.training.count,
                                  rows.held_out.first,
                                  rows.held_out.count,
                                  rows.chooses_epoch};
    text += checksum(settings.dump()) + solver_fingerprint(schedule);
    if (!job.first_weights.empty()) text += checksum_of(job.first_weights);
  }
  return checksum(text);
}

}  // namespace sprintnn
