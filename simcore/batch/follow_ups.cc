#include "simcore/batch/follow_ups.h"

#include <algorithm>
#include <utility>

namespace batchloop {

FollowUps::FollowUps(std::span<const Job> jobs) {
  for (const Job& job : jobs) {
    if (job.think_seconds < 0) continue;
    for (const std::string& id : job.request.dependencies) awaited_[id];
  }
  if (awaited_.empty()) return;
  for (const Job& job : jobs) {
    if (const auto entry = awaited_.find(job.request.id); entry != awaited_.end())
      ++entry->second.unended;
  }
}

std::optional<Job> FollowUps::Defer(const Job& job) { return GoOn({&job}); }

std::vector<Job> FollowUps::NoteEnd(std::string_view id, double time) {
  if (awaited_.empty()) return {};
  const auto entry = awaited_.find(id);
  if (entry == awaited_.end() || entry->second.unended == 0) return {};
  entry->second.last_end = time;
  if (--entry->second.unended > 0) return {};
  std::vector<Job> due;
  for (const Waiter& waiter : std::exchange(entry->second.waiters, {})) {
    if (std::optional<Job> job = GoOn(waiter)) due.push_back(*std::move(job));
  }
  return due;
}

std::optional<Job> FollowUps::GoOn(Waiter waiter) {
  const std::vector<std::string>& ids = waiter.job->request.dependencies;
  for (; waiter.ended_dependencies < ids.size(); ++waiter.ended_dependencies) {
    Awaited& awaited = awaited_.at(ids[waiter.ended_dependencies]);
    if (awaited.unended > 0) {
      awaited.waiters.push_back(waiter);
      return std::nullopt;
    }
    waiter.last_end = std::max(waiter.last_end, awaited.last_end);
  }
  Job job = *waiter.job;
  job.request.submit_time = std::max(job.request.submit_time, waiter.last_end + job.think_seconds);
  return job;
}

}  // namespace batchloop
