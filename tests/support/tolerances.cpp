#include "support/tolerances.hpp"

namespace sprintnn::test {

Tolerances::Tolerances(const Case& c, Precision precision)
    : bf16_(precision == Precision::bf16), kinks_(c.has_kinks()), adaptive_(c.optimizer != Optimizer::sgd) {}
double Tolerances::outputs() const { return bf16_ ? 1.5e-2 : 1e-5; }
double Tolerances::trained_outputs() const { return 3 * outputs(); }
double Tolerances::gradient(Index, Index) const { return bf16_ ? (kinks_ ? 0.12 : 4e-2) : 1e-4; }
double Tolerances::movement(Index, Index) const { return bf16_ ? (kinks_ || adaptive_ ? 0.2 : 5e-2) : 2e-3; }

}  // namespace sprintnn::test
