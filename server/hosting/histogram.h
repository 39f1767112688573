#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace batchloop {

inline constexpr std::array<double, 9> kLatencyBounds = {1e-5, 1e-4, 1e-3, 0.01, 0.1,
                                                         1,    10,   60,   600};
inline constexpr std::array<double, 10> kWaitBounds = {0,    10,       60,        600,   1800,
                                                       3600, 4 * 3600, 12 * 3600, 86400, 7 * 86400};
inline constexpr std::array<double, 8> kSlowdownBounds = {1, 1.5, 2, 5, 10, 30, 100, 1000};

// A histogram as a plain value, so that a forked simulation can start with a copy of its parent's.
struct Histogram {
  // The bounds must outlive it.
  explicit Histogram(std::span<const double> upper_bounds)
      : bounds(upper_bounds), counts(bounds.size() + 1) {}

  void Observe(double value) {
    ++counts[std::lower_bound(bounds.begin(), bounds.end(), value) - bounds.begin()];
    sum += value;
  }

  std::span<const double> bounds;
  std::vector<uint64_t> counts;  // not cumulative; the last is of values above all bounds
  double sum = 0;
};

}  // namespace batchloop
