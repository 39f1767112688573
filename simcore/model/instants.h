#pragma once

#include <cmath>

// A policy sees times on the clock of the input. Where that counts from 1970, a time is rounded to
// a quarter of a microsecond, and two ways to reach one instant can give two numbers. These
// functions keep that rounding, and so the date, from deciding a tie.

namespace batchloop {

// Times that differ by no more than this are one instant.
inline constexpr double kInstantSeconds = 1e-6;

inline bool ComesBefore(double time, double other) { return time < other - kInstantSeconds; }

// Rounded to whole microseconds.
inline double SecondsBetween(double from, double to) { return std::rint((to - from) * 1e6) / 1e6; }

// A time to be woken at, less than a millisecond after `time`, that every clock holds exactly. A
// job that ends at `time` has then ended, whichever way its end was rounded.
inline double WakeUpTimeFor(double time) {
  constexpr double kTicksPerSecond = 1024;
  return std::ceil((time - kInstantSeconds) * kTicksPerSecond) / kTicksPerSecond;
}

}  // namespace batchloop
