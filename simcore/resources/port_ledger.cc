#include "simcore/resources/port_ledger.h"

#include <algorithm>

namespace batchloop {

void PortLedger::Promise(JobIndex job, const Allocation& allocation) {
  if (!machine_->reconfigurable) return;
  Wiring wiring = WiringOf(*machine_, allocation.nodes, allocation.links);
  if (wiring.groups.empty() && !jobs_.contains(job)) return;
  Ports& ports = jobs_[job];
  StopRewiring(job, ports);
  ports.promised = std::move(wiring);
}

bool PortLedger::CanTake(JobIndex job) const {
  const auto own = jobs_.find(job);
  return own == jobs_.end() || std::none_of(jobs_.begin(), jobs_.end(), [&](const auto& other) {
           return other.first != job && own->second.promised.ClashWith(other.second.held);
         });
}

bool PortLedger::Rewire(JobIndex job, double now) {
  const auto own = jobs_.find(job);
  if (own == jobs_.end() || own->second.promised.layout.empty()) return true;
  Ports& ports = own->second;
  if (ports.rewired_at == kNever) {
    ports.rewired_at = now + machine_->rewiring_seconds;
    rewirings_.insert({ports.rewired_at, job});
  }
  if (ports.rewired_at > now) return false;
  StopRewiring(job, ports);
  return true;
}

void PortLedger::Take(JobIndex job) {
  if (const auto own = jobs_.find(job); own != jobs_.end()) own->second.held = own->second.promised;
}

bool PortLedger::Release(JobIndex job) {
  const auto own = jobs_.find(job);
  if (own == jobs_.end()) return false;
  StopRewiring(job, own->second);
  jobs_.erase(own);
  return true;
}

void PortLedger::StopRewiring(JobIndex job, Ports& ports) {
  rewirings_.erase({std::exchange(ports.rewired_at, kNever), job});
}

}  // namespace batchloop
