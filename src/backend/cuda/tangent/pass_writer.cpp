#include "backend/cuda/tangent/pass_writer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backend/cuda/kernels/tangent/arguments.hpp"
#include "backend/cuda/paths/shared_arena.hpp"
#include "expr/printer.hpp"

namespace sprintnn::cuda::tangents {
namespace {

/// It goes through the passes twice: to learn when each tensor is in use, and then to write their places.
class PassWriter {
 public:
  PassWriter(const ResidualRule& rule, const ParameterLayout& layout, int points, bool in_float64)
      : rule_(rule),
        graph_(rule.graph),
        layout_(layout),
        points_(points),
        in_float64_(in_float64),
        rooms_(unknowns() + 1) {
    write_both();
    passes_ = {
        .definitions = {}, .forward = {}, .backward = {}, .scratch_values = place_reservations(rooms_, 0)};
  }

  [[nodiscard]] Index scratch_values() const { return passes_.scratch_values; }

  Passes write() && {
    write_both();
    return std::move(passes_);
  }

 private:
  // A step's values have its own number as a tensor.
  [[nodiscard]] int steps() const { return static_cast<int>(graph_.steps.size()); }
  [[nodiscard]] int gradient(int step) const { return steps() + step; }
  [[nodiscard]] int unknowns() const { return 2 * steps(); }
  [[nodiscard]] int width(int tensor) const {
    return tensor == unknowns() ? layout_.unknowns : graph_.steps[tensor % steps()].width;
  }
  [[nodiscard]] int rows(int tensor) const {
    return points_ * (tensor == unknowns() ? 1 : graph_.streams_of(tensor % steps()));
  }
  [[nodiscard]] int pitch(int tensor) const { return pitch_for(rows(tensor)); }
  [[nodiscard]] int stream_count() const { return static_cast<int>(graph_.streams.size()); }
  [[nodiscard]] bool learns(int step) const { return graph_.steps[step].learns; }

  Index at(int tensor, int column = 0, int stream = 0) {
    Reservation& room = rooms_[tensor];
    if (room.bytes == 0) room = {Index{width(tensor)} * pitch(tensor), stage_, stage_};
    room.last = std::max(room.last, stage_);
    return room.offset + Index{column} * pitch(tensor) + Index{stream} * points_;
  }

  template <class... Values>
  void call(const char* routine, const Values&... values) {
    *text_ +=
        fmt::format("{}<{}>(tile);\n", routine, fmt::join(std::array{fmt::format("{}", values)...}, ", "));
  }

  /// For a routine that takes its places at run time, and so serves several steps.
  template <class... Places>
  void call_with(const std::string& routine, Places... places) {
    *text_ += fmt::format("{}(tile, {});\n", routine, fmt::join(std::array{Index{places}...}, ", "));
  }

  void barrier() {
    *text_ += "__syncthreads();\n";
    ++stage_;
  }

  /// Whether a gradient holds terms already. From now on it does.
  bool adds_to(int tensor) { return !started_.insert(tensor).second; }

  void clear_unless_started(int tensor) {
    if (adds_to(tensor)) return;
    call("clear", at(tensor), width(tensor) * pitch(tensor));
    barrier();
  }

  void write_both() {
    stage_ = 0;
    started_.clear();
    formulas_.clear();
    text_ = &passes_.forward;
    std::string along;
    for (const Derivative& by : graph_.streams) {
      if (by.size() == 1) along += fmt::format("stream == {} ? {} : ", graph_.stream_of(by), by.front());
    }
    *text_ += fmt::format("load_inputs<{}>(tile, []([[maybe_unused]] int stream) {{ return {}-1; }});\n",
                          at(0), along);
    for (int step = 1; step < steps(); ++step) {
      barrier();
      std::visit([&](const auto& op) { forward(op, step); }, graph_.steps[step].op);
    }
    write_residuals();
    text_ = &passes_.backward;
    if (layout_.unknowns > 0)
      vector_gradient(unknowns(),
                      layout_.learned_table_values + std::ssize(layout_.learned) - layout_.unknowns, 1);
    for (int step = steps() - 1; step > 0; --step) {
      if (!learns(step)) continue;
      std::visit([&](const auto& op) { backward(op, step); }, graph_.steps[step].op);
      barrier();
    }
    if (learns(0)) call("store_input_gradient", at(gradient(0)));
    barrier();
  }

