// The two passes of an autograd layer, against whole steps of the float64 reference.
#include <algorithm>
#include <bit>
#include <set>

#include "backend/cuda/cuda_layer.hpp"
#include "backend/reference/reference_engine.hpp"
#include "devices/layers.hpp"
#include "plan/checker.hpp"
#include "support/compare.hpp"
#include "support/path_cases.hpp"
#include "support/tolerances.hpp"

namespace sprintnn::test {
namespace {

struct Passes {
  std::vector<float> outputs;
  std::vector<float> by_parameters;
  std::vector<float> by_inputs;
};

std::vector<float> noise(Index count, unsigned key) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(key + i * i % 1009));
  return values;
}

/// The arrays of a call, where the layer's device can reach them.
class DeviceArrays {
 public:
  explicit DeviceArrays(bool on_gpu) : on_gpu_(on_gpu) {}

  float* place(std::vector<float>& values) {
    if (!on_gpu_) return values.data();
    cuda::Buffer& buffer = copies_.emplace_back(cuda::Buffer(cuda::Gpu::get(0)), &values).first;
    buffer.upload<float>(values);
    return buffer.as<float>();
  }

  [[nodiscard]] void* stream() const { return on_gpu_ ? cuda::Gpu::get(0).stream() : nullptr; }

  void fetch() const {
    for (const auto& [buffer, values] : copies_) buffer.download<float>(*values);
  }

 private:
  bool on_gpu_;
  std::vector<std::pair<cuda::Buffer, std::vector<float>*>> copies_;
};

/// The gradients are those of a squared loss, whose own gradient by the outputs the layer is given.
class LayerProblem {
 public:
  explicit LayerProblem(const Case& c)
      : problem(as_one_batch(c)),
        inputs_(noise(Index{c.batch} * problem.network.inputs(), 1)),
        targets_(noise(Index{c.batch} * problem.network.outputs(), 2)) {
    EngineSpec spec{problem.network, InputMap::identity(problem.network.inputs()), problem.training};
    reference::ReferenceEngine<double> whole(spec);
    step(whole, targets_, nullptr);
    expected.by_parameters = whole.read(State::first_moments);

    spec.training.value().part = StepPart::forward;
    reference::ReferenceEngine<double> forward(spec);
    expected.outputs.resize(targets_.size());
    step(forward, {}, expected.outputs.data());
    for (std::size_t i = 0; i < targets_.size(); ++i)
      seed_.push_back(2 * (expected.outputs[i] - targets_[i]) / static_cast<float>(targets_.size()));

    spec.training.value().part = StepPart::backward_to_inputs;
    reference::ReferenceEngine<double> backward(spec);
    expected.by_inputs.resize(inputs_.size());
    step(backward, seed_, expected.by_inputs.data());
  }

  /// The results start as NaN, as a caller's fresh memory may.
  Passes run(AutogradLayer& layer, bool on_gpu, bool to_inputs, bool drops = true) {
    const auto unset = [](const std::vector<float>& like) { return std::vector(like.size(), std::nanf("")); };
    Passes found{unset(targets_), unset(problem.initial), unset(inputs_)};
    std::vector<float> parameters = problem.initial;
    std::vector key{std::bit_cast<float>(kKey)};
    DeviceArrays arrays(on_gpu);
    const unsigned* const own_key = on_gpu ? reinterpret_cast<unsigned*>(arrays.place(key)) : &kKey;
    LayerCall call{problem.rows.count, arrays.place(parameters), arrays.place(inputs_),
                   drops ? own_key : nullptr, arrays.place(found.outputs)};
    call.stream = arrays.stream();
    layer.run(call);
    call.outputs = nullptr;
    call.output_gradient = arrays.place(seed_);
    call.parameter_gradient = arrays.place(found.by_parameters);
    if (to_inputs) call.input_gradient = arrays.place(found.by_inputs);
    layer.run(call);
    arrays.fetch();
    EXPECT_EQ(parameters, problem.initial);
    return found;
  }

  /// The gradient by the inputs without dropout, by the route that `Model::gradients` takes.
  std::vector<float> input_gradient() {
    reference::ReferenceEngine<double> engine({.network = problem.network,
                                               .input_map = InputMap::identity(problem.network.inputs()),
                                               .prediction = Prediction::input_gradient});
    engine.write(State::weights, problem.initial);
    engine.bind({.rows = problem.rows.count, .floats = inputs_, .targets = seed_});
    return outputs_of(engine, problem.rows);
  }

  Problem problem;
  Passes expected;

 private:
  static constexpr unsigned kKey = 0x3f9a1234;

  static Case as_one_batch(Case c) {
    c.rows = c.batch;
    c.loss = Loss::squared;
    c.optimizer = Optimizer::sgd;
    c.shift = 0;
    return c;
  }

  void step(Engine& engine, std::span<const float> targets, float* stored_rows) const {
    StepValues values{};
    values.dropout_key = kKey;
    engine.write(State::weights, problem.initial);
    engine.bind({.rows = problem.rows.count, .floats = inputs_, .targets = targets});
    engine.train({problem.rows, 0, {&values, 1}, stored_rows});
  }

  std::vector<float> inputs_;
  std::vector<float> targets_;
  std::vector<float> seed_;
};

