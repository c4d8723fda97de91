#include "support/random_network.hpp"

#include <algorithm>
#include <array>

#include "core/random.hpp"
#include "net/layer_list.hpp"

namespace sprintnn::test {
namespace {

class NetworkGrower {
 public:
  explicit NetworkGrower(unsigned seed) : key_(random_key(seed, Stream::synthetic_data)) {}

  Network grow() && {
    const MapShape picture{from(1, 3), from(3, 6), from(3, 6)};
    const bool pictures = from(0, 1) == 0;
    network_ = Network(pictures ? static_cast<int>(picture.size()) : from(3, 40));
    if (pictures) {
      network_.set_picture(picture);
      network_.append(node::Reshape{picture});
    } else if (const int inputs = network_.inputs(); inputs % 4 == 0) {
      append_periodic(network_, {inputs / 4, inputs / 2, inputs / 2 - 1, from(0, 3)}, 0.2);
    } else if (inputs % 8 == 1) {
      network_ = Network(from(1, kMostGridAxes));
      network_.append(node::HashGrid{
          GridShape::with_scales(network_.inputs(), 2, 5, inputs > 20, grid_scales(3, 3, 1.7))});
    }
    for (int steps = from(5, 12); steps > 0; --steps) add_any(pick());
    join_loose_ends();
    if (network_.depth() == 0 || from(0, 2) > 0) network_.append(node::Dense{from(2, 20)});
    return std::move(network_);
  }

 private:
  using Kind = UnaryFunction::Kind;

  int from(int least, int most) {
    return least + static_cast<int>(random_bits(key_, draws_++) % (most - least + 1));
  }

  /// The latest node half of the time, so that there are chains to fuse as well as branches.
  NodeId pick() { return from(0, 1) == 0 ? network_.output() : from(first_readable(), network_.output()); }
  /// Only a grid may read its network's input.
  [[nodiscard]] NodeId first_readable() const { return network_.grid() != nullptr ? 1 : 0; }

  void add_any(NodeId x) {
    const Shape shape = network_.shape(x);
    const auto size = static_cast<int>(shape.size);
    switch (from(0, 11)) {
      case 0:
        network_.add(node::Dense{from(3, 40)}, {x});
        break;
      case 1:
      case 2:
        add_layer_like(x);
        break;
      case 3:
        network_.add(shape.holds_maps() ? NodeOp(node::Pool{from(0, 1) == 0, window()}) : node::Normalize{},
                     {x});
        break;
      case 4:
      case 5:
        add_function(x);
        break;
      case 6:
        network_.add(from(0, 1) == 0 ? NodeOp(node::Dropout{0.25F}) : node::Normalize{}, {x});
        break;
      case 7:
        concatenate(x, pick());
        break;
      case 8: {
        const int count = from(std::min(size, 3), size);
        network_.add(node::Slice{from(0, size - count), count}, {x});
        if (count % 2 == 0 && from(0, 1) == 0) network_.append(node::Reshape{{count / 2, 2, 1}});
        break;
      }
      default:
        add_combination(x);
    }
  }

  /// It keeps the maps' height and width.
  Window window() {
    const auto slide = [&] {
      const int size = from(1, 3);
      return Slide{.size = size, .pad_before = size / 2, .pad_after = (size - 1) / 2};
    };
    return {slide(), slide()};
  }

  /// A layer whose output has the shape of its input, perhaps with an activation and a dropout.
  NodeId add_layer_like(NodeId x) {
    const Shape shape = network_.shape(x);
    network_.add(shape.holds_maps() ? NodeOp(node::Convolution{shape.maps.channels, window()})
                                    : node::Dense{static_cast<int>(shape.size)},
                 {x});
    if (const int choice = from(0, 2); choice == 0) {
      network_.append(node::Activate{Kind::relu});
    } else if (choice == 1) {
      add_function(network_.output());
    }
    if (from(0, 3) == 0) network_.append(node::Dropout{0.25F});
    return network_.output();
  }

  NodeId positive(NodeId x) {
    network_.add(node::Activate{Kind::sigmoid}, {x});
    return network_.append(node::Activate{{Kind::affine, {1, 0.5F}}});
  }

  void add_function(NodeId x) {
    constexpr std::array kKinds{
#define SPRINTNN_KIND(enumerator, name, formula, arguments) Kind::enumerator,
        SPRINTNN_UNARY_FUNCTIONS(SPRINTNN_KIND)
#undef SPRINTNN_KIND
    };
    UnaryFunction function = kKinds.at(from(0, kKinds.size() - 1));
    std::copy_n(std::array{-0.4F, 0.7F}.begin(), function.argument_count(), function.arguments.begin());
    if (!function.is_finite_at_zero() || function == Kind::exp) x = positive(x);
    network_.add(node::Activate{function}, {x});
  }

  void add_combination(NodeId x) {
    const Shape shape = network_.shape(x);
    const int choice = from(0, 5);
    NodeId other = choice == 0   ? network_.add(node::Constant{shape}, {})
                   : choice == 1 ? x
                                 : add_layer_like(x);
    const auto function = static_cast<BinaryFunction>(from(0, kNames<BinaryFunction>.size() - 1));
    if (function == BinaryFunction::divide) {
      other = positive(other);
    } else if (from(0, 1) == 0) {
      std::swap(x, other);
    }
    network_.add(node::Combine{function}, {x, other});
  }

  NodeId concatenate(NodeId left, NodeId right) {
    const MapShape first = network_.shape(left).maps;
    const MapShape second = network_.shape(right).maps;
    if (!second.empty() && (first.height != second.height || first.width != second.width))
      right = network_.add(node::Reshape{}, {right});
    return network_.add(node::Concatenate{}, {left, right});
  }

  void join_loose_ends() {
    std::vector<bool> is_read(network_.nodes().size());
    for (const Node& node : network_.nodes()) {
      for (const NodeId operand : node.operands) is_read[operand] = true;
    }
    for (NodeId id = 0; id + 1 < std::ssize(is_read); ++id) {
      if (!is_read[id]) concatenate(network_.output(), id);
    }
  }

  unsigned key_;
  unsigned draws_ = 0;
  Network network_;
};

}  // namespace

Network random_network(unsigned seed) { return NetworkGrower(seed).grow(); }

}  // namespace sprintnn::test
