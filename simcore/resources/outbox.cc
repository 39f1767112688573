#include "simcore/resources/outbox.h"

#include <algorithm>
#include <tuple>

#include "simcore/base/overloaded.h"

namespace batchloop {

namespace {

bool IsSubscribed(const Event& event, const Subscriptions& to) {
  return std::visit(Overloaded{[&](const JobEnded&) { return to.job_ends; },
                               [&](const JobResized&) { return to.resizes; },
                               [&](const JobStarted&) { return to.resizes; },
                               [&](const JobSubmitted&) { return to.submissions; },
                               [&](const JobQueued&) { return to.submissions; },
                               [](const auto&) { return true; }},
                    event.what);
}

// The kind's place within an instant, and the job.
std::pair<int, JobIndex> PlaceOf(const Event& event) {
  return std::visit(Overloaded{[](const JobEnded& what) { return std::pair(0, what.job); },
                               [](const NodesChanged&) { return std::pair(1, JobIndex{}); },
                               [](const PowerChanged&) { return std::pair(1, JobIndex{}); },
                               [](const ReservationEnded&) { return std::pair(1, JobIndex{}); },
                               [](const JobResized& what) { return std::pair(2, what.job); },
                               [](const JobStarted& what) { return std::pair(3, what.job); },
                               [](const ResizeRequested& what) { return std::pair(4, what.job); },
                               [](const SchedulingPoint& what) { return std::pair(4, what.job); },
                               [](const JobSubmitted& what) { return std::pair(5, what.job); },
                               [](const JobQueued& what) { return std::pair(5, what.job); },
                               [](const WakeUp&) { return std::pair(6, JobIndex{}); }},
                    event.what);
}

}  // namespace

bool Outbox::TakeNews(const Subscriptions& subscriptions) {
  bool news = false;
  for (; seen_ < entries_.size(); ++seen_) {
    news |= IsSubscribed(entries_[seen_].event, subscriptions);
  }
  return news;
}

void Outbox::Deliver(const Subscriptions& subscriptions, double triggers_since,
                     std::vector<Event>& events) {
  const auto earlier = [](const Entry& a, const Entry& b) {
    return std::tuple(a.event.time, a.late, PlaceOf(a.event)) <
           std::tuple(b.event.time, b.late, PlaceOf(b.event));
  };
  if (!std::is_sorted(entries_.begin(), entries_.end(), earlier)) {
    std::stable_sort(entries_.begin(), entries_.end(), earlier);
  }
  events.clear();
  for (Entry& entry : entries_) {
    entry.event.trigger =
        entry.event.time >= triggers_since && IsSubscribed(entry.event, subscriptions);
    events.push_back(std::move(entry.event));
  }
  entries_.clear();
  seen_ = 0;
}

}  // namespace batchloop
