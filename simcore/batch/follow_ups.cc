#include "simcore/batch/follow_ups.h"

#include <algorithm>

namespace batchloop {

namespace {

std::span<const std::string> IdsAwaitedBy(const Job& job) {
  const JobRequest& request = job.request;
  return request.dependencies.empty() ? std::span(&request.id, 1) : std::span(request.dependencies);
}

}  // namespace

FollowUps::FollowUps(std::span<const Job> jobs) {
  for (const Job& job : jobs) {
    if (job.think_seconds < 0) continue;
    for (const std::string& id : IdsAwaitedBy(job)) awaited_[id];
  }
  if (awaited_.empty()) return;
  for (const Job& job : jobs) {
    const auto entry = awaited_.find(job.request.id);
    if (entry == awaited_.end()) continue;
    if (job.think_seconds >= 0 && job.request.dependencies.empty())
      earlier_runs_[&job] = entry->second.jobs;
    ++entry->second.jobs;
  }
}

std::optional<Job> FollowUps::Defer(const Job& job) { return GoOn({&job}); }

std::vector<Job> FollowUps::NoteEnd(std::string_view id, double time) {
  if (awaited_.empty()) return {};
  const auto entry = awaited_.find(id);
  if (entry == awaited_.end()) return {};
  Awaited& awaited = entry->second;
  awaited.last_end = time;
  ++awaited.ended;
  std::vector<Job> due;
  while (!awaited.waiters.empty() && awaited.waiters.begin()->first <= awaited.ended) {
    const Waiter waiter = awaited.waiters.begin()->second;
    awaited.waiters.erase(awaited.waiters.begin());
    if (std::optional<Job> job = GoOn(waiter)) due.push_back(*std::move(job));
  }
  return due;
}

std::optional<Job> FollowUps::GoOn(Waiter waiter) {
  const std::span<const std::string> ids = IdsAwaitedBy(*waiter.job);
  const auto earlier_runs = earlier_runs_.find(waiter.job);
  for (; waiter.ended_dependencies < ids.size(); ++waiter.ended_dependencies) {
    Awaited& awaited = awaited_.at(ids[waiter.ended_dependencies]);
    const uint32_t ends = earlier_runs != earlier_runs_.end() ? earlier_runs->second : awaited.jobs;
    if (awaited.ended < ends) {
      awaited.waiters.insert({ends, waiter});
      return std::nullopt;
    }
    waiter.last_end = std::max(waiter.last_end, awaited.last_end);
  }
  Job job = *waiter.job;
  job.request.submit_time = std::max(job.request.submit_time, waiter.last_end + job.think_seconds);
  return job;
}

}  // namespace batchloop
