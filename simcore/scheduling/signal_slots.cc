#include "simcore/scheduling/signal_slots.h"

#include <algorithm>
#include <cmath>

#include "simcore/model/instants.h"

namespace batchloop {

SignalSlots::SignalSlots(const TimeSeries& signal, double span)
    : anchor_(signal.times.front()),
      width_(std::ldexp(900, std::max(-9, std::ilogb(span / 48 / 900)))) {}

bool SignalSlots::AdvanceTo(double now, const TimeSeries& signal) {
  const double slot = std::floor((now + kInstantSeconds - anchor_) / width_);
  if (slot == present_) return false;
  const double passed = slot - std::exchange(present_, slot);
  if (passed > kReach - static_cast<double>(first_)) {
    sums_ = {0};
    first_ = 0;
  } else {
    first_ += static_cast<size_t>(passed);
  }
  while (sums_.size() <= first_ + kReach) {
    const double start = StartOf(static_cast<int>(sums_.size() - 1 - first_));
    sums_.push_back(sums_.back() + signal.Integral(start, start + width_));
  }
  return true;
}

double SignalSlots::PlaceOf(double time) const {
  const double place = (time - StartOf(0)) / width_;
  const double whole = std::rint(place);
  return std::abs(place - whole) * width_ <= kInstantSeconds ? whole : place;
}

double SignalSlots::SumUpTo(double time) const {
  const double place = std::max(0.0, PlaceOf(time));
  const size_t slot = first_ + static_cast<size_t>(place);
  return std::lerp(sums_[slot], sums_[slot + 1], place - std::floor(place));
}

}  // namespace batchloop
