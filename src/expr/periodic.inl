// The periodic layer's formula. formulas.inl includes it.

/// An output is gain × f(frequency × x + phase), where f is the identity, or for a wave a sine of period 1.
struct PeriodicOutput {
  Real value;
  Real by_gain;
  /// Times x, it is the derivative by the frequency. Times the frequency, it is that by x.
  Real by_phase;
};

/// `is_wave` is 1 or 0.
SPRINTNN_FORMULA PeriodicOutput periodic_output(Real is_wave, Real x, Real frequency, Real phase, Real gain) {
  constexpr float kTurn = 6.28318531F;
  const Real z = frequency * x + phase;
  const Sloped wave = Sine::at(z * is_wave * kTurn);
  const Real shape = select(is_wave > 0.0F, wave.value, z);
  return {gain * shape, shape, gain * select(is_wave > 0.0F, wave.slope * kTurn, 1.0F)};
}
