#pragma once

#include <utility>
#include <vector>

#include "simcore/model/events.h"

namespace batchloop {

// The events since the last reply.
class Outbox {
 public:
  // An end is `late` if the same job was started or resized at this instant: it must follow that.
  template <typename What>
  void Add(double time, What what, bool late = false) {
    entries_.emplace_back(time, std::move(what), late);
  }

  // Whether an event that `subscriptions` ask for has come since the last call of this.
  bool TakeNews(const Subscriptions& subscriptions);

  // Moves all into `events`, in the protocol's order. Subscribed ones from `triggers_since` on are
  // marked as triggers.
  void Deliver(const Subscriptions& subscriptions, double triggers_since,
               std::vector<Event>& events);

 private:
  struct Entry {
    // An event is built in its place, since each move of one has to ask for its kind.
    template <typename What>
    Entry(double time, What&& what, bool is_late)
        : event{time, std::forward<What>(what)}, late(is_late) {}

    Event event;
    bool late = false;
  };

  std::vector<Entry> entries_;
  size_t seen_ = 0;
};

}  // namespace batchloop
