#include "clients/cpp/leases.h"

#include <algorithm>

namespace batchloop {

void Leases::Hold(const std::string& id) {
  const std::lock_guard lock(mutex_);
  ids_.insert(id);
  if (!thread_.joinable()) thread_ = std::jthread(std::bind_front(&Leases::Run, this));
}

void Leases::Release(const std::string& id) {
  const std::lock_guard lock(mutex_);
  ids_.erase(ids_.find(id));
}

void Leases::Run(const std::stop_token& stop) {
  constexpr double kRenewalsInALease = 4;
  constexpr double kLongestPauseSeconds = 30;
  double pause = 1 / kRenewalsInALease;  // of the shortest lease, until the server has told its own
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, std::chrono::duration<double>(pause),
                           [&stop] { return stop.stop_requested(); })) {
    if (ids_.empty()) continue;
    const std::set<std::string> ids(ids_.begin(), ids_.end());
    lock.unlock();
    if (const std::optional<double> lease = renew_(ids))
      pause = std::min(kLongestPauseSeconds, *lease / kRenewalsInALease);
    lock.lock();
  }
}

}  // namespace batchloop
