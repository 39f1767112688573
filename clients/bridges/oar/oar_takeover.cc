#include "clients/bridges/oar/oar_takeover.h"

#include <algorithm>

namespace batchloop {

void TakenOverShares::Add(int64_t id, const NodeList& hosts, const NodeShares& shares) {
  std::vector<uint32_t>& own = hosts_[id];
  ForEachShare(hosts, shares, [&](NodeRange range, const NodeShare& share) {
    for (uint32_t host = range.begin; host < range.end; ++host) {
      own.push_back(host);
      shares_[host][id] = share;
    }
  });
  changed_.insert(own.begin(), own.end());
}

void TakenOverShares::Remove(int64_t id) {
  const auto hosts = hosts_.extract(id);
  if (hosts.empty()) return;
  for (const uint32_t host : hosts.mapped()) {
    shares_[host].erase(id);
    // OAR has started no job on such a host, so the others can move.
    if (overfull_.erase(host) > 0) changed_.insert(host);
  }
}

nlohmann::json TakenOverShares::TakeChanges() {
  nlohmann::json changes = nlohmann::json::array();
  for (const uint32_t host : changed_) LayOut(host, changes);
  changed_.clear();
  return changes;
}

void TakenOverShares::LayOut(uint32_t host, nlohmann::json& changes) {
  const OarHost hardware = resources_.HostAt(host);
  const OarSpan all = resources_.SpanOfHost(host);
  uint32_t next = 0;
  const auto give = [&](int64_t id, uint32_t cores) {
    if (next + cores > hardware.has.cores) overfull_.insert(host);
    const uint64_t first = all.first + std::min(next, hardware.has.cores - cores);
    changes.push_back({{"id", id}, {"within", all}, {"span", OarSpan(first, first + cores - 1)}});
    next += cores;
  };
  // The cores of a GPU lie together, so the jobs with GPUs go first.
  uint32_t gpus = 0;
  for (const auto& [id, share] : shares_[host]) {
    if (const uint32_t count = hardware.GpusThatCarry(share); count > 0) {
      gpus += count;
      give(id, std::min(hardware.has.cores, hardware.FirstCoreOf(gpus) - next));
    }
  }
  for (const auto& [id, share] : shares_[host]) {
    if (hardware.GpusThatCarry(share) == 0) give(id, hardware.CoresThatCarry(share));
  }
}

}  // namespace batchloop
