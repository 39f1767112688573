#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace batchloop {

// Operations are counted in doubles, since loops can multiply them past any integer.
inline uint64_t CountOf(double operations) {
  return static_cast<uint64_t>(std::round(std::min(operations, 1e19)));
}

// What a job's traffic, or a part of it, has come to.
struct NetworkUse {
  double seconds = 0;
  double ideal_seconds = 0;  // had no link but the nodes' own held it back
  double global_bytes = 0;   // once for each global link that they cross
  double offloaded = 0;
  double fallbacks = 0;

  void Add(const NetworkUse& other, double times = 1) {
    seconds += times * other.seconds;
    ideal_seconds += times * other.ideal_seconds;
    global_bytes += times * other.global_bytes;
    offloaded += times * other.offloaded;
    fallbacks += times * other.fallbacks;
  }
  bool operator==(const NetworkUse&) const = default;
};

}  // namespace batchloop
