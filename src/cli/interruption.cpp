#include "cli/interruption.hpp"

#include <csignal>

namespace sprintnn::cli {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<int> caught_signal = 0;

void end_by(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void note_interruption(int signal) {
  caught_signal = signal;
  if (interrupted.exchange(true)) end_by(signal);
}

}  // namespace

const std::atomic<bool>& catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = note_interruption;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  return interrupted;
}

void pass_on_interruption() {
  if (interrupted) end_by(caught_signal);
}

}  // namespace sprintnn::cli
