#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "simcore/environment/score.h"
#include "simcore/environment/slots.h"
#include "simcore/model/scheduler.h"

namespace batchloop {

// One episode after another. It steps its simulation until the agent has something to choose.
class Member {
 public:
  struct End {
    bool truncated = false;
    Summary summary;
  };

  // `options` must outlive it.
  Member(const EnvironmentOptions& options, const ViewOptions& view_options,
         std::unique_ptr<LocalSimulation> simulation);
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  // Continue() follows each of these. `policy` is empty if the agent plays.
  absl::Status Restart(const Episode& episode, std::string_view policy);
  void Act(uint32_t action);
  // Returns false if it has paused.
  absl::StatusOr<bool> Continue(const Pause& pause);

  size_t filled_slots() const { return slots_.size(); }
  // `mask` is all 0 before.
  void Observe(float* rows, char* mask) const;
  double time() const { return reply_.time; }
  double TakeReward();
  std::optional<End> TakeEnd() { return std::exchange(end_, std::nullopt); }

 private:
  enum class Stage : uint8_t { kOver, kDeciding, kChoosing, kWaiting, kStepping };

  void TakeReply();
  bool HasChoice();
  bool CanWait() const;

  const EnvironmentOptions& options_;
  ViewOptions view_options_;
  std::unique_ptr<LocalSimulation> simulation_;
  std::unique_ptr<Scheduler> policy_;
  std::optional<ClusterView> view_;
  Slots slots_;
  Score score_;
  Stage stage_ = Stage::kOver;
  std::vector<Decision> decisions_;
  StepReply reply_;
  std::vector<SchedulingPoint> stopped_;
  std::optional<JobIndex> held_;
  std::optional<End> end_;
  double earned_ = 0;
  double paid_ = 0;
};

}  // namespace batchloop
