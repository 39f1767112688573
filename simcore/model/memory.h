#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace batchloop {

// The memory of one host, in bytes a second.
struct MemorySpec {
  uint32_t sockets = 1;
  // Of a socket, while 1, 2 and so on of its cores use it. The last holds for any more. Empty if
  // the platform does not say.
  std::vector<double> socket_bandwidths;
  double core_bandwidth = std::numeric_limits<double>::infinity();

  bool known() const { return !socket_bandwidths.empty(); }
  double OfSocket(size_t users) const {
    return socket_bandwidths[std::min(users, socket_bandwidths.size()) - 1];
  }
  double OfOneCore() const { return std::min(core_bandwidth, socket_bandwidths.front()); }

  bool operator==(const MemorySpec&) const = default;
};

}  // namespace batchloop
