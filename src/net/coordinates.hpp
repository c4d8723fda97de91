// The encodings for networks whose inputs are coordinates.
#pragma once

#include "net/layer_item.hpp"
#include "net/network.hpp"

namespace sprintnn {

enum class CoordinateEncoding { none, hash_grid, fourier, siren };

CoordinateEncoding coordinate_encoding(const Network& network);

/// Where such a network expects the least value of each coordinate. It expects the greatest at 1.
inline float least_coordinate(CoordinateEncoding encoding) {
  return encoding == CoordinateEncoding::hash_grid || encoding == CoordinateEncoding::fourier ? 0 : -1;
}

/// Adam's peak rate for SIREN, and its rate for further training. Omega multiplies each of its steps.
constexpr double kSirenRate = 5e-4;
constexpr double kSteadySirenRate = 1e-4;

/// Whether a product multiplies the coordinates by high frequencies, for which bf16 has too few digits.
bool needs_float32(const Network& network);

/// Each appends what its item describes, or throws `OptionError`.
void append_hash_grid(Network& network, const Item& item);
void append_fourier(Network& network, const Item& item);
/// Follows a dense layer, and gives it SIREN's starting values.
void append_siren(Network& network, float omega);
/// Gives those starting values to the output layer too, if it follows one of SIREN's.
void finish_siren(Network& network);

/// The nodes after a network's hash grid, as a network whose inputs are the grid's outputs. Its nodes keep
/// their numbers, and its flat vector is the other's without the grid's table.
Network after_grid(const Network& network);

}  // namespace sprintnn
