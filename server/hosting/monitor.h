#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <map>
#include <mutex>
#include <optional>

#include "server/hosting/histogram.h"
#include "server/worker/worker.pb.h"

namespace batchloop {

// Totals over the steps of one episode, for metrics.
struct Tally {
  uint64_t step = 0;  // The number of the last step that was counted.
  Histogram waiting_times{kWaitBounds};
  Histogram bounded_slowdowns{kSlowdownBounds};
  uint64_t resizes = 0;
  double utilization = 0;
  std::map<v1::Decision::KindCase, uint64_t> decisions;
};

// What the nodes of a machine have together, where jobs get shares of them.
struct Capacity {
  uint64_t cores = 0;
  uint64_t gpus = 0;
  double memory = 0;  // Bytes. Infinite if any node does not state its memory.

  // Returns nothing unless the scenario allocates shares.
  static std::optional<Capacity> Of(const v1::SimulationInfo& info);
};

// A simulation's listing and metrics, which can be read while a step is under way. Thread-safe.
class Monitor {
 public:
  using Clock = std::chrono::steady_clock;

  struct Figures {
    v1::SimulationListing listing;
    Tally tally;
    Histogram thinking_times{kLatencyBounds};
    double speed = 0;                  // virtual seconds for each real one, lately
    std::optional<Capacity> capacity;  // After a restart, it is known once the scenario is loaded.
  };

  Figures figures() const;
  v1::SimulationListing listing() const;
  Clock::time_point last_used() const;
  // The later of the last use and the last renewal of the lease.
  Clock::time_point last_seen() const;

  void Begin(const v1::SimulationListing& listing, const Tally& tally = {});
  void SetCapacity(const std::optional<Capacity>& capacity);
  void SetProblem(const absl::Status& problem);
  void NoteUse();
  void NoteRenewal();
  // Call this when a new step arrives, and not for a retry. It ends the client's thinking time.
  void NoteRequest();
  void NoteReply(const v1::StepResponse& response);
  // Adds a step to the tally. A step that a replay repeats is not counted twice.
  void Count(const v1::StepRequest& request, const worker::Stepped& stepped);

 private:
  struct Mark {
    Clock::time_point when;
    double time = 0;
  };

  void MoveMarks(Clock::time_point now) const;

  mutable std::mutex mutex_;
  Figures figures_;
  Clock::time_point last_used_ = Clock::now();
  Clock::time_point renewed_;
  std::optional<Clock::time_point> replied_;
  // Two recent readings of both clocks. The speed is measured from the older one to now.
  mutable Mark older_;
  mutable Mark newer_;
};

}  // namespace batchloop
