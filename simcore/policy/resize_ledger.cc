#include "simcore/policy/resize_ledger.h"

#include <algorithm>

#include "simcore/model/instants.h"

namespace batchloop {

void ResizeLedger::BeginPass(const StepReply& reply, ClusterView& view) {
  for (const Event& event : reply.events) {
    if (const auto* submitted = std::get_if<JobSubmitted>(&event.what)) {
      has_seen_resizable_job_ |= HasSchedulingPoints(submitted->request->type);
    } else if (const auto* resized = std::get_if<JobResized>(&event.what)) {
      NoteResize(*resized, event.time, view);
    } else if (const auto* ended = std::get_if<JobEnded>(&event.what)) {
      accounts_.erase(ended->job);
    }
  }
  absl::erase_if(undone_, [&view](JobIndex job) { return !view.IsResizing(job); });
  spared_.clear();
  next_to_pay_ = kNever;
  if (!ComesBefore(view.now(), next_call_)) next_call_ = kNever;
}

void ResizeLedger::EndPass(ClusterView& view) {
  if (!ComesBefore(next_to_pay_, next_call_)) return;
  next_call_ = next_to_pay_;
  view.CallAt(WakeUpTimeFor(next_call_));
}

ResizeLedger::Account& ResizeLedger::AccountOf(JobIndex job, const ClusterView& view) {
  const ClusterView::Job& its = view.job(job);
  auto found = accounts_.find(job);
  const bool is_new = found == accounts_.end();
  if (is_new) found = accounts_.emplace(job, Account{SizeLadder(*its.request, dealing_)}).first;
  Account& account = found->second;
  if (is_new || its.start == ClusterView::StartStatus::kUnsent) {
    account = {.ladder = std::move(account.ladder),
               .size = static_cast<uint32_t>(its.nodes.size()),
               .since = view.now(),
               .seconds_left = SecondsBetween(view.now(), its.limit)};
  }
  return account;
}

void ResizeLedger::NoteResize(const JobResized& resized, double time, ClusterView& view) {
  if (view.job(resized.job).nodes.empty()) return;
  Account& account = AccountOf(resized.job, view);
  const JobRequest& request = *view.job(resized.job).request;
  const double cost = request.resize_seconds;
  // The view has put off its planned end by the cost, and with that perhaps the head's promise.
  if (cost > 0 && resized.nodes.size() > account.size && GrowthMakesUpForItsCost(request))
    view.AdvancePlannedEnd(resized.job, cost);
  account.seconds_left -= std::max(0.0, SecondsBetween(account.since, time)) *
                          account.ladder.SpeedOverSlowest(account.size);
  account.size = resized.nodes.size();
  account.since = time + cost;
  account.has_resized = true;
}

std::vector<JobIndex> ResizeLedger::ResizableJobs(const ClusterView& view) {
  std::vector<JobIndex> jobs;
  if (!has_seen_resizable_job_) return jobs;
  for (const auto& [key, nodes] : view.running()) {
    const JobIndex job = key.second;
    if (!HasSchedulingPoints(view.job(job).request->type)) continue;
    AccountOf(job, view);
    if (view.CanResize(job) && !spared_.contains(job) && !view.job(job).kept_small)
      jobs.push_back(job);
  }
  std::sort(jobs.begin(), jobs.end());
  return jobs;
}

double ResizeLedger::CostOf(JobIndex job, const ClusterView& view) {
  const ClusterView::Job& its = view.job(job);
  const bool is_free = its.start == ClusterView::StartStatus::kUnsent || view.IsResizing(job);
  return is_free ? 0 : its.request->resize_seconds;
}

bool ResizeLedger::HasJustResized(JobIndex job, const ClusterView& view) const {
  const Account& account = accounts_.at(job);
  return account.has_resized && !ComesBefore(account.since, view.now());
}

double ResizeLedger::TimeToPay(JobIndex job, double gain, double cost,
                               const ClusterView& view) const {
  if (gain <= 0) return kNever;
  if (payback_ * cost == 0) return view.now();
  const Account& account = accounts_.at(job);
  const double part_saved = -std::expm1(-gain);
  const double needed = payback_ * cost / part_saved;
  const double age = SecondsBetween(account.since, view.now());
  // The plan says nothing of a job that has outlasted it.
  const double planned = account.seconds_left / account.ladder.SpeedOverSlowest(account.size);
  if (age < planned && planned - std::max(age, needed) < needed) return kNever;
  return account.since + needed;
}

bool ResizeLedger::PaysOrCallWhenItDoes(JobIndex job, double gain, double cost,
                                        const ClusterView& view) {
  const double time = TimeToPay(job, gain, cost, view);
  if (!ComesBefore(view.now(), time)) return true;
  next_to_pay_ = std::min(next_to_pay_, time);
  return false;
}

void ResizeLedger::NoteDecision(JobIndex job, const ClusterView& view) {
  if (view.IsResizing(job)) undone_.insert(job);
  AccountOf(job, view);
}

void ResizeLedger::TakeBackResizes(ClusterView& view) {
  for (const JobIndex job : undone_) {
    if (view.CanResize(job) && !view.job(job).kept_small) view.TakeBackResize(job);
  }
}

}  // namespace batchloop
