#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "simcore/model/eligibility.h"
#include "simcore/model/reservation.h"
#include "simcore/model/wait_reason.h"

namespace batchloop {

// From `start` up to `end`, a job waited for its dependencies, or for nodes that it was promised.
struct HeldBack {
  JobIndex job{};
  WaitCause cause = WaitCause::kDependency;
  double start = 0;
  double end = 0;
};

// Why a node is out of service. One for which several hold counts under the first.
enum class OfflineKind : uint8_t { kDown, kDrained, kNotComputing };
using OfflineNodes = std::array<NodeSet, 3>;  // by OfflineKind

struct OfflineChange {
  double time = 0;
  OfflineKind kind = OfflineKind::kDown;
  bool begins = true;
  NodeSet nodes;
};

struct MadeReservation {
  std::shared_ptr<const AdvanceReservation> reservation;
  double made = 0;
  double cancelled = kNever;
};

// What it takes, beside the allocations, to tell afterwards why each job waited. To work that out
// during the run would cost a look at each queued job after each event.
struct WaitRecord {
  std::vector<std::shared_ptr<const Eligibility>> eligibilities;  // by their ids, less 1
  // By JobIndex, up to the last job that has one. A job without one has 0.
  std::vector<uint32_t> eligibility_ids;
  std::vector<HeldBack> holds;                 // in the order of their ends
  std::vector<OfflineChange> offline_changes;  // at one time, the ends come first
  std::vector<MadeReservation> reservations;   // in the order of their making
};

}  // namespace batchloop
