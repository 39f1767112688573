#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "simcore/base/clone_ptr.h"
#include "simcore/execution/execution.h"
#include "simcore/history/recorder.h"
#include "simcore/model/allocation.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// Where cores or shares are allocated: the cores that a job keeps busy on a host that it does not
// fill.
struct BusyCores {
  uint32_t host = 0;
  uint32_t cores_of_host = 0;
  double count = 0;       // a core that jobs share counts for each in equal parts
  double step_watts = 0;  // from idle to the slightest load, for one core
};

// The power of a job's nodes, and what they would draw without it.
struct Draw {
  double watts = 0;
  double idle_watts = 0;
  // It holds for this version of the MachineState and this constant load.
  uint64_t version = 0;
  double load = 0;
  std::vector<BusyCores> partly_used_hosts;
};

// What a scheduler is told of a job's draw, as in JobDraw.
struct Reading {
  double watts = 0;
  double peak_watts = 0;
  bool told = false;
};

// A running job stops at a scheduling point or an evolving request, until the instant is over.
enum class Stop : uint8_t {
  kNone,
  kUnannounced,
  kAnnounced  // A reply has told the scheduler of it.
};

// What a job needs to go on, from its suspension until its work does. During its launch delay a job
// has one without an execution, since it then holds its nodes and waits in the same way. So it does
// while it pays for a resize.
struct Suspension {
  std::unique_ptr<Suspension> Clone() const { return std::make_unique<Suspension>(*this); }

  ClonePtr<Execution> execution;
  Allocation had;
  double seconds_left = kNever;  // until its end timer
  double walltime_left = kNever;
  double seconds_to_move = 0;  // of its state, or to launch it, once it holds nodes again
  // As its execution knows them.
  std::shared_ptr<const Named<double>> set_arguments;
};

// The part of a job's record that lasts from the decision to start it until it leaves its nodes.
struct Attempt {
  JobIndex job{};
  const Job* spec = nullptr;  // with the storage that the start has named, if any
  // Empty until the job first runs. While it is suspended, only the memory that it keeps.
  Allocation held;
  std::optional<Allocation> pending;  // decided, but not yet in effect
  ClonePtr<Execution> execution;      // null unless its work is under way
  ClonePtr<Suspension> suspension;    // null unless its work is interrupted
  // What its work last ran on, from a resize that costs something until the job goes on.
  std::shared_ptr<const Allocation> resized_from;
  double resizing_since = kNever;  // while it pays for that
  // When its planned time or its walltime is over, or else when its state has moved.
  double end_timer = kNever;
  double walltime_end = kNever;   // while its work is under way
  double seconds_before_run = 0;  // for which it had been running when the run began
  Stop stop = Stop::kNone;
  bool start_has_waited = false;  // If so, an event must tell the scheduler when the job runs.
  double changed_at = kNever;     // the time of its last JobResized or JobStarted
  AttemptLog log;                 // the recorder's
  Draw draw;                      // the energy meter's
  // Only while the scheduler subscribes to it, and once time has passed with what the job holds.
  std::optional<Reading> reading;

  const Allocation& promised() const { return pending ? *pending : held; }
  // Its execution, under way or interrupted. It is null until the job first runs.
  ClonePtr<Execution>& work() { return suspension ? suspension->execution : execution; }
  const ClonePtr<Execution>& work() const { return suspension ? suspension->execution : execution; }
  // Whether it has got its nodes, even if it is suspended or has yet to begin.
  bool is_launched() const { return execution || suspension; }
  uint32_t requested_nodes() const { return execution ? execution->requested_nodes() : 0; }
};

// The record of a job from its submission to its end. Nothing else holds state for a job that would
// have to be cleared, apart from the ledgers of what it holds. The JobTable owns it, and keeps its
// state.
struct BatchJob {
  const Job* spec = nullptr;
  const Eligibility* eligibility = nullptr;  // as in JobSubmitted
  // Null until the scheduler sets any. Few jobs have them, and a fork copies every record.
  std::shared_ptr<const Named<double>> set_arguments;
  double bandwidth_share = 1;  // as the job has asked, or the scheduler has decided
  Checkpoint checkpoint;
  uint32_t outages_suffered = 0;
  uint32_t unmet_dependencies = 0;  // It cannot start until there are none.
  double announced_at = kNever;     // the time of an event that its JobEnded must follow

  Named<double> arguments() const { return set_arguments ? *set_arguments : Named<double>{}; }
};

}  // namespace batchloop
