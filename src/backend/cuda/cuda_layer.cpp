#include "backend/cuda/cuda_layer.hpp"

#include <cstddef>
#include <utility>
#include <vector>

#include "backend/cuda/feed/no_scaling.hpp"
#include "backend/cuda/feed/sample_feed.hpp"
#include "backend/cuda/runtime/event.hpp"
#include "backend/cuda/tangent/second_order.hpp"

namespace sprintnn::cuda {
namespace {

class CudaLayer final : public AutogradLayer {
 public:
  CudaLayer(StepGraphs network, const Gpu& gpu, Precision precision, std::optional<PathKind> required)
      : network_(std::move(network)),
        own_stream_(gpu.stream()),
        gpu_(gpu),
        required_(required),
        workspace_{.gpu = gpu_,
                   .shapes = network_.shapes(),
                   .precision = precision,
                   .state = {},
                   .may_be_captured = true} {
    last_call_.record(own_stream_);
  }

  CudaLayer(const CudaLayer&) = delete;
  CudaLayer& operator=(const CudaLayer&) = delete;

  /// The caller's stream may be gone by now. The buffers wait for our own before they are freed.
  ~CudaLayer() override {
    gpu_.use_stream(own_stream_);
    try {
      last_call_.precede(own_stream_);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a GPU that has failed has no work left.
    }
  }

  void run(const LayerCall& call) override {
    const bool captured = begin(call);
    Program& program = program_for(call.step(), captured);
    workspace_.state = {call.parameters, call.parameter_gradient, unused_moments_.as<float>()};
    if (call.dropout_key != nullptr)
      gpu_.copy(values_.as<char>() + offsetof(StepValues, dropout_key), call.dropout_key, sizeof(unsigned));
    program.load_weights();
    DeviceSamples samples = unscaled_.samples();
    samples.floats = call.inputs;
    samples.targets = call.output_gradient;
    program.launch({.samples = samples,
                    .list = {nullptr, 0, call.rows},
                    .values = values_.as<StepValues>(),
                    .outputs = call.stored_rows(),
                    .stamps = nullptr,
                    .steps = 1,
                    .batch = static_cast<int>(program.plan().graph.batch()),
                    .label_smoothing = 0,
                    .first_step = 0});
    if (!captured) last_call_.record(call.stream);
  }

  void run_second_order(const LayerCall& call) override {
    const bool captured = begin(call);
    if (!second_order_) {
      refuse_to_prepare_if(captured);
      second_order_.emplace(gpu_, network_);
    }
    second_order_->run(call);
    if (!captured) last_call_.record(call.stream);
  }

 private:
  /// The calls share their scratch memory, so they take turns even on different streams. Returns whether the
  /// stream is captured.
  bool begin(const LayerCall& call) {
    gpu_.use_stream(call.stream);
    const bool captured = gpu_.is_capturing(call.stream);
    if (!captured) last_call_.precede(call.stream);
    return captured;
  }

  static void refuse_to_prepare_if(bool captured) {
    if (!captured) return;
    fail<DeviceError>(
        "a network cannot prepare its kernels while a CUDA graph is captured; run the same step once "
        "before the capture");
  }

  /// None is ever dropped, since a captured graph may refer to its memory.
  Program& program_for(const Training& step, bool captured) {
    const auto found = std::ranges::find(programs_, step, &Loaded::step);
    if (found != programs_.end()) return *found->program;
    refuse_to_prepare_if(captured);
    PlannedStep planned = plan_step(training_step(network_, step),
                                    facts_of(gpu_, SampleFeed::any_kernel(module_), workspace_.precision),
                                    {.required = required_, .may_be_captured = true});
    programs_.push_back({step, load_program(workspace_, std::move(planned), grid_passes(step))});
    return *programs_.back().program;
  }

  struct Loaded {
    Training step;
    std::unique_ptr<Program> program;
  };

  StepGraphs network_;
  Handle own_stream_;
  Gpu gpu_;
  std::optional<PathKind> required_;
  Workspace workspace_;
  Module module_{gpu_, SampleFeed::source()};
  Event last_call_{gpu_};
  NoScaling unscaled_{gpu_, network_.shapes().inputs};
  Buffer values_{gpu_, sizeof(StepValues)};
  Buffer unused_moments_{gpu_, network_.shapes().parameter_count * sizeof(float)};
  std::vector<Loaded> programs_;
  std::optional<tangents::SecondOrderPass> second_order_;
};

}  // namespace

std::unique_ptr<AutogradLayer> make_cuda_layer(StepGraphs network, int ordinal, Precision precision,
                                               std::optional<PathKind> required) {
  return std::make_unique<CudaLayer>(std::move(network), Gpu::get(ordinal), precision, required);
}

}  // namespace sprintnn::cuda
