// How a value of the data becomes an input, for every back end and for the ONNX exporter. Each includes
// core/input_shape.hpp, and then this file inside its own namespace, so there is no include guard. It must
// first define:
//   a type of value, with + - * / between values, and with a float on the right;
//   sqrt(x), sin(x), clamp(x, low, high), is_nan(x), is_equal(a, b), as_number(condition), which gives 1 or
//   0, and zero_where(condition, x);
//   SPRINTNN_FORMULA, the attributes of an inlined function.

/// Beyond this a soft clip is ±3 to the last bit, and the square could overflow.
constexpr float kSoftClipReach = 1e9F;

/// For any shape but `quantile`.
template <class Value, class Constant>
SPRINTNN_FORMULA Value encode(InputShape shape, Value value, Constant shift, Constant scale) {
  if (shape == InputShape::missing) return as_number(is_nan(value));
  if (shape == InputShape::equals) return as_number(is_equal(value, shift));
  const Value scaled = (value - shift) * scale;
  const Value z = zero_where(is_nan(value), scaled);
  if (shape == InputShape::ramp) return clamp(z, 0.0F, 1.0F);
  if (shape == InputShape::sine) return sin(z);
  if (shape == InputShape::linear) return z;
  const Value bounded = clamp(z, -kSoftClipReach, kSoftClipReach);
  return bounded / sqrt(bounded * bounded * (1.0F / 9) + 1.0F);
}

template <class Value, class Constant>
SPRINTNN_FORMULA Value quantile_term(Value value, Constant shift, Constant scale, Constant height) {
  return encode(InputShape::ramp, value, shift, scale) * height;
}
