#include "simcore/environment/score.h"

#include <algorithm>
#include <utility>

namespace batchloop {

namespace {

constexpr double kJoulesPerKilowattHour = 3.6e6;

}  // namespace

void Score::Wait(JobIndex job) {
  Account& account = accounts_[Raw(job)];
  if (account.since != kNever) return;
  account.since = now_;
  rate_ += account.rate;
}

void Score::StopWaiting(JobIndex job) {
  Account& account = accounts_[Raw(job)];
  if (account.since == kNever) return;
  account.charged += account.rate * (now_ - std::exchange(account.since, kNever));
  rate_ -= account.rate;
}

void Score::NoteStarts(std::span<const Decision> decisions) {
  for (const Decision& decision : decisions) {
    if (const auto* start = std::get_if<StartJob>(&decision)) StopWaiting(start->job);
  }
}

void Score::NoteReply(const StepReply& reply, const LocalSimulation& simulation) {
  cost_ += rate_ * (reply.time - std::exchange(now_, reply.time));
  const bool by_wait = objective_ == Objective::kWait;
  for (const Event& event : reply.events) {
    if (const auto* submitted = std::get_if<JobSubmitted>(&event.what)) {
      accounts_.push_back(
          {by_wait ? 1
                   : 1 / std::max(kShortestRunForSlowdown, submitted->request->ExpectedSeconds())});
      Wait(submitted->job);
    } else if (const auto* queued = std::get_if<JobQueued>(&event.what)) {
      Wait(queued->job);
    } else if (const auto* ended = std::get_if<JobEnded>(&event.what)) {
      StopWaiting(ended->job);
      const JobDelay delay = simulation.DelayOf(ended->job).value_or(JobDelay{});
      cost_ += (by_wait ? delay.waiting_time : delay.bounded_slowdown) -
               accounts_[Raw(ended->job)].charged;
    }
  }
}

double Score::SoFar(const LocalSimulation& simulation) const {
  if (objective_ == Objective::kUtilization) return simulation.Utilization();
  if (objective_ == Objective::kEnergy) return -simulation.joules() / kJoulesPerKilowattHour;
  return -cost_ / static_cast<double>(std::max<uint64_t>(1, num_jobs_));
}

double Score::AtEnd(const Summary& summary) const {
  if (objective_ == Objective::kUtilization) return summary.utilization;
  if (objective_ == Objective::kEnergy)
    return -summary.energy_joules.value_or(0) / kJoulesPerKilowattHour;
  return objective_ == Objective::kWait ? -summary.mean_waiting_time
                                        : -summary.mean_bounded_slowdown;
}

}  // namespace batchloop
