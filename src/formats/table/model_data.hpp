// Reads data for a model that exists.
#pragma once

#include <filesystem>
#include <functional>

#include "data/request.hpp"
#include "model/fitted_model.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn {

/// The model must outlive the request.
TableRequest request_for(const FittedModel& model, const ReadOptions& options);

/// Arranges a table that was read for the model as the model needs it, and adds the notes on its gaps and
/// labels.
Dataset dataset_for(const FittedModel& model, Table table, const ReadOptions& options);

/// As `Model::read`. `poll` is called now and then, and may throw.
Dataset read_for(const FittedModel& model, const std::filesystem::path& path, const ReadOptions& options,
                 const std::function<void()>& poll);

}  // namespace sprintnn
