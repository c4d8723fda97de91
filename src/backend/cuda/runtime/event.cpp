#include "backend/cuda/runtime/event.hpp"

namespace sprintnn::cuda {

Event::Event(const Gpu& gpu) : gpu_(&gpu), event_(gpu.create_event()) {}

void Event::record(Handle stream) const {
  const Gpu::Scope scope(*gpu_);
  check(driver().record_event(event_.get(), stream), "record an event");
}

void Event::precede(Handle stream) const {
  const Gpu::Scope scope(*gpu_);
  check(driver().follow_event(stream, event_.get(), 0), "order two streams");
}

bool Event::is_reached() const {
  const Gpu::Scope scope(*gpu_);
  const Status status = driver().query_event(event_.get());
  if (status == Status::not_ready) return false;
  check(status, "run our kernels");
  return true;
}

void Event::synchronize() const {
  const Gpu::Scope scope(*gpu_);
  check(driver().await_event(event_.get()), "run our kernels");
}

}  // namespace sprintnn::cuda
