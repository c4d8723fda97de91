#include "cli/interruption.hpp"

#include <csignal>

namespace sprintnn::cli {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<int> caught_signal = 0;

void note_interruption(int signal) {
  caught_signal = signal;
  interrupted = true;
}

}  // namespace

const std::atomic<bool>& catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = note_interruption;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  return interrupted;
}

void pass_on_interruption() {
  if (interrupted) std::raise(caught_signal);
}

}  // namespace sprintnn::cli
