#pragma once

#include <vector>

#include "simcore/model/instants.h"
#include "simcore/scheduling/capacity_plan.h"
#include "simcore/scheduling/node_rooms.h"

namespace batchloop {

// The room of one node over time: what its running jobs leave, less what is booked.
class NodeTimeline {
 public:
  struct Booking {
    double start = 0;
    double end = kNever;
    JobIndex job{};
    NodeShare share;
  };

  bool has_bookings() const { return !bookings_.empty(); }
  void Book(const Booking& booking);
  void Withdraw(JobIndex job);
  // The node's holdings have changed, or one has passed its planned end.
  void MarkOutdated() { steps_.clear(); }

  // Call it before the two below.
  void Update(const NodeRooms& rooms, uint32_t node, double now) {
    if (steps_.empty()) Rebuild(rooms, node, now);
  }
  bool is_overbooked() const { return overbooked_; }

  // Calls `visit(start, end)` for each longest span that has room for `need` for `seconds` or more,
  // and that starts from `from` on and before `before`, until it returns false.
  template <typename Visitor>
  void ForEachGap(const NodeShare& need, double seconds, double from, double before,
                  Visitor visit) const {
    for (auto step = steps_.begin(); step != steps_.end() && ComesBefore(step->time, before);) {
      if (!step->room.Covers(need)) {
        ++step;
        continue;
      }
      const double start = std::max(step->time, from);
      while (step != steps_.end() && step->room.Covers(need)) ++step;
      const double end = step != steps_.end() ? step->time : kNever;
      if (ComesBefore(start, before) && !ComesBefore(end, CapacityPlan::EndOf(start, seconds)) &&
          !visit(start, end)) {
        return;
      }
    }
  }

 private:
  struct Step {
    double time = 0;
    NodeShare room;  // until the next
  };

  void Rebuild(const NodeRooms& rooms, uint32_t node, double now);

  std::vector<Booking> bookings_;
  std::vector<Step> steps_;  // Empty while they are outdated.
  bool overbooked_ = false;
};

}  // namespace batchloop
