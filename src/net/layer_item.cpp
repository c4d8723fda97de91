#include "net/layer_item.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

/// The fields of each type, in the order in which a line gives them.
const std::vector<std::string>& fields_of(const std::string& type) {
  static const std::map<std::string, std::vector<std::string>> fields{
      {"input", {"shape"}},
      {"conv", {"channels", "kernel", "stride", "padding", "dilation", "activation", "dropout"}},
      {"maxpool", {"kernel", "stride", "padding", "activation", "dropout"}},
      {"avgpool", {"kernel", "stride", "padding", "count_padding", "activation", "dropout"}},
      {"globalpool", {"activation", "dropout"}},
      {"globalmaxpool", {"activation", "dropout"}},
      {"flatten", {}},
      {"dense", {"units", "activation", "dropout", "normalize", "residual"}},
      {"dropout", {"share"}},
      {"layernorm", {}},
      {"periodic", {"waves", "sigma"}},
      {"hashgrid", {"levels", "features", "log2", "base", "growth", "blend"}},
      {"fourier", {"waves", "sigma"}},
      {"sine", {"omega"}},
      {"residual", {"layers"}},
      {"skip", {"layers"}}};
  if (const auto found = fields.find(type); found != fields.end()) return found->second;
  if (names_activation(type)) return fields.at("flatten");
  std::vector<std::string_view> types;
  types.reserve(fields.size());
  for (const auto& entry : fields) {
    if (!names_activation(entry.first)) types.push_back(entry.first);
  }
  fail<OptionError>("there is no such layer; use {}, or an activation: {}", fmt::join(types, ", "),
                    fmt::join(kNames<Activation>, ", "));
}

Item parse_field(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  Item numbers = Item::array();
  for (const std::string_view part : split_at(text, 'x')) {
    const std::optional<double> number = parse_number(part);
    if (!number) return text;
    numbers.push_back(*number);
  }
  return numbers.size() == 1 ? numbers[0] : numbers;
}

/// Pads so that there are extent / stride outputs, rounded up. If the padding is odd, more of it goes after.
void pad_to_same(Slide& slide, int extent) {
  if (slide.stride < 1) return;
  const Index span = Index{slide.size - 1} * slide.dilation + 1;
  const Index total =
      std::clamp<Index>((ceil_div(extent, slide.stride) - 1) * slide.stride + span - extent, 0, kMostUnits);
  slide.pad_before = static_cast<int>(total / 2);
  slide.pad_after = static_cast<int>(total - total / 2);
}

Window read_window(const Item& item, bool pooling, const MapShape& maps) {
  const Item& size = needed_field(item, "kernel");
  const std::vector<int> kernel = whole_numbers(size, "kernel", 2);
  const std::vector<int> stride = item.contains("stride") ? whole_numbers(item["stride"], "stride", 2)
                                  : pooling               ? kernel
                                                          : std::vector{1, 1};
  const std::vector<int> dilation =
      item.contains("dilation") ? whole_numbers(item["dilation"], "dilation", 2) : std::vector{1, 1};
  Window window{{kernel[0], stride[0], dilation[0]},
                {kernel[1], stride[1], dilation[1]},
                item.value("count_padding", false)};
  if (!item.contains("padding") || item["padding"] == "valid") return window;
  if (item["padding"] == "same") {
    pad_to_same(window.y, maps.height);
    pad_to_same(window.x, maps.width);
    return window;
  }
  const std::vector<int> padding = whole_numbers(item["padding"], "padding", 4);
  std::tie(window.y.pad_before, window.x.pad_before, window.y.pad_after, window.x.pad_after) =
      std::tuple(padding[0], padding[1], padding[2], padding[3]);
  return window;
}

std::string normal_type(std::string type) {
  std::ranges::replace(type, '_', '-');
  return type;
}

/// A block may hold an expression, and is none itself.
bool is_expression(std::string_view text) {
  return expr::mentions(text, "z") && !text.starts_with("residual") && !text.starts_with("skip");
}

/// Such as "residual(dense:8,relu)".
Item parse_block(std::string_view text) {
  const std::size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')') ||
      std::ranges::count(text, '(') != std::ranges::count(text, ')'))
    fail<OptionError>(
        "its parentheses do not match; write blocks as in residual(dense:64,relu),skip(dense:8)");
  return {{"type", trim(text.substr(0, open))},
          {"layers", split_items(text.substr(open + 1, text.size() - open - 2))}};
}

