// Accel-Sim's .traceg: "-key = value" lines, and then each block's instructions, warp by warp:
//   [line] pc mask count destinations... opcode count sources... width [mode addresses...] [extras]
#include <fmt/format.h>

#include <bit>
#include <unordered_map>

#include "core/text.hpp"
#include "formats/trace/trace_lines.hpp"

namespace sprintnn::trace {
namespace {

class AccelSimReader {
 public:
  AccelSimReader(InputStream& stream, divergence::Profile& profile) : lines_(stream), profile_(profile) {}

  void read() {
    bool any_block = false;
    while (const auto line = lines_.next()) {
      if (*line == "#BEGIN_TB") {
        read_block();
        any_block = true;
      } else if (line->front() == '-') {
        read_setting(*line);
      } else if (line->front() != '#') {
        lines_.reject(
            fmt::format("{} is outside any thread block; turn a raw .trace into a .traceg with Accel-Sim's "
                        "post-traces-processing",
                        in_quotes(*line)));
      }
    }
    if (!any_block) lines_.reject("the file ends before its first thread block; record the trace again");
  }

 private:
  struct Instruction {
    std::string opcode;
    std::optional<MemoryOpcode> memory;
    divergence::Site* site = nullptr;
  };

  struct Kernel {
    std::string name;
    int version = 0;
    bool has_lines = false;
    std::uint64_t shared_base = 0;
    std::uint64_t local_base = 0;
    std::unordered_map<std::uint64_t, Instruction> instructions = {};
  };

  static std::string_view key_of(std::string_view line) { return trim(line.substr(0, line.find('='))); }
  static std::string_view value_of(std::string_view line) { return trim(line.substr(line.find('=') + 1)); }

  void read_setting(std::string_view line) {
    const std::string_view key = key_of(line);
    const std::string_view text = value_of(line);
    // The first versions have a fraction.
    Words value(text.substr(0, text.find('.')), lines_);
    if (key == "-kernel name") kernel_ = {.name = kernel_name(text)};
    if (key == "-accelsim tracer version") kernel_.version = value.decimal<int>("the tracer's version");
    if (key == "-enable lineinfo") kernel_.has_lines = value.decimal<int>("0 or 1") != 0;
    if (key == "-shmem base_addr") kernel_.shared_base = value.hex("an address");
    if (key == "-local mem base_addr") kernel_.local_base = value.hex("an address");
  }

  std::string_view line_of_block() {
    const auto line = lines_.next();
    if (!line) lines_.reject("the file ends inside a thread block; record or fetch the trace again");
    return *line;
  }

  /// Keys other than "insts" place the block and the warp, and the file is already in their order.
  void read_block() {
    for (std::string_view line = line_of_block(); line != "#END_TB"; line = line_of_block()) {
      if (line.find('=') == std::string_view::npos) {
        lines_.reject(fmt::format("expected a warp or #END_TB, but found {}; check the count after 'insts ='",
                                  in_quotes(line)));
      }
      if (key_of(line) != "insts") continue;
      auto left = Words(value_of(line), lines_).decimal<std::uint64_t>("a count of instructions");
      for (; left > 0; --left) read_instruction(Words(line_of_block(), lines_));
    }
  }

  void read_instruction(Words words) {
    for (int i = 0; i < 4 && kernel_.version < 3; ++i)
      words.decimal<unsigned>("a block's or a warp's number");
    const int source_line = kernel_.has_lines ? words.decimal<int>("a source line") : 0;
    const std::uint64_t pc = words.hex("an instruction's address");
    const std::uint64_t mask = words.hex("a mask of lanes");
    if (mask >> divergence::kWarpLanes != 0)
      lines_.reject("the mask has more than 32 lanes; record the trace again");
    skip_registers(words);
    const std::string_view opcode = words.word("an opcode");
    skip_registers(words);
    const auto stated_width = words.decimal<unsigned>("a width in bytes");
    if (stated_width == 0 || mask == 0) return;

    Instruction& instruction = kernel_.instructions[pc];
    // Functions that a kernel calls count their addresses from zero too.
    if (instruction.opcode != opcode) instruction = {std::string(opcode), memory_opcode(opcode)};
    if (!instruction.memory) return;
    if (stated_width > divergence::kWidestAccess)
      lines_.reject(fmt::format("no lane accesses {} bytes at once; record the trace again", stated_width));
    // The tracer states 4 for signed bytes and halves, so the opcode comes first.
    const int width = instruction.memory->width.value_or(stated_width);
    const int mode = words.decimal<int>("an address mode");
    const std::uint64_t first = words.hex("an address");
    const divergence::Footprint footprint = read_footprint(words, mode, first, std::popcount(mask), width);
    if (instruction.memory->generic && !is_global(first)) return;
    if (instruction.site == nullptr) {
      instruction.site =
          &profile_.site({kernel_.name, pc, instruction.opcode}, instruction.memory->access, width);
      if (source_line > 0) instruction.site->source_line = source_line;
    }
    profile_.record(*instruction.site, footprint);
  }

  static void skip_registers(Words& words) {
    for (auto left = words.decimal<unsigned>("a count of registers"); left > 0; --left)
      words.word("a register");
  }

  divergence::Footprint read_footprint(Words& words, int mode, std::uint64_t address, int lanes,
                                       int width) const {
    enum Mode { listed, strided, stepped };
    if (mode == strided)
      return divergence::footprint_of(address, words.decimal<std::int64_t>("a stride"), lanes, width);
    if (mode != listed && mode != stepped)
      lines_.reject(
          fmt::format("address mode {} is unknown; use a tracer that writes modes 0, 1 and 2", mode));
    divergence::Request request;
    request.lanes = lanes;
    request.width = width;
    request.addresses[0] = address;
    for (int lane = 1; lane < lanes; ++lane) {
      address = mode == listed ? words.hex("an address for each active lane")
                               : address + words.step("a step for each active lane");
      request.addresses[lane] = address;
    }
    return footprint_of(request);
  }

  [[nodiscard]] bool is_global(std::uint64_t address) const {
    constexpr std::uint64_t kWindowBytes = 16U << 20U;
    const auto inside = [&](std::uint64_t base) { return base != 0 && address - base < kWindowBytes; };
    return !inside(kernel_.shared_base) && !inside(kernel_.local_base);
  }

  Lines lines_;
  divergence::Profile& profile_;
  Kernel kernel_{.name = "kernel"};
};

}  // namespace

void read_accel_sim(InputStream& stream, divergence::Profile& profile) {
  AccelSimReader(stream, profile).read();
}

}  // namespace sprintnn::trace
