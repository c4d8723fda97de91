// The functions of one value that are no activations, and the functions of two. See formulas.inl.

struct Affine {
  static SPRINTNN_FORMULA Sloped at(Real z, float scale, float shift) { return {scale * z + shift, scale}; }
};

/// A leaky ReLU with any slope below 0.
struct Prelu {
  static SPRINTNN_FORMULA Sloped at(Real z, float below, float /*unused*/) {
    const Real slope = select(z > 0.0F, 1.0F, below);
    return {slope * z, slope};
  }
};

struct Abs {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    return {abs(z), select(z > 0.0F, 1.0F, select(z < 0.0F, -1.0F, 0.0F))};
  }
};

struct Cosine {
  static SPRINTNN_FORMULA Sloped at(Real z) { return {cos(z), -sin(z)}; }
};

struct ScaledSine {
  static SPRINTNN_FORMULA Sloped at(Real z, float omega, float /*unused*/) {
    return {sin(omega * z), omega * cos(omega * z)};
  }
};

/// Abramowitz and Stegun's 7.1.26, good to 1.5e-7; near 0, where that is a large share, the Taylor series.
struct Erf {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real u = z * z;
    const Real bell = exp(-u);
    const Real t = 1.0F / (1.0F + 0.3275911F * abs(z));
    const Real series =
        0.25482959F + t * (-0.28449674F + t * (1.4214137F + t * (-1.453152F + t * 1.0614054F)));
    const Real far = 1.0F - bell * t * series;
    const Real near =
        1.0F + u * (-1.0F / 3 + u * (1.0F / 10 + u * (-1.0F / 42 + u * (1.0F / 216 - u * (1.0F / 1320)))));
    return {select(u < 0.25F, 1.1283792F * z * near, select(z < 0.0F, -far, far)), 1.1283792F * bell};
  }
};

struct Sqrt {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real root = sqrt(z);
    return {root, 0.5F / root};
  }
};

struct Log {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    // The CPU's log takes only finite numbers above 0. This is NaN below 0, and infinite at 0 and infinity.
    const Real outside = sqrt(z) - 1.0F / abs(z);
    return {select(z > 0.0F, select(z > kLargestFloat, outside, log(z)), outside), 1.0F / z};
  }
};

struct Reciprocal {
  static SPRINTNN_FORMULA Sloped at(Real z) {
    const Real inverse = 1.0F / z;
    return {inverse, -inverse * inverse};
  }
};

struct Add {
  static SPRINTNN_FORMULA Real at(Real left, Real right) { return left + right; }
};

struct Subtract {
  static SPRINTNN_FORMULA Real at(Real left, Real right) { return left - right; }
};

struct Multiply {
  static SPRINTNN_FORMULA Real at(Real left, Real right) { return left * right; }
};

struct Divide {
  static SPRINTNN_FORMULA Real at(Real left, Real right) { return left / right; }
};

struct Maximum {
  /// Where neither is larger they are equal or one is NaN, and their mean is right for both.
  static SPRINTNN_FORMULA Real at(Real left, Real right) {
    return select(left > right, left, select(right > left, right, 0.5F * left + 0.5F * right));
  }
};

struct Minimum {
  static SPRINTNN_FORMULA Real at(Real left, Real right) { return -Maximum::at(-left, -right); }
};

struct Greater {
  static SPRINTNN_FORMULA Real at(Real left, Real right) { return select(left > right, 1.0F, 0.0F); }
};
