#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/model/decisions.h"
#include "simcore/model/episode.h"
#include "simcore/model/events.h"
#include "simcore/model/machine_info.h"
#include "simcore/model/summary.h"
#include "simcore/model/time_series.h"
#include "simcore/model/wait_reason.h"

namespace batchloop {

// What is known before the first step.
struct SimulationInfo {
  MachineInfo machine;
  uint64_t num_jobs = 0;
  double start_time = 0;
  Subscriptions subscriptions;
  bool allow_oversubscription = false;
  std::vector<std::string> warnings;  // about the inputs
  std::vector<Outage> maintenance;
  uint64_t seed = 0;
  double workload_start = 0;  // its first submission, also if a window begins later
  bool allocates_shares = false;
  // A Slurm site's rules, if the inputs have them. simulator.proto describes the two texts.
  std::string slurm_conf;
  std::string slurm_accounts;
  double launch_delay = 0;  // for which a job holds its resources before it begins
  // Those that the inputs bring. They are in force without a decision.
  std::vector<AdvanceReservation> reservations;
  std::vector<PastUsage> past_usage;
  Grid grid;

  bool operator==(const SimulationInfo&) const = default;
};

enum class RunStatus : uint8_t {
  kRunning,
  kFinished,  // every job has ended
  kStalled,   // jobs remain, and without a decision nothing will happen
};

// Jobs and nodes by state.
struct Counts {
  uint64_t queued = 0;  // also those whose start waits for a shrink
  uint64_t running = 0;
  uint64_t completed = 0;
  uint64_t killed = 0;
  uint64_t rejected = 0;
  uint64_t failed = 0;
  uint32_t free_nodes = 0;
  uint32_t allocated_nodes = 0;
  uint32_t reserved_nodes = 0;
  uint32_t offline_nodes = 0;  // none of those: down, drained or not computing
  // The first two count when a job's attempt ends.
  uint64_t offloaded_operations = 0;
  uint64_t offload_fallbacks = 0;
  uint64_t rewirings = 0;
  uint64_t suspended = 0;  // These count neither as queued nor as running.
  // What jobs hold as shares, or have asked for on their whole nodes. Only if shares are allocated.
  uint64_t allocated_cores = 0;
  uint64_t allocated_gpus = 0;
  double allocated_memory = 0;  // bytes, with those of suspended jobs

  uint64_t ended() const { return completed + killed + rejected + failed; }
  uint64_t& OfOutcome(JobOutcome outcome) {
    if (outcome == JobOutcome::kCompleted) return completed;
    if (outcome == JobOutcome::kRejected) return rejected;
    return outcome == JobOutcome::kFailed ? failed : killed;
  }
  bool operator==(const Counts&) const = default;
};

struct FreeTrees {
  uint32_t tree_switch = 0;  // its index in MachineInfo
  uint32_t trees = 0;
  uint32_t streaming_trees = 0;

  bool operator==(const FreeTrees&) const = default;
};

// What a running job adds to the power that its nodes, or its shares, draw when idle.
struct JobDraw {
  JobIndex job{};
  double watts = 0;
  double peak_watts = 0;  // the most since it got what it holds

  bool operator==(const JobDraw&) const = default;
};

// As the meters read up to the time of a reply, so before what happens at that instant.
struct PowerDraw {
  double watts = 0;           // of all nodes, without cooling
  std::vector<JobDraw> jobs;  // those with other readings than in the last reply

  bool operator==(const PowerDraw&) const = default;
};

struct StepReply {
  double time = 0;
  RunStatus status = RunStatus::kRunning;
  std::vector<Event> events;  // all since the last reply
  Counts counts;
  std::vector<uint32_t> lapsed_decisions;  // by their place in the step
  std::vector<FreeTrees> free_trees;       // of the switches where that may have changed
  // Those that have been found to be out of service for good. Only a reply with events has any.
  NodeSet gone_nodes;
  // If subscribed to:
  std::optional<FileSystemRates> file_system_load;
  std::optional<double> next_event_time;  // kNever if nothing can happen
  std::optional<PowerDraw> power_draw;    // only for a machine that states its power

  bool operator==(const StepReply&) const = default;
};

enum class JobState : uint8_t { kQueued, kStarting, kRunning, kEnded, kSuspended };

// A job that has been submitted and has not ended.
struct LiveJob {
  JobIndex job{};
  JobRequest request;
  JobState state = JobState::kQueued;
  double start_time = 0;  // if running; during its launch delay, that is still to come
  NodeList nodes;
  uint32_t gpus_per_node = 0;
  NodeList pending_nodes;  // its allocation once a decided start or resize takes effect
  bool stopped = false;    // at a scheduling point or a request
  uint32_t requested_nodes = 0;
  Named<double> runtime_arguments;
  bool held = false;
  double progress = 0;
  LinkLayout links;            // as last decided
  double bandwidth_share = 1;  // likewise
  NodeShares shares;           // of `nodes`; empty for whole nodes
  NodeShares pending_shares;
  SharedValue<Eligibility> eligibility;  // the default where JobSubmitted has none
  bool operator==(const LiveJob&) const = default;
};

struct SimulationState {
  double time = 0;
  RunStatus status = RunStatus::kRunning;
  Counts counts;
  std::vector<LiveJob> jobs;
  NodeSet free_nodes;
  Subscriptions subscriptions;
  NodeSet down_nodes;
  NodeSet drained_nodes;
  std::vector<PowerChanged> power_states;
  std::optional<double> energy_joules;  // up to now
  std::vector<FreeTrees> free_trees;
  LinkShares link_shares;
  NodeSet gone_nodes;                            // down or drained, and never in service again
  std::vector<AdvanceReservation> reservations;  // that have not ended

  bool operator==(const SimulationState&) const = default;
};

// Takes result files, one after the other.
class ResultSink {
 public:
  virtual ~ResultSink() = default;
  virtual absl::Status BeginFile(std::string_view name) = 0;
  virtual absl::Status Append(std::string_view bytes) = 0;
};

// A simulation, in this process or on a server. Not thread-safe. Times are seconds on the clock of
// the input.
class Simulation {
 public:
  virtual ~Simulation() = default;

  virtual const SimulationInfo& info() const = 0;

  // Applies `decisions` now, then runs to the next subscribed event, or to `until` (kNever for no
  // limit), and overwrites `reply`. If a decision is refused, the error names it and nothing
  // changes.
  virtual absl::Status Step(std::span<const Decision> decisions, double until,
                            StepReply& reply) = 0;

  virtual absl::StatusOr<SimulationState> GetState() = 0;

  // For a job that is queued, starting or suspended.
  virtual absl::StatusOr<WaitReason> WhyWaiting(JobIndex /*job*/) {
    return absl::UnimplementedError("this simulation cannot tell why a job waits");
  }

  // May be called at any time; the tables list the jobs that have ended.
  virtual absl::StatusOr<Summary> WriteResults(ResultSink& sink) = 0;

  // Lets it write to `sink` as it goes. All that may follow is steps, and then WriteResults(sink).
  virtual void WriteEarlyTo(ResultSink& /*sink*/) {}

  // Starts again, and drops all that has happened. It changes info().
  virtual absl::Status Reset(const Episode& episode) = 0;

  // An independent copy in the same state. In one process, both must stay on one thread.
  virtual absl::StatusOr<std::unique_ptr<Simulation>> Fork() = 0;
};

}  // namespace batchloop
