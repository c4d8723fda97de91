#pragma once

#include <barrier>
#include <thread>
#include <vector>

#include "backend/reference/matrix_ops.hpp"

namespace sprintnn::bench {

/// POSIX threads, by way of std::jthread, that meet at a barrier before and after a job, and take even shares
/// of its rows.
class ThreadTeam {
 public:
  /// The caller is one of them.
  explicit ThreadTeam(int threads);
  ~ThreadTeam();
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;

  void share(Index rows, const reference::RowWork& work);

 private:
  void serve(int member);
  void do_share(int member);

  int threads_;
  std::barrier<> barrier_;
  Index rows_ = 0;
  const reference::RowWork* work_ = nullptr;  ///< Null tells the threads to end.
  std::vector<std::jthread> members_;
};

}  // namespace sprintnn::bench
