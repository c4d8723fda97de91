#pragma once

#include <string>

#include "model/fitted_model.hpp"

namespace sprintnn::c {

/// Lines of a comment that say what each feature, code and output stands for. They are the only place in the
/// file for text from the data, and no such text can end the comment.
std::string legend(const FittedModel& model);

}  // namespace sprintnn::c
