#pragma once

/// Every activation: its enumerator, its name in options and files, its formula's struct, and the number of
/// arguments that follow the name, as in "clamp:0:6". Add to the end.
#define SPRINTNN_ACTIVATIONS(X)                \
  X(identity, "identity", Identity, 0)         \
  X(relu, "relu", Relu, 0)                     \
  X(leaky_relu, "leaky-relu", LeakyRelu, 0)    \
  X(tanh, "tanh", Tanh, 0)                     \
  X(scaled_tanh, "scaled-tanh", ScaledTanh, 0) \
  X(sigmoid, "sigmoid", Sigmoid, 0)            \
  X(gelu, "gelu", Gelu, 0)                     \
  X(silu, "silu", Silu, 0)                     \
  X(softplus, "softplus", Softplus, 0)         \
  X(sine, "sine", Sine, 0)                     \
  X(elu, "elu", Elu, 0)                        \
  X(selu, "selu", Selu, 0)                     \
  X(mish, "mish", Mish, 0)                     \
  X(hardswish, "hardswish", Hardswish, 0)      \
  X(gelu_tanh, "gelu-tanh", GeluTanh, 0)       \
  X(exp, "exp", Exp, 0)                        \
  X(clamp, "clamp", Clamp, 2)

#define SPRINTNN_ENUMERATOR(enumerator, name, formula, arguments) enumerator,

namespace sprintnn {

enum class Activation { SPRINTNN_ACTIVATIONS(SPRINTNN_ENUMERATOR) };

}  // namespace sprintnn
