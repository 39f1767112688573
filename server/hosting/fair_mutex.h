#pragma once

#include <absl/status/statusor.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "server/hosting/deadline.h"

namespace batchloop {

// A mutex that callers get in the order of their arrival, so that a long step cannot starve the
// others. A caller stops waiting for it when its deadline has passed.
class FairMutex {
 public:
  struct Unlock {
    void operator()(FairMutex* mutex) const { mutex->PassOn(); }
  };
  using Lock = std::unique_ptr<FairMutex, Unlock>;

  absl::StatusOr<Lock> Acquire(Deadline deadline);
  // Null if another caller holds it or waits for it.
  Lock TryAcquire();

 private:
  void PassOn();

  std::mutex mutex_;
  bool taken_ = false;
  std::deque<std::condition_variable*> waiting_;
};

}  // namespace batchloop
