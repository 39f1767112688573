#include "simcore/scheduling/shrinking.h"

#include <algorithm>
#include <cmath>

#include "simcore/model/instants.h"

namespace batchloop {

namespace {

constexpr double kDayAhead = 24 * 3600;
// Within a long step of the series, the day ahead is looked at again so often.
constexpr double kSurveyEvery = 3600;

// A job without a curve counts as scaling perfectly.
double SpeedOn(const JobRequest& request, uint32_t nodes) {
  return request.speedup->known() ? request.speedup->At(nodes) : nodes;
}

double TopSpeedOf(const JobRequest& request) {
  const auto [least, most] = request.nodes;
  return SpeedOn(request, request.speedup->known() ? request.speedup->Fastest(least, most) : most);
}

}  // namespace

Shrinking::Shrinking(const GridOptions& options, const SimulationInfo& info, const JobWatts& watts)
    : options_(options),
      num_jobs_(info.num_jobs),
      resting_nodes_(watts.mean_per_node() > 0 ? watts.at_rest() / watts.mean_per_node() : 0) {}

void Shrinking::Restore(const StepReply& reply, ClusterView& view) {
  for (const Event& event : reply.events) {
    const auto* submitted = std::get_if<JobSubmitted>(&event.what);
    if (submitted != nullptr && submitted->request->type == JobType::kMalleable)
      seconds_left_[submitted->job] = options_.shrink_seconds;
    if (const auto* ended = std::get_if<JobEnded>(&event.what)) seconds_left_.erase(ended->job);
  }
  absl::erase_if(spells_, [&view](const auto& entry) {
    const auto& [job, spell] = entry;
    if (!view.job(job).kept_small) return true;  // It has left its nodes.
    if (ComesBefore(view.now(), spell.until)) return false;
    view.KeepSmall(job, false);
    // While jobs wait, the policy decides who gets the nodes.
    if (view.queue().size() > 0 || !view.CanResize(job)) return true;
    const auto held = static_cast<uint32_t>(view.job(job).nodes.size());
    const uint32_t size = std::min(spell.size_before, held + view.RoomToGrow(job));
    if (size > held) view.ResizeAhead(job, size);
    return true;
  });
}

void Shrinking::Survey(const ClusterView& view) {
  const double now = view.now() + kInstantSeconds;
  if (now < dirty_.known_until) return;
  const TimeSeries& signal = options_.SignalOf(view.grid());
  dirty_.usual = signal.Mean(now, now + kDayAhead);
  const double threshold = dirty_.usual + (options_.least_saving + 1e-9) * std::abs(dirty_.usual);
  dirty_.end = now;
  while (dirty_.end < now + kDayAhead && signal.At(dirty_.end) > threshold)
    dirty_.end = signal.NextChange(dirty_.end);
  const double change = signal.NextChange(now);
  dirty_.known_until =
      change == kNever
          ? kNever
          : std::min(change, std::max(std::floor(now + kSurveyEvery), change - kDayAhead));
}

void Shrinking::Shrink(ClusterView& view) {
  if (seconds_left_.empty() || view.running().empty()) return;
  Survey(view);
  // Waiting jobs would take the nodes, and draw as much.
  if (view.queue().size() == 0 && view.suspended().empty() &&
      ComesBefore(view.now() + kInstantSeconds, dirty_.end)) {
    for (const auto& [job, seconds] : seconds_left_) ShrinkIfItSaves(job, view);
  }
  double next = dirty_.known_until;
  for (const auto& [job, spell] : spells_) next = std::min(next, spell.until);
  view.CallBy(next, asked_);
}

void Shrinking::ShrinkIfItSaves(JobIndex index, ClusterView& view) {
  const ClusterView::Job& job = view.job(index);
  // The work of a job that ends within the dirty hours cannot move out of them.
  if (!view.CanResize(index) || job.kept_small || !ComesBefore(dirty_.end, job.limit)) return;
  const JobRequest& request = *job.request;
  const auto size = static_cast<uint32_t>(job.nodes.size());
  const uint32_t least = request.nodes.min;
  if (size <= least) return;

  // Its loss counts against its fastest size, since the policy might have given it that.
  const double loss_per_second = 1 - SpeedOn(request, least) / TopSpeedOf(request);
  const double cost = 2 * request.resize_seconds;
  double& seconds_left = seconds_left_.at(index);
  const double now = view.now();
  if (seconds_left <= cost) return;
  const double until = loss_per_second > 0
                           ? std::min(dirty_.end, now + (seconds_left - cost) / loss_per_second)
                           : dirty_.end;
  if (until - now < std::max(1.0, 2 * cost)) return;

  // For each second, it makes up later for `lag` seconds at its present size. If it is the run's
  // last job, the whole machine stays on for those too.
  const double lag = 1 - SpeedOn(request, least) / SpeedOn(request, size);
  const bool ends_last =
      view.jobs_submitted() >= num_jobs_ &&
      job.limit + options_.shrink_seconds >= view.running().rbegin()->first.first;
  const double saved = (size - least) * options_.SignalOf(view.grid()).Mean(now, until);
  if (saved <= lag * (size + (ends_last ? resting_nodes_ : 0)) * dirty_.usual) return;

  seconds_left -= cost + loss_per_second * (until - now);
  spells_[index] = {until, size};
  view.ResizeAhead(index, least);
  view.KeepSmall(index, true);
  has_shrunk_any_ = true;
}

}  // namespace batchloop
