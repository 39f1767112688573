#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "simcore/engine/work.h"

namespace batchloop {

// Ends that differ by no more than this factor, through rounding, are one event.
inline constexpr double kSameTime = 1 + 1e-15;

// The load of the machine at one moment.
struct Load {
  std::vector<double> busy_cores;  // for each node
  double network = 0;              // the sum of load over bandwidth, over the network's links
  FileSystemRates file_system;
  // A fat pipe's load is that of its largest flow, so these are gathered apart, by link id.
  absl::btree_map<uint32_t, std::pair<const Link*, double>> fat_pipes;
};

struct TrafficFigures {
  double ideal_seconds = 0;  // if no link but the nodes' own held it back
  double global_bytes = 0;   // once for each global link that they cross
};

// Work that an engine has worked out for one placement. It can be started any number of times.
class PreparedWork {
 public:
  virtual ~PreparedWork() = default;

  // Set if the work shares nothing. The caller may then use a timer in place of the engine.
  std::optional<double> fixed_seconds() const { return fixed_seconds_; }

  // Only for the traffic of a team.
  const TrafficFigures& figures() const { return figures_; }
  // For work of fixed length: adds its load, `elapsed` seconds after its start.
  virtual void AddLoad(double /*elapsed*/, Load& /*load*/) const {}

 protected:
  std::optional<double> fixed_seconds_;
  TrafficFigures figures_;
};

using WorkHandle = std::shared_ptr<const PreparedWork>;

// Who waits for an activity.
struct Waiter {
  JobIndex job{};
  uint32_t cohort = 0;
  uint32_t scope = 0;
};

struct Completion {
  Waiter waiter;
  bool failed = false;  // a host or link went off
};

// Decides how long work takes. Its clock starts at 0.
class Engine {
 public:
  // Called with the end of a period of constant rates, while AddLoad() still reports them.
  using PeriodObserver = absl::FunctionRef<void(double)>;

  virtual ~Engine() = default;

  // Whether one rank can stand for a cohort of many.
  virtual bool groups_ranks() const = 0;

  virtual absl::StatusOr<WorkHandle> Prepare(const std::shared_ptr<const Placement>& placement,
                                             const Work& work) = 0;

  // Starts `copies` of the work now, and returns how many completions will follow. Only CpuWork may
  // have a `scale` other than 1.
  virtual uint32_t Start(const WorkHandle& work, Waiter waiter, uint32_t copies, double scale) = 0;

  // Drops the job's activities without completions.
  virtual void Cancel(JobIndex job) = 0;

  // Completes those of the job's activities that have at most `seconds` to go.
  virtual void FinishEarly(JobIndex job, double seconds, std::vector<Completion>& completions) = 0;

  // The nodes compute in this state from now on, at `speed` times their nominal speed.
  virtual void SetPowerState(const NodeSet& nodes, uint32_t state, double speed) = 0;

  // When a rate changes next, or kNever. Asking changes no result.
  virtual double NextChange() = 0;

  // Moves the clock to the next change or to `limit`, whichever is first, and returns the new time.
  // If both are kNever, it returns that and stays.
  virtual absl::StatusOr<double> Advance(double limit, PeriodObserver observer,
                                         std::vector<Completion>& completions) = 0;

  // Adds the load of the started activities, at the rates that held up to now.
  virtual void AddLoad(Load& load) const = 0;
  virtual FileSystemRates FileSystemLoad() const = 0;

  // An independent engine in the same state, or null if this kind cannot be copied.
  virtual std::unique_ptr<Engine> Clone() const { return nullptr; }
};

// Adds `bytes_per_second` on a link to the figure that its role feeds.
inline void AddLinkLoad(LinkRole role, double bandwidth, double bytes_per_second, double& network,
                        FileSystemRates& file_system) {
  if (role == LinkRole::kNetwork && bandwidth > 0) network += bytes_per_second / bandwidth;
  const bool both = role == LinkRole::kFileSystemBoth;
  if (both || role == LinkRole::kFileSystemRead) {
    file_system.read_bytes_per_second += bytes_per_second;
  }
  if (both || role == LinkRole::kFileSystemWrite) {
    file_system.write_bytes_per_second += bytes_per_second;
  }
}

}  // namespace batchloop
