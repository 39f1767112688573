#include "simcore/scheduling/load_forecast.h"

#include <algorithm>
#include <cmath>

namespace batchloop {

void LoadForecast::Add(Nodes& table, double nodes, double from, double to) const {
  const double begin = std::clamp<double>(slots_->PlaceOf(from), 0, kSlots);
  const double end = std::clamp<double>(slots_->PlaceOf(to), 0, kSlots);
  for (auto slot = static_cast<int>(begin); slot < end; ++slot)
    table[slot] += nodes * (std::min(end, slot + 1.0) - std::max<double>(begin, slot));
}

LoadForecast::Openings LoadForecast::OpeningsFor(double nodes, double seconds, double now,
                                                 bool with_bookings) const {
  // The first slot from each on that has too few nodes. After the last, any job is taken to fit.
  std::array<double, kSlots + 1> first_full{};
  double backlog = backlog_;
  for (int slot = 0; slot < kSlots; ++slot) {
    double free = std::max(0.0, free_[slot] - (with_bookings ? booked_[slot] : 0));
    const double queued = std::min(backlog, free);
    backlog -= queued;
    free -= queued;
    first_full[slot] = free + 1e-6 < nodes ? slot : kNever;
  }
  first_full[kSlots] = kNever;
  const double length = slots_->PlaceOf(slots_->StartOf(0) + seconds);
  Openings open{};
  for (int slot = kSlots - 1; slot >= 0; --slot) {
    first_full[slot] = std::min(first_full[slot], first_full[slot + 1]);
    const double end = slot > 0 ? slot + length : slots_->PlaceOf(now + seconds);
    open[slot] = first_full[slot] > slot && first_full[slot] >= end;
  }
  return open;
}

}  // namespace batchloop
