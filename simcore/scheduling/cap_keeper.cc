#include "simcore/scheduling/cap_keeper.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "simcore/model/instants.h"
#include "simcore/model/status.h"
#include "simcore/scheduling/preemption.h"

namespace batchloop {

namespace {

// Each promise makes the plan slower to work out, and the first ones leave little for others.
constexpr int kMostPowerPromises = 16;

// No job is more urgent than another, so none is preempted.
class EqualUrgency final : public PreemptionRules {
  double UrgencyOf(const ClusterView::Job& /*job*/, double /*now*/) const override { return 0; }
};

}  // namespace

absl::Status CapKeeper::Check(const SimulationInfo& info, const PowerOptions& power,
                              const TimeSeries& cap) {
  if (std::ranges::all_of(info.machine.groups,
                          [](const NodeGroup& group) { return group.power.states.empty(); }))
    return BadInput("power-cap: expected --watts, or a platform that states its power");
  const double base = JobWatts(info, power).base();
  if (const double highest = std::ranges::max(cap.values); highest <= base) {
    return BadInput(
        "power-cap: {} W leaves no room for a job; without one, the machine can draw {} W", highest,
        base);
  }
  return absl::OkStatus();
}

CapKeeper::CapKeeper(const GridOptions& options, ClusterView& view, const JobWatts& watts,
                     double decision_seconds)
    : watch_seconds_(options.watch_seconds.value_or(600)),
      poll_seconds_(options.poll_seconds.value_or(60)),
      decision_seconds_(decision_seconds) {
  // The policy may be busy with one step when the time for the next comes.
  view.KeepToCap(options.CapOf(view.grid()), watts, 2 * decision_seconds);
}

void CapKeeper::Enforce(const StepReply& reply, ClusterView& view) {
  FollowMeters(reply, view);
  SuspendDownToCap(view);
  RejectHopeless(reply, view);
}

void CapKeeper::FollowMeters(const StepReply& reply, ClusterView& view) {
  if (reply.power_draw) {
    for (const JobDraw& reading : reply.power_draw->jobs) frugal_.insert(reading.job);
  }
  spared_watts_ = 0;
  next_trusted_ = kNever;
  absl::erase_if(frugal_, [&](JobIndex index) {
    const ClusterView::Job& job = view.job(index);
    if (!job.draw) return true;
    const double peak = std::max(0.0, job.draw->peak_watts);
    const double most = view.MostWattsOf(index);
    if (peak >= most * (1 - 1e-9) || view.IsResizing(index)) {
      view.TrustWatts(index, kNever);
      return true;
    }
    // It does no work while it is launched or resized.
    const double trusted_at = job.sized_at + watch_seconds_ + view.launch_delay() +
                              (job.sized_at > job.started_at ? job.request->resize_seconds : 0);
    if (ComesBefore(view.now(), trusted_at)) {
      next_trusted_ = std::min(next_trusted_, trusted_at);
    } else {
      view.TrustWatts(index, peak);
      spared_watts_ += most - peak;
    }
    return false;
  });
}

// The least urgent go first, and of those the newest, but no more than are needed.
void CapKeeper::SuspendDownToCap(ClusterView& view) {
  const PowerPlan& plan = view.cap().plan;
  double excess = -plan.RoomNow();
  if (excess <= 0) return;
  std::vector<JobIndex> jobs;
  for (const auto& [key, nodes] : view.running()) {
    if (plan.WattsOf(key.second) > 0 && view.IsSettled(key.second)) jobs.push_back(key.second);
  }
  std::ranges::sort(jobs, [&view](JobIndex a, JobIndex b) {
    return std::tuple(view.job(a).request->priority, view.job(b).started_at, b) <
           std::tuple(view.job(b).request->priority, view.job(a).started_at, a);
  });
  size_t count = 0;
  while (count < jobs.size() && excess > 0) excess -= plan.WattsOf(jobs[count++]);
  while (count-- > 0) {
    const JobIndex job = jobs[count];
    if (excess + plan.WattsOf(job) <= 0) {
      excess += plan.WattsOf(job);
    } else {
      view.Suspend(job);
      suspended_.insert(job);
    }
  }
}

void CapKeeper::RejectHopeless(const StepReply& reply, ClusterView& view) {
  const double room = view.cap().plan.MostRoomEver();
  if (std::exchange(most_room_, room) > room || view.running().empty()) {
    std::vector<JobIndex> jobs = view.queue().First(SIZE_MAX);
    for (const auto& [job, kept] : view.suspended()) jobs.push_back(job);
    for (const JobIndex job : jobs) RejectIfHopeless(job, view);
    return;
  }
  for (const Event& event : reply.events) {
    if (const auto* submitted = std::get_if<JobSubmitted>(&event.what))
      RejectIfHopeless(submitted->job, view);
    if (const auto* queued = std::get_if<JobQueued>(&event.what))
      RejectIfHopeless(queued->job, view);
  }
  // It may have been deferred while the cap fell for good.
  for (auto head = view.queue().Head(); head && RejectIfHopeless(*head, view);)
    head = view.queue().Head();
}

bool CapKeeper::RejectIfHopeless(JobIndex job, ClusterView& view) {
  const bool is_suspended = view.suspended().contains(job);
  if (!is_suspended && !view.queue().Contains(job)) return false;
  const double watts = view.MostWattsOf(job);
  if (watts <= std::max(0.0, most_room_)) return false;
  // It may have grown, and still fit at its least size.
  if (is_suspended) {
    view.Requeue(job);
    return RejectIfHopeless(job, view);
  }
  if (rejections_++ == 0) {
    first_rejection_ = fmt::format("The first, {}, can add {:.6g} W, and the cap leaves {:.6g} W",
                                   view.job(job).request->id, watts, std::max(0.0, most_room_));
  }
  view.Reject(job);
  return true;
}

NodeSet CapKeeper::Resume(ClusterView& view) {
  if (view.suspended().empty()) return {};
  EqualUrgency rules;
  return Preempt(Preemption::kSuspend, rules, view);
}

void CapKeeper::PromiseToSuspended(ClusterView& view) {
  absl::erase_if(suspended_, [&view](JobIndex job) { return !view.suspended().contains(job); });
  int promises = 0;
  for (const JobIndex job : suspended_) {
    if (promises++ == kMostPowerPromises) return;
    view.PromisePower(job, view.now());
  }
}

void CapKeeper::ShrinkForHead(ClusterView& view) {
  const std::optional<JobIndex> head = view.queue().Head();
  if (!view.leaving().empty()) return;
  view.NoteShrinksFor(std::nullopt);
  if (!head || !view.suspended().empty()) return;
  double lacking = view.WattsThatHeadLacks();
  const PowerPlan& plan = view.cap().plan;
  // Shrinking is no help to a job that waits for the cap to rise.
  if (lacking <= 0 || ComesBefore(view.now(), plan.FirstFitAlone(view.MostWattsOf(*head),
                                                                 view.SecondsThatMustFit(*head))))
    return;
  std::vector<JobIndex> donors;
  for (const auto& [key, nodes] : view.running()) {
    const JobRequest& request = *view.job(key.second).request;
    if (request.type == JobType::kMalleable && nodes > request.nodes.min &&
        view.CanResize(key.second))
      donors.push_back(key.second);
  }
  const auto watts_per_node = [&](JobIndex job) {
    return plan.WattsOf(job) / static_cast<double>(view.job(job).nodes.size());
  };
  const auto spare_nodes = [&](JobIndex job) {
    return static_cast<uint32_t>(view.job(job).nodes.size()) - view.job(job).request->nodes.min;
  };
  double spare = 0;
  for (const JobIndex job : donors) spare += spare_nodes(job) * watts_per_node(job);
  if (spare < lacking) return;
  view.NoteShrinksFor(head);
  std::ranges::stable_sort(donors, std::greater(), spare_nodes);
  for (const JobIndex job : donors) {
    const double each = watts_per_node(job);
    if (lacking <= 0 || each == 0) continue;
    const auto nodes =
        static_cast<uint32_t>(std::min<double>(spare_nodes(job), std::ceil(lacking / each)));
    lacking -= nodes * each;
    view.ResizeAhead(job, static_cast<uint32_t>(view.job(job).nodes.size()) - nodes);
  }
}

void CapKeeper::AskForNextCall(ClusterView& view) {
  const PowerPlan& plan = view.cap().plan;
  const double now = view.now();
  const bool is_wanted = view.cap().has_refused;
  const bool is_at_risk = !view.running().empty() && plan.MayExceed(spared_watts_);
  double next = is_wanted || is_at_risk ? plan.NextDecision() : kNever;
  const double poll = WakeUpTimeFor(now + poll_seconds_);
  // No event tells when a job's draw rises, nor that a new job draws little.
  if (spared_watts_ > 0 && spared_watts_ > plan.RoomNow()) next = std::min(next, poll);
  if (is_wanted) {
    next = std::min(next, WakeUpTimeFor(next_trusted_));
    if (!ComesBefore(view.last_sized_at() + decision_seconds_, now) && !view.running().empty())
      next = std::min(next, WakeUpTimeFor(now + watch_seconds_));
  }
  view.CallBy(next, asked_);
}

std::vector<std::string> CapKeeper::Warnings() const {
  if (rejections_ == 0) return {};
  return {fmt::format("{} rejected for needing more power than the cap ever leaves. {}",
                      rejections_ == 1 ? "1 job was" : fmt::format("{} jobs were", rejections_),
                      first_rejection_)};
}

}  // namespace batchloop
