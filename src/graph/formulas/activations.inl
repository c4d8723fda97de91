// Each activation gives its value and slope at z. See formulas.inl.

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
