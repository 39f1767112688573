#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "simcore/execution/checkpoint.h"
#include "simcore/execution/runtime.h"
#include "simcore/model/allocation.h"
#include "simcore/model/job.h"

namespace batchloop {

// The work of one job, from a start until it is done or abandoned. The batch system knows no more
// of how jobs run than this. A method with a default does nothing for a kind that it does not
// concern.
//
// A call that takes a context runs the job as far as it gets at this instant. The caller then looks
// at state().
class Execution {
 public:
  enum class State : uint8_t {
    kRunning,
    kAtPoint,     // It has stopped at a scheduling point.
    kRequesting,  // It has stopped to ask for another size.
    kPaused,      // It has stopped for a reason of its own, and is to be resumed at once.
    kDone
  };

  virtual ~Execution() = default;
  virtual std::unique_ptr<Execution> Clone() const = 0;

  virtual State state() const { return State::kRunning; }
  // The size that it asks for in kRequesting, and otherwise 0.
  virtual uint32_t requested_nodes() const { return 0; }
  // How long it takes, if that is known before it begins; otherwise kNever.
  virtual double PlannedSeconds() const { return kNever; }
  // The part of the job's work that schedulers are told is done, from 0 to 1.
  virtual double Progress(double now) const = 0;
  // What the job would keep if it were requeued now.
  virtual Checkpoint SaveCheckpoint(double now) const = 0;
  // For how long it has worked on what that lacks. It may be kNever if that is all of this attempt.
  virtual double UnsavedSeconds(double /*now*/) const { return kNever; }

  virtual void Begin(const RunContext& context, const Allocation& held) = 0;
  // Goes on from a stop, on an allocation that may have changed. If `resize_pending`, it will stop
  // at its next scheduling point too.
  virtual void Resume(const RunContext& /*context*/, const Allocation& /*held*/,
                      bool /*resize_pending*/) {}
  // A timer that it has set is due, or an activity that it has started is complete.
  virtual void OnTimer(const RunContext& /*context*/, uint32_t /*cohort*/) {}
  virtual void OnCompletion(const RunContext& /*context*/, Waiter /*waiter*/) {}
  // It stops where it is, in any state but kDone, and leaves no timer and no load. It may be asked
  // for its progress or a checkpoint meanwhile, or be abandoned.
  virtual void Suspend(const RunContext& /*context*/) {}
  // It goes on where it was suspended, with no work lost or repeated. `held` has the size and the
  // shares that it had, but may have other nodes. One that had stopped is still in that state.
  virtual void Unsuspend(const RunContext& /*context*/, const Allocation& /*held*/) {}
  // Its planned seconds or its `allowed_seconds` are over. Returns whether its work is done.
  virtual bool FinishInTime(const RunContext& context, double allowed_seconds) = 0;
  // The last call. It drops its timers and activities, and returns what it has made of the network.
  virtual NetworkUse Abandon(const RunContext& /*context*/) { return {}; }

  // Makes it stop at its next scheduling point, even if nobody has subscribed to those.
  virtual void StopAtNextPoint(const RunContext& /*context*/) {}
  // Replaces its runtime arguments. An evolving request sees them at once, and tasks after the next
  // stop.
  virtual void SetArguments(const RunContext& /*context*/, const Named<double>& /*arguments*/) {}
  virtual void SetThrottle(const RunContext& /*context*/, const Throttle& /*throttle*/) {}

  // The part of its cores that it keeps busy, if that never changes and it loads nothing else.
  virtual std::optional<double> ConstantCpuLoad() const { return std::nullopt; }
  // Otherwise: adds the load of the work that it times without the engine.
  virtual void AddLoad(double /*time*/, Load& /*load*/) const {}
};

// What an attempt to run a job begins with.
struct ExecutionStart {
  JobIndex index{};
  const Job& job;  // It must outlive the execution.
  const Named<double>& arguments;
  const Checkpoint& checkpoint;
  Throttle throttle;
  uint64_t seed = 0;
};

// Chooses the kind that the job needs.
std::unique_ptr<Execution> MakeExecution(const ExecutionStart& start, const Scenario& scenario);

}  // namespace batchloop
