#include "expr/program.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <tuple>

#include "expr/fold.hpp"

namespace sprintnn::expr {
namespace {

constexpr int kNoOperand = -1;

/// Until now each instruction has had a register of its own. This reuses one after its last reader.
void share_registers(Program& program) {
  const auto count = static_cast<int>(program.instructions.size());
  std::vector<int> last_reader(count);
  for (int i = 0; i < count; ++i) {
    for (const int operand : program.instructions[i].operands) {
      if (operand != kNoOperand) last_reader[operand] = i;
    }
  }
  for (const int result : program.results) last_reader[result] = count;
  std::vector<int> idle;
  for (int i = 0; i < count; ++i) {
    Program::Instruction& instruction = program.instructions[i];
    for (int& operand : instruction.operands) {
      const int writer = std::exchange(operand, 0);
      if (writer == kNoOperand) continue;
      operand = program.instructions[writer].result;
      if (last_reader[writer] != i) continue;
      last_reader[writer] = count;
      idle.push_back(operand);
    }
    if (idle.empty()) idle.push_back(program.registers++);
    instruction.result = idle.back();
    idle.pop_back();
  }
  for (int& result : program.results) result = program.instructions[result].result;
}

}  // namespace

Program::Program(std::span<const Expr> expressions) {
  std::map<std::tuple<Operator, std::array<int, 3>, std::uint64_t>, int> known;
  Fold<int> emit([&](const Expr& part, const std::vector<int>& given) {
    std::array operands{kNoOperand, kNoOperand, kNoOperand};
    std::ranges::copy(given, operands.begin());
    const bool commutes = part.op() == Operator::add || part.op() == Operator::multiply;
    if (commutes && operands[0] > operands[1]) std::swap(operands[0], operands[1]);
    const auto [place, is_new] = known.try_emplace(
        {part.op(), operands, std::bit_cast<std::uint64_t>(part.value())}, instructions.size());
    if (is_new) instructions.push_back({part.op(), place->second, operands, part.value()});
    return place->second;
  });
  for (const Expr& expression : expressions) results.push_back(emit(expression));
  share_registers(*this);
}

std::vector<int> Program::variables() const {
  std::vector<int> numbers;
  for (const Instruction& instruction : instructions) {
    if (instruction.op == Operator::variable) numbers.push_back(static_cast<int>(instruction.value));
  }
  return numbers;
}

std::vector<double> Program::run(std::span<const double> variables) const {
  std::vector<double> held(registers);
  for (const auto& [op, result, operands, value] : instructions) {
    held[result] = op == Operator::constant ? value
                   : op == Operator::variable
                       ? variables[static_cast<std::size_t>(value)]
                       : compute(op, held[operands[0]], held[operands[1]], held[operands[2]]);
  }
  std::vector<double> values(results.size());
  std::ranges::transform(results, values.begin(), [&](int result) { return held[result]; });
  return values;
}

}  // namespace sprintnn::expr
