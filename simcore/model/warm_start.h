#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "simcore/model/node_set.h"
#include "simcore/model/share.h"

// What a run takes over if it does not begin on an empty machine. docs/snapshots.md has the rules.

namespace batchloop {

// What a job is doing when the run begins. One that comes `kAfterWindow` is not submitted either,
// and is there only to compete with the last jobs of a window.
enum class AtStart : uint8_t { kNotSubmitted, kWaiting, kRunning, kAfterWindow };

// When and where a job has started that is running already when the run begins.
struct EarlierStart {
  double time = 0;
  NodeList nodes;
  NodeShares shares;  // empty for whole nodes
  uint32_t gpus_per_node = 0;

  bool operator==(const EarlierStart&) const = default;
};

// What the jobs of a user have used under an account before the run. Either name may be empty.
struct PastUsage {
  std::string user;
  std::string account;
  double cpu_seconds = 0;
  double age = 0;  // in seconds when the run begins, for a policy that lets usage decay

  bool operator==(const PastUsage&) const = default;
};

struct WarmStart {
  double time = 0;  // a whole number
  // Whether the jobs that wait at that time count in the means. A snapshot is about them, while a
  // window of a log is about the jobs that are submitted in it.
  bool queue_counts = false;
  std::vector<PastUsage> past_usage;
};

}  // namespace batchloop
