#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/machine/machine.h"

namespace batchloop {

// A share counts cores but does not name them. This chooses the sockets for ranks on shares, so
// that the small jobs of a node do not all crowd its first socket.
class SocketSeats {
 public:
  // Gives each of `ranks` the socket that has the fewest, and returns those sockets in rising
  // order.
  std::vector<uint32_t> Take(JobIndex job, HostId node, uint32_t sockets, uint32_t ranks);
  void Release(JobIndex job);

 private:
  absl::flat_hash_map<HostId, std::vector<uint32_t>> ranks_by_socket_;
  absl::flat_hash_map<JobIndex, std::vector<std::pair<HostId, uint32_t>>> taken_;
};

}  // namespace batchloop
