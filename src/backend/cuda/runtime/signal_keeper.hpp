#pragma once

#include <thread>

namespace sprintnn::cuda {

/// While it parses, NVRTC replaces the handlers of SIGINT and SIGTERM with one that ends the process, and it
/// puts them back without their flags. For its lifetime, this undoes such a change within a millisecond.
class SignalKeeper {
 public:
  SignalKeeper();
  ~SignalKeeper();
  SignalKeeper(const SignalKeeper&) = delete;
  SignalKeeper& operator=(const SignalKeeper&) = delete;

 private:
  std::jthread watcher_;
};

}  // namespace sprintnn::cuda
