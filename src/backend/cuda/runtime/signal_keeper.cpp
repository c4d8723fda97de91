#include "backend/cuda/runtime/signal_keeper.hpp"

#include <array>
#include <chrono>
#include <csignal>
#include <mutex>

namespace sprintnn::cuda {
namespace {

constexpr std::array kKeptSignals{SIGINT, SIGTERM, SIGXFSZ};

/// Compilations overlap, and only the first of them sees the program's own handlers.
struct KeptSignals {
  std::mutex mutex;
  int keepers = 0;
  std::array<struct sigaction, kKeptSignals.size()> actions{};

  void restore() const {
    for (std::size_t i = 0; i < actions.size(); ++i) sigaction(kKeptSignals[i], &actions[i], nullptr);
  }
} kept_signals;

}  // namespace

SignalKeeper::SignalKeeper() {
  const std::scoped_lock lock(kept_signals.mutex);
  for (std::size_t i = 0; kept_signals.keepers == 0 && i < kKeptSignals.size(); ++i)
    sigaction(kKeptSignals[i], nullptr, &kept_signals.actions[i]);
  watcher_ = std::jthread([](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1)))
      kept_signals.restore();
  });
  ++kept_signals.keepers;
}

SignalKeeper::~SignalKeeper() {
  watcher_ = {};
  const std::scoped_lock lock(kept_signals.mutex);
  kept_signals.restore();
  --kept_signals.keepers;
}

}  // namespace sprintnn::cuda
