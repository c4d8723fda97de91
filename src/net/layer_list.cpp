#include "net/layer_list.hpp"

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "net/coordinates.hpp"

namespace sprintnn {
namespace {

/// Bounds the recursion, which a file could otherwise drive past the end of the stack.
constexpr int kDeepestBlock = 16;

/// Appends one list of items: the whole description, or the inside of a block.
class ItemAppender {
 public:
  ItemAppender(Network& network, int nesting, int numbers = 0)
      : network_(network), nesting_(nesting), numbers_(numbers), start_(network.output()) {}

  void add_all(const Item& items, std::string_view prefix) {
    for (std::size_t i = 0; i < items.size(); ++i) {
      const auto fail_at = [&](std::string_view problem) {
        const Item& name = items[i].is_object() && items[i].contains("type") ? items[i]["type"] : items[i];
        fail<OptionError>("{} {}{}: {}", prefix, i + 1,
                          name.is_string() ? " (" + in_quotes(name.get<std::string>()) + ")" : "", problem);
      };
      try {
        add(checked_item(items[i]));
      } catch (const OptionError& error) {
        fail_at(error.what());
      } catch (const Item::exception&) {
        fail_at("a value is of the wrong type");
      }
    }
    close_residual_layer();
  }

 private:
  void add(const Item& item) {
    const std::string type = item["type"];
    if (type == "flatten") return;  // A dense layer flattens what it is given.
    if (type == "input") return set_picture(item);
    if (type == "periodic") return add_periodic(item);
    if (type == "hashgrid") return add_hash_grid(item);
    if (type == "fourier") return append_fourier(network_, item);
    if (item.contains("omega")) return append_siren(network_, item["omega"]);
    if (type == "dropout") return add_dropout(needed_field(item, "share"));
    if (names_activation(type)) return add_activation(type);
    close_residual_layer();
    if (type == "layernorm") return normalize();
    if (type == "residual" || type == "skip") return add_block(item, type == "residual");
    add_layer(item);
  }

  void set_picture(const Item& item) {
    if (network_.depth() > 0 || nesting_ > 0) fail<OptionError>("it must come first");
    const Item& shape = item.contains("shape") ? item["shape"] : item;
    if (!shape.is_array() || shape.size() < 2 || shape.size() > 3)
      fail<OptionError>("give channels, height and width, as in input:3x32x32");
    const std::vector<int> sides = whole_numbers(shape, "shape", shape.size());
    const MapShape picture{sides.size() == 3 ? sides[0] : 1, sides[sides.size() - 2], sides.back()};
    if (picture.positions() > kMostUnits || picture.size() != network_.inputs() ||
        !network_.embeddings().empty())
      fail<OptionError>("a row of the data has {} values, which do not make {}", network_.inputs(),
                        picture.text());
    network_.set_picture(picture);
  }

  void add_periodic(const Item& item) {
    if (nesting_ > 0) fail<OptionError>("it must come first, outside any block");
    if (!item.contains("waves")) fail<OptionError>("it needs its number of waves, as in periodic:8");
    const int others = network_.inputs() - numbers_;
    append_periodic(network_, {others, others, numbers_, whole_number(item["waves"], "waves")},
                    item.value("sigma", kUsualSigma));
  }

  void add_hash_grid(const Item& item) {
    if (nesting_ > 0) fail<OptionError>("it must come first, outside any block");
    append_hash_grid(network_, item);
  }

  void add_activation(std::string_view text) {
    require_layer();
    if (ends_in<node::Activate>() || ends_in<node::Dropout>())
      fail<OptionError>("a layer takes one activation, before its dropout");
    if (const UnaryFunction function = parse_activation(text); function != Activation::identity)
      network_.append(node::Activate{function});
  }

  void add_dropout(float share) {
    require_layer();
    if (ends_in<node::Dropout>()) fail<OptionError>("the layer before has dropout already");
    if (share != 0) network_.append(node::Dropout{share});
  }

  void normalize() {
    if (!ends_in<node::Normalize>()) network_.append(node::Normalize{});
  }

  void add_layer(const Item& item) {
    if (item.value("normalize", false)) normalize();
    if (item["type"] != "dense") require_maps();
    const NodeId operand = network_.output();
    // A layer's own residual connection goes around its normalisation too.
    const NodeId input = ends_in<node::Normalize>() ? network_.nodes()[operand].operands[0] : operand;
    network_.append(layer_of(item, network_.shape(operand)));
    if (item.value("residual", false)) {
      require_same_shape(input, network_.output());
      residual_input_ = input;
    }
    add_activation(item.value("activation", "identity"));
    add_dropout(item.value("dropout", 0.0F));
  }

