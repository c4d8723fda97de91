#include "backend/cuda/runtime/gpu.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <stdexcept>

#include "backend/cuda/runtime/kernel_cache.hpp"
#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/text.hpp"

namespace sprintnn::cuda {
namespace {

constexpr int kOldestCapability = 80;
constexpr int kUrgentPriority = -1;

int device_of(int ordinal) {
  int device = 0;
  check(driver().device(&device, ordinal), "open the GPU");
  return device;
}

/// Keeps to what an RTX card with that many multiprocessors has, so that its kernels can be tried anywhere.
void act_as_rtx(const std::string& multiprocessors, GpuProperties& gpu) {
  constexpr int kRtxSharedBytes = 99 * 1024;
  const std::optional<double> count = parse_number(multiprocessors);
  if (!count || !(*count >= 1 && *count <= gpu.multiprocessors) || *count != std::floor(*count)) {
    fail<OptionError>("SPRINTNN_CUDA_RTX is {}; give a number of multiprocessors from 1 to {}",
                      in_quotes(multiprocessors), gpu.multiprocessors);
  }
  gpu.target.hopper = false;
  gpu.multiprocessors = static_cast<int>(*count);
  gpu.shared_bytes = std::min(gpu.shared_bytes, kRtxSharedBytes);
}

class Launch {
 public:
  Launch(const Grid& grid, Handle stream)
      : config_{.grid = {static_cast<unsigned>(grid.blocks), 1, 1},
                .block = {static_cast<unsigned>(grid.threads), 1, 1},
                .shared_bytes = static_cast<unsigned>(grid.shared_bytes),
                .stream = grid.stream != nullptr ? grid.stream : stream,
                .attributes = attributes_.data(),
                .attribute_count = 0} {
    if (grid.cluster > 1)
      add({LaunchAttribute::Id::cluster_dimension, {static_cast<unsigned>(grid.cluster), 1, 1}});
    if (grid.starts_early) add({LaunchAttribute::Id::starts_early, {1}});
    if (grid.cooperative) add({LaunchAttribute::Id::cooperative, {1}});
    if (grid.urgent) add({LaunchAttribute::Id::priority, {static_cast<unsigned>(kUrgentPriority)}});
  }

  [[nodiscard]] const LaunchConfig* config() const { return &config_; }

 private:
  void add(const LaunchAttribute& attribute) { attributes_.at(config_.attribute_count++) = attribute; }

  std::array<LaunchAttribute, 4> attributes_{};
  LaunchConfig config_;
};

}  // namespace

int gpu_count() {
  const Status status = driver().init(0);
  if (status == Status::no_device) {
    fail<DeviceError>("the NVIDIA driver finds no GPU; check CUDA_VISIBLE_DEVICES, or use --device cpu");
  }
  check(status, "start");
  int count = 0;
  check(driver().device_count(&count), "count the GPUs");
  return count;
}

GpuProperties gpu_properties(int ordinal) {
  if (const int count = gpu_count(); ordinal >= count) {
    fail<DeviceError>("there is no cuda:{}; this machine has {} GPU(s), which 'sprintnn devices' lists",
                      ordinal, count);
  }
  const int device = device_of(ordinal);
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    check(driver().device_attribute(&value, which, device), "describe the GPU");
    return value;
  };
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), name.size(), device), "describe the GPU");
  const int capability = 10 * attribute(DeviceAttribute::major) + attribute(DeviceAttribute::minor);
  if (capability < kOldestCapability) {
    fail<DeviceError>("{} has compute capability {:.1f}, and 8.0 is the least supported; use --device cpu",
                      name.data(), capability / 10.0);
  }
  require_compiler_for(capability);
  GpuProperties properties{.name = name.data(),
                           .target = target_for(capability),
                           .multiprocessors = attribute(DeviceAttribute::multiprocessors),
                           .shared_bytes = attribute(DeviceAttribute::shared_bytes_per_block),
                           .cache_bytes = attribute(DeviceAttribute::cache_bytes)};
  check(driver().device_memory(&properties.memory_bytes, device), "describe the GPU");
  if (!environment("SPRINTNN_CUDA_PORTABLE").empty()) properties.target.hopper = false;
  if (const std::string limit = environment("SPRINTNN_CUDA_RTX"); !limit.empty())
    act_as_rtx(limit, properties);
  return properties;
}

const Gpu& Gpu::get(int ordinal) {
  static std::mutex mutex;
  static std::map<int, Gpu> gpus;
  const std::scoped_lock lock(mutex);
  const auto found = gpus.find(ordinal);
  return (found != gpus.end() ? found : gpus.emplace(ordinal, Gpu(ordinal)).first)->second;
}

Gpu::Gpu(int ordinal) : ordinal_(ordinal), properties_(gpu_properties(ordinal)) {
  check(driver().retain_context(&context_, device_of(ordinal)), "start the GPU");
  stream_ = create_stream().release();
}

Gpu::Scope::Scope(const Gpu& gpu) { check(driver().push_context(gpu.context_), "select the GPU"); }

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has already opened the driver.
Gpu::Scope::~Scope() {
  Handle popped = nullptr;
  driver().pop_context(&popped);
}

void Gpu::launch_with(Handle function, const Grid& grid, void** arguments) const {
  const Scope scope(*this);
  check(driver().launch(Launch(grid, stream_).config(), function, arguments, nullptr), "launch a kernel");
}

void Gpu::upload(void* device, const void* host, std::size_t bytes, Handle stream) const {
  const Scope scope(*this);
  check(driver().upload(device, host, bytes, stream != nullptr ? stream : stream_), "copy to the GPU");
}

