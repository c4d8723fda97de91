#include "tools/bench/thread_team.hpp"

#include <system_error>

#include "core/fail.hpp"

namespace sprintnn::bench {

ThreadTeam::ThreadTeam(int threads) : threads_(threads), barrier_(threads) {
  try {
    for (int member = 1; member < threads; ++member) members_.emplace_back([this, member] { serve(member); });
  } catch (const std::system_error& error) {
    // Arrives for the caller and for those that never started, so that the others can end.
    (void)barrier_.arrive(threads - std::ssize(members_));
    fail<DeviceError>("cannot start {} threads: {}; ask for fewer", threads, error.what());
  }
}

ThreadTeam::~ThreadTeam() {
  work_ = nullptr;
  barrier_.arrive_and_wait();
}

void ThreadTeam::share(Index rows, const reference::RowWork& work) {
  rows_ = rows;
  work_ = &work;
  barrier_.arrive_and_wait();
  do_share(0);
}

void ThreadTeam::serve(int member) {
  for (barrier_.arrive_and_wait(); work_ != nullptr; barrier_.arrive_and_wait()) do_share(member);
}

void ThreadTeam::do_share(int member) {
  (*work_)(rows_* member / threads_, rows_ * (member + 1) / threads_);
  barrier_.arrive_and_wait();
}

}  // namespace sprintnn::bench
