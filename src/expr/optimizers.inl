// Each optimiser advances one parameter and its moments. See formulas.inl.

struct Parameter {
  Real weight;
  Real first;
  Real second;
};

struct Sgd {
  static SPRINTNN_FORMULA Parameter advance(Parameter p, Real gradient, const StepValues& step) {
    p.first = step.first_decay * p.first + (gradient + step.penalty * p.weight);
    p.weight = p.weight - step.rate * p.first;
    return p;
  }
};

struct Nesterov {
  static SPRINTNN_FORMULA Parameter advance(Parameter p, Real gradient, const StepValues& step) {
    gradient = gradient + step.penalty * p.weight;
    p.first = step.first_decay * p.first + gradient;
    p.weight = p.weight - step.rate * (gradient + step.first_decay * p.first);
    return p;
  }
};

struct Adam {
  static SPRINTNN_FORMULA Parameter advance(Parameter p, Real gradient, const StepValues& step) {
    gradient = gradient + step.penalty * p.weight;
    p.first = step.first_decay * p.first + (1 - step.first_decay) * gradient;
    p.second = step.second_decay * p.second + (1 - step.second_decay) * gradient * gradient;
    const Real direction = p.first / (sqrt(step.second_scale * p.second) + step.epsilon);
    p.weight = p.weight - (step.shrink * p.weight + step.rate * direction);
    return p;
  }
};

/// Differs from Adam only in its StepValues, which decay through `shrink` instead of `penalty`.
using Adamw = Adam;

/// L-BFGS moves the weights on the host, so this only leaves it the gradient. With momentum it sums the
/// steps'.
struct Lbfgs {
  static SPRINTNN_FORMULA Parameter advance(Parameter p, Real gradient, const StepValues& step) {
    p.first = step.first_decay > 0 ? p.first + gradient : gradient;
    return p;
  }
};
