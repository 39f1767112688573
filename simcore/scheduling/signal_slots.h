#pragma once

#include <cstdint>
#include <vector>

#include "simcore/model/time_series.h"

namespace batchloop {

// Divides time into equal slots, and sums a series over those ahead in constant time. A slot is a
// quarter of an hour times a power of two, so that slots begin where a grid's hours do.
class SignalSlots {
 public:
  // Slots count from the present one, which is 0. So many can be summed over.
  static constexpr int kReach = 1024;

  // `span` has from 48 to 96 slots, unless they would be shorter than a second.
  SignalSlots(const TimeSeries& signal, double span);

  // Returns whether that begins another slot.
  bool AdvanceTo(double now, const TimeSeries& signal);

  double width() const { return width_; }
  double StartOf(int slot) const { return anchor_ + (present_ + slot) * width_; }
  // A time in slots. Rounding never takes the start of a slot for the end of the one before.
  double PlaceOf(double time) const;
  bool Reaches(double time) const { return PlaceOf(time) < kReach; }
  // Both times must be in reach. Within a slot, the series counts as its mean.
  double Integral(double from, double to) const { return SumUpTo(to) - SumUpTo(from); }

 private:
  double SumUpTo(double time) const;

  double anchor_;
  double width_;
  double present_ = -kNever;  // The number of the present slot, from the anchor.
  size_t first_ = 0;          // Its place in `sums_`.
  std::vector<double> sums_;  // up to the start of each slot
};

}  // namespace batchloop
