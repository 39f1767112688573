#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "simcore/engine/gpu_queues.h"
#include "simcore/engine/memory_sharing.h"
#include "simcore/execution/compiler.h"
#include "simcore/execution/program.h"
#include "simcore/execution/timers.h"
#include "simcore/history/history.h"
#include "simcore/resources/tree_slots.h"
#include "simcore/resources/wiring.h"

namespace batchloop {

// What a running application reaches outside itself. It is passed to each call, so that the run
// holds no pointer into a simulation and can be copied with it.
struct RunContext {
  const Machine& machine;
  const Settings& settings;
  Engine& engine;
  Timers& timers;
  GpuQueues& gpu_queues;
  TreeSlots& trees;
  MemorySharing& memory;
  RankRecord& rank_record;
  std::vector<TaskTime>& task_times;
  absl::Status& fault;   // once set, the simulation cannot go on
  uint64_t& operations;  // at this instant
  double now = 0;
  bool points_watched = false;  // the scheduler hears of every scheduling point
};

struct Allocation {
  NodeList nodes;
  uint32_t gpus_per_node = 0;
  Wiring wiring;

  uint32_t size() const { return static_cast<uint32_t>(nodes.size()); }
};

// One job's way through its application: a cursor for each cohort.
class ApplicationRun {
 public:
  enum class State : uint8_t {
    kRunning,
    kAtPoint,
    kRequesting,
    kGathered,  // for a new throttle; it needs only to be resumed
    kDone
  };

  ApplicationRun(JobIndex index, const Job& job, Named<double> runtime_arguments, Position from,
                 const Throttle& throttle, uint64_t seed)
      : index_(index),
        job_(&job),
        arguments_(std::move(runtime_arguments)),
        throttle_(throttle),
        noise_seed_(NoiseSeedOf(job, seed)),
        position_(from) {}

  // The first iteration that some rank has yet to finish.
  Position Reached(double now) const;
  // The part of all iterations that come before `position`.
  double ProgressAt(Position position) const;

  State state() const { return state_; }
  bool stopped() const { return state_ == State::kAtPoint || state_ == State::kRequesting; }
  uint32_t requested_nodes() const { return state_ == State::kRequesting ? requested_nodes_ : 0; }
  const Named<double>& arguments() const { return arguments_; }

  // Of the traffic that has ended.
  NetworkUse network_use() const;

  // Each of these runs the application as far as it gets at this instant.
  void Begin(const RunContext& context, const Allocation& held);
  // From a stop. If `resize_pending`, it will stop at the next scheduling point too.
  void Resume(const RunContext& context, const Allocation& held, bool resize_pending);
  void OnTimer(const RunContext& context, uint32_t cohort);
  void OnCompletion(const RunContext& context, Waiter waiter);
  // Ends now what is due within `seconds`, so that rounding does not turn an end into a kill.
  void FinishEarly(const RunContext& context, double seconds);

  // An evolving request sees them at once, and tasks after the next stop.
  void SetArguments(const Named<double>& changes);
  // It holds from the first iteration that no rank has begun, before which they all meet.
  void SetThrottle(const RunContext& context, const Throttle& throttle);
  // Cuts a skip over iterations short. A boundary at this very instant counts if `including_now`.
  void StopSkipping(const RunContext& context, bool including_now);
  // Drops its timers and activities.
  void Abandon(const RunContext& context);

  // Adds the load of work that the engine does not know of, because it is a timer.
  void AddLoad(double time, Load& load, std::vector<double>& busy_gpus) const;

 private:
  struct Frame {
    uint64_t iteration = 0;
    // In a steady loop, iteration `anchor_iteration` began at `anchor`, and the rest follow from
    // it.
    double anchor = kNever;
    uint64_t anchor_iteration = 0;
  };

  struct Pending {
    uint32_t activities = 0;
    double timers_until = 0;
  };

  struct Timed {
    const Action* action = nullptr;
    double start = 0;
    double end = 0;
  };

  struct Cursor {
    uint32_t at = 0;
    double wake = kNever;  // the time of its timer
    bool waits_for_engine = false;
    bool may_pass_gate = true;  // no stop comes before the first iteration, or twice before one
    uint64_t skips_to = 0;      // if not 0, it is inside a steady loop until this iteration
    absl::InlinedVector<Frame, 2> frames;
    absl::InlinedVector<Pending, kAsyncScope + 1> pending;  // by scope
    absl::InlinedVector<Timed, 1> timed;                    // only for sampling
    std::vector<double> task_starts;
  };

