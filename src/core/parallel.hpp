#pragma once

#include <cstddef>
#include <functional>

namespace sprintnn {

/// Runs `job(0)` to `job(count - 1)`, starting them in that order, on the calling thread and up to
/// `threads - 1` others, which end before it returns. Once a job has thrown no more start, and the exception
/// of the lowest such job is passed on.
void run_jobs(std::size_t count, int threads, const std::function<void(std::size_t)>& job);

}  // namespace sprintnn
