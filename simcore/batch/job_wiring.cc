// The methods of JobLifecycle that concern global ports, and what jobs have made of the network.

#include <algorithm>

#include "simcore/batch/job_lifecycle.h"

namespace batchloop {

bool JobLifecycle::PortsAreClear(const ActiveJob& job) const {
  const Wiring& wanted = job.promised().wiring;
  return wanted.groups.empty() || std::none_of(wired_.begin(), wired_.end(), [&](JobIndex other) {
           return other != job.job && wanted.ClashWith(active_[other].held.wiring);
         });
}

bool JobLifecycle::IsRewired(ActiveJob& job) {
  if (job.promised().wiring.layout.empty()) return true;
  if (job.rewired_at == kNever) {
    job.rewired_at = now_ + machine_->info().rewiring_seconds;
    timers_.insert({job.rewired_at, job.job, Timer::kRewired});
  }
  if (job.rewired_at > now_) return false;
  CancelRewiring(job);
  return true;
}

void JobLifecycle::CancelRewiring(ActiveJob& job) {
  if (job.rewired_at != kNever)
    timers_.erase({std::exchange(job.rewired_at, kNever), job.job, Timer::kRewired});
}

void JobLifecycle::LogLayout(const ActiveJob& job) {
  if (job.held.wiring.layout.empty()) return;
  history_.layouts[job.period] = job.held.wiring.layout;
  ++history_.networks[job.job].rewirings;
  ++counts_.rewirings;
}

void JobLifecycle::LogNetworkUse(const ActiveJob& job) {
  const NetworkUse use = job.run ? job.run->network_use() : NetworkUse{};
  if (use == NetworkUse{} && !history_.networks.contains(job.job)) return;
  history_.networks[job.job].last_attempt = use;
  history_.network_use.Add(use);
  counts_.offloaded_operations = CountOf(history_.network_use.offloaded);
  counts_.offload_fallbacks = CountOf(history_.network_use.fallbacks);
}

}  // namespace batchloop