void Gpu::download(void* host, const void* device, std::size_t bytes, Handle stream) const {
  const Scope scope(*this);
  // A kernel's failure usually shows here, when its results are fetched.
  check(driver().download(host, device, bytes, stream != nullptr ? stream : stream_), "run our kernels");
}

bool Gpu::is_capturing(Handle stream) const {
  const Scope scope(*this);
  int status = 0;
  check(driver().is_capturing(stream, &status), "ask about a stream");
  return status != 0;
}

void Gpu::copy(void* to, const void* from, std::size_t bytes) const {
  const Scope scope(*this);
  check(driver().copy(to, from, bytes, stream_), "copy within the GPU");
}

void Gpu::fill(void* device, unsigned word, std::size_t bytes) const {
  const Scope scope(*this);
  check(driver().fill(device, word, bytes / sizeof word, stream_), "fill memory");
}

void Gpu::synchronize() const {
  const Scope scope(*this);
  check(driver().synchronize(stream_), "run our kernels");
}

std::size_t Gpu::free_bytes() const {
  const Scope scope(*this);
  std::size_t free = 0;
  std::size_t total = 0;
  check(driver().memory_info(&free, &total), "describe the GPU");
  return free;
}

Owned Gpu::create_stream(bool urgent) const {
  const Scope scope(*this);
  Handle stream = nullptr;
  check(driver().create_stream(&stream, kNonBlockingStream, urgent ? kUrgentPriority : 0), "create a stream");
  return own(stream, driver().destroy_stream);
}

Owned Gpu::create_event(bool timed) const {
  const Scope scope(*this);
  Handle event = nullptr;
  check(driver().create_event(&event, timed ? 0 : kEventWithoutTiming), "create an event");
  return own(event, driver().destroy_event);
}

Owned Gpu::allocate_pinned(std::size_t bytes) const {
  const Scope scope(*this);
  void* memory = nullptr;
  const Status status = driver().allocate_pinned(&memory, bytes);
  if (status == Status::out_of_memory) fail_out_of_memory(bytes);
  check(status, "pin host memory");
  return own(memory, driver().free_pinned);
}

void Release::operator()(Handle handle) const noexcept {
  try {
    const Gpu::Scope scope(*gpu);
    driver().synchronize(gpu->stream());
    destroy(handle);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the handle went with the context.
  }
}

int Gpu::resident_blocks(Handle function, const Grid& grid) const {
  if (grid.cluster == 1) return properties_.multiprocessors;
  const Scope scope(*this);
  int clusters = 0;
  check(driver().max_active_clusters(&clusters, function, Launch(grid, stream_).config()), "size a launch");
  return std::min(clusters, properties_.multiprocessors / grid.cluster) * grid.cluster;
}

Buffer::Buffer(const Gpu& gpu, std::size_t bytes) : gpu_(&gpu) { reserve(bytes); }

void Buffer::reserve(std::size_t bytes) {
  if (bytes <= bytes_) return;
  memory_.reset();
  bytes_ = 0;
  bytes = round_up(bytes, sizeof(unsigned));
  const Gpu::Scope scope(*gpu_);
  void* memory = nullptr;
  const Status status = driver().allocate(&memory, bytes);
  if (status == Status::out_of_memory) {
    fail<DeviceError>(
        "cuda:{} is full: {} more is needed, and {} of {} is free; free some GPU memory, choose a smaller "
        "batch or network, or use --device cpu",
        gpu_->ordinal(), format_bytes(bytes), format_bytes(gpu_->free_bytes()),
        format_bytes(gpu_->properties().memory_bytes));
  }
  check(status, "allocate memory");
  memory_ = gpu_->own(memory, driver().free);
  bytes_ = bytes;
  fill(0);
}

void Buffer::fill(unsigned word) {
  if (bytes_ > 0) gpu_->fill(memory_.get(), word, bytes_);
}

void Buffer::write_word(std::size_t offset, unsigned word) const {
  gpu_->fill(as<char>() + offset, word, sizeof word);
}

void Buffer::upload_bytes(const void* source, std::size_t bytes, std::size_t offset) {
  if (bytes == 0) return;
  reserve(bytes);
  gpu_->upload(as<char>() + offset, source, bytes);
}

void Buffer::download_bytes(void* destination, std::size_t bytes, std::size_t offset) const {
  if (bytes > 0) gpu_->download(destination, as<char>() + offset, bytes);
  gpu_->synchronize();
}

Module::Module(const Gpu& gpu, const Source& source) {
  const Binary binary = compile_cached(source, gpu.properties().target);
  const Gpu::Scope scope(gpu);
  Handle module = nullptr;
  check(driver().load_module(&module, binary.cubin.data()), "load a kernel");
  module_ = gpu.own(module, driver().unload_module);
  for (std::size_t i = 0; i < source.kernels.size(); ++i) {
    Handle function = nullptr;
    check(driver().function(&function, module, binary.symbols[i].c_str()), "find a kernel");
    check(driver().set_function_attribute(function, FunctionAttribute::max_dynamic_shared_bytes,
                                          gpu.properties().shared_bytes),
          "grant a kernel its shared memory");
    functions_.emplace_back(source.kernels[i], function);
  }
}

Handle Module::operator[](const std::string& name) const {
  for (const auto& [known, function] : functions_) {
    if (known == name) return function;
  }
  throw std::logic_error("kernel not compiled: " + name);
}

}  // namespace sprintnn::cuda
