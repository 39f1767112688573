#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace batchloop {

// SplitMix64. The standard library's distributions differ between its versions, and a seed must
// give the same run everywhere.
class Random {
 public:
  // What the numbers are for, so that one use does not disturb another.
  enum class Stream : uint8_t {
    kFailures,
    kFlexibility,
    kGenerator,
    kPlacement,
    kNoise,
    kJitter,
    kSpeedup,
    kSpeedupNoise,
    kResample
  };

  Random(uint64_t seed, Stream stream, uint64_t index = 0) : state_(seed) {
    state_ = Bits() + static_cast<uint64_t>(stream);
    state_ = Bits() + index;
    state_ = Bits();
  }

  uint64_t Bits() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  uint64_t Below(uint64_t bound) { return Bits() % bound; }
  // Neither 0 nor 1.
  double Uniform() { return (static_cast<double>(Bits() >> 12) + 0.5) * 0x1p-52; }
  double Uniform(double low, double high) { return low + (high - low) * Uniform(); }
  double Exponential(double mean) { return -mean * std::log(Uniform()); }

  double Normal() {
    const double radius = std::sqrt(Exponential(2));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

  // By Marsaglia and Tsang's method, for a shape of at least 1.
  double Gamma(double shape, double scale) {
    const double d = shape - 1.0 / 3;
    while (true) {
      const double x = Normal();
      const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
      if (v > 0 && std::log(Uniform()) < x * x / 2 + d - d * v + d * std::log(v))
        return d * v * scale;
    }
  }

 private:
  uint64_t state_;
};

}  // namespace batchloop
