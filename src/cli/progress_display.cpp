#include "cli/progress_display.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "cli/common.hpp"
#include "core/arithmetic.hpp"
#include "core/environment.hpp"

namespace sprintnn::cli {
namespace {

constexpr double kRedrawSeconds = 0.08;
constexpr std::size_t kBarWidth = 20;
constexpr int kPlainLines = 10;
constexpr const char* kClearLine = "\r\033[K";

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void print_line(const std::string& place, const Progress& progress) {
  print_err("{}: loss {:.4f}{}\n", place, progress.loss,
            progress.validation ? "; validation " + format_metrics(*progress.validation) : "");
}

}  // namespace

ProgressDisplay::ProgressDisplay()
    : terminal_(::isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb") {}

ProgressDisplay::~ProgressDisplay() {
  if (terminal_) std::fputs(kClearLine, stderr);
}

void ProgressDisplay::show(const Progress& progress) {
  if (terminal_) {
    draw_bar(progress);
  } else if (progress.members > 1) {
    if (!progress.epoch_ended || progress.epoch < progress.epochs) return;
    const Index line = ++members_done_ * kPlainLines / progress.members;
    if (line < next_line_) return;
    next_line_ = line + 1;
    print_line(fmt::format("Network {}/{}", members_done_, progress.members), progress);
  } else if (progress.epoch_ended && Index{progress.epoch} * kPlainLines / progress.epochs >= next_line_) {
    next_line_ = Index{progress.epoch} * kPlainLines / progress.epochs + 1;
    print_line(fmt::format("Epoch {}/{}", progress.epoch, progress.epochs), progress);
  }
}

void ProgressDisplay::draw_bar(const Progress& progress) {
  const double now = stopwatch_.seconds();
  if (!first_report_) first_report_ = {now, progress.steps_done};
  const auto [start, steps_before] = *first_report_;
  if (now - last_drawn_ < kRedrawSeconds || progress.steps_done == steps_before) return;
  last_drawn_ = now;
  const double rate = static_cast<double>(progress.steps_done - steps_before) / (now - start);
  const auto left = std::lround(static_cast<double>(progress.steps - progress.steps_done) / rate);
  latest_member_ = std::max(latest_member_, progress.member);
  const std::string place = progress.members > 1
                                ? fmt::format("network {}/{}", latest_member_, progress.members)
                                : fmt::format("epoch {}/{}", progress.epoch, progress.epochs);
  const std::string line = fmt::format("[{:<{}}] {}  loss {:.4f}  {:.0f} steps/s  {}:{:02} left",
                                       std::string(kBarWidth * progress.steps_done / progress.steps, '='),
                                       kBarWidth, place, progress.loss, rate, left / 60, left % 60);
  fmt::print(stderr, "{}{}", kClearLine, line.substr(0, terminal_width() - 1));
}

}  // namespace sprintnn::cli
