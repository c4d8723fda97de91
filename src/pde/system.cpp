#include "pde/system.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/parser.hpp"
#include "pde/measurements.hpp"

namespace sprintnn::pde {
namespace {

using expr::Expr;
using expr::Operator;

bool is_time(std::string_view name) { return name == "t" || name == "time"; }

void add_conjuncts(const Expr& expression, std::vector<Expr>& parts) {
  if (expression.op() != Operator::both) return parts.push_back(expression);
  for (const Expr& operand : expression.operands()) add_conjuncts(operand, parts);
}

std::vector<Expr> conjuncts_of(const Expr& expression) {
  std::vector<Expr> parts;
  add_conjuncts(expression, parts);
  return parts;
}

class SystemParser {
 public:
  explicit SystemParser(System& system) : system_(system), problem_(system.problem) {}

  void run() {
    check_names();
    check_numbers();
    for (int input = 0; input < system_.inputs(); ++input) system_.symbols.column(input);
    if (!problem_.inside.empty()) system_.inside = parse_of_inputs(problem_.inside, "'inside'", "");
    if (!problem_.inside.empty() && !system_.inside.is_condition())
      system_.refuse("'inside'", "it must compare the inputs, as in x^2 + y^2 < 1");
    parse_forms();
    Group equations{.place = "'equations'"};
    for (std::size_t i = 0; i < problem_.equations.size(); ++i)
      add_residuals(equations, problem_.equations[i], fmt::format("equation {}", i + 1), "");
    system_.groups.push_back(std::move(equations));
    for (const auto& [where, holds] : problem_.conditions) {
      Group condition{Group::Kind::condition, fmt::format("condition {}", system_.groups.size())};
      condition.region = parse_region(where, condition.place);
      add_residuals(condition, holds, condition.place, " where " + where);
      system_.groups.push_back(std::move(condition));
    }
    for (Group& group : system_.groups) choose_faces(group);
    if (!problem_.data.empty()) system_.groups.push_back(read_measurements(system_));
    check_all_is_used();
  }

 private:
  void check_names() {
    if (problem_.inputs.empty() || problem_.inputs.size() > kMostInputs)
      system_.refuse("'inputs'",
                     fmt::format("give 1 to {}, as in {{ x = [-1, 1], t = [0, 1] }}", kMostInputs));
    if (problem_.outputs.empty()) system_.refuse("'outputs'", R"(give at least one, as in ["u"])");
    if (problem_.equations.empty())
      system_.refuse("'equations'", R"(give at least one, as in ["u_t = u_xx"])");
    for (const PdeProblem::Input& input : problem_.inputs) declare(input.name, "'inputs'");
    for (const std::string& output : problem_.outputs) declare(output, "'outputs'");
    for (const auto& [name, value] : problem_.constants) declare(name, "'constants'");
    for (const auto& [name, value] : problem_.unknowns) declare(name, "'unknowns'");
    for (const std::string& name : names_) {
      if (find_derivative(name))
        system_.refuse(in_quotes(name), "this is also the name of a derivative; rename it");
    }
    for (const std::string& name : problem_.periodic) {
      if (!input_named(name))
        system_.refuse("'periodic'", fmt::format("{} is none of the inputs", in_quotes(name)));
    }
  }

  void declare(const std::string& name, std::string_view place) {
    const char* const mistake =
        !expr::is_name(name) ? "is not a letter followed by letters, digits and underscores"
        : expr::is_reserved(name) || name == "net" || name == "boundary" ? "is a reserved word"
        : std::ranges::count(names_, name) > 0                           ? "is the name of two things"
                                                                         : nullptr;
    if (mistake != nullptr) system_.refuse(place, fmt::format("{} {}; rename it", in_quotes(name), mistake));
    names_.push_back(name);
  }

