// Each loss gives one output's term and its slope. A row's loss is the mean of its terms, except where
// kSoftmax is set: there the outputs arrive as log-probabilities, and the terms are summed. See formulas.inl.

struct CrossEntropy {
  static constexpr bool kSoftmax = true;
  /// The slope is with respect to the output before the softmax, given that a row's targets sum to 1.
  static SPRINTNN_FORMULA Sloped at(Real log_probability, Real target) {
    return {-target * log_probability, exp(log_probability) - target};
  }
};

struct BinaryCrossEntropy {
  static constexpr bool kSoftmax = false;
  static SPRINTNN_FORMULA Sloped at(Real logit, Real target) {
    return {soft_positive(logit) - target * logit, logistic(logit) - target};
  }
};

struct Squared {
  static constexpr bool kSoftmax = false;
  static SPRINTNN_FORMULA Sloped at(Real output, Real target) {
    const Real error = output - target;
    return {error * error, 2.0F * error};
  }
};

struct Absolute {
  static constexpr bool kSoftmax = false;
  static SPRINTNN_FORMULA Sloped at(Real output, Real target) {
    const Real error = output - target;
    return {abs(error), select(error > 0.0F, 1.0F, select(error < 0.0F, -1.0F, 0.0F))};
  }
};

/// Turns linear at an error of 1, which is one standard deviation of a scaled target.
struct Huber {
  static constexpr bool kSoftmax = false;
  static SPRINTNN_FORMULA Sloped at(Real output, Real target) {
    const Real error = output - target;
    const Real slope = select(error > 1.0F, 1.0F, max(error, -1.0F));
    return {slope * (error - 0.5F * slope), slope};
  }
};
