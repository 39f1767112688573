#pragma once

#include <cstdint>

#include "simcore/model/ids.h"
#include "simcore/model/node_set.h"

namespace batchloop {

enum class OutageKind : uint8_t {
  kFailure,      // it hits the jobs there
  kDrain,        // they run on, but no other starts
  kMaintenance,  // as a failure, but schedulers know of it beforehand
  kShutdown,     // as a drain, and each node is switched off while it is idle
};

struct Outage {
  OutageKind kind = OutageKind::kFailure;
  double start = 0;
  double end = kNever;
  NodeSet nodes;
  bool operator==(const Outage&) const = default;
};

enum class Availability : uint8_t { kUp, kDrained, kDown };

}  // namespace batchloop
