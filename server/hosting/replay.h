#pragma once

#include <absl/status/status.h>

#include "server/hosting/deadline.h"
#include "server/hosting/monitor.h"
#include "server/hosting/replica.h"
#include "server/store/journal.h"

namespace batchloop {

// The error for a stored run whose files are whole, but which this release computes differently.
absl::Status OtherModel(std::string_view evidence);
bool IsOtherModel(const absl::Status& status);

// Takes a new replica through the steps of a journal, and checks each reply against it.
class Replay {
 public:
  // `info` is what the replica told when it was opened.
  Replay(Replica::Pointer replica, v1::SimulationInfo info, const Journal& journal)
      : replica_(std::move(replica)), info_(std::move(info)), offset_(journal.begin()) {}

  // If the deadline passes, a later call goes on from there. A replay that differs from the journal
  // gives OtherModel(). `monitor` counts the steps.
  absl::Status Run(const Journal& journal, Monitor& monitor, Deadline deadline);

  Replica::Pointer& replica() { return replica_; }

 private:
  absl::Status CheckStart(const stored::Start& start) const;
  absl::Status Repeat(const stored::Step& step, Deadline deadline);

  Replica::Pointer replica_;
  v1::SimulationInfo info_;
  uint64_t offset_;
};

}  // namespace batchloop
