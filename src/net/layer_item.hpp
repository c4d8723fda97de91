// One item of a network's description, as a JSON object, and the fields in it. Each function throws
// `OptionError` with what is wrong.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "net/nodes.hpp"

namespace sprintnn {

using Item = nlohmann::json;

/// A list of the texts between the commas that lie outside parentheses.
Item split_items(std::string_view line);

/// Takes an object, or a text such as "conv:16:3:pad=same", which stands for {"type": "conv", "channels": 16,
/// "kernel": 3, "padding": "same"}. Gives an object of a known type with none but that type's fields. An
/// activation's type includes its arguments.
Item checked_item(const Item& given);

bool names_activation(std::string_view type);

const Item& needed_field(const Item& item, const char* field);
int whole_number(const Item& value, std::string_view field);
/// `count` numbers from that many, or from fewer that repeat: one for all, or one for each axis.
std::vector<int> whole_numbers(const Item& value, std::string_view field, std::size_t count);

/// The node for a dense, convolution or pooling item that reads `operand`.
NodeOp layer_of(const Item& item, const Shape& operand);
/// The reverse, with every field spelt out.
Item item_of(const node::Dense& dense);
Item item_of(const node::Convolution& convolution);
Item item_of(const node::Pool& pool);

}  // namespace sprintnn
