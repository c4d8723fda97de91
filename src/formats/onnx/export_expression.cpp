#include "formats/onnx/export_expression.hpp"

#include <map>

#include "expr/fold.hpp"

namespace sprintnn::onnx {

std::string write_expression(GraphWriter& writer, const expr::Expr& expression, const std::string& z) {
  using enum expr::Operator;
  static const std::map<expr::Operator, const char*> kOperators{{add, "Add"},
                                                                {subtract, "Sub"},
                                                                {multiply, "Mul"},
                                                                {divide, "Div"},
                                                                {power, "Pow"},
                                                                {less, "Less"},
                                                                {at_most, "LessOrEqual"},
                                                                {equal, "Equal"},
                                                                {both, "And"},
                                                                {either, "Or"},
                                                                {select, "Where"},
                                                                {abs, "Abs"},
                                                                {sqrt, "Sqrt"},
                                                                {exp, "Exp"},
                                                                {log, "Log"},
                                                                {log1p, "Log"},
                                                                {sin, "Sin"},
                                                                {cos, "Cos"},
                                                                {tanh, "Tanh"},
                                                                {erf, "Erf"},
                                                                {atan, "Atan"},
                                                                {floor, "Floor"}};
  // Our conditions are numbers, and ONNX's have a type of their own.
  return expr::Fold<std::string>([&](const expr::Expr& part, std::vector<std::string> operands) {
    if (operands.empty()) return part.is_constant() ? writer.number(static_cast<float>(part.value())) : z;
    const int conditions = part.op() == both || part.op() == either ? 2 : part.op() == select ? 1 : 0;
    for (int i = 0; i < conditions; ++i) operands[i] = writer.cast(operands[i], proto::TensorProto::BOOL);
    if (part.op() == log1p) operands[0] = writer.node("Add", {operands[0], writer.number(1)});
    const std::string result = writer.node(kOperators.at(part.op()), operands);
    return part.is_condition() ? writer.cast(result, proto::TensorProto::FLOAT) : result;
  })(expression);
}

}  // namespace sprintnn::onnx
