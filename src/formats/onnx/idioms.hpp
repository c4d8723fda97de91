#pragma once

#include <onnx_schema.pb.h>

#include <set>
#include <string>

namespace sprintnn::onnx {

/// Turns the last node of each idiom that exporters spell out into one operator of the domain "sprintnn", and
/// then empties every node that no output needs. Nodes keep their places, which messages name.
void simplify(proto::GraphProto& graph);

/// The results that leave a simplified graph with nothing but Identity or Cast after them.
std::set<std::string> last_values(const proto::GraphProto& graph);

}  // namespace sprintnn::onnx