  /// A thread for each point computes its residuals, and from their slopes the gradient by the outputs.
  void write_residuals() {
    const int last = steps() - 1;
    if (layout_.unknowns > 0) call("clear", at(unknowns()), width(unknowns()) * pitch(unknowns()));
    clear_unless_started(gradient(last));
    const auto element = [&](int tensor, int column, int stream) {
      return fmt::format("tile.scratch()[{} + point]", at(tensor, column, stream));
    };
    const auto value_of = [&](int variable) {
      const auto& [kind, index, by] = rule_.symbols[variable];
      return kind == Symbol::Kind::column ? fmt::format("tile.row(point)[{}]", index)
             : kind == Symbol::Kind::unknown
                 ? fmt::format("tile.parameters()[{}]", layout_.first_unknown + index)
                 : element(last, index, graph_.stream_of(by));
    };
    const expr::Printed values = print(rule_.values, in_float64_, value_of);
    *text_ += fmt::format("for_each_index<{}>([&](int point) {{\nNumber weights[{}];\n{{\n{}", points_,
                          rule_.count(), values.statements);
    for (Index i = 0; i < rule_.count(); ++i)
      *text_ += fmt::format("weights[{0}] = tile.weigh(point, {0}, {1});\n", i, values.results[i]);
    *text_ += "}\nif (!tile.goes_back()) return;\n";
    for (Index i = 0; i < rule_.count(); ++i) {
      const auto& [variables, program] = rule_.slopes[i];
      const expr::Printed slopes = print(program, in_float64_, value_of);
      *text_ += fmt::format("if (weights[{}] != 0) {{\n{}", i, slopes.statements);
      for (std::size_t j = 0; j < variables.size(); ++j) {
        const auto& [kind, index, by] = rule_.symbols[variables[j]];
        *text_ +=
            fmt::format("{} += weights[{}] * {};\n",
                        kind == Symbol::Kind::unknown ? element(unknowns(), index, 0)
                                                      : element(gradient(last), index, graph_.stream_of(by)),
                        i, slopes.results[j]);
      }
      *text_ += "}\n";
    }
    *text_ += "});\n";
    barrier();
  }

  [[nodiscard]] int operand(int step) const { return graph_.steps[step].operands.front(); }

  void vector_gradient(int tensor, Index learned, int stride) {
    if (learned >= 0)
      call_with(fmt::format("vector_gradient<{}, {}, {}>", width(tensor), pitch(tensor), stride), at(tensor),
                learned);
  }

  void spread(int step) { call("spread", width(step), rows(step), layout_.places[step], at(step)); }
  void forward(const tangent::Constant& /*op*/, int step) { spread(step); }
  void forward(const tangent::Literal& /*op*/, int step) { spread(step); }
  void backward(const tangent::Constant& op, int step) {
    vector_gradient(gradient(step), op.place.learned, op.stride);
  }
  void backward(const tangent::Literal& /*op*/, int /*step*/) {}

  void forward(const tangent::Dense& /*op*/, int step) {
    const int inputs = width(operand(step));
    const int weights = layout_.places[step];
    call_with(fmt::format("dense<{}, {}>", inputs, width(step)), at(operand(step)), at(step), weights,
              weights + width(step) * pitch_for(inputs));
  }

  void backward(const tangent::Dense& op, int step) {
    const int input = operand(step);
    if (learns(input)) {
      call_with(
          fmt::format("dense_backward<{}, {}, {}>", width(input), width(step), adds_to(gradient(input))),
          at(gradient(step)), at(gradient(input)), layout_.places[step]);
    }
    if (op.weights.learned >= 0)
      call_with(fmt::format("dense_gradient<{}, {}>", width(input), width(step)), at(input),
                at(gradient(step)), op.weights.learned);
    vector_gradient(gradient(step), op.biases.learned, 1);
  }

  /// Calls `visit(operand, its first column, the step's first column, count)`.
  template <class Visit>
  void for_each_run(const tangent::Columns& op, int step, Visit visit) {
    for (int from = op.first, to = 0; const int source : graph_.steps[step].operands) {
      const int count = std::min(width(source) - from, width(step) - to);
      visit(source, std::exchange(from, 0), to, count);
      to += count;
    }
  }

  void forward(const tangent::Columns& op, int step) {
    for_each_run(op, step, [&](int source, int from, int to, int count) {
      call("copy_columns", count, at(source, from), at(step, to), false);
    });
  }

  void backward(const tangent::Columns& op, int step) {
    for_each_run(op, step, [&](int source, int from, int to, int count) {
      if (!learns(source)) return;
      if (count < width(source)) clear_unless_started(gradient(source));
      call("copy_columns", count, at(gradient(step), to), at(gradient(source), from),
           adds_to(gradient(source)));
    });
  }

  void forward(const tangent::Repeat& /*op*/, int step) {
    call("repeat_columns", width(step), layout_.places[step], at(operand(step)), at(step));
  }

  void backward(const tangent::Repeat& /*op*/, int step) {
    clear_unless_started(gradient(operand(step)));
    call("add_repeated_columns", width(step), width(operand(step)), layout_.places[step], at(gradient(step)),
         at(gradient(operand(step))));
  }

