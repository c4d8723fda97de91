#include "divergence/distribution.hpp"

#include <cmath>
#include <utility>

namespace sprintnn::divergence {

Distribution::Distribution(std::vector<Atom> atoms) : atoms_(std::move(atoms)) {
  std::erase_if(atoms_, [](const Atom& atom) { return !(atom.weight > 0); });
  largest_ = atoms_.at(0).value;
  for (const Atom& atom : atoms_) {
    total_weight_ += atom.weight;
    largest_ = std::fmax(largest_, atom.value);
  }
  // Measured from the largest value, a constant has exactly its mean and no variance.
  double below = 0;
  for (const Atom& atom : atoms_) below += atom.weight * (largest_ - atom.value);
  mean_ = largest_ - below / total_weight_;
  for (const Atom& atom : atoms_) variance_ += atom.weight * (atom.value - mean_) * (atom.value - mean_);
  variance_ /= total_weight_;
}

double Distribution::log_mgf(double theta) const {
  double sum = 0;
  for (const Atom& atom : atoms_) sum += atom.weight * std::exp(theta * (atom.value - largest_));
  return theta * largest_ + std::log(sum / total_weight_);
}

double Distribution::effective_samples(double theta) const {
  return total_weight_ * std::exp(2 * log_mgf(theta) - log_mgf(2 * theta));
}

}  // namespace sprintnn::divergence