  // Only where ranks are tracked. Then each is the cohort of the same number.
  struct RankState {
    static constexpr uint32_t kNobody = UINT32_MAX;

    Random random;
    double noise = 1;
    std::array<uint64_t, 2> posts{};  // in each team
    uint32_t awaited = kNobody;
    double sending_since = 0;
    std::optional<StepClock> clock;
  };

  static uint64_t NoiseSeedOf(const Job& job, uint64_t seed);
  void ResetRanks();
  void BeginStep(const RunContext& context, uint32_t rank, uint64_t step);
  void EndStep(const RunContext& context, uint32_t rank);
  // The rank starts work of its own, which lasts at least until `end`.
  void NoteWork(const RunContext& context, uint32_t rank, double end);
  void NoteCompletion(const RunContext& context, Waiter waiter);
  void Post(uint32_t rank, const Op& op);

  void EnterProgram(const RunContext& context, const Allocation& held, Entry entry, bool rewires);
  void CountUse(uint32_t cohort, TeamId team, uint32_t use, uint64_t times);
  static bool Spend(const RunContext& context, const Job& job);
  void RunReady(const RunContext& context);
  // These return whether the cohort can go on at once.
  bool Execute(const RunContext& context, uint32_t cohort);
  bool Wait(const RunContext& context, uint32_t cohort, uint32_t scope);
  bool SleepUntil(const RunContext& context, uint32_t cohort, double time);
  bool Meet(TeamId team);
  bool AwaitNeighbours(uint32_t rank, const Op& op);
  // Once all cohorts have done so, the run is in `state`.
  bool Halt(const RunContext& context, uint32_t cohort, Position position, State state);
  bool PassGate(const RunContext& context, uint32_t cohort, const Loop& loop);
  bool EnterBody(const RunContext& context, uint32_t cohort, const Loop& loop);

  void StartAction(const RunContext& context, uint32_t cohort, const Op& op);
  void ClearTimer(const RunContext& context, uint32_t cohort);
  bool Requests(const RunContext& context, Position position);
  uint32_t RequestAt(const RunContext& context, Position position) const;
  bool NeedsNoStop(const RunContext& context, const Loop& loop, uint64_t iteration) const;
  void RetimeSkip(const RunContext& context, uint32_t cohort);
  void EndSkip(const RunContext& context, uint32_t cohort);
  Position ReachedBy(uint32_t cohort, double now) const;
  Position NextToBegin(uint32_t cohort, double now) const;
  // Inside a steady loop: the iteration that the cohort is in.
  uint64_t IterationReached(uint32_t cohort, double now) const;
  const Loop& LoopAt(const Cursor& cursor) const;
  double SkipEnd(uint32_t cohort) const;
  void LogSkippedTasks(const RunContext& context, uint32_t cohort, double until) const;
  bool LogTask(const RunContext& context, uint32_t cohort, const Task& task, double end,
               double seconds) const;

  JobIndex index_;
  const Job* job_;
  Named<double> arguments_;
  Throttle throttle_;
  uint64_t noise_seed_;
  bool outdated_ = false;  // the program is, by new arguments or a new throttle
  std::optional<Position> gather_at_;
  bool stop_wanted_ = false;  // no skip may pass a gate
  absl::InlinedVector<uint64_t, 2> phase_counts_;

  std::shared_ptr<const Program> program_;
  std::vector<Cursor> cursors_;
  std::vector<RankState> ranks_;
  absl::InlinedVector<uint32_t, 4> ready_;
  std::array<uint32_t, 2> arrived_{};  // at the present meeting of each team
  uint32_t halted_ = 0;                // at the gate or at the end
  State state_ = State::kRunning;
  Position position_;  // of the stop that cohorts are gathering at, or of the last one
  // The first cohort to reach a request evaluates it for all.
  std::optional<Position> last_evaluated_;
  uint32_t requested_nodes_ = 0;

  // Counts, not sums, so that the length of a skip changes no bit of the total.
  std::vector<double> use_counts_;
  NetworkUse other_use_;           // of earlier programs, and the seconds that the engine has taken
  double traffic_since_ = kNever;  // if the engine is timing the team's traffic
};

}  // namespace batchloop