Item parse_layer_item(std::string_view text) {
  if (is_expression(text)) return {{"type", text}};
  if (text.find_first_of("()") != std::string_view::npos) return parse_block(text);
  const std::vector<std::string_view> parts = split_at(text, ':');
  const std::string type = normal_type(std::string(parts[0]));
  if (names_activation(type) && type != "sine") return {{"type", text}};
  const std::vector<std::string>& fields = fields_of(type);
  Item item{{"type", type}};
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const std::size_t equals = parts[i].find('=');
    if (equals == std::string_view::npos && i > fields.size())
      fail<OptionError>("it takes at most {} values", fields.size());
    std::string field =
        equals == std::string_view::npos ? fields[i - 1] : std::string(parts[i].substr(0, equals));
    if (field == "pad") field = "padding";
    if (item.contains(field)) fail<OptionError>("its {} is given twice", in_quotes(field));
    item[field] = parse_field(parts[i].substr(equals + 1));
  }
  return item;
}

Item window_item(const char* type, const Window& window) {
  const auto& [y, x, counts_padding] = window;
  return {{"type", type},
          {"kernel", {y.size, x.size}},
          {"stride", {y.stride, x.stride}},
          {"padding", {y.pad_before, x.pad_before, y.pad_after, x.pad_after}}};
}

}  // namespace

Item split_items(std::string_view line) {
  Item items = Item::array();
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    depth += line[at] == '(' ? 1 : line[at] == ')' ? -1 : 0;
    if (line[at] != ',' || depth > 0) continue;
    items.push_back(trim(line.substr(start, at - start)));
    start = at + 1;
  }
  if (const std::string_view last = trim(line.substr(start)); !last.empty()) items.push_back(last);
  return items;
}

Item checked_item(const Item& given) {
  Item item = given.is_string() ? parse_layer_item(trim(given.get_ref<const std::string&>())) : given;
  if (!item.is_object() || !item.contains("type")) fail<OptionError>("it needs a \"type\"");
  item["type"] = normal_type(item["type"]);
  const std::string type = item["type"];
  const std::vector<std::string>& fields = fields_of(type);
  for (const auto& field : item.items()) {
    if (field.key() != "type" && std::ranges::count(fields, field.key()) == 0)
      fail<OptionError>("it has no {}; it takes {}", in_quotes(field.key()),
                        fields.empty() ? "nothing" : fmt::format("{}", fmt::join(fields, ", ")));
  }
  return item;
}

bool names_activation(std::string_view type) {
  return is_expression(type) || std::ranges::count(kNames<Activation>, split_at(type, ':').front()) > 0;
}

int whole_number(const Item& value, std::string_view field) {
  const double number = value.is_number() ? value.get<double>() : -1;
  if (!(number >= 0 && number <= kMostUnits && number == std::floor(number))) {
    fail<OptionError>("its {} must be a whole number up to {}, not {}", field, kMostUnits,
                      value.is_primitive()
                          ? in_quotes(value.is_string() ? value.get<std::string>() : value.dump())
                          : "a list");
  }
  return static_cast<int>(number);
}

const Item& needed_field(const Item& item, const char* field) {
  if (!item.contains(field))
    fail<OptionError>("it needs its {}, as in conv:16:3, maxpool:2 or dense:64", field);
  return item[field];
}

std::vector<int> whole_numbers(const Item& value, std::string_view field, std::size_t count) {
  if (value.is_array() && (value.empty() || count % value.size() != 0))
    fail<OptionError>("its {} cannot have {} numbers", field, value.size());
  std::vector<int> numbers(count);
  for (std::size_t i = 0; i < count; ++i)
    numbers[i] = whole_number(value.is_array() ? value[i % value.size()] : value, field);
  return numbers;
}

NodeOp layer_of(const Item& item, const Shape& operand) {
  const std::string type = item.at("type");
  if (type == "dense") return node::Dense{whole_number(needed_field(item, "units"), "units")};
  const MapShape& maps = operand.maps;
  if (type == "conv")
    return node::Convolution{whole_number(needed_field(item, "channels"), "channels"),
                             read_window(item, false, maps)};
  return node::Pool{type.ends_with("maxpool"), type.starts_with("global")
                                                   ? Window{{maps.height}, {maps.width}}
                                                   : read_window(item, true, maps)};
}

Item item_of(const node::Dense& dense) { return {{"type", "dense"}, {"units", dense.units}}; }

Item item_of(const node::Convolution& convolution) {
  const Window& window = convolution.window;
  Item item = window_item("conv", window);
  item.update({{"channels", convolution.channels}, {"dilation", {window.y.dilation, window.x.dilation}}});
  return item;
}

Item item_of(const node::Pool& pool) {
  Item item = window_item(pool.maximum ? "maxpool" : "avgpool", pool.window);
  if (!pool.maximum) item["count_padding"] = pool.window.counts_padding;
  return item;
}

}  // namespace sprintnn