  void check_numbers() const {
    // A model takes its features in float32, which then tells some 10,000 places in the range apart.
    constexpr double kNarrowest = 1e-3;
    for (const auto& [name, low, high] : problem_.inputs) {
      const std::string place = "the input " + in_quotes(name);
      if (!(high - low > FLT_MIN && high - low < FLT_MAX))
        system_.refuse(
            place, fmt::format("[{}, {}] is no range; give two finite numbers, the lower first", low, high));
      if (high - low < kNarrowest * std::abs(high))
        system_.refuse(place,
                       "its range is too narrow for float32 so far from 0; measure it from its lower end");
    }
    for (const auto* numbers : {&problem_.constants, &problem_.unknowns}) {
      for (const auto& [name, value] : *numbers) {
        if (!std::isfinite(value)) system_.refuse(in_quotes(name), "give it a finite value");
      }
    }
  }

  [[nodiscard]] std::optional<int> input_named(std::string_view name) const {
    const auto found = std::ranges::find(problem_.inputs, name, &PdeProblem::Input::name);
    if (found == problem_.inputs.end()) return std::nullopt;
    return static_cast<int>(found - problem_.inputs.begin());
  }

  /// Adds every way to read `rest` as the names of inputs, with or without underscores between them.
  void split_into_inputs(std::string_view rest, Derivative so_far, std::set<Derivative>& readings) const {
    std::ranges::sort(so_far);
    if (rest.empty()) readings.insert(so_far);
    if (so_far.size() > kHighestDerivative) return;
    if (rest.starts_with('_')) rest.remove_prefix(1);
    for (int input = 0; input < system_.inputs(); ++input) {
      const std::string& name = problem_.inputs[input].name;
      if (!rest.starts_with(name)) continue;
      Derivative longer = so_far;
      longer.push_back(input);
      split_into_inputs(rest.substr(name.size()), longer, readings);
    }
  }

  [[nodiscard]] std::optional<Symbol> find_derivative(std::string_view name) const {
    std::vector<Symbol> found;
    for (int output = 0; output < system_.outputs(); ++output) {
      const std::string& own = problem_.outputs[output];
      std::set<Derivative> readings;
      if (name.starts_with(own + '_')) split_into_inputs(name.substr(own.size()), {}, readings);
      for (const Derivative& by : readings) found.push_back({Symbol::Kind::output, output, by});
    }
    if (found.size() > 1) system_.refuse(in_quotes(name), "it could be several derivatives; rename an input");
    if (found.empty() || found.front().by.size() > kHighestDerivative) return std::nullopt;
    return found.front();
  }

  [[nodiscard]] std::optional<Expr> find_input_or_constant(std::string_view name) const {
    if (const std::optional<int> input = input_named(name)) return Expr::variable(*input);
    const auto constant = problem_.constants.find(std::string(name));
    return constant != problem_.constants.end() ? std::optional(constant->second) : std::nullopt;
  }

  std::optional<Expr> find_any(std::string_view name) {
    if (const auto output = std::ranges::find(problem_.outputs, name); output != problem_.outputs.end())
      return system_.symbols.output(static_cast<int>(output - problem_.outputs.begin()));
    if (const auto unknown = problem_.unknowns.find(std::string(name)); unknown != problem_.unknowns.end()) {
      return system_.symbols.variable(
          {Symbol::Kind::unknown, static_cast<int>(std::distance(problem_.unknowns.begin(), unknown))});
    }
    if (const std::optional<Symbol> derivative = find_derivative(name))
      return system_.symbols.variable(*derivative);
    return find_input_or_constant(name);
  }

  [[nodiscard]] Expr parse(std::string_view text, std::string_view place, const expr::Names& names) const {
    try {
      return expr::parse(text, names);
    } catch (const OptionError& error) {
      system_.refuse(place, error.what());
    }
  }

