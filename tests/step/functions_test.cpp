// The shared formulas against the reference's, far from where a network's values usually lie.
#include "expr/functions.hpp"

#include <limits>

#include "backend/cpu/elementwise.hpp"
#include "backend/reference/formulas.hpp"
#include "expr/encoding.hpp"
#include "sprintnn/error.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"

namespace sprintnn::test {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

/// To a few units in float32's last place, of the value or of `floor`. NaN and infinities must be the same.
testing::AssertionResult agrees(float actual, double exact, double floor) {
  const auto expected = static_cast<float>(exact);
  if (actual == expected || (std::isnan(actual) && std::isnan(expected)) ||
      (std::isfinite(expected) && std::abs(actual - exact) < 4e-6 * std::max(std::abs(exact), floor)))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual << " for " << exact;
}

std::vector<Backend> instruction_sets() {
  std::vector<Backend> backends = every_backend();
  std::erase_if(backends, [](const Backend& backend) { return backend.instruction_set == 0; });
  return backends;
}

class Formulas : public PublicBackendTest {};

TEST_P(Formulas, EveryFunctionOfOneValueMatchesTheReference) {
  std::vector<float> inputs{0, kNan};
  for (const float size :
       {1e-6F, 1e-3F, 0.1F, 0.49F, 0.51F, 1.0F, 2.9F, 3.1F, 5.0F, 8.5F, 12.0F, 25.0F, 80.0F, 95.0F, 300.0F})
    inputs.insert(inputs.end(), {size, -size});
#define SPRINTNN_KIND(enumerator, name, formula, arguments) UnaryFunction::Kind::enumerator,
  for (UnaryFunction function : {SPRINTNN_UNARY_FUNCTIONS(SPRINTNN_KIND)}) {
#undef SPRINTNN_KIND
    std::copy_n(std::array{-0.4F, 2.5F}.begin(), function.argument_count(), function.arguments.begin());
    std::vector<float> values(inputs.size());
    std::vector<float> slopes(inputs.size());
    const cpu::UnaryRoutine routine(function);
    routine(inputs.data(), values.data(), slopes.data(), std::ssize(inputs));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      SCOPED_TRACE(function.text() + " of " + std::to_string(inputs[i]));
      const auto [value, slope] = reference::activate(function, inputs[i]);
      // A gate of 0 to 1 multiplies z in many of them, so its rounding error grows with z.
      const double floor = std::max(1.0F, std::abs(inputs[i])) / 8;
      EXPECT_TRUE(agrees(values[i], value, floor));
      if (std::isfinite(value)) {
        EXPECT_TRUE(agrees(slopes[i], slope, 2 * floor));
      }
    }
  }
}

TEST_P(Formulas, EveryFunctionOfTwoValuesIsExact) {
  const float infinity = std::numeric_limits<float>::infinity();
  const std::array<float, kTile> left{1, -2, 3, 0, 0, kNan, 1, infinity, infinity, 3e38F};
  const std::array<float, kTile> right{4, -7, 3, 0, -5, 1, kNan, infinity, -1, 3e38F};
  for (const std::string_view name : kNames<BinaryFunction>) {
    const auto function = from_name<BinaryFunction>(name);
    std::array<float, kTile> results{};
    cpu::binary_routine(function)(left.data(), right.data(), results.data(), kTile);
    for (int i = 0; i < kTile; ++i) {
      EXPECT_THAT(results[i], testing::NanSensitiveFloatEq(
                                  static_cast<float>(reference::combine(function, left[i], right[i]))))
          << name << " " << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Formulas, testing::ValuesIn(instruction_sets()),
                         testing::PrintToStringParamName());

TEST(Functions, TheReferenceGivesThePublishedValues) {
  const auto at = [](const char* text, double z) {
    return reference::activate(parse_activation(text), z).value;
  };
  EXPECT_NEAR(at("elu", -1), -0.63212056, 1e-7);
  EXPECT_NEAR(at("selu", -1), -1.11133074, 1e-7);
  EXPECT_NEAR(at("selu", 2), 2.10140197, 1e-7);
  EXPECT_NEAR(at("mish", 1), 0.86509839, 1e-7);
  EXPECT_NEAR(at("hardswish", -1), -1.0 / 3, 1e-7);
  EXPECT_NEAR(at("gelu_tanh", 1), 0.84119199, 1e-7);
  EXPECT_EQ(at("clamp:-100:100", 1e-6), 1e-6);
  EXPECT_EQ(at("clamp:-inf:6", 7), 6);
}

TEST(Functions, TheirTextsReadBackAndMistakesAreNamed) {
  for (const char* text : {"relu", "clamp:-inf:0.1", "prelu:-1", "affine:1e-20:3"})
    EXPECT_EQ(parse_function(text).text(), text);
  EXPECT_THAT([] { parse_activation("log"); }, fails_with<OptionError>("'log' is not one of", "mish"));
  EXPECT_THAT([] { parse_activation("clamp"); }, fails_with<OptionError>("2 numbers", "clamp:0:6"));
  EXPECT_THAT([] { parse_activation("clamp:6:0"); }, fails_with<OptionError>("lower bound first"));
  EXPECT_THAT([] { parse_activation("clamp:0:nan"); }, fails_with<OptionError>("'nan' is not a number"));
  EXPECT_THAT([] { parse_activation("elu:2"); }, fails_with<OptionError>("0 numbers"));
  EXPECT_THAT([] { parse_function("affine:inf:0"); }, fails_with<OptionError>("finite"));
}

TEST(UserFormula, ItsTextIsOneTrimmedLine) {
  EXPECT_EQ(expr::parse_user_activation("\n-\nz + 1\n")->text, "- z + 1");
}

TEST(Encodings, EachShapeGivesItsDocumentedInput) {
  using enum InputShape;
  InputMap map{.shift = {}, .scale = {}, .columns = 1};
  for (const InputShape shape : {linear, soft_clip, ramp, equals, sine, missing}) map.add(0, shape, 2, 0.5F);
  const auto inputs_for = [&](float value) {
    std::vector<double> inputs(map.inputs());
    for (int i = 0; i < map.inputs(); ++i) inputs[i] = encode_input<double>(map, &value, i);
    return inputs;
  };
  const auto are = [](const std::vector<double>& inputs) {
    return testing::Pointwise(testing::DoubleNear(1e-7), inputs);
  };
  EXPECT_THAT(inputs_for(10), are({4, 2.4, 1, 0, std::sin(4.0), 0}));
  EXPECT_THAT(inputs_for(3), are({0.5, 3 / std::sqrt(37.0), 0.5, 0, std::sin(0.5), 0}));
  EXPECT_THAT(inputs_for(2), are({0, 0, 0, 1, 0, 0}));
  EXPECT_THAT(inputs_for(kNan), are({0, 0, 0, 0, 0, 1}));
  EXPECT_NEAR(inputs_for(-3e38F)[1], -3, 1e-7);
}

}  // namespace
}  // namespace sprintnn::test
