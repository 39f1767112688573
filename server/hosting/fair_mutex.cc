#include "server/hosting/fair_mutex.h"

#include <chrono>

namespace batchloop {

absl::StatusOr<FairMutex::Lock> FairMutex::Acquire(Deadline deadline) {
  constexpr std::chrono::milliseconds kPoll(20);
  std::unique_lock lock(mutex_);
  if (taken_ || !waiting_.empty()) {
    std::condition_variable called;
    waiting_.push_back(&called);
    const auto is_ours = [&] { return !taken_ && waiting_.front() == &called; };
    absl::Status status;
    while (status.ok() && !called.wait_for(lock, kPoll, is_ours)) status = deadline();
    std::erase(waiting_, &called);
    if (!status.ok()) return status;
  }
  taken_ = true;
  return Lock(this);
}

FairMutex::Lock FairMutex::TryAcquire() {
  const std::lock_guard lock(mutex_);
  return Lock(waiting_.empty() && !std::exchange(taken_, true) ? this : nullptr);
}

void FairMutex::PassOn() {
  const std::lock_guard lock(mutex_);
  taken_ = false;
  if (!waiting_.empty()) waiting_.front()->notify_one();
}

}  // namespace batchloop
