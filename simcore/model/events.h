#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "simcore/model/eligibility.h"
#include "simcore/model/job.h"
#include "simcore/model/node_set.h"
#include "simcore/model/outage.h"

namespace batchloop {

struct JobEnded {
  JobIndex job{};
  JobOutcome outcome = JobOutcome::kCompleted;
  NodeList nodes;  // those that it held last

  bool operator==(const JobEnded&) const = default;
};

struct JobResized {
  JobIndex job{};
  NodeList nodes;
  uint32_t gpus_per_node = 0;
  NodeShares shares;  // empty for whole nodes

  bool operator==(const JobResized&) const = default;
};

// A start that had to wait, as for a shrink or a rewiring. Any other happens when it is decided.
struct JobStarted {
  JobIndex job{};

  bool operator==(const JobStarted&) const = default;
};

// The job waits for the next step. Without an answer in that step it goes on as it is.
struct ResizeRequested {
  JobIndex job{};
  uint32_t num_nodes = 0;
  double progress = 0;
  bool operator==(const ResizeRequested&) const = default;
};

// The job waits for the next step, so a resize in that step takes effect at once.
struct SchedulingPoint {
  JobIndex job{};

  double progress = 0;  // the part of its phases' iterations that it has done
  bool operator==(const SchedulingPoint&) const = default;
};

struct JobSubmitted {
  JobIndex job{};
  std::shared_ptr<const JobRequest> request;

  bool held = false;  // by its dependencies, until a JobQueued
  // Null if every node suits the job, it gets whole ones, and no node limits its memory.
  std::shared_ptr<const Eligibility> eligibility;
  // Null unless the job has been running since before the run. No decision starts it then.
  std::shared_ptr<const EarlierStart> running;

  bool operator==(const JobSubmitted& other) const {
    const auto same = [](const auto& a, const auto& b) { return a && b ? *a == *b : a == b; };
    return job == other.job && *request == *other.request && held == other.held &&
           same(eligibility, other.eligibility) && same(running, other.running);
  }
};

// The job can be started: its dependencies have ended, or an outage has taken its nodes.
struct JobQueued {
  JobIndex job{};
  bool requeued = false;
  double progress = 0;  // at its last checkpoint
  bool operator==(const JobQueued&) const = default;
};

struct NodesChanged {
  NodeSet nodes;
  Availability availability = Availability::kUp;
  bool operator==(const NodesChanged&) const = default;
};

// The nodes have fallen asleep or woken.
struct PowerChanged {
  NodeSet nodes;
  uint32_t state = 0;
  bool operator==(const PowerChanged&) const = default;
};

struct ReservationEnded {
  std::string name;

  bool operator==(const ReservationEnded&) const = default;
};

struct WakeUp {
  bool periodic = false;  // otherwise asked for by a WakeAt decision

  bool operator==(const WakeUp&) const = default;
};

struct Event {
  double time = 0;
  std::variant<JobEnded, JobResized, JobStarted, ResizeRequested, SchedulingPoint, JobSubmitted,
               WakeUp, JobQueued, NodesChanged, PowerChanged, ReservationEnded>
      what;
  // Whether this event ended the step. The others only keep the scheduler's picture whole.
  bool trigger = false;

  bool operator==(const Event&) const = default;
};

// Which events end a step, and what a reply holds besides. Resize requests and wake-ups always end
// one. Scheduling points are not reported at all unless subscribed to.
struct Subscriptions {
  bool submissions = true;
  bool job_ends = true;
  bool resizes = true;  // JobResized and JobStarted
  bool scheduling_points = true;
  // Seconds between periodic wake-ups, counted from time 0; 0 for none.
  double interval = 0;
  // No event ends a step sooner than this after the last one that did, except a WakeAt.
  double min_interval = 0;
  bool file_system_load = false;
  bool next_event_time = false;
  bool power_draw = false;

  bool operator==(const Subscriptions&) const = default;
};

}  // namespace batchloop
