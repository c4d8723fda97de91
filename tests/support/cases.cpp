#include "support/cases.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/names.hpp"
#include "net/network_spec.hpp"
#include "support/graph_cases.hpp"

namespace sprintnn::test {
namespace {

std::vector<Case> shape_cases() {
  using enum Activation;
  return {
      {.name = "Table",
       .widths = {64, 128, 128, 10},
       .rows = 600,
       .batch = 256,
       .activation = relu,
       .optimizer = Optimizer::adam},
      {.name = "Pixels", .widths = {784, 256, 10}, .rows = 300, .batch = 256, .byte_features = true},
      {.name = "OddWidths", .widths = {13, 100, 37, 1, 3}},
      {.name = "OneInput", .widths = {1, 20, 1}, .loss = Loss::squared, .numeric_targets = true},
      {.name = "NoHiddenLayer", .widths = {21, 5}},
      {.name = "WideOutputAlone", .widths = {70, 150}},
      {.name = "ThousandClasses", .widths = {20, 140, 1000}},
      {.name = "Rows101AtBatch4", .widths = {5, 17, 3}, .rows = 101, .batch = 4},
      {.name = "Rows10AtBatch1024", .widths = {5, 17, 3}, .rows = 10, .batch = 1024},
      {.name = "BatchOfOne", .widths = {5, 17, 3}, .rows = 7, .batch = 1},
      {.name = "MoreTilesThanWorkers", .widths = {9, 40, 4}, .rows = 9000, .batch = 5000, .dropout = 0.2F},
      {.name = "Field",
       .widths = {32, 128, 128, 128, 128, 16},
       .rows = 2500,
       .batch = 2200,
       .activation = relu,
       .loss = Loss::squared,
       .optimizer = Optimizer::adam,
       .numeric_targets = true},
      {.name = "NarrowField",
       .widths = {3, 50, 64, 30, 20},
       .rows = 40000,
       .batch = 36000,
       .activation = relu,
       .dropout = 0.1F,
       .row_weights = true},
      {.name = "TeamsOfTwo", .widths = {50, 80, 90, 40}, .rows = 1100, .batch = 800},
      {.name = "Deep", .widths = {10, 130, 24, 140, 24, 24, 150, 24, 4}},
      {.name = "SeveralPatchesEach", .widths = {30, 900, 850, 7}, .rows = 40, .batch = 24},
      {.name = "StateOffChip",
       .widths = {30, 1400, 1400, 3},
       .rows = 20,
       .batch = 12,
       .optimizer = Optimizer::adam},
      {.name = "TooWideForOneBlock", .widths = {9000, 33, 4}, .rows = 20, .batch = 12},
  };
}

std::vector<Case> option_cases() {
  const std::vector<int> widths{7, 19, 18, 3};
  std::vector<Case> list{
      {.name = "Residual", .widths = {7, 130, 130, 130, 20, 3}, .residual = true},
      {.name = "LayerNorm", .widths = {7, 130, 21, 3}, .layer_norm = true},
      {.name = "ResidualBlocks",
       .widths = {7, 70, 70, 70, 3},
       .rows = 300,
       .batch = 200,
       .activation = Activation::relu,
       .dropout = 0.1F,
       .residual = true,
       .layer_norm = true},
      {.name = "ReluWithDropout", .widths = {7, 50, 18, 3}, .activation = Activation::relu, .dropout = 0.3F},
      {.name = "Dropout", .widths = {7, 150, 18, 3}, .dropout = 0.3F},
      {.name = "SmoothingAndRowWeights", .widths = widths, .label_smoothing = 0.2F, .row_weights = true},
      {.name = "TwoClassesOneOutput",
       .widths = {7, 19, 1},
       .loss = Loss::binary_cross_entropy,
       .label_smoothing = 0.1F},
      {.name = "ClassesOneAgainstRest", .widths = widths, .loss = Loss::binary_cross_entropy},
      {.name = "ManyWeightedTargets",
       .widths = {7, 130, 70},
       .loss = Loss::squared,
       .numeric_targets = true,
       .row_weights = true},
      {.name = "Absolute", .widths = widths, .loss = Loss::absolute, .numeric_targets = true},
      {.name = "Huber", .widths = widths, .loss = Loss::huber, .numeric_targets = true},
      {.name = "Poisson", .widths = widths, .loss = Loss::poisson, .numeric_targets = true},
      {.name = "Gamma", .widths = widths, .loss = Loss::gamma, .numeric_targets = true},
      {.name = "Tweedie", .widths = widths, .loss = {Loss::tweedie, {1.3}}, .numeric_targets = true},
      // The outputs fill more than a tile, whose width is no multiple of the number of quantiles.
      {.name = "Quantiles",
       .widths = {7, 19, 21},
       .loss = {Loss::quantile, {0.1, 0.5, 0.8}},
       .numeric_targets = true},
      {.name = "SgdWithDecay", .widths = widths, .weight_decay = 0.1},
      {.name = "AdamWithDecay", .widths = widths, .optimizer = Optimizer::adam, .weight_decay = 0.1},
      {.name = "Adamw", .widths = widths, .optimizer = Optimizer::adamw, .weight_decay = 2},
      {.name = "Nesterov", .widths = widths, .optimizer = Optimizer::nesterov, .weight_decay = 0.1},
  };
  for (const std::string_view name : kNames<Activation>) {
    UnaryFunction activation = from_name<Activation>(name);
    std::copy_n(std::array{-0.5F, 0.9F}.begin(), activation.argument_count(), activation.arguments.begin());
    list.push_back({.name = formula_name(name), .widths = widths, .activation = activation});
    // The exponential of an exponential overflows.
    if (name == "exp") list.back().widths = {7, 19, 3};
  }
  return list;
}

Case with_layers(std::string name, int inputs, int outputs, std::string network) {
  return {.name = std::move(name),
          .widths = {inputs, outputs},
          .rows = 50,
          .batch = 35,
          .network = std::move(network)};
}

std::vector<Case> picture_cases() {
  std::vector<Case> list{
      with_layers("OddWindows", 3 * 11 * 9, 4,
                  "input:3x11x9,conv:7:3x2:stride=2x1:pad=2x0x1x3:dilation=1x2,tanh,conv:19:2:dilation=2:pad="
                  "same,gelu,dense:4"),
      with_layers("OneChannelOneTap", 25, 3, "conv:1:1,conv:35:5,sine,conv:2:1,dense:3"),
      with_layers("StrideSkipsPixels", 2 * 8 * 8, 3, "input:2x8x8,conv:5:1,tanh,conv:4:2:3,tanh,dense:3"),
      with_layers("Pools", 2 * 10 * 10, 5,
                  "input:2x10x10,avgpool:2:1,conv:6:3:pad=1,relu,maxpool:3:2:1,conv:17:2,avgpool:3:2:1,silu,"
                  "avgpool:2:1:1:count_padding=true,conv:5:1,globalpool"),
      with_layers(
          "DropoutOnMaps", 64, 3,
          "conv:8:3,relu,dropout:0.2,maxpool:2,dropout:0.3,conv:4:2,maxpool:2:1,relu,layernorm,dense:20,"
          "relu,dense:3"),
      with_layers("ActivatedOutputs", 9, 4, "dense:20,tanh,dense:4,scaled-tanh"),
      with_layers("ResidualEnds", 9, 9, "layernorm,dense:9:residual=true,tanh,dense:9:residual=true"),
      with_layers("WholeTilesOfChannels", 16, 3, "conv:32:1,tanh,conv:18:3:2:1,dense:3"),
      with_layers("WinogradOnOddMaps", 7 * 6, 3,
                  "input:1x7x6,conv:17:1,tanh,conv:19:3:pad=0x1x0x0,tanh,conv:16:3:pad=1,dense:3"),
      // A GPU stages these. No size fills its tiles, and a block takes several patches.
      with_layers(
          "ManyFilters", 2 * 7 * 5, 3,
          "input:2x7x5,conv:37:3x2:pad=2x0x1x3:dilation=1x2,tanh,conv:150:2x1,relu,conv:33:1x2:pad=0x1x0x0,"
          "dense:3"),
      with_layers("GlobalMaximum", 36, 4, "conv:4:3,globalmaxpool,tanh"),
      with_layers("ShiftedRows", 2 * 6 * 5, 3, "input:2x6x5,dense:20,tanh,dense:3"),
      with_layers("Digits", 784, 10, "digits")};
  list[list.size() - 2].shift = list.back().shift = 2;
  list.back().network = std::string(kDigitsLayers) + ",dense:10";
  list.back().byte_features = true;
  return list;
}

std::vector<Case> encoding_cases() {
  return {{.name = "EncodedInputs", .widths = {41, 19, 3}, .encoded = true},
          {.name = "Embeddings",
           .widths = {50, 19, 3},
           .weight_decay = 0.1,
           .encoded = true,
           .embeddings = {{0, 5, 3}, {2, 300, 18}}},
          {.name = "EmbeddingsAlone",
           .widths = {4, 3},
           .optimizer = Optimizer::adam,
           .encoded = true,
           .embeddings = {{1, 6, 4}}},
          // A few codes fill each batch, and the second table's take three bytes.
          {.name = "CrowdedEmbeddings",
           .widths = {37, 20, 3},
           .rows = 4500,
           .batch = 4000,
           .optimizer = Optimizer::adamw,
           .weight_decay = 0.5,
           .encoded = true,
           .embeddings = {{3, 4, 16}, {0, 66000, 2}}}};
}

/// Gives every parameter a rate and a decay of its own, and freezes one.
void add_layers_with_own_rules(Network& network, const std::string& layers) {
  network = build_network(layers, network, 0);
  for (int i = 0; i < std::ssize(network.parameters()); ++i)
    network.set_update_rule(i,
                            {i == 2 ? 0 : 0.5F + static_cast<float>(i % 4), static_cast<float>((i + 2) % 3)});
}

std::vector<Case> graph_cases() {
  const auto with_rules = [](const char* layers) {
    return [layers](Network& network) { add_layers_with_own_rules(network, layers); };
  };
  return {
      with_layers("ResidualOverLayers", 9, 4,
                  "dense:70,tanh,residual(layernorm,dense:130,gelu,dropout:0.1,dense:70),residual(mish,dense:"
                  "20,elu,dense:70),"
                  "silu,dropout:0.2,dense:4"),
      with_layers("Skips", 13, 3, "skip(dense:20,tanh,dense:137,mish),skip(dense:18,silu),dense:3"),
      with_layers("NestedBlocks", 16, 16,
                  "residual(skip(dense:32,relu,residual(dense:32,tanh),relu),dense:16,clamp:-1:1)"),
      with_layers(
          "BlocksOnPictures", 2 * 5 * 6, 3,
          "input:2x5x6,residual(conv:2:3:pad=1,tanh),skip(conv:3:3:pad=same,gelu-tanh),layernorm,conv:"
          "4:2,tanh,"
          "skip(dense:7,tanh),dense:3"),
      with_layers(
          "ResNet", 3 * 8 * 8, 5,
          "input:3x8x8,conv:6:3:pad=same,relu,residual(conv:9:3:pad=same,relu,conv:6:3:pad=same),relu,"
          "dropout:0.1,"
          "maxpool:2,residual(conv:6:1,elu),globalpool,dense:5"),
      {.name = "SkipOverEmbeddings",
       .widths = {30, 3},
       .network = "skip(layernorm,dense:19,tanh),dense:3",
       .encoded = true,
       .embeddings = {{0, 5, 3}, {2, 300, 18}}},
      {.name = "Periodic", .widths = {7, 3}, .network = "periodic:5:sigma=0.2,dense:19,tanh,dense:3"},
      {.name = "PeriodicOverEmbeddings",
       .widths = {60, 3},
       .optimizer = Optimizer::adamw,
       .weight_decay = 0.3,
       .encoded = true,
       .embeddings = {{0, 5, 3}, {2, 300, 18}},
       .add_nodes = add_periodic_with_gaps},
      {.name = "ArithmeticOnRows",
       .widths = {7, 3},
       .rows = 50,
       .batch = 35,
       .add_nodes = add_arithmetic_on_rows},
      {.name = "ArithmeticOnMaps",
       .widths = {40, 3},
       .rows = 50,
       .batch = 35,
       .add_nodes = add_arithmetic_on_maps},
      {.name = "OwnRates",
       .widths = {7, 3},
       .optimizer = Optimizer::adamw,
       .weight_decay = 2,
       .add_nodes = with_rules("dense:19,tanh,dense:18,tanh,dense:3")},
      {.name = "OwnRatesOnMaps",
       .widths = {25, 3},
       .weight_decay = 0.3,
       .add_nodes = with_rules("conv:4:3,tanh,dense:9,tanh,dense:3")},
      {.name = "OwnRatesOfTables",
       .widths = {20, 3},
       .weight_decay = 0.3,
       .encoded = true,
       .embeddings = {{0, 5, 3}, {2, 7, 4}},
       .add_nodes = with_rules("dense:19,tanh,dense:3")}};
}

/// Each grid has hashed levels and others, and a few of its points lie outside the unit box.
std::vector<Case> coordinate_cases() {
  return {
      {.name = "Grid",
       .widths = {2, 3},
       .loss = Loss::squared,
       .optimizer = Optimizer::adam,
       .numeric_targets = true,
       .network = "hashgrid:levels=4:log2=5:base=3:growth=1.7,dense:19,tanh,dense:3"},
      {.name = "GridOnOneAxis",
       .widths = {1, 3},
       .weight_decay = 0.1,
       .byte_features = true,
       .row_weights = true,
       .network = "hashgrid:levels=5:features=1:log2=4:base=4:growth=1.6,dense:3"},
      {.name = "SmoothGridBeforeBlocks",
       .widths = {4, 3},
       .network = "hashgrid:levels=3:features=4:log2=8:base=3:growth=1.5:blend=smoothstep,residual(dense:12,"
                  "tanh),dropout:0.2,dense:3"},
      {.name = "GridInSlices",
       .widths = {3, 2},
       .rows = 5000,
       .batch = 4200,
       .loss = Loss::squared,
       .optimizer = Optimizer::adam,
       .numeric_targets = true,
       .network = "hashgrid:levels=8:features=8:log2=13:base=4:growth=1.35,dense:32,tanh,dense:2"},
      // Its columns do not fill a tile, and its finest level is too large for one owner.
      {.name = "StreamedGrid",
       .widths = {2, 2},
       .rows = 1403,
       .batch = 701,
       .loss = Loss::squared,
       .optimizer = Optimizer::adam,
       .numeric_targets = true,
       .network = "hashgrid:levels=9:features=1:log2=16:base=3:growth=1.8,dense:16,tanh,dense:2"},
      {.name = "Fourier", .widths = {2, 3}, .network = "fourier:10:sigma=0.1,dense:18,tanh,dense:3"},
      {.name = "Siren", .widths = {2, 3}, .network = "dense:20,sine:omega=2,dense:18,sine:omega=3,dense:3"}};
}

/// The loss differs by column, and is NaN for the target of 0 that padding has.
std::vector<Case> expression_cases() {
  const expr::Expr target = expr::Expr::variable(1);
  const expr::Expr error = expr::parse_user_loss("log(cosh(prediction - target))")->value;
  LossFunction loss = Loss::expression;
  loss.user = {std::make_shared<const expr::UserFormula>(
      "by column", error * (1 + 0.1 * expr::Expr::variable(2)) * tanh(target) / target)};
  // `train` adds the targets' mean, beside which float32 would lose them. The prediction goes without it
  // here, or finite differences could not follow it.
  LossFunction far = Loss::expression;
  far.user = {std::make_shared<const expr::UserFormula>(
      "far from 0", pow(expr::Expr::variable(0) - ((1e9 + target) - 1e9), 2), true)};
  return {{.name = "LossFarFromZero", .widths = {7, 19, 3}, .loss = far, .numeric_targets = true},
          {.name = "Expressions",
           .widths = {7, 19, 18},
           .activation = parse_activation("z*tanh(softplus(z)) + 0.1*atan(z - 1)"),
           .loss = loss,
           .numeric_targets = true}};
}

constexpr int kEncodedColumns = 4;

InputMap every_input_shape(int inputs) {
  InputMap map{.shift = {}, .scale = {}, .columns = kEncodedColumns};
  for (int i = 0; i < inputs; ++i) {
    const auto shift = static_cast<float>(i % 5);
    const InputShape shape = i % 12 == 8 ? InputShape::quantile : static_cast<InputShape>(i % 6);
    map.add(i * 7 / 6 % kEncodedColumns, shape, shift, 0.6F);
    if (shape == InputShape::quantile) map.ramps[i] = {{{shift, 0.7F, 1.2F}, {shift, -0.4F, -0.8F}}};
  }
  return map;
}

std::vector<float> uniform(Index count, unsigned stream, float middle, float spread) {
  std::vector<float> values(count);
  const unsigned key = random_key(7, Stream::synthetic_data, stream);
  for (unsigned i = 0; i < count; ++i) values[i] = middle + spread * random_symmetric(key, i);
  return values;
}

}  // namespace

Network Case::build() const {
  Network start(widths.front(), embeddings);
  if (add_nodes) {
    add_nodes(start);
    return start;
  }
  if (!network.empty()) return build_network(network, start, 0);
  return make_mlp(start, std::span(widths).subspan(1, widths.size() - 2), widths.back(),
                  {activation, dropout, layer_norm, residual});
}

bool has_kink(const Node& node) {
  using enum UnaryFunction::Kind;
  constexpr std::array kKinked{relu, leaky_relu, selu, hardswish, clamp, prelu, scaled_elu, abs};
  if (const auto* activate = node.as<node::Activate>())
    return std::ranges::count(kKinked, activate->function.kind) > 0;
  if (const auto* combine = node.as<node::Combine>()) return combine->function >= BinaryFunction::minimum;
  return node.as<node::Pool>() != nullptr && node.as<node::Pool>()->maximum;
}

bool Case::has_kinks() const {
  const Network built = build();
  return loss_has_kink(loss) || built.grid() != nullptr || std::ranges::any_of(built.nodes(), has_kink);
}

const std::vector<Case>& cases() {
  static const std::vector<Case> all = [] {
    std::vector<Case> list = shape_cases();
    for (const auto& more : {option_cases(), encoding_cases(), picture_cases(), graph_cases(),
                             coordinate_cases(), expression_cases()})
      list.insert(list.end(), more.begin(), more.end());
    return list;
  }();
  return all;
}

const Case& case_named(std::string_view name) {
  return cases().at(std::ranges::find(cases(), name, &Case::name) - cases().begin());
}

std::vector<Case> cases_for_ranks() {
  std::vector<Case> list = cases();
  std::erase_if(list, [](const Case& c) { return c.network.starts_with("hashgrid"); });
  return list;
}

std::vector<float> busy_parameters(const Network& network, std::uint64_t seed) {
  std::vector<float> values = initial_parameters(network, seed);
  for (const Parameter& parameter : network.parameters()) {
    if (parameter.name.ends_with("gain"))
      std::ranges::copy(uniform(parameter.count, 5, 0.7F, 0.3F), values.begin() + parameter.offset);
    if (parameter.name.starts_with("grids"))
      std::ranges::copy(uniform(parameter.count, 5, 0, 1.5F), values.begin());
  }
  return values;
}

Problem::Problem(const Case& c)
    : network(c.build()),
      training{c.loss, c.optimizer, c.label_smoothing, c.batch, c.shift},
      spec{.network = network, .input_map = {}, .training = training},
      schedule{.optimizer = c.optimizer,
               .peak_rate = is_adam(c.optimizer) ? 3e-4 : 3e-3,
               .weight_decay = c.weight_decay,
               .seed = 11},
      rows{.count = c.rows} {
  const int inputs = c.widths.front();
  const int outputs = c.widths.back();
  const float spread = c.byte_features ? 127 : 3;
  spec.input_map = {uniform(inputs, 0, spread, 0.1F * spread),
                    uniform(inputs, 1, 1.5F / spread, 0.5F / spread)};
  if (network.grid() != nullptr)
    spec.input_map = {std::vector(inputs, 0.1F * spread), std::vector(inputs, 0.55F / spread)};
  if (c.encoded) spec.input_map = every_input_shape(inputs - network.embedded_inputs());
  initial = busy_parameters(network, 3);

  floats_ = uniform(Index{c.rows} * spec.input_map.row_size(), 2, spread, spread);
  for (std::size_t i = 0; c.encoded && i < floats_.size(); ++i)
    floats_[i] = i % 11 == 3 ? std::nanf("") : i % 3 == 0 ? floats_[i] : std::floor(floats_[i]);
  if (c.byte_features) {
    bytes_.assign(floats_.begin(), floats_.end());
    floats_.clear();
  }
  if (c.numeric_targets) {
    targets_ = uniform(Index{c.rows} * outputs, 3, 0.5F, 2);
    // The deviances take no negative targets, and only two of them take zeros.
    for (float& target : targets_) {
      if (c.loss.kind == Loss::poisson || c.loss.kind == Loss::tweedie) target = std::max(target, 0.0F);
      if (c.loss.kind == Loss::gamma) target = std::exp(target - 1);
    }
  } else {
    const float half = static_cast<float>(std::max(outputs, 2)) / 2;
    for (const float draw : uniform(c.rows, 3, half, half)) classes_.push_back(static_cast<int>(draw));
  }
  if (c.row_weights) weights_ = uniform(c.rows, 4, 1, 1);
}

std::vector<float> Problem::features_of(Index row) const {
  std::vector<float> features(spec.input_map.row_size());
  for (Index i = 0; i < std::ssize(features); ++i)
    features[i] = Samples{.floats = floats_, .bytes = bytes_}.feature(row * std::ssize(features) + i);
  return features;
}

void Problem::load_into(Engine& engine) const {
  engine.write(State::weights, initial);
  engine.bind(samples());
}

}  // namespace sprintnn::test
