#include "simcore/formats/workloads/logs/clock_changes.h"

#include <absl/time/civil_time.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace batchloop {

namespace {

constexpr double kHour = 3600;

// The Sundays on which clocks change in Europe, North America or Australia, as the time of 00:00.
struct Nights {
  std::vector<double> forward;
  std::vector<double> back;
};

Nights ListNights() {
  Nights nights;
  for (int year = 1996; year < 2100; ++year) {
    const auto sunday_from = [year](int month, int day) {
      const absl::CivilDay sunday =
          absl::NextWeekday(absl::CivilDay(year, month, day - 1), absl::Weekday::sunday);
      return static_cast<double>(absl::CivilSecond(sunday) - absl::CivilSecond());
    };
    nights.forward.insert(nights.forward.end(),
                          {sunday_from(3, 8), sunday_from(3, 25), sunday_from(10, 1)});
    nights.back.insert(nights.back.end(),
                       {sunday_from(4, 1), sunday_from(10, 25), sunday_from(11, 1)});
  }
  return nights;
}

// Whether the span touches the hours from 01:00 to 04:00 of one of those nights.
bool Touches(const std::vector<double>& nights, double from, double to) {
  const auto night = std::ranges::lower_bound(nights, std::min(from, to) - 4 * kHour);
  return night != nights.end() && *night + kHour <= std::max(from, to);
}

}  // namespace

void ClockChanges::Mend(JobAccount& record) {
  // Slurm kills a job a little after its limit.
  constexpr double kLongestOverrun = 300;
  static const auto* const nights = new Nights(ListNights());
  if (!record.start || !record.end) return;
  double& start = *record.start;
  double& end = *record.end;
  const auto runs_backwards = [](double from, double to) {
    return to < from && from - to <= kHour && Touches(nights->back, from, to);
  };
  const bool starts_too_soon = record.submit && runs_backwards(*record.submit, start);
  const bool over_forward = Touches(nights->forward, start, end);
  const bool over_back = Touches(nights->back, start, end);
  bool touched = (over_forward || over_back) &&
                 (!record.run_time || std::abs(end - start - *record.run_time) == kHour);
  const auto timed_out_after = [&record](double seconds) {
    return record.state.ending == Ending::kTimeout && record.limit && seconds >= *record.limit &&
           seconds <= *record.limit + kLongestOverrun;
  };
  if (starts_too_soon) {
    start += kHour;
    end += kHour;
    touched = true;
  } else if (runs_backwards(start, end) || (over_back && timed_out_after(end - start + kHour))) {
    end += kHour;
  } else if (over_forward && timed_out_after(end - start - kHour)) {
    end -= kHour;
  }
  if (touched && touched_++ == 0) first_line_ = record.line;
}

void ClockChanges::Warn(const std::string& file, Findings& findings) const {
  if (touched_ == 0) return;
  findings.Warn(
      fmt::format("{}:{}: its dates name no zone, and {} jobs ran in a night when clocks change "
                  "for daylight saving; a time is off by an hour where its row does not show that. "
                  "Export seconds since 1970, as sacct does with SLURM_TIME_FORMAT=%s",
                  file, first_line_, touched_));
}

}  // namespace batchloop
