// Lines such as "+1 3:0.5 7:-2": a label, then the features that are not 0.
#pragma once

#include "data/request.hpp"
#include "formats/table/text_stream.hpp"

namespace sprintnn {

bool looks_like_libsvm(TextStream& text);

/// The features are named by their indices, and the label, which comes last, "label".
Table read_libsvm(TextStream& text, const TableRequest& request);

}  // namespace sprintnn