  /// `extra` names the variable after the inputs.
  [[nodiscard]] Expr parse_of_inputs(std::string_view text, std::string_view place,
                                     std::string_view extra) const {
    const auto find = [&](std::string_view name) {
      return name == extra ? Expr::variable(system_.inputs()) : find_input_or_constant(name);
    };
    return parse(text, place,
                 {find, fmt::format("here, use only the inputs{}{} and the constants",
                                    extra.empty() ? "" : ", ", extra)});
  }

  void parse_forms() {
    system_.forms.resize(problem_.outputs.size());
    for (const auto& [name, text] : problem_.form) {
      const std::string place = "the form of " + in_quotes(name);
      const auto output = std::ranges::find(problem_.outputs, name);
      if (output == problem_.outputs.end()) system_.refuse(place, "that is none of the outputs");
      const Expr form = parse_of_inputs(text, place, "net");
      if (std::ranges::count(variables_of(form), system_.inputs()) == 0)
        system_.refuse(place, "it leaves nothing to learn; use net in it, for the network's output");
      system_.forms[output - problem_.outputs.begin()] = form;
    }
  }

  void add_residuals(Group& group, const std::string& text, std::string_view place,
                     const std::string& suffix) {
    const std::string advice =
        fmt::format("use {}, or a derivative up to the fourth, such as {}_{}", list_in_quotes(names_, 12),
                    problem_.outputs.front(), problem_.inputs.front().name);
    const std::vector<Expr> parts =
        conjuncts_of(parse(text, place, {[&](std::string_view name) { return find_any(name); }, advice}));
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Expr& part = parts[i];
      if (part.is_condition() && part.op() != Operator::equal)
        system_.refuse(place, "it must say that two sides are equal, with =");
      const Expr residual = part.op() == Operator::equal ? part[0] - part[1] : part;
      if (system_.symbols.in(residual, Symbol::Kind::output).empty())
        system_.refuse(place, fmt::format("it names no output; use {}", list_in_quotes(problem_.outputs)));
      group.residuals.push_back(residual);
      group.names.push_back(text + suffix + (parts.size() > 1 ? fmt::format(", part {}", i + 1) : ""));
    }
  }

  [[nodiscard]] Region parse_region(std::string_view text, std::string_view place) const {
    Region region;
    for (const Expr& part : conjuncts_of(parse_of_inputs(text, place, "boundary"))) {
      const bool names_boundary = std::ranges::count(variables_of(part), system_.inputs()) > 0;
      if (names_boundary && part.op() == Operator::variable) {
        region.boundary.emplace();
      } else if (!names_boundary && part.op() == Operator::equal && part[0].op() == Operator::variable &&
                 part[1].is_constant()) {
        region.fixed.push_back(face_at(part[0].index(), part[1].value(), region, place));
      } else if (!names_boundary && is_inequality(part)) {
        region.filter = Expr::make(Operator::both, {region.filter, part});
      } else {
        system_.refuse(
            place, R"('where' takes "boundary", an input's value such as "x = 0", or an inequality; join )"
                   "those with 'and', and give each further place a condition of its own");
      }
    }
    return region;
  }

  /// Random points never meet an equality, so one inside an alternative would be lost in silence.
  static bool is_inequality(const Expr& part) {
    if (part.op() == Operator::both || part.op() == Operator::either)
      return std::ranges::all_of(part.operands(), is_inequality);
    return part.op() == Operator::less || part.op() == Operator::at_most;
  }

  [[nodiscard]] Region::Face face_at(int input, double value, const Region& region,
                                     std::string_view place) const {
    const auto& [name, low, high] = problem_.inputs[input];
    const double slack = 1e-6 * (high - low);
    if (value < low - slack || value > high + slack)
      system_.refuse(
          place, fmt::format("{} = {} lies outside [{}, {}]; correct one of them", name, value, low, high));
    if (std::ranges::count(region.fixed, input, &Region::Face::input) > 0)
      system_.refuse(
          place, fmt::format("{} cannot have two values at once; give each a condition of its own", name));
    return {input, value < low + slack ? low : value > high - slack ? high : value};
  }

