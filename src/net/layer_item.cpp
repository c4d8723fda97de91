#include "net/layer_item.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

using Item = nlohmann::json;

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
      {"layernorm", {}}};
  if (const auto found = fields.find(type); found != fields.end()) return found->second;
  if (std::ranges::count(kNames<Activation>, type) > 0) return fields.at("flatten");
  std::vector<std::string_view> types;
  types.reserve(fields.size());
  for (const auto& entry : fields) types.push_back(entry.first);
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

/// `count` numbers from that many, or from fewer that repeat: one for all, or one for each axis.
std::vector<int> whole_numbers(const Item& value, std::string_view field, std::size_t count) {
  if (value.is_array() && (value.empty() || count % value.size() != 0))
    fail<OptionError>("its {} cannot have {} numbers", field, value.size());
  std::vector<int> numbers(count);
  for (std::size_t i = 0; i < count; ++i)
    numbers[i] = whole_number(value.is_array() ? value[i % value.size()] : value, field);
  return numbers;
}

/// As much as leaves extent / stride outputs, rounded up; an odd one goes after.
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

/// "conv:16:3:pad=same" as {"type": "conv", "channels": 16, "kernel": 3, "padding": "same"}.
Item parse_layer_item(std::string_view text) {
  const std::vector<std::string_view> parts = split_at(text, ':');
  const std::string type = normal_type(std::string(parts[0]));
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

}  // namespace

Item layer_to_item(const Layer& layer) {
  Item item{{"activation", name_of(layer.activation)}, {"dropout", layer.dropout}};
  if (layer.is_dense()) {
    item.update({{"type", "dense"},
                 {"units", layer.units},
                 {"normalize", layer.normalize},
                 {"residual", layer.residual}});
    return item;
  }
  const auto& [y, x, counts_padding] = layer.window;
  item["type"] = layer.has_weights() ? "conv" : layer.kind == LayerKind::max_pool ? "maxpool" : "avgpool";
  item["kernel"] = {y.size, x.size};
  item["stride"] = {y.stride, x.stride};
  item["padding"] = {y.pad_before, x.pad_before, y.pad_after, x.pad_after};
  if (layer.has_weights()) item.update({{"channels", layer.units}, {"dilation", {y.dilation, x.dilation}}});
  if (layer.kind == LayerKind::average_pool) item["count_padding"] = counts_padding;
  return item;
}

void LayerAppender::add(const Item& item) {
  if (item.is_string()) return add(parse_layer_item(item.get<std::string>()));
  if (!item.is_object() || !item.contains("type")) fail<OptionError>("it needs a \"type\"");
  const std::string type = normal_type(item["type"]);
  const std::vector<std::string>& fields = fields_of(type);
  for (const auto& field : item.items()) {
    if (field.key() != "type" && std::ranges::count(fields, field.key()) == 0)
      fail<OptionError>("it has no {}; it takes {}", in_quotes(field.key()),
                        fields.empty() ? "nothing" : fmt::format("{}", fmt::join(fields, ", ")));
  }
  if (type == "input") return set_picture(item);
  if (type == "flatten") return;  // A dense layer flattens what it is given.
  if (type == "layernorm") {
    normalize_next_ = true;
  } else if (type == "dropout") {
    Layer layer = previous_layer();
    if (layer.dropout > 0) fail<OptionError>("the layer before has dropout already");
    layer.dropout = needed_field(item, "share");
    network_.layers.pop_back();
    network_.append(layer);
  } else if (std::ranges::count(kNames<Activation>, type) > 0) {
    Layer& layer = previous_layer();
    if (layer.activation != Activation::identity || layer.dropout > 0)
      fail<OptionError>("a layer takes one activation, before its dropout");
    layer.activation = from_name<Activation>(type);
  } else {
    add_layer(item, type);
  }
}

void LayerAppender::finish() const {
  if (normalize_next_) fail<OptionError>("a dense layer must follow layernorm");
}

void LayerAppender::set_picture(const Item& item) {
  if (!network_.layers.empty()) fail<OptionError>("it must come first");
  const Item& shape = item.contains("shape") ? item["shape"] : item;
  if (!shape.is_array() || shape.size() < 2 || shape.size() > 3)
    fail<OptionError>("give channels, height and width, as in input:3x32x32");
  const std::vector<int> sides = whole_numbers(shape, "shape", shape.size());
  const MapShape picture{sides.size() == 3 ? sides[0] : 1, sides[sides.size() - 2], sides.back()};
  if (picture.positions() > kMostUnits || picture.size() != network_.inputs || !network_.embeddings.empty())
    fail<OptionError>("a row of the data has {} values, which do not make {}", network_.inputs,
                      picture.text());
  network_.picture = picture;
}

void LayerAppender::add_layer(const Item& item, const std::string& type) {
  Layer layer{.activation = from_name<Activation>(item.value("activation", "identity")),
              .dropout = item.value("dropout", 0.0F),
              .normalize = std::exchange(normalize_next_, false) || item.value("normalize", false),
              .residual = item.value("residual", false)};
  if (type == "dense") {
    layer.units = whole_number(needed_field(item, "units"), "units");
    return network_.append(layer);
  }
  // Rows of a square number of values are taken for grey pictures.
  const int side = static_cast<int>(std::lround(std::sqrt(network_.inputs)));
  if (network_.layers.empty() && network_.picture.empty() && network_.embeddings.empty() &&
      side * side == network_.inputs)
    network_.picture = {1, side, side};
  const MapShape maps = network_.shape(network_.depth() - 1).gives;
  layer.kind = type == "conv"              ? LayerKind::convolution
               : type.ends_with("maxpool") ? LayerKind::max_pool
                                           : LayerKind::average_pool;
  if (type == "conv") layer.units = whole_number(needed_field(item, "channels"), "channels");
  layer.window = type.starts_with("global") ? Window{{maps.height}, {maps.width}}
                                            : read_window(item, type != "conv", maps);
  network_.append(layer);
}

Layer& LayerAppender::previous_layer() {
  if (network_.layers.empty() || normalize_next_) fail<OptionError>("it must follow a layer");
  return network_.layers.back();
}

}  // namespace sprintnn
