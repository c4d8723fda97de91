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

// The next three are deviances, which are 0 for a perfect prediction. Their output is the logarithm of the
// predicted mean.

/// Finite for a target of 0, which padding has too.
SPRINTNN_FORMULA Real log_of_target(Real target) { return log(max(target, 1e-30F)); }

struct Poisson {
  static constexpr bool kSoftmax = false;
  static SPRINTNN_FORMULA Sloped at(Real output, Real target) {
    const Real error = Exp::at(output).value - target;
    return {2.0F * (target * (log_of_target(target) - output) + error), 2.0F * error};
  }
};

struct Gamma {
  static constexpr bool kSoftmax = false;
  static SPRINTNN_FORMULA Sloped at(Real output, Real target) {
    const Real excess = target * Exp::at(-output).value - 1.0F;
    return {2.0F * (excess + output - log_of_target(target)), -2.0F * excess};
  }
};

struct Tweedie {
  static constexpr bool kSoftmax = false;
  static SPRINTNN_FORMULA Sloped at(Real output, Real target, Real power) {
    const Real falling = 1.0F - power;
    const Real rising = 2.0F - power;
    const Real of_target = select(target > 0.0F, exp(rising * log_of_target(target)), 0.0F);
    const Real of_both = target * Exp::at(falling * output).value;
    const Real of_output = Exp::at(rising * output).value;
    return {2.0F * ((of_target - of_both) / falling + (of_output - of_target) / rising),
            2.0F * (of_output - of_both)};
  }
};

/// The pinball loss.
struct Quantile {
  static constexpr bool kSoftmax = false;
  static SPRINTNN_FORMULA Sloped at(Real output, Real target, Real quantile) {
    const Real error = output - target;
    const Real slope = select(error > 0.0F, 1.0F - quantile, select(error < 0.0F, -quantile, 0.0F));
    return {slope * error, slope};
  }
};
