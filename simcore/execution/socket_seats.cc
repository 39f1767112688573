#include "simcore/execution/socket_seats.h"

#include <algorithm>

namespace batchloop {

std::vector<uint32_t> SocketSeats::Take(JobIndex job, HostId node, uint32_t sockets,
                                        uint32_t ranks) {
  std::vector<uint32_t> chosen(ranks);
  if (sockets == 1) return chosen;
  std::vector<uint32_t>& seated = ranks_by_socket_[node];
  seated.resize(sockets);
  for (uint32_t& socket : chosen) {
    socket = std::min_element(seated.begin(), seated.end()) - seated.begin();
    ++seated[socket];
    taken_[job].emplace_back(node, socket);
  }
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

void SocketSeats::Release(JobIndex job) {
  const auto taken = taken_.find(job);
  if (taken == taken_.end()) return;
  for (const auto& [node, socket] : taken->second) --ranks_by_socket_[node][socket];
  taken_.erase(taken);
}

}  // namespace batchloop
