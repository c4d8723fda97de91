// Stands in for NN of the ISPASS 2009 benchmark suite, whose arguments, files and output it keeps.
#include <algorithm>

#include "cli/common.hpp"
#include "core/atomic_file.hpp"
#include "devices/devices.hpp"
#include "formats/array/idx.hpp"
#include "formats/model/ispass_weights.hpp"

namespace sprintnn::cli {
namespace {

constexpr int kDigitPixels = kDigitSide * kDigitSide;
constexpr int kDigitClasses = 10;

struct DigitsArguments {
  Index count = 0;
  bool pictures = false;
  bool legacy = false;
  std::filesystem::path data = "data";
  Execution execution;
};

struct DigitImages {
  Index in_file = 0;
  std::vector<std::uint8_t> pixels;
};

DigitImages read_digit_images(const DigitsArguments& arguments) {
  const std::filesystem::path plain = arguments.data / "t10k-images-idx3-ubyte";
  const std::filesystem::path packed = plain.string() + ".gz";
  if (!exists(plain) && !exists(packed))
    fail<FileError>("{} is missing; put MNIST's test images there, or name their folder with --data",
                    plain.string());
  InputStream stream(exists(plain) ? plain : packed);
  const std::optional<ArrayHeader> header = read_idx_header(stream);
  if (!header || !header->holds_bytes() || header->shape.size() != 3 || header->shape[1] != kDigitSide ||
      header->shape[2] != kDigitSide)
    fail<DataError>("{}: it is not an IDX file of 28x28 bytes; use MNIST's test images", stream.name());
  if (arguments.count > header->shape[0])
    fail<DataError>("{}: it has {} images, so NUM cannot be {}", stream.name(), header->shape[0],
                    arguments.count);
  DigitImages images{header->shape[0], {}};
  for (Index image = 1; image <= arguments.count; ++image) {
    const std::string_view bytes = stream.take(kDigitPixels, fmt::format("image {}", image));
    images.pixels.insert(images.pixels.end(), bytes.begin(), bytes.end());
  }
  return images;
}

std::string draw_digits(std::span<const std::uint8_t> pixels) {
  constexpr int kFaintestInk = 129;
  std::string text;
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    if (i % kDigitPixels == 0) text += '\n';
    text += pixels[i] >= kFaintestInk ? '0' : ' ';
    // The canvas has a spare column and a spare row.
    if ((i + 1) % kDigitSide == 0) text += " \n";
    if ((i + 1) % kDigitPixels == 0) text += std::string(kDigitSide + 1, ' ') + '\n';
  }
  return text;
}

/// The original keeps its best score so far in an integer.
int truncating_pick(std::span<const float> scores) {
  int pick = 0;
  for (int digit = 1; digit < kDigitClasses; ++digit) {
    if (scores[digit] > std::trunc(scores[pick])) pick = digit;
  }
  return pick;
}

void run(const DigitsArguments& arguments) {
  if (arguments.count < 1) fail<OptionError>("NUM must be above 0, not {}", arguments.count);
  const DigitImages images = read_digit_images(arguments);
  const auto [network, input_map, parameters] =
      read_ispass_weights(arguments.data, arguments.legacy ? DigitCanvas::legacy : DigitCanvas::fitting);
  const JobSize size{.multiply_adds = static_cast<double>(arguments.count) * network.multiply_adds(),
                     .bytes = static_cast<double>(images.pixels.size())};
  const auto engine = make_engine({network, input_map}, choose_device(arguments.execution, size));
  engine->write(State::weights, parameters);
  engine->bind({.rows = arguments.count, .bytes = images.pixels});
  engine->predict({.count = arguments.count});
  const std::span<const float> scores = engine->outputs();

  const std::vector<double> first_scores(scores.begin(), scores.begin() + kDigitClasses);
  write_file("out.res", {reinterpret_cast<const char*>(first_scores.data()), kDigitClasses * sizeof(double)});
  // The original calls the columns rows too.
  std::string text = fmt::format(
      "magic number = 2051\nnumber of items = {0}\nnumber of rows = {1}\nnumber of rows = {1}\n{2}NUM={3}\n",
      images.in_file, kDigitSide, arguments.pictures ? draw_digits(images.pixels) : "", arguments.count);
  for (Index image = 0; image < arguments.count; ++image) {
    const std::span<const float> own = scores.subspan(image * kDigitClasses, kDigitClasses);
    text += static_cast<char>(
        '0' + (arguments.legacy ? truncating_pick(own) : std::ranges::max_element(own) - own.begin()));
    text += image + 1 < arguments.count ? ' ' : '\n';
  }
  print_out("{}", text);
}

}  // namespace

Command digits_command() {
  const auto arguments = std::make_shared<DigitsArguments>();
  Command command{
      .name = "digits",
      .summary = "Recognise MNIST digits, in place of NN of the ISPASS 2009 benchmarks",
      .examples = "  sprintnn digits 28\n  sprintnn digits 10000 --legacy --data NN/data",
      .flags = {required(option("NUM", "N", "How many of the test images to recognise", arguments->count)),
                toggle("-v", "Draw the images too", arguments->pictures),
                option("--data", "DIR", "Holds t10k-images-idx3-ubyte and lw1.wei to lw4.wei (default: data)",
                       arguments->data),
                toggle("--legacy", "Give the original's answers, with its faulty scaling and arg-max",
                       arguments->legacy)},
      .run = [arguments] { run(*arguments); }};
  add_execution_flags(command, arguments->execution);
  return command;
}

}  // namespace sprintnn::cli