  [[nodiscard]] std::set<int> outputs_in(const Group& group) const {
    std::set<int> outputs;
    for (const Expr& residual : group.residuals) {
      for (const int variable : system_.symbols.in(residual, Symbol::Kind::output))
        outputs.insert(system_.symbols.all()[variable].index);
    }
    return outputs;
  }

  /// The boundary leaves out time, periodic inputs, and a whole face that has its own condition on those
  /// outputs.
  void choose_faces(Group& group) const {
    if (!group.region.boundary) return;
    for (int input = 0; input < system_.inputs(); ++input) {
      const auto& [name, low, high] = problem_.inputs[input];
      if (is_time(name) || std::ranges::count(problem_.periodic, name) > 0) continue;
      if (std::ranges::count(group.region.fixed, input, &Region::Face::input) > 0) continue;
      for (const double end : {low, high}) {
        const auto replaces = [&](const Group& other) {
          const auto& [fixed, filter, boundary] = other.region;
          return !boundary && filter.is_constant() && fixed.size() == 1 && fixed[0].input == input &&
                 fixed[0].value == end && std::ranges::includes(outputs_in(other), outputs_in(group));
        };
        if (std::ranges::none_of(system_.groups, replaces)) group.region.boundary->push_back({input, end});
      }
    }
    std::string places = system_.inside.is_constant() ? "" : ", the edge of 'inside'";
    for (const auto& [input, value] : *group.region.boundary)
      places += fmt::format(", {} = {:g}", problem_.inputs[input].name, value);
    if (!places.empty())
      system_.notes.push_back(fmt::format("In {}, the boundary is{}", group.place, places.substr(1)));
  }

  void check_all_is_used() const {
    const auto require = [&](Symbol::Kind kind, int index, const std::string& name) {
      const auto is_it = [&](const Symbol& symbol) { return symbol.kind == kind && symbol.index == index; };
      if (std::ranges::none_of(system_.symbols.all(), is_it))
        system_.refuse(in_quotes(name), "no equation or condition names it; use it, or remove it");
    };
    for (int output = 0; output < system_.outputs(); ++output)
      require(Symbol::Kind::output, output, problem_.outputs[output]);
    for (int index = 0; const auto& [name, start] : problem_.unknowns)
      require(Symbol::Kind::unknown, index++, name);
    const bool has_derivatives =
        std::ranges::any_of(system_.symbols.all(), [](const Symbol& symbol) { return !symbol.by.empty(); });
    if (has_derivatives && system_.groups.size() == 1 && problem_.form.empty() && problem_.periodic.empty())
      system_.refuse("'conditions'",
                     "the equations alone have many solutions; add conditions, data or a form");
  }

  System& system_;
  const PdeProblem& problem_;
  std::vector<std::string> names_;
};

}  // namespace

System::System(const PdeProblem& given) : problem(given) { SystemParser(*this).run(); }

std::optional<int> System::marching_input() const {
  const auto time = std::ranges::find_if(problem.inputs, is_time, &PdeProblem::Input::name);
  if (time == problem.inputs.end() || std::ranges::count(problem.periodic, time->name) > 0)
    return std::nullopt;
  const auto input = static_cast<int>(time - problem.inputs.begin());
  const auto varies = [&](const Expr& part) { return std::ranges::binary_search(variables_of(part), input); };
  const auto is_later = [&](const Region::Face& face) {
    return face.input == input && face.value != time->low;
  };
  const auto looks_ahead = [&](const Group& group) {
    return group.kind == Group::Kind::data || varies(group.region.filter) ||
           std::ranges::any_of(group.region.fixed, is_later);
  };
  return varies(inside) || std::ranges::any_of(groups, looks_ahead) ? std::nullopt : std::optional(input);
}

void System::refuse(std::string_view place, std::string_view mistake) const {
  fail<DataError>("{}, {}: {}", problem.source, place, mistake);
}

}  // namespace sprintnn::pde