bool every_pass_bids(const Backend& backend, const Case& c, const cuda::GpuProperties& gpu) {
  const StepGraphs graphs = c.build();
  return std::ranges::all_of(std::array{StepPart::forward, StepPart::backward, StepPart::backward_to_inputs},
                             [&](StepPart part) {
                               Training step = LayerCall{.rows = c.batch}.step();
                               step.part = part;
                               step.drops = true;
                               return cuda::best_offer(cuda::training_step(graphs, step)({}),
                                                       cuda::usual_facts(gpu, backend.precision),
                                                       {backend.schedule, backend.path, true})
                                   .has_value();
                             });
}

/// The cases that differ from others only in their loss or optimiser add nothing here.
std::vector<std::tuple<Case, Backend>> layer_cases() {
  std::vector<Backend> backends = every_backend();
  std::erase_if(backends, [](const Backend& backend) {
    if (!backend.path || !local_gpu() || backend.path == cuda::PathKind::ensemble) return true;
    return backend.path == cuda::PathKind::tiled && backend.schedule != Schedule::sequential;
  });
  backends.push_back({"cpu", "cpu", Precision::fp32, 3});
  std::vector<std::tuple<Case, Backend>> pairs;
  std::vector<Network> seen;
  for (const Case& c : cases()) {
    const Network network = c.build();
    const bool only_its_activation_is_new =
        c.activation != Activation::tanh && c.activation != Activation::relu && c.batch == Case{}.batch;
    if (!c.embeddings.empty() || c.encoded || only_its_activation_is_new ||
        std::ranges::count(seen, network) > 0)
      continue;
    seen.push_back(network);
    // The GPU's precisions take turns, since each pair compiles three kernels.
    const Precision precision = seen.size() % 2 == 0 ? Precision::fp32 : Precision::bf16;
    for (const Backend& backend : backends) {
      if (backend.path && backend.precision != precision) continue;
      const Case sized = sized_for(backend, c);
      if (!backend.path || every_pass_bids(backend, sized, local_gpu().value()))
        pairs.emplace_back(sized, backend);
    }
  }
  return pairs;
}

class LayerPasses : public OnBackend, public testing::WithParamInterface<std::tuple<Case, Backend>> {
 protected:
  void SetUp() override { use(std::get<Backend>(GetParam())); }
};

TEST_P(LayerPasses, MatchAWholeStepOfTheReference) {
  const auto& [c, backend] = GetParam();
  LayerProblem task(c);
  const Network& network = task.problem.network;
  const auto layer = backend.path ? cuda::make_cuda_layer(network, 0, backend.precision, backend.path)
                                  : make_layer(network, choose_device(backend.execution(), {}));
  const Tolerances tolerances(task.problem, backend.precision);
  for (const bool to_inputs : {false, true}) {
    const Passes found = task.run(*layer, backend.path.has_value(), to_inputs);
    EXPECT_LT(relative_error(found.outputs, task.expected.outputs), tolerances.outputs());
    for (const Parameter& block : network.parameters()) {
      if (block.name.starts_with("constants")) continue;
      const auto part = [&](std::span<const float> all) { return all.subspan(block.offset, block.count); };
      EXPECT_LT(relative_error(part(found.by_parameters), part(task.expected.by_parameters)),
                tolerances.gradient(block, task.expected.by_parameters))
          << block.name;
    }
    if (to_inputs) {
      EXPECT_LT(relative_error(found.by_inputs, task.expected.by_inputs), tolerances.input_gradient());
    }
  }
  if (!backend.path) {
    EXPECT_LT(relative_error(task.run(*layer, false, true, false).by_inputs, task.input_gradient()), 1e-4);
  }
}

INSTANTIATE_TEST_SUITE_P(, LayerPasses, testing::ValuesIn(layer_cases()), [](const auto& instance) {
  return std::get<Case>(instance.param).name + "_" + std::get<Backend>(instance.param).name;
});

TEST(CudaPaths, PlanTheLayersPassesForEveryCase) {
  std::set<cuda::PathKind> planned;
  for (const Case& c : cases()) {
    const StepGraphs graphs = c.build();
    for (const StepPart part : {StepPart::forward, StepPart::backward, StepPart::backward_to_inputs}) {
      const Training step{.optimizer = kGradientOnly, .batch = 224, .part = part};
      const cuda::DeviceFacts facts = cuda::usual_facts(kH100, Precision::bf16);
      for (const auto path : {cuda::PathKind::resident, cuda::PathKind::streaming, cuda::PathKind::tiled}) {
        const cuda::PathRequest request{.required = path, .may_be_captured = true};
        const cuda::StepLowering lowering = cuda::training_step(graphs, step);
        if (!c.embeddings.empty() || !cuda::best_offer(lowering({}), facts, request)) continue;
        planned.insert(path);
        EXPECT_NO_THROW(check_plan(cuda::plan_step(lowering, facts, request).plan)) << c.name;
      }
    }
  }
  EXPECT_EQ(planned.size(), 3);
}

TEST(LayerBatches, AreRoundedUpByAtMostAQuarter) {
  for (const Index rows : {1, 16, 17, 255, 256, 257, 70001, 262144}) {
    const Index batch = LayerCall{.rows = rows}.step().batch;
    EXPECT_GE(batch, rows);
    EXPECT_LE(batch, round_up(rows + rows / 4, kTile));
  }
}

}  // namespace
}  // namespace sprintnn::test