  /// The sum of "dense:N:residual=true" waits for the activation and the dropout that may follow the item.
  void close_residual_layer() {
    if (residual_input_ == kNoNode) return;
    network_.add(node::Combine{BinaryFunction::add},
                 {std::exchange(residual_input_, kNoNode), network_.output()});
  }

  void add_block(const Item& item, bool residual) {
    if (nesting_ == kDeepestBlock) fail<OptionError>("blocks may lie at most {} deep", kDeepestBlock);
    NodeId input = network_.output();
    const Item items = item.value("layers", Item::array());
    if (items.is_array()) ItemAppender(network_, nesting_ + 1).add_all(items, "its layer");
    const NodeId output = network_.output();
    if (output == input)
      fail<OptionError>("it needs layers, as in {}(dense:64,relu)", residual ? "residual" : "skip");
    if (residual) start_near_identity(input);
    // Only the network's own inputs can enter a block as a row and leave it as maps.
    if (network_.shape(output).holds_maps() && !network_.shape(input).holds_maps())
      input = network_.add(node::Reshape{network_.picture()}, {input});
    if (residual) require_same_shape(input, output);
    network_.add(residual ? NodeOp(node::Combine{BinaryFunction::add}) : node::Concatenate{},
                 {input, output});
  }

  /// Each block would otherwise add as much variance as it is given, and a dozen of them would not train. A
  /// block of one layer starts as "residual=true" does, since a model file does not tell the two apart.
  void start_near_identity(NodeId input) {
    constexpr float kLastLayerScale = 0.1F;
    std::vector<NodeId> layers;
    for (NodeId id = input + 1; id <= network_.output(); ++id) {
      if (network_.nodes()[id].has_weights()) layers.push_back(id);
    }
    if (layers.size() > 1) network_.scale_initialization(layers.back(), kLastLayerScale);
  }

  /// Before the first layer, this makes the inputs a picture. Rows of a square number of values are taken for
  /// grey pictures.
  void require_maps() {
    const Shape shape = network_.shape(network_.output());
    if (shape.holds_maps()) return;
    const bool reads_inputs = network_.depth() == 0 && shape.size == network_.inputs();
    const int side = static_cast<int>(std::lround(std::sqrt(shape.size)));
    if (reads_inputs && network_.picture().empty() && network_.embeddings().empty() &&
        side * side == shape.size)
      network_.set_picture({1, side, side});
    if (!reads_inputs || network_.picture().empty()) {
      fail<OptionError>("it needs maps, but its input is a row of {} values; {}", shape.size,
                        reads_inputs ? "begin with the pictures' shape, such as input:1x28x28"
                                     : "put it before the dense layers");
    }
    network_.append(node::Reshape{network_.picture()});
  }

  void require_same_shape(NodeId input, NodeId output) const {
    const Shape& from = network_.shape(input);
    const Shape& to = network_.shape(output);
    if (to.holds_maps() ? from == to : from.size == to.size) return;
    fail<OptionError>(
        "it cannot add its {} inputs to its {} outputs; {}, or use skip(...)", from.text(), to.text(),
        to.holds_maps()
            ? fmt::format("end it with {} channels and keep the size with pad=same", from.maps.channels)
            : fmt::format("end it with dense:{}", from.size));
  }

  /// A block may begin with an activation, as in a pre-activation ResNet.
  void require_layer() const {
    if (nesting_ == 0 && network_.output() == start_) fail<OptionError>("it must follow a layer");
  }

  /// Whether this list's latest node is of that kind.
  template <class Kind>
  [[nodiscard]] bool ends_in() const {
    return network_.output() != start_ && network_.nodes().back().as<Kind>() != nullptr;
  }

  Network& network_;
  int nesting_;
  int numbers_;
  NodeId start_;
  NodeId residual_input_ = kNoNode;
};

}  // namespace

void append_periodic(Network& network, const PeriodicColumns& columns, double sigma) {
  if (!(sigma > 0 && sigma <= kMostSigma))
    fail<OptionError>("its sigma must be above 0 and at most {}, not {}", kMostSigma, sigma);
  network.scale_initialization(network.append(node::Periodic{columns}), static_cast<float>(sigma));
}

void append_items(Network& network, const Item& items, std::string_view source, std::optional<int> numbers) {
  ItemAppender(network, 0, numbers.value_or(network.inputs() - network.embedded_inputs()))
      .add_all(items, fmt::format("{}, layer", source));
  finish_siren(network);
}

}  // namespace sprintnn
