#include "devices/devices.hpp"

#include <unistd.h>

#include <atomic>
#include <charconv>
#include <fstream>
#include <optional>
#include <utility>

#include "backend/cpu/cpu_engine.hpp"
#include "backend/cpu/least_squares.hpp"
#include "backend/cpu/tile_kernels.hpp"
#include "backend/cuda/cuda_engine.hpp"
#include "backend/cuda/paths/ensemble/layout.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "backend/cuda/runtime/transport.hpp"
#include "backend/cuda/tangent/least_squares.hpp"
#include "backend/reference/least_squares.hpp"
#include "backend/reference/reference_engine.hpp"
#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "step/optimizer_schedule.hpp"

namespace sprintnn {
namespace {

using Kind = ChosenDevice::Kind;

constexpr int kMostThreads = 1024;

/// Empty for "auto".
std::optional<ChosenDevice> parse_device(std::string_view name) {
  if (name == "auto") return std::nullopt;
  if (name == "cpu") return ChosenDevice{.kind = Kind::cpu};
  if (name == "reference") return ChosenDevice{.kind = Kind::reference};
  if (name == "cuda") return ChosenDevice{.kind = Kind::cuda};
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    int ordinal = -1;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data() + kPrefix.size(), end, ordinal).ptr == end && ordinal >= 0) {
      return ChosenDevice{.kind = Kind::cuda, .ordinal = ordinal};
    }
  }
  fail<OptionError>("there is no device {}; use auto, cpu, cuda, cuda:N or reference", in_quotes(name));
}

void start_gpu(int ordinal) {
  static std::atomic<pid_t> owner = 0;
  try {
    if (owner != 0 && owner != getpid())
      fail<DeviceError>(
          "CUDA does not survive a fork; start the process afresh (Python: 'spawn'), or use the CPU");
    cuda::Gpu::get(ordinal);
    owner = getpid();
  } catch (const DeviceError& error) {
    fail<DeviceError>("cannot use cuda:{}: {}", ordinal, error.what());
  }
}

/// Each rank takes the GPU of its local rank, and they share if there are too few.
int own_gpu() {
  const Ranks* const ranks = joined_ranks();
  return ranks == nullptr || ranks->local_rank == 0 ? 0 : ranks->local_rank % std::max(1, cuda::gpu_count());
}

Precision precision_on_gpu(Precision wanted, const JobSize& job) {
  if (wanted != Precision::automatic) return wanted;
  return job.training && !job.needs_float32 ? Precision::bf16 : Precision::fp32;
}

bool fuses(Schedule schedule) { return schedule == Schedule::automatic || schedule == Schedule::fused; }

bool has_kernels_for(const JobSize& job, const Execution& execution) {
  if (!job.first_engine) return false;
  const cuda::GpuProperties gpu = cuda::gpu_properties(own_gpu());
  EngineSpec spec = job.first_engine();
  spec.precision = precision_on_gpu(execution.precision, job);
  spec.schedule = execution.schedule;
  std::erase_if(spec.members, [&](const StepGraphs& member) {
    return !fuses(spec.schedule) ||
           !cuda::ensemble::objection_to(member.training(spec.training.value()), spec.precision, gpu).empty();
  });
  return cuda::is_compiled(spec, gpu);
}

/// Empty if this process should take its GPU, which is then started.
std::string objection_to_own_gpu(const JobSize& job, const Execution& execution, int threads) {
  const auto [cpu, gpu, compiling] = estimate(job, threads);
  try {
    if (!(gpu < cpu))
      return fmt::format("this job should take {:.2f} s on the CPU, and {:.2f} s with the GPU's start", cpu,
                         gpu);
    if (!(gpu + compiling < cpu) && !has_kernels_for(job, execution)) {
      return fmt::format(
          "this job should take {:.1f} s on the CPU, and {:.1f} s with the GPU's kernels still to compile",
          cpu, gpu + compiling);
    }
    start_gpu(own_gpu());
    return {};
  } catch (const DeviceError& error) {
    return error.what();
  }
}

/// Ranks that share each batch must all take the same kind of device. `auto` leaves alone a GPU at which they
/// would take turns.
std::string objection_to_gpu(const JobSize& job, const Execution& execution, int threads) {
  std::string own = objection_to_own_gpu(job, execution, threads);
  if (job.ranks == nullptr) return own;
  if (on_any_rank(job.ranks, !own.empty())) return own.empty() ? "another rank has no use for its GPU" : own;
  return cuda::ranks_share_a_gpu(*job.ranks, own_gpu()) ? "the ranks would take turns on one GPU" : "";
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "processor";
}

DeviceInfo describe_gpu(int ordinal) {
  const std::string name = fmt::format("cuda:{}", ordinal);
  try {
    const cuda::GpuProperties gpu = cuda::gpu_properties(ordinal);
    return {name, fmt::format("{}, compute capability {:.1f}, {} multiprocessors, {}, NVRTC {}", gpu.name,
                              gpu.target.capability / 10.0, gpu.multiprocessors,
                              format_bytes(gpu.memory_bytes), cuda::compiler_version())};
  } catch (const DeviceError& error) {
    return {name, error.what(), false};
  }
}

}  // namespace

std::string ChosenDevice::name() const {
  if (kind == Kind::cuda) return fmt::format("cuda:{}", ordinal);
  return kind == Kind::cpu ? "cpu" : "reference";
}

