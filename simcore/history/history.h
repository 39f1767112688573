#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/btree_map.h"
#include "simcore/history/network_use.h"
#include "simcore/history/rank_record.h"
#include "simcore/history/wait_record.h"
#include "simcore/machine/cohort.h"
#include "simcore/model/share.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// What a simulation has recorded, from which all results are written. Times count from `origin`.

// What results tell of one job. An attempt lasts from a start to the next end or requeue.
struct JobRecord {
  const Job* job = nullptr;
  double start = kNever;  // of its last attempt; kNever if it did not run
  double end = kNever;
  double joules = 0;             // of all its attempts
  double grams = 0;              // of that energy, with cooling
  double cost = 0;               // likewise
  double suspended_seconds = 0;  // of its last attempt, with the time to move its state
  double resize_seconds = 0;     // that all its attempts have lost to resizing
  // Of the attempts before its last, from their starts on.
  double earlier_execution_seconds = 0;
  double earlier_suspended_seconds = 0;
  double repeated_seconds = 0;   // of their execution, that no checkpoint has kept
  double abandoned_seconds = 0;  // the same for its last attempt, if that was cut short
  uint32_t first_period = 0;     // of its last attempt
  uint32_t last_period = 0;
  uint32_t reconfigurations = 0;
  uint32_t requeues = 0;
  JobOutcome outcome = JobOutcome::kCompleted;  // once it has ended
  bool cut_short = false;                       // It has ended before its work did.

  bool ended() const { return end != kNever; }
};

// A job held the same nodes from `start` up to, but without, `end`.
struct Period {
  JobIndex job{};
  uint32_t gpus_per_node = 0;
  double start = 0;
  double end = kNever;
  // For so long after `start` it does no work: it is launched or resized, or its state moves.
  double overhead_seconds = 0;
  uint32_t num_nodes = 0;
  bool ends_in_resize = false;
  // The nodes that it gained or lost at `start`. Whole sets would take gigabytes in a malleable
  // run.
  NodeSet changed;
};

// An attempt was cut short, and the last `seconds` of the work in its periods were not kept.
struct LostWork {
  uint32_t first_period = 0;
  uint32_t last_period = 0;
  double seconds = 0;
};

// In one period, a job that did not have whole nodes had this share of each of `nodes`.
struct HeldShare {
  uint32_t period = 0;
  NodeShare share;
  NodeSet nodes;
};

// A job was suspended from `start` up to, but without, `end`, and kept its memory on `nodes`. It
// has no period meanwhile. Its next one begins when it holds nodes again, before its state has
// moved.
struct SuspendedSpan {
  JobIndex job{};
  double start = 0;
  double end = kNever;
  NodeList nodes;
  NodeShares kept;  // without cores and GPUs
};

struct NodeChange {
  enum class Kind : uint8_t { kReserve, kUnreserve, kAcquire, kRelease };

  double time = 0;
  JobIndex job{};
  Kind kind = Kind::kAcquire;
  NodeSet nodes;
};

// The ranks of a cohort finished all iterations of a task.
struct TaskTime {
  double end = 0;
  double seconds = 0;
  JobIndex job{};
  const Task* task = nullptr;
  std::shared_ptr<const Cohort> cohort;
};

// One value for each node, as runs of equal values.
struct ValueRun {
  uint32_t nodes = 0;
  double value = 0;

  bool operator==(const ValueRun&) const = default;
};

struct Sample {
  std::vector<ValueRun> busy_cores;
  std::vector<ValueRun> busy_gpus;
  double network = 0;  // as in Load
  FileSystemRates file_system;

  bool operator==(const Sample&) const = default;
};

struct SampleRun {
  Sample sample;
  uint64_t repeats = 1;
};

struct Usage {
  double network = 0;  // as in Load
  FileSystemRates file_system;
  double watts = 0;

  bool operator==(const Usage&) const = default;
};

struct UsageRun {
  Usage usage;
  uint64_t repeats = 0;
};

struct Energy {
  double joules = 0;
  double peak_watts = 0;
  // With cooling, if the scenario has their series.
  double grams = 0;
  double cost = 0;
};

// How far the machine has drawn more than its power cap.
struct CapExcess {
  double seconds = 0;
  double most_watts = 0;
};

struct JobNetwork {
  NetworkUse last_attempt;
  uint32_t rewirings = 0;
};

// What is to be recorded besides the jobs and their allocations.
struct Recording {
  bool node_changes = false;
  bool task_times = false;
  // Seconds between two samples of the load, or 0 for none.
  double node_sample_interval = 0;  // of each node; only together with the next
  double usage_interval = 0;        // of the machine as a whole
};

struct History {
  double origin = 0;
  uint64_t num_jobs = 0;                   // with those still to be submitted
  std::vector<JobRecord> jobs;             // by JobIndex
  std::vector<Period> periods;             // in the order of their starts
  std::vector<HeldShare> shares;           // in the order of their periods
  std::vector<SuspendedSpan> suspensions;  // in the order of their starts
  std::vector<LostWork> lost_work;
  bool names_resources = false;    // Some job that has been submitted does.
  double resize_node_seconds = 0;  // that jobs have held while they were resizing
  Energy energy;
  Energy energy_at_last_end;                       // up to the last time that a job held nodes
  NetworkUse network_use;                          // of all attempts that have ended
  absl::btree_map<JobIndex, JobNetwork> networks;  // of the jobs that have used it
  absl::btree_map<uint32_t, LinkLayout> layouts;   // by period
  // By period, where the order of a job's whole nodes decides which get more of an uneven split.
  absl::btree_map<uint32_t, NodeList> node_orders;
  CapExcess cap_excess;
  RankRecord ranks;
  WaitRecord waits;

  // Only if the Recording asks for them:
  std::vector<NodeChange> node_changes;
  std::vector<TaskTime> task_times;
  std::vector<SampleRun> samples;  // from time 0 of the input, one for each node sample interval
  std::vector<UsageRun> usage;     // from `origin`, one for each usage interval
};

}  // namespace batchloop
