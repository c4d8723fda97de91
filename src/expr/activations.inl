// Each activation gives its value and slope at z. One that takes arguments gets two floats after z. See
// formulas.inl.

struct Identity {
  static SPRINTNN_FORMULA Sloped at(Real z) { return {z, 1.0F}; }
};

// The comparisons are arranged so that NaN passes through and divergence shows in the loss.
struct Relu {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    return {select(z < 0.0F, 0.0F, z), select(z > 0.0F, 1.0F, 0.0F)};
  }
};

struct LeakyRelu {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real slope = select(z > 0.0F, 1.0F, 0.01F);
    return {slope * z, slope};
  }
};

struct Tanh {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real t = tanh(z);
    return {t, 1.0F - t * t};
  }
};

/// LeCun's, which maps 1 to 1.
struct ScaledTanh {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Sloped plain = Tanh::at(z * (2.0F / 3));
    return {1.7159F * plain.value, (1.7159F * 2 / 3) * plain.slope};
  }
};

struct Sigmoid {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real s = logistic(z);
    return {s, s * (1.0F - s)};
  }
};

/// z times the normal distribution function, which Abramowitz and Stegun's 26.2.17 gives to 7.5e-8.
struct Gelu {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real density = 0.39894228F * exp(-0.5F * z * z);
    const Real t = 1.0F / (1.0F + 0.2316419F * abs(z));
    const Real series =
        0.31938153F + t * (-0.35656378F + t * (1.7814779F + t * (-1.8212560F + t * 1.3302744F)));
    const Real tail = density * t * series;
    const Real distribution = select(z < 0.0F, tail, 1.0F - tail);
    return {z * distribution, distribution + z * density};
  }
};

struct Silu {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Sloped gate = Sigmoid::at(z);
    return {z * gate.value, gate.value + z * gate.slope};
  }
};

struct Softplus {
  static SPRINTNN_FORMULA Sloped at(Real z) { return {soft_positive(z), logistic(z)}; }
};

struct Sine {
  static SPRINTNN_FORMULA Sloped at(Real z) { return {sin(z), cos(z)}; }
};

/// `below` × (exp(z) - 1) up to 0, and `above` × z beyond.
struct ScaledElu {
  static SPRINTNN_FORMULA Sloped at(Real z, float below, float above) {
    // Through tanh, which keeps the digits that subtracting 1 from exp(z) would lose near 0.
    const Real t = tanh(-0.5F * abs(z));
    const Real exp_minus_1 = 2.0F * t / (1.0F - t);
    return {select(z < 0.0F, below * exp_minus_1, above * z),
            select(z > 0.0F, above, below * (exp_minus_1 + 1.0F))};
  }
};

struct Elu {
  static SPRINTNN_FORMULA Sloped at(Real z) { return ScaledElu::at(z, 1.0F, 1.0F); }
};

struct Selu {
  static SPRINTNN_FORMULA Sloped at(Real z) { return ScaledElu::at(z, 1.7580993F, 1.050701F); }
};

/// z tanh(softplus(z)). With e = exp(z) and n = e (e + 2), that tanh is n / (n + 2); from 20 on it is 1.
struct Mish {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real near = limit(z, -100.0F, 20.0F);
    const Real e = exp(near);
    const Real n = e * (e + 2.0F);
    const Real inverse = 1.0F / (n + 2.0F);
    return {z * (n * inverse), n * inverse + 4.0F * near * (e * inverse) * ((e + 1.0F) * inverse)};
  }
};

struct Hardswish {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real gate = limit(z + 3.0F, 0.0F, 6.0F) * (1.0F / 6);
    return {z * gate, gate + select(abs(z) < 3.0F, z * (1.0F / 6), 0.0F)};
  }
};

/// z (1 + tanh(u)) / 2 for u = sqrt(2 / pi) (z + 0.044715 z³), which is z / (1 + exp(-2u)). Beyond ±9 the
/// gate is 0 or 1.
struct GeluTanh {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real near = limit(z, -9.0F, 9.0F);
    const Real square = near * near;
    const Real gate = 1.0F / (1.0F + exp(near * (-1.5957691F - 0.071354816F * square)));
    return {z * gate, gate + near * gate * (1.0F - gate) * (1.5957691F + 0.21406445F * square)};
  }
};

struct Exp {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    // The CPU's exp is undefined well past overflow, and for NaN. The product gives infinity or NaN there.
    const Real e = select(z < 89.0F, exp(z), z * kLargestFloat);
    return {e, e};
  }
};

struct Clamp {
  static SPRINTNN_FORMULA Sloped at(Real z, float low, float high) {
    return {limit(z, low, high), select(z > low, select(z < high, 1.0F, 0.0F), 0.0F)};
  }
};
