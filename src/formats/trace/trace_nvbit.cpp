// NVBit's mem_trace, mixed with the program's own output:
//   MEMTRACE: CTX 0x... - grid_launch_id 0 - CTA 1,0,0 - warp 2 - LDG.E - 32 addresses
#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/trace/trace_lines.hpp"

namespace sprintnn::trace {
namespace {

class NvbitReader {
 public:
  NvbitReader(InputStream& stream, divergence::Profile& profile) : lines_(stream), profile_(profile) {}

  /// Returns whether there was any record.
  bool read() {
    bool any_record = false;
    while (const auto line = lines_.next()) {
      // The program may have left its own line unfinished.
      const std::string_view text = after(*line, "MEMTRACE:");
      const std::string_view fields = after(text, kSeparator);
      // The tool's other messages have no fields, or a comma after the context.
      if (fields.empty() || text.find(',') < text.size() - fields.size()) {
        refuse_lost_record(text, "grid_launch_id");
        refuse_lost_record(text.substr(0, text.find(',')), "LAUNCH");
      } else if (fields.starts_with("LAUNCH")) {
        refuse_lost_record(text, "grid_launch_id");
        read_launch(fields);
      } else {
        read_record(fields);
        any_record = true;
      }
    }
    flush();
    return any_record;
  }

 private:
  static constexpr std::string_view kSeparator = " - ";
  static constexpr std::size_t kMostPending = 1U << 21U;

  /// The launch, the block's z, y and x, and the warp.
  using Place = std::array<unsigned, 5>;

  struct Pending {
    Place place;
    unsigned arrival;
    divergence::Site* site;
    divergence::Footprint footprint;
  };

  static std::string_view after(std::string_view text, std::string_view mark) {
    const std::size_t found = text.find(mark);
    return found == std::string_view::npos ? std::string_view() : text.substr(found + mark.size());
  }

  /// Skipping a record that an editor has changed would leave the counts wrong.
  void refuse_lost_record(std::string_view text, std::string_view mark) {
    if (text.find(mark) == std::string_view::npos) return;
    lines_.reject(text.find('\r') < text.size() - 1
                      ? "lines end in a carriage return alone; convert them with tr '\\r' '\\n'"
                      : "a record's fields must be separated by ' - ', on a line of its own; use the tool's "
                        "output as it was written");
  }

  void read_launch(std::string_view fields) {
    constexpr std::string_view kId = " - grid launch id ";
    const std::string_view name = after(fields, "Kernel name ");
    const auto launch = Words(after(name, kId), lines_).decimal<unsigned>("a kernel's name and launch id");
    kernels_[launch] = &*names_.insert(kernel_name(name.substr(0, name.find(kId)))).first;
  }

  /// Forks of the tool add fields, which are skipped unless they give the instruction's address.
  void read_record(std::string_view fields) {
    Place place{};
    bool has_launch = false;
    name_.pc.reset();
    name_.operation.clear();
    for (; !fields.starts_with("0x") && !fields.empty(); fields = after(fields, kSeparator)) {
      Words words(fields.substr(0, fields.find(kSeparator)), lines_);
      const std::string_view key = words.word("a field");
      if (words.done()) {
        if (name_.operation.empty()) name_.operation = key;
      } else if (key == "grid_launch_id") {
        place[0] = words.decimal<unsigned>("a launch id");
        has_launch = true;
      } else if (key == "CTA") {
        for (int axis = 3; axis > 0; --axis) place[axis] = words.decimal<unsigned>("a block's x,y,z");
      } else if (key == "warp") {
        place[4] = words.decimal<unsigned>("a warp's number");
      } else if (key == "pc" || key == "PC") {
        name_.pc = words.hex("an instruction's address");
      }
    }
    divergence::Request request;
    Words addresses(fields, lines_);
    for (int lane = 0; lane < divergence::kWarpLanes; ++lane) {
      // Records have no mask, and an idle lane's address is usually zero.
      if (const std::uint64_t address = addresses.hex("32 addresses")) request.add(address);
    }
    if (!addresses.done() && addresses.word("a field") != "-")
      lines_.reject("the record goes on after 32 addresses; each record must end its line");
    if (name_.operation.empty() || !has_launch)
      lines_.reject("the record lacks its launch id or its opcode; record the trace with NVBit's mem_trace");
    // A record does not say where a generic address points, so it counts as global.
    const std::optional<MemoryOpcode> memory = memory_opcode(name_.operation);
    if (!memory || is_shared_half_of_copy(place) || request.lanes == 0) return;
    request.width = memory->width.value_or(4);
    const auto kernel = kernels_.find(place[0]);
    name_.kernel = kernel != kernels_.end() ? std::string_view(*kernel->second) : "kernel";
    pending_.push_back({place, static_cast<unsigned>(pending_.size()),
                        &profile_.site(name_, memory->access, request.width), footprint_of(request)});
    if (pending_.size() == kMostPending) flush();
  }

  /// LDGSTS leaves two records: first its destination in shared memory, and then its source.
  bool is_shared_half_of_copy(const Place& place) {
    return name_.operation.starts_with("LDGSTS") && open_copies_.erase(place) == 0 &&
           open_copies_.insert(place).second;
  }

  /// Records come as the hardware happened to issue them. Logical order repeats from run to run.
  void flush() {
    std::ranges::sort(pending_, [](const Pending& a, const Pending& b) {
      return std::tie(a.place, a.arrival) < std::tie(b.place, b.arrival);
    });
    for (const Pending& request : pending_) profile_.record(*request.site, request.footprint);
    pending_.clear();
  }

  Lines lines_;
  divergence::Profile& profile_;
  divergence::SiteName name_;  ///< Of the current record; reused to keep its memory.
  std::set<std::string> names_;
  std::map<unsigned, const std::string*> kernels_;
  std::set<Place> open_copies_;
  std::vector<Pending> pending_;
};

}  // namespace

void read_nvbit(InputStream& stream, divergence::Profile& profile) {
  if (!NvbitReader(stream, profile).read()) {
    fail<DataError>(
        "{}: it has no MEMTRACE records; run the program with NVBit's mem_trace tool, and save its output",
        stream.name());
  }
}

}  // namespace sprintnn::trace
