#include "cli/progress_display.hpp"

#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <utility>

#include "cli/common.hpp"
#include "core/arithmetic.hpp"

namespace sprintnn::cli {
namespace {

constexpr double kRedrawSeconds = 0.08;
constexpr std::size_t kBarWidth = 20;
constexpr std::size_t kBarStep = 5;
constexpr int kPlainLines = 10;

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// Such as "Setting 2/2, network 3/5", or "Epoch 4/20" if there is only one network.
std::string place_of(const Progress& progress) {
  std::vector<std::string> parts;
  if (progress.refitting) parts.emplace_back("on all rows");
  if (progress.settings > 1)
    parts.push_back(fmt::format("setting {}/{}", progress.setting, progress.settings));
  if (progress.networks > 1)
    parts.push_back(fmt::format("network {}/{}", progress.network, progress.networks));
  if (progress.settings == 1 && progress.networks == 1)
    parts.push_back(fmt::format("epoch {}/{}", progress.epoch, progress.epochs));
  std::string place = fmt::format("{}", fmt::join(parts, ", "));
  place.front() = static_cast<char>(std::toupper(place.front()));
  return place;
}

std::string validation_clause(const std::optional<Metrics>& metrics) {
  return metrics ? "; validation " + format_metrics(*metrics) : "";
}

void print_epoch(const Progress& progress) {
  const bool keeps_earlier = progress.kept_epoch > 0 && progress.kept_epoch < progress.epoch;
  print_err("{}: loss {:.4f}{}{}\n", place_of(progress), progress.loss,
            validation_clause(progress.validation),
            keeps_earlier ? fmt::format("; keeping epoch {}", progress.kept_epoch) : "");
}

}  // namespace

ProgressDisplay::ProgressDisplay() : terminal_(can_redraw_progress()) {}

ProgressDisplay::~ProgressDisplay() { clear_bar(); }

void ProgressDisplay::clear_bar() const {
  if (terminal_) std::fputs(kClearLine, stderr);
}

void ProgressDisplay::show(const Progress& progress) {
  if (progress.refitting && !std::exchange(refitting_, true)) next_line_ = 1;
  if (terminal_) {
    draw_bar(progress);
  } else if (progress.settings > 1 || progress.networks > 1) {
    if (!progress.epoch_ended || progress.epoch < progress.epochs) return;
    const Index line = ++members_done_ * kPlainLines / progress.members;
    if (line < next_line_) return;
    next_line_ = line + 1;
    print_err("{}: kept epoch {} of {}{}\n", place_of(progress), progress.kept_epoch, progress.epochs,
              validation_clause(progress.kept_validation));
  } else if (progress.epoch_ended && Index{progress.epoch} * kPlainLines / progress.epochs >= next_line_) {
    next_line_ = Index{progress.epoch} * kPlainLines / progress.epochs + 1;
    print_epoch(progress);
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
  if (progress.member >= latest_.member) latest_ = progress;
  const std::string words = fmt::format("] {}  loss {:.4f}  {:.0f} steps/s  {}:{:02} left", place_of(latest_),
                                        progress.loss, rate, left / 60, left % 60);
  // The bar gives way to the words, in steps so that it does not flicker as their length changes.
  const std::size_t columns = terminal_width() - 1;
  const std::size_t room = columns - std::min(columns, words.size() + 1);
  const std::size_t width = std::min(kBarWidth, room - room % kBarStep);
  const std::string line =
      fmt::format("[{:<{}}{}", std::string(width * progress.steps_done / progress.steps, '='), width, words);
  fmt::print(stderr, "{}{}", kClearLine, line.substr(0, columns));
}

}  // namespace sprintnn::cli
