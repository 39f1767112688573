#include "simcore/scheduling/node_timeline.h"

#include <absl/container/inlined_vector.h>

namespace batchloop {

void NodeTimeline::Book(const Booking& booking) {
  bookings_.push_back(booking);
  MarkOutdated();
}

void NodeTimeline::Withdraw(JobIndex job) {
  std::erase_if(bookings_, [job](const Booking& booking) { return booking.job == job; });
  MarkOutdated();
}

void NodeTimeline::Rebuild(const NodeRooms& rooms, uint32_t node, double now) {
  struct Change {
    double time;
    const NodeShare* share;
    bool takes;
  };
  absl::InlinedVector<Change, 128> changes;
  NodeShare taken;
  NodeShare returned;
  for (const NodeRooms::Holding& holding : rooms.holdings(node)) {
    taken += holding.share;
    changes.push_back({std::max(holding.end, CapacityPlan::EndOf(now, 0)), &holding.share, false});
  }
  for (const Booking& booking : bookings_) {
    changes.push_back({booking.start, &booking.share, true});
    changes.push_back({booking.end, &booking.share, false});
  }
  std::sort(changes.begin(), changes.end(),
            [](const Change& a, const Change& b) { return a.time < b.time; });

  const NodeShare& capacity = rooms.capacity(node);
  steps_.push_back({-kNever, capacity - taken});
  overbooked_ = false;
  for (auto change = changes.begin(); change != changes.end() && change->time != kNever;) {
    const double time = change->time;
    for (; change != changes.end() && !ComesBefore(time, change->time); ++change)
      (change->takes ? taken : returned) += *change->share;
    taken -= std::exchange(returned, {});
    steps_.push_back({time, capacity - taken});
    overbooked_ |= !capacity.Covers(taken);
  }
}

}  // namespace batchloop