Estimate estimate(const JobSize& job, int threads) {
  // Round figures from docs/performance.md. Beyond a few threads, small batches scale poorly.
  constexpr double kThreadMultiplyAdds = 4e10;
  constexpr double kGpuMultiplyAdds = 4e12;
  constexpr double kGpuStartSeconds = 0.6;
  constexpr double kCompileSeconds = 2;
  constexpr double kGpuStepSeconds = 4e-6;
  constexpr double kBytesPerSecond = 7e9;
  const double cpu = job.multiply_adds / (kThreadMultiplyAdds * std::min(threads, 4 + threads / 4));
  const double gpu = kGpuStartSeconds + job.steps * kGpuStepSeconds + job.multiply_adds / kGpuMultiplyAdds +
                     job.bytes / kBytesPerSecond;
  return {cpu, gpu, kCompileSeconds * job.unlike_engines};
}

ChosenDevice choose_device(const Execution& execution, const JobSize& job) {
  if (execution.threads < 0 || execution.threads > kMostThreads) {
    fail<OptionError>("threads must be from 1 to {}, or 0 for all, not {}", kMostThreads, execution.threads);
  }
  const Ranks* const ranks = joined_ranks();
  const bool shares_cores =
      ranks != nullptr && execution.threads == 0 && environment("OMP_NUM_THREADS").empty();
  const int threads =
      std::max(1, thread_count(execution.threads) / (shares_cores ? ranks->sharing_cores : 1));
  const bool shared = job.ranks != nullptr;
  if (shared) {
    const std::string kind = execution.device.substr(0, execution.device.find(':'));
    require_same_on_ranks(*job.ranks, fmt::format("{} {}", kind, name_of(execution.precision)), "options",
                          "give every rank the same --device and --precision");
  }
  const bool needs_gpu = execution.precision == Precision::bf16;
  if (needs_gpu && job.needs_float32) {
    fail<OptionError>(
        "fourier and sine:omega multiply the coordinates by high frequencies, for which bf16 has too few "
        "digits; use --precision fp32");
  }
  const std::optional<ChosenDevice> named = parse_device(execution.device);
  const std::string objection = named || needs_gpu ? "" : objection_to_gpu(job, execution, threads);
  ChosenDevice device = named.value_or(ChosenDevice{.kind = objection.empty() ? Kind::cuda : Kind::cpu});
  // Asking for the driver opens it, which a small prediction should not wait for.
  if (job.training && !objection.empty() && cuda::driver_version() > 0) device.passed_over = objection;
  if (device.kind == Kind::cuda) {
    if (execution.device.find(':') == std::string::npos) device.ordinal = own_gpu();
    start_gpu(device.ordinal);
  } else if (needs_gpu) {
    fail<OptionError>("bf16 needs a GPU; use --precision fp32 with --device {}", device.name());
  }
  device.precision = device.kind == Kind::cuda ? precision_on_gpu(execution.precision, job) : Precision::fp32;
  if (shared && device.kind == Kind::reference)
    fail<OptionError>("the reference device trains in one process; use --device cpu, or one rank");
  device.ranks = job.ranks;
  device.threads = threads;
  device.schedule = execution.schedule;
  return device;
}

std::unique_ptr<Engine> make_engine(EngineSpec spec, const ChosenDevice& device) {
  spec.precision = device.precision;
  spec.threads = device.threads;
  spec.schedule = device.schedule;
  if (spec.training && device.ranks != nullptr) {
    spec.ranks = device.ranks;
    spec.shards = device.shards;
    spec.training->ranks = device.ranks->size;
  }
  if (device.kind == Kind::cuda) return cuda::make_cuda_engine(std::move(spec), device.ordinal);
  if (device.kind == Kind::cpu) return cpu::make_cpu_engine(std::move(spec));
  return std::make_unique<reference::ReferenceEngine<float>>(std::move(spec));
}

std::unique_ptr<LeastSquares> make_least_squares(FitSpec spec, const ChosenDevice& device) {
  if (device.kind == Kind::cuda)
    return cuda::make_least_squares(std::move(spec), cuda::Gpu::get(device.ordinal));
  if (device.kind == Kind::cpu) return cpu::make_least_squares(std::move(spec), device.threads);
  return reference::make_least_squares(std::move(spec));
}

bool trains_together(const StepGraphs& network, const Training& training, const ChosenDevice& device) {
  if (device.kind != Kind::cuda || !fuses(device.schedule) || device.ranks != nullptr) return false;
  if (is_full_batch(training.optimizer)) return false;
  return cuda::ensemble::objection_to(network.training(training), device.precision,
                                      cuda::Gpu::get(device.ordinal).properties())
      .empty();
}

bool share_an_engine(const StepGraphs& left, const StepGraphs& right, const Training& training) {
  return cuda::ensemble::can_share_a_launch(left.training(training), right.training(training));
}

void start_device(const std::string& device) {
  const std::optional<ChosenDevice> named = parse_device(device);
  if (named && named->kind == Kind::cuda) start_gpu(device == "cuda" ? own_gpu() : named->ordinal);
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices{
      {"cpu", fmt::format("{}, {} threads, {}", processor_name(), thread_count(0), cpu::instruction_set())},
      {"reference", "plain loops on one thread, for checking the others"}};
  try {
    for (int ordinal = 0; ordinal < cuda::gpu_count(); ++ordinal) devices.push_back(describe_gpu(ordinal));
  } catch (const DeviceError& error) {
    devices.push_back({"cuda", error.what(), false});
  }
  return devices;
}

}  // namespace sprintnn
