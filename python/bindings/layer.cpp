// What `sprintnn.torch` needs. It passes addresses, so that nothing is compiled against PyTorch.
#include <mutex>
#include <numeric>
#include <set>

#include "bindings.hpp"
#include "devices/layers.hpp"
#include "model/internals.hpp"
#include "net/coordinates.hpp"
#include "net/network_spec.hpp"

namespace sprintnn::python {
namespace {

class BoundLayer {
 public:
  BoundLayer(const BoundModel& bound, const std::string& device, const std::string& precision, int threads) {
    const nb::gil_scoped_release released;
    const Execution execution{device, precision == "bf16" ? Precision::bf16 : Precision::fp32, threads};
    const Network& network = Internals::fitted(bound.model).members.front().network;
    layer_ = make_layer(network, choose_device(execution, {.needs_float32 = needs_float32(network)}));
  }

  using Address = std::uintptr_t;

  void run(Index rows, Address stream, Address parameters, Address inputs, Address dropout_key,
           Address outputs, Address output_gradient, Address parameter_gradient, Address input_gradient,
           bool second_order) {
    const nb::gil_scoped_release released;
    const std::scoped_lock lock(mutex_);
    const LayerCall call{rows,
                         at<float>(parameters),
                         at<float>(inputs),
                         at<unsigned>(dropout_key),
                         at<float>(outputs),
                         at<float>(output_gradient),
                         at<float>(parameter_gradient),
                         at<float>(input_gradient),
                         at<void>(stream)};
    second_order ? layer_->run_second_order(call) : layer_->run(call);
  }

 private:
  template <class T>
  static T* at(Address address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): PyTorch gives only integers.
  }

  std::unique_ptr<AutogradLayer> layer_;
  std::mutex mutex_;
};

/// An untrained regression that scales nothing. `shape` is the inputs, or a picture's channels and sides.
BoundModel layer_model(const std::vector<int>& shape, const std::string& spec, int outputs,
                       std::uint64_t seed) {
  const MapShape picture = shape.size() == 3 ? MapShape{shape[0], shape[1], shape[2]} : MapShape{};
  const int inputs = picture.empty() ? shape.front() : static_cast<int>(picture.size());
  Network start(inputs);
  start.set_picture(picture);
  const Network network = build_network(spec, start, outputs);
  FittedModel model{.schema = {.header = {.columns = inputs, .image = !picture.empty(), .picture = picture},
                               .roles = {.features = std::vector<int>(inputs)},
                               .types = std::vector<ColumnType>(inputs)},
                    .input_map = InputMap::identity(inputs),
                    .members = {{network, initial_parameters(network, seed)}},
                    .targets = {}};
  std::iota(model.schema.roles.features.begin(), model.schema.roles.features.end(), 0);
  for (int i = 0; i < outputs; ++i) {
    model.targets.names.push_back(outputs == 1 ? "output" : fmt::format("output[{}]", i));
    model.targets.spreads.push_back({0, 1});
  }
  return {Internals::model(std::move(model))};
}

BoundModel as_classifier(const BoundModel& bound, std::vector<std::string> classes) {
  FittedModel model = Internals::fitted(bound.model);
  const auto outputs = static_cast<std::size_t>(model.targets.outputs());
  const auto is_unscaled = [](const Spread& spread) { return spread.mean == 0 && spread.deviation == 1; };
  if (model.targets.link != Link::identity || !std::ranges::all_of(model.targets.spreads, is_unscaled))
    fail<OptionError>("this layer's model already says what its outputs are; leave out classes");
  if (classes.size() != std::max<std::size_t>(outputs, 2) ||
      std::set(classes.begin(), classes.end()).size() != classes.size())
    fail<OptionError>("classes must be {} different labels", std::max<std::size_t>(outputs, 2));
  model.targets = {{"class"}, outputs == 1 ? Link::sigmoid : Link::softmax, std::move(classes), {}};
  return {Internals::model(std::move(model))};
}

/// Input i is (feature `source[i]` - `shift[i]`) × `scale[i]`.
void describe_input_scaling(const FittedModel& model, nb::dict& facts) {
  const InputMap& map = model.input_map;
  std::vector<int> sources;
  std::vector<double> shifts;
  for (int input = 0; input < map.inputs(); ++input) {
    const int feature = sources.emplace_back(map.is_plain() ? input : map.source[input]);
    shifts.push_back(map.shift[input] + (model.schema.offsets.empty() ? 0 : model.schema.offsets[feature]));
  }
  facts["source"] = sources;
  facts["shift"] = shifts;
  facts["scale"] = map.scale;
}

/// A regression gives its targets' units. Any other model gives the scores that its link would take.
void describe_output_scaling(const TargetEncoding& targets, nb::dict& facts) {
  const bool scales =
      targets.task() == Task::regress && (targets.link == Link::identity || targets.link == Link::exp);
  std::vector<double> means(targets.outputs(), 0);
  std::vector<double> deviations(targets.outputs(), 1);
  for (std::size_t i = 0; scales && i < means.size(); ++i) {
    means[i] = targets.spreads[i].mean;
    deviations[i] = targets.spreads[i].deviation;
  }
  facts["mean"] = means;
  facts["deviation"] = deviations;
  facts["exponential"] = targets.link == Link::exp;
}

nb::dict layer_facts(const BoundModel& bound) {
  const FittedModel& model = Internals::fitted(bound.model);
  if (const std::string obstacle = obstacle_to_linear_scaling(model); !obstacle.empty()) {
    fail<DataError>(
        "this model cannot be a layer, since {}; use sprintnn.Trainer, or train one network on numbers, with "
        "standard scaling",
        obstacle);
  }
  const Network& network = model.members.front().network;
  nb::list parameters;
  for (const Parameter& parameter : network.parameters()) {
    parameters.append(nb::make_tuple(parameter.name, parameter.learns()));
  }
  nb::dict facts;
  facts["parameters"] = parameters;
  const MapShape& picture = network.picture();
  facts["picture"] =
      picture.empty() ? std::vector<int>() : std::vector{picture.channels, picture.height, picture.width};
  facts["drops"] = std::ranges::any_of(network.nodes(),
                                       [](const Node& node) { return node.as<node::Dropout>() != nullptr; });
  facts["needs_float32"] = needs_float32(network);
  describe_input_scaling(model, facts);
  describe_output_scaling(model.targets, facts);
  return facts;
}

}  // namespace

void bind_layer(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<BoundLayer>(module, "Layer")
      .def(nb::init<const BoundModel&, const std::string&, const std::string&, int>())
      .def("run", &BoundLayer::run, "rows"_a, "stream"_a, "parameters"_a, "inputs"_a, "dropout_key"_a,
           "outputs"_a = 0, "output_gradient"_a = 0, "parameter_gradient"_a = 0, "input_gradient"_a = 0,
           "second_order"_a = false);
  module.def("layer_model", layer_model);
  module.def("layer_facts", layer_facts);
  module.def("as_classifier", as_classifier);
}

}  // namespace sprintnn::python
