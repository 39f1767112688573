#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <map>
#include <mutex>
#include <optional>

#include "server/hosting/histogram.h"
#include "server/worker/worker.pb.h"

namespace batchloop {

// What the steps of one episode add up to.
struct Tally {
  uint64_t step = 0;  // the last one counted
  Histogram waiting_times{kWaitBounds};
  Histogram bounded_slowdowns{kSlowdownBounds};
  uint64_t resizes = 0;
  double utilization = 0;
  std::map<v1::Decision::KindCase, uint64_t> decisions;
};

// What can be told of a simulation without waiting for it. Thread-safe.
class Monitor {
 public:
  using Clock = std::chrono::steady_clock;

  struct Figures {
    v1::SimulationListing listing;
    Tally tally;
    Histogram thinking_times{kLatencyBounds};
    double speed = 0;  // virtual seconds for each real one, lately
  };

  Figures figures() const;
  v1::SimulationListing listing() const;
  Clock::time_point last_used() const;
  // Used, or renewed.
  Clock::time_point last_seen() const;

  void Begin(const v1::SimulationListing& listing, const Tally& tally = {});
  void SetProblem(const absl::Status& problem);
  void NoteUse();
  void NoteRenewal();
  // A step has come that is not a repeat.
  void NoteRequest();
  void NoteReply(const v1::StepResponse& response);
  // A step that is seen again, in a replay, is not counted twice.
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
  // The speed is measured from the older one.
  mutable Mark older_;
  mutable Mark newer_;
};

}  // namespace batchloop
