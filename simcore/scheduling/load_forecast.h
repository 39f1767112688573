#pragma once

#include <array>

#include "simcore/scheduling/signal_slots.h"

namespace batchloop {

// How many of some nodes are expected to be free in each of the next slots. Parts of a node, and of
// a slot, add up as if they packed without gaps.
class LoadForecast {
 public:
  static constexpr int kSlots = 256;
  using Nodes = std::array<double, kSlots>;

  // For each slot, whether a job can start in it.
  using Openings = std::array<bool, kSlots>;

  // `slots` must stay in its present slot for as long as this is used.
  LoadForecast(const SignalSlots& slots, const Nodes& capacity) : slots_(&slots), free_(capacity) {}

  // For running jobs and maintenance, and for deferred jobs.
  void Take(double nodes, double from, double to) { Add(free_, -nodes, from, to); }
  void Book(double nodes, double from, double to) { Add(booked_, nodes, from, to); }
  // Jobs in the queue take the first nodes that are free.
  void Queue(double node_seconds) { backlog_ += node_seconds / slots_->width(); }

  Openings OpeningsFor(double nodes, double seconds, double now, bool with_bookings) const;

 private:
  void Add(Nodes& table, double nodes, double from, double to) const;

  const SignalSlots* slots_;
  Nodes free_;
  Nodes booked_{};
  double backlog_ = 0;  // nodes times slots
};

}  // namespace batchloop
