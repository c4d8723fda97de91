#include "backend/cuda/paths/ensemble/source.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "backend/cuda/paths/source_text.hpp"

namespace sprintnn::cuda::ensemble {
namespace {

/// What instructions may name. Their sizes, rates and dropout are each member's data.
struct Repertoire {
  std::set<int> covers = {};  ///< By `cover_number`.
  std::set<UnaryFunction::Kind> activations = {};
  std::set<Loss> losses = {};
  /// Only a lone loss may have arguments, or be an expression.
  LossFunction special_loss = Loss::automatic;
  UnaryFunction expression = {};
  bool branches = false;  ///< Whether it has the routines besides the products and the loss.

  bool operator==(const Repertoire&) const = default;
};

/// What a kernel has besides its instructions.
struct Frame {
  Precision precision = Precision::bf16;
  Optimizer optimizer = Optimizer::adamw;
  int row_tiles = 1;
  bool embeds = true;
  bool periodic = true;
  std::string definitions = {};

  bool operator==(const Frame&) const = default;
};

void add_needs(const Instruction& own, const RowPass& rows, Repertoire& repertoire) {
  if (is_product(own.routine)) repertoire.covers.insert(own.cover);
  if (own.routine == Routine::loss) {
    repertoire.losses.insert(rows.loss.kind);
    if (rows.loss != rows.loss.kind) repertoire.special_loss = rows.loss;
  } else {
    repertoire.activations.insert(static_cast<UnaryFunction::Kind>(own.function));
    if (rows.expression.user) repertoire.expression = rows.expression;
  }
  repertoire.branches = repertoire.branches || is_transform(own.routine);
}

Repertoire with_needs(Repertoire repertoire, const Layout& layout) {
  for (const MemberLayout& member : layout.members) {
    for (const Instruction& own : member.rows.instructions) add_needs(own, member.rows, repertoire);
  }
  return repertoire;
}

Repertoire standard_repertoire(int row_tiles) {
  using enum UnaryFunction::Kind;
  Repertoire standard{.activations = {identity, relu, silu, gelu},
                      .losses = {Loss::cross_entropy, Loss::binary_cross_entropy, Loss::squared},
                      .branches = true};
  for (int columns = 1; columns * row_tiles <= kPatchWarps * kMostWarpTiles; columns *= 2)
    standard.covers.insert(cover_number(cover_for(row_tiles, columns, Precision::bf16)));
  return standard;
}

void list_choices(SourceText& source, std::string_view name, const auto& listed, auto type_of) {
  if (listed.empty()) return;
  source.line("  using {} = Choices<", name);
  for (std::size_t left = listed.size(); const auto choice : listed)
    source.line("    Choice<{}, {}>{}", static_cast<int>(choice), type_of(choice), --left > 0 ? "," : ">;");
}

void list_repertoire(SourceText& source, const Repertoire& repertoire) {
  int most_tiles = 0;
  list_choices(source, "Covers", repertoire.covers, [&](int number) {
    const WarpCover cover = cover_numbered(number);
    most_tiles = std::max(most_tiles, cover.down * cover.across);
    return grid_type(cover);
  });
  list_choices(source, "Activations", repertoire.activations, [&](const UnaryFunction& function) {
    return function.kind == UnaryFunction::Kind::expression ? formula_type(repertoire.expression)
                                                            : fmt::format("formula::{}", function.formula());
  });
  list_choices(source, "Losses", repertoire.losses, [&](Loss kind) {
    return formula_type(kind == repertoire.special_loss.kind ? repertoire.special_loss : LossFunction(kind));
  });
  source.line("  static constexpr int kMostTiles = {};\n  static constexpr bool kBranches = {};", most_tiles,
              repertoire.branches);
}

/// A wide product gets its exact cover. The activation's arguments stay each member's data, and so does
/// dropout if any member `drops`.
void fix_instruction(SourceText& source, int index, const Layout& layout, const RowPass& rows, bool drops) {
  Instruction own = rows.instructions[index];
  if (const int columns = tiles_in(own.columns); is_product(own.routine) && columns > kPatchWarps)
    own.cover =
        cover_number(cover_patch(layout.row_tiles_each, columns, layout.precision == Precision::fp32));
  source.line("struct Instruction{} {{\n  static constexpr bool kFixed = true;", index);
  Repertoire needs;
  add_needs(own, rows, needs);
  list_repertoire(source, needs);
  source.line("  static constexpr Routine routine{{{}}};\n  static constexpr Destination destination{{{}}};",
              static_cast<int>(own.routine), static_cast<int>(own.destination));
  source.line(
      "  static constexpr int function = {}, cover = {}, first = {}, first_columns = {}, result = {}, "
      "columns = {};",
      own.function, own.cover, own.first, own.first_columns, own.result, own.columns);
  source.line(
      "  static constexpr int panel = {}, second = {}, slopes = {}, slopes_are_bits = {}, weights = {};",
      own.panel, own.second, own.slopes, own.slopes_are_bits, own.weights);
  source.line("  static constexpr int slot_terms = {}, stream = {}, from = {}, to = {}, count = {};",
              own.slot_terms, own.stream, own.from, own.to, own.count);
  const auto as_data = [&](const char* name) {
    source.line("  float {0} = instructions()[{1}].{0};", name, index);
  };
  std::ranges::for_each(std::array{"first_argument", "second_argument"}, as_data);
  if (drops) std::ranges::for_each(std::array{"dropout", "gate"}, as_data);
  source.line("{}}};", drops ? "" : "  static constexpr float dropout = 0, gate = 1;\n");
}

/// The struct `Listed` for one network, as far as a prediction or a training step goes.
std::string fixed_network(const Layout& layout, const MemberLayout& member, bool training, bool drops) {
  SourceText source;
  const MemberPlan& plan = member.plan;
  std::vector<std::string> names;
  for (int index = 0; index < (training ? plan.instruction_count : plan.loss_instruction + 1); ++index) {
    fix_instruction(source, index, layout, member.rows, training && drops);
    names.push_back(fmt::format("Instruction{}", index));
  }
  source.line("struct Listed {{\n  static constexpr bool kFixed = true;");
  source.line("  using Instructions = FixedInstructions<{}>;", fmt::join(names, ", "));
  // Every member of the plan is an int, in whichever struct.
  source.line("  static constexpr MemberPlan plan() {{ return {{{}}}; }}\n}};",
              fmt::join(std::bit_cast<std::array<int, sizeof plan / sizeof(int)>>(plan), ", "));
  return std::move(source.text);
}

/// The same for any network within a repertoire.
std::string any_network(const Repertoire& repertoire) {
  SourceText source;
  source.line("struct Listed {{\n  static constexpr bool kFixed = false;");
  list_repertoire(source, repertoire);
  return source.text + "};\n";
}

Source source_of(const Frame& frame, const std::string& listed, const char* kernel) {
  SourceText source("ensemble");
  source.text.insert(0, frame.definitions);
  source.line("using namespace ensemble;\n{}struct Config : Listed {{", listed);
  source.line("  using Math = {};\n  using Optimizer = {};", formula_name(name_of(frame.precision)),
              formula_type(frame.optimizer));
  source.line("  static constexpr int kWarps = {}, kRowTiles = {};", kPatchWarps, frame.row_tiles);
  source.line("  static constexpr bool kEmbeds = {}, kPeriodic = {};\n}};", frame.embeds, frame.periodic);
  return {std::move(source.text), {kernel}};
}

Kernels kernels_within(const Frame& frame, const Repertoire& repertoire) {
  const std::string listed = any_network(repertoire);
  return {source_of(frame, listed, kTrainKernel), source_of(frame, listed, kPredictKernel)};
}

}  // namespace

Kernels standard_kernels(int row_tiles) {
  return kernels_within({.row_tiles = row_tiles}, standard_repertoire(row_tiles));
}

Kernels kernels_for(const Layout& layout, Index steps) {
  // A fixed network saves some 10 µs a step, and takes 4 s or more to compile, once.
  constexpr Index kStepsToRepay = 300'000;
  const MemberLayout& first = layout.members.front();
  const bool drops = std::ranges::any_of(layout.members, [](const MemberLayout& member) {
    return std::ranges::any_of(member.rows.instructions,
                               [](const Instruction& own) { return own.dropout > 0; });
  });
  const std::string fixed = fixed_network(layout, first, true, drops);
  const bool alike = std::ranges::all_of(layout.members, [&](const MemberLayout& member) {
    return fixed_network(layout, member, true, drops) == fixed;
  });
  const bool repays = alike && steps * ceil_div(std::ssize(layout.members), layout.wave) >= kStepsToRepay;

  // Adam and AdamW are one formula.
  Frame frame{layout.precision, layout.optimizer == Optimizer::adam ? Optimizer::adamw : layout.optimizer,
              layout.row_tiles_each};
  const Repertoire standard = standard_repertoire(frame.row_tiles);
  if (!repays && frame == Frame{.row_tiles = frame.row_tiles} && with_needs(standard, layout) == standard)
    return standard_kernels(frame.row_tiles);
  frame.definitions = first.rows.definitions;
  frame.embeds = first.plan.embedded_inputs > 0;
  frame.periodic = std::ranges::any_of(
      layout.members, [](const MemberLayout& member) { return member.rows.periodic.layer.outputs > 0; });
  // In float32 the kernel for any network spills registers, so only unlike members get it.
  if (!alike || (!repays && frame.precision == Precision::bf16))
    return kernels_within(frame, with_needs({}, layout));
  return {source_of(frame, fixed, kTrainKernel),
          source_of(frame, fixed_network(layout, first, false, drops), kPredictKernel)};
}

Source lists_source() {
  return {"#include \"backend/cuda/kernels/ensemble/lists.cuh\"\n", {kListKernel, kSortKernel}};
}

}  // namespace sprintnn::cuda::ensemble