  void forward(const tangent::Mean& /*op*/, int step) {
    call("spread_mean", width(step), at(operand(step)), at(step), false);
  }

  void backward(const tangent::Mean& /*op*/, int step) {
    call("spread_mean", width(step), at(gradient(step)), at(gradient(operand(step))),
         adds_to(gradient(operand(step))));
  }

  void use_table(const char* routine, const tangent::Lookup& op, int step, int tensor) {
    std::vector<Index> lower;
    for (const int axis : graph_.steps[step].operands) lower.push_back(at(axis));
    *text_ += fmt::format("{}<{}, {}, {}, {}, {}>(tile, kLevels);\n", routine, at(tensor), width(step),
                          op.grid.features, op.corner, fmt::join(lower, ", "));
  }

  void forward(const tangent::Lookup& op, int step) {
    use_table("look_up", op, step, step);
    if (op.corner > 0) return;
    passes_.definitions += "__device__ const sprintnn::GridLevel kLevels[]{";
    for (const auto& [scale, side, first, entries, hashed] : op.grid.levels)
      passes_.definitions += fmt::format("{{{:a}F, {}, {}, {}, {}}}, ", scale, side, first, entries, hashed);
    passes_.definitions += "};\n";
  }

  void backward(const tangent::Lookup& op, int step) {
    use_table("table_gradient", op, step, gradient(step));
  }

  std::string plane(int tensor, int stream, bool adds = false) {
    return fmt::format("Plane<{}, {}>{{{}}}", pitch(tensor), adds, at(tensor, 0, stream));
  }

  /// `tensors` has the one behind each run of the program's variables. `writes` pairs its results with
  /// planes.
  void run_program(const expr::Program& program, const std::vector<int>& tensors,
                   const std::vector<std::pair<int, std::string>>& writes) {
    std::vector<std::string> reads;
    const expr::Printed printed = print(program, in_float64_, [&](int variable) {
      reads.push_back(plane(tensors[variable / stream_count()], variable % stream_count()));
      return fmt::format("given[{}]", reads.size() - 1);
    });
    std::string body = printed.statements;
    std::vector<std::string> planes = reads;
    for (const auto& [result, place] : writes) {
      body += fmt::format("results[{}] = {};\n", planes.size() - reads.size(), printed.results[result]);
      planes.push_back(place);
    }
    const auto [formula, is_new] = formulas_.try_emplace(body, formulas_.size());
    if (is_new) {
      passes_.definitions += fmt::format(
          "struct Formula{} {{\nstatic __forceinline__ void at([[maybe_unused]] const Number* given, Number* "
          "results) {{\n{}}}\n}};\n",
          formula->second, body);
    }
    *text_ += fmt::format("pointwise<Formula{}, {}, {}>(tile, {});\n", formula->second,
                          width(tensors.front()), reads.size(), fmt::join(planes, ", "));
  }

  void forward(const tangent::Pointwise& op, int step) {
    std::vector<std::pair<int, std::string>> writes;
    writes.reserve(graph_.streams_of(step));
    for (int stream = 0; stream < graph_.streams_of(step); ++stream)
      writes.emplace_back(stream, plane(step, stream));
    run_program(op.forward, graph_.steps[step].operands, writes);
  }

  void backward(const tangent::Pointwise& op, int step) {
    std::vector<int> tensors = graph_.steps[step].operands;
    std::vector<std::pair<int, std::string>> writes;
    for (int first = 0; const int source : tensors) {
      const bool adds = learns(source) && adds_to(gradient(source));
      for (int stream = 0; learns(source) && stream < graph_.streams_of(source); ++stream)
        writes.emplace_back(first + stream, plane(gradient(source), stream, adds));
      first += stream_count();
    }
    tensors.push_back(gradient(step));
    run_program(op.backward, tensors, writes);
  }

  const ResidualRule& rule_;
  const TangentGraph& graph_;
  const ParameterLayout& layout_;
  int points_;
  bool in_float64_;
  /// By tensor. Their sizes count values.
  std::vector<Reservation> rooms_;
  int stage_ = 0;
  std::set<int> started_;
  std::map<std::string, std::size_t> formulas_;
  Passes passes_;
  std::string* text_ = nullptr;
};

}  // namespace

Passes write_passes(const ResidualRule& rule, const ParameterLayout& layout, int points, bool in_float64) {
  return PassWriter(rule, layout, points, in_float64).write();
}

Index scratch_values(const ResidualRule& rule, const ParameterLayout& layout, int points) {
  return PassWriter(rule, layout, points, false).scratch_values();
}

}  // namespace sprintnn::cuda::tangents
