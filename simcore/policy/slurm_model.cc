#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "simcore/model/status.h"
#include "simcore/policy/policies.h"
#include "simcore/slurm_model/passes.h"

namespace batchloop {

namespace {

// The settings that a parameter can replace, so that a sweep needs no copies of slurm.conf.
constexpr const char* kSlurmCounts[] = {
    "PriorityWeightAge",         "PriorityWeightAssoc",     "PriorityWeightFairshare",
    "PriorityWeightJobSize",     "PriorityWeightPartition", "PriorityWeightQOS",
    "bf_job_part_count_reserve", "bf_max_job_assoc",        "bf_max_job_part",
    "bf_max_job_start",          "bf_max_job_user",         "bf_max_job_user_part",
    "bf_min_age_reserve",        "bf_min_prio_reserve",     "batch_sched_delay",
    "default_queue_depth",       "partition_job_depth",     "sched_interval"};

ConfLine ReadSlurmOverrides(Parameters& parameters) {
  ConfLine overrides;
  const auto key_of = [](const char* name) {
    return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", "-"}});
  };
  const auto read_number = [&](const char* name, double least, double most) {
    if (const std::optional<double> value = parameters.Number(key_of(name), least, most))
      overrides.push_back({name, fmt::format("{:.0f}", *value), "--policy"});
  };
  for (const char* name : kSlurmCounts) read_number(name, 0, UINT32_MAX);
  read_number("bf_interval", -1, 10'800);
  read_number("bf_max_job_test", 1, 1e6);
  read_number("bf_resolution", 1, 3600);
  read_number("bf_window", 1, 30 * 1440);
  for (const char* name : {"PriorityDecayHalfLife", "PriorityMaxAge"}) {
    if (const std::optional<double> seconds = parameters.Seconds(key_of(name), 0, 1e9))
      overrides.push_back({name, fmt::format("{:.0f}", std::ceil(*seconds / 60)), "--policy"});
  }
  if (const size_t answer = parameters.Choice("priorityfavorsmall", {"file", "no", "yes"}))
    overrides.push_back({"PriorityFavorSmall", answer == 1 ? "NO" : "YES", "--policy"});
  return overrides;
}

// Runs the model's passes when slurmctld would, and sleeps through those that can change nothing.
class SlurmModel final : public Policy {
 public:
  SlurmModel(ConfLine overrides, bool resizes)
      : overrides_(std::move(overrides)), resizes_(resizes) {}

  absl::Status Suits(const SimulationInfo& info) const override {
    RETURN_IF_ERROR(Policy::Suits(info));
    return slurm_model::ReadSite(info, overrides_).status();
  }

  std::vector<std::string> TakeWarnings() override {
    std::vector<std::string> warnings = std::exchange(warnings_, {});
    if (controller_)
      std::ranges::move(controller_->complaints().Take(), std::back_inserter(warnings));
    return warnings;
  }

 private:
  bool resizes_at_points() const override { return resizes_; }
  bool takes_queue_from_view() const override { return false; }
  bool keeps_power_cap() const override { return false; }

  void Prepare(const SimulationInfo& info, Subscriptions& /*subscriptions*/) override {
    info_ = info;
    std::unique_ptr<slurm_model::Site> site = slurm_model::ReadSite(info, overrides_).value();
    warnings_ = site->warnings;
    controller_ = std::make_unique<slurm_model::Controller>(info_, std::move(site));
  }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    slurm_model::Controller& controller = *controller_;
    slurm_model::PassClock& passes = controller.passes();
    controller.AdvanceTo(view);
    const double now = controller.now();
    // Passes before now were slept through, unless the reply has come later than was asked for.
    if (wake_at_ >= now) passes.AdvanceTo(std::ceil(now) - 1, controller.queue().size() > 0);
    controller.Follow(reply);
    controller.ResumeWherePossible();
    if (!resizes_) NoteFlexibleJobs(reply);
    if (resizes_ && std::ranges::any_of(reply.events, StopsJob)) {
      Refresh();
      slurm_model::ResizeStoppedJobs(controller, reply);
    }
    RunPasses(passes.AdvanceTo(now, controller.queue().size() > 0));
    const double next = NextWakeUp();
    if (next == kNever && reply.status == RunStatus::kStalled && controller.occupancy().empty())
      controller.RejectAllWaiting();
    wake_at_ = next;
    if (next != kNever && (next < asked_for_ || asked_for_ <= now)) view.CallAt(asked_for_ = next);
  }

  static bool StopsJob(const Event& event) {
    return std::holds_alternative<SchedulingPoint>(event.what) ||
           std::holds_alternative<ResizeRequested>(event.what);
  }

  void NoteFlexibleJobs(const StepReply& reply) {
    for (const Event& event : reply.events) {
      const auto* submitted = std::get_if<JobSubmitted>(&event.what);
      if (submitted != nullptr && submitted->request->type > JobType::kMoldable)
        controller_->complaints().Add(*submitted->request,
                                      "kept at one size, because of resize=no");
    }
  }

  void Refresh() {
    if (controller_->queue().Refresh()) controller_->NoteChange();
    refreshed_at_ = controller_->clock().last_calculation();
  }

  bool HasRoomForAny() {
    if (std::exchange(room_version_, controller_->version()) != controller_->version())
      has_room_ = controller_->HasRoomForAny();
    return has_room_;
  }

  // A pass that follows one of its kind, with no change in between, would start no job.
  void RunPasses(slurm_model::PassClock::Due due) {
    slurm_model::Controller& controller = *controller_;
    if (!(due.backfill || due.main) || !HasRoomForAny()) return;
    Refresh();
    if (due.backfill &&
        std::exchange(backfill_version_, controller.version()) != controller.version())
      slurm_model::RunBackfillPass(controller, ++backfill_passes_);
    if (due.main && main_version_ != controller.version()) {
      Refresh();
      const uint64_t version = controller.version();
      if (slurm_model::RunMainPass(controller, due.whole_queue)) main_version_ = version;
    }
  }

  double NextWakeUp() {
    slurm_model::Controller& controller = *controller_;
    if (!HasRoomForAny()) return controller.has_suspended_jobs() ? controller.NextChange() : kNever;
    double next = controller.NextChange();
    const bool reorders = controller.queue().changes_with_time() && !controller.occupancy().empty();
    const bool is_stale = reorders && refreshed_at_ < controller.clock().last_calculation();
    if (reorders) next = std::min(next, controller.clock().next_calculation());
    if (is_stale || main_version_ != controller.version())
      next = std::min(next, controller.passes().NextMain());
    if (is_stale || backfill_version_ != controller.version())
      next = std::min(next, controller.passes().NextBackfill());
    return next;
  }

  ConfLine overrides_;
  bool resizes_;
  SimulationInfo info_;
  std::unique_ptr<slurm_model::Controller> controller_;
  std::vector<std::string> warnings_;
  double wake_at_ = kNever;
  double asked_for_ = kNever;  // the earliest wake-up that is sure to come
  double refreshed_at_ = 0;
  uint64_t backfill_passes_ = 0;
  // The controller's versions that the last passes have seen, and that `has_room_` is for.
  uint64_t main_version_ = 0;
  uint64_t backfill_version_ = 0;
  uint64_t room_version_ = 0;
  bool has_room_ = false;
};

}  // namespace

std::unique_ptr<Policy> MakeSlurmModel(Parameters& parameters) {
  // The site's files decide these two, so the parameters that other policies have are refused.
  parameters.Choice("placement", {"slurm"});
  parameters.Choice("preempt", {"slurm"});
  const bool resizes = parameters.Flag("resize", true);
  return std::make_unique<SlurmModel>(ReadSlurmOverrides(parameters), resizes);
}

}  // namespace batchloop
