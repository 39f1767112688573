#pragma once

#include <string>
#include <vector>

#include "simcore/model/ids.h"

namespace batchloop {

// A value that changes in steps. Times are seconds on the clock of the input. All methods but
// empty() need a series that is not empty.
struct TimeSeries {
  std::vector<double> times;   // rising
  std::vector<double> values;  // Each holds from its time to the next, and the last one to `end`.
  double end = kNever;
  // If true, the span from the first time to a finite `end` recurs before and after itself.
  bool repeats = false;
  std::string unit;

  bool empty() const { return times.empty(); }
  // Whether the series tells the value at `time`, or up to it. Where it does not, the methods below
  // take its nearest value.
  bool Covers(double time) const { return repeats || (time >= times.front() && time <= end); }
  double At(double time) const;
  // When the next step after `time` begins, or kNever.
  double NextChange(double time) const;
  // These two take time in proportion to the steps in the span, or in one repetition if that is
  // shorter.
  double Integral(double from, double to) const;
  double Mean(double from, double to) const;

  bool operator==(const TimeSeries&) const = default;
};

// What a site's electricity emits and costs, and how much of it the nodes may draw. A series that
// the scenario does not give is empty.
struct Grid {
  TimeSeries carbon;     // grams for each kWh
  TimeSeries price;      // for each kWh; its unit is the currency, or empty if the file names none
  TimeSeries power_cap;  // watts of all nodes, without cooling; kNever while there is no cap
  double pue = 1;        // what the site draws for each watt of its nodes

  bool operator==(const Grid&) const = default;
};

}  // namespace batchloop
