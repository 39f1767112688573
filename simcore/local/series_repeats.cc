#include "simcore/local/series_repeats.h"

#include <algorithm>
#include <cmath>

#include "simcore/formats/series/series_reader.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// What brings `day` into the series' own span.
double ShiftInto(const TimeSpan& own, const TimeSpan& day) {
  const double years = std::round(((own.start + own.end) / 2 - day.start) / kSecondsInAYear);
  const double in_season = WeeksNearYears(years);
  // A series of one calendar year may miss that weekday by a few days.
  for (const double weeks : {0, -1, 1}) {
    const double shift = in_season + weeks * kSecondsInAWeek;
    if (day.start + shift >= own.start && day.end + shift <= own.end) return shift;
  }
  const double period = std::floor(own.seconds() / kSecondsInAWeek) * kSecondsInAWeek;
  return -std::floor((day.start - own.start) / period) * period;
}

}  // namespace

double WeeksNearYears(double years) {
  return std::round(years * kSecondsInAYear / kSecondsInAWeek) * kSecondsInAWeek;
}

absl::StatusOr<TimeSeries> RepeatByCalendar(TimeSeries series, const TimeSpan& submissions) {
  const TimeSpan own{series.times.front(), series.end};
  const double year = WeeksNearYears(1);
  const bool has_whole_weeks = std::fmod(own.seconds(), kSecondsInAWeek) == 0;
  series.repeats = own.seconds() < kSecondsInAWeek || (own.seconds() < year && has_whole_weeks);
  if (series.repeats) return series;

  // It is written out for whole years of 52 weeks, so that it can repeat in turn.
  constexpr double kDrainSeconds = 4 * kSecondsInAWeek;
  const double start =
      own.start + std::floor((submissions.start - own.start) / kSecondsInADay) * kSecondsInADay;
  const double years = std::ceil((submissions.end + kDrainSeconds - start) / year);
  TimeSeries all{.end = start + years * year, .repeats = true, .unit = series.unit};
  for (double time = start; time < all.end;) {
    const bool is_own = own.Contains(time);
    const TimeSpan part{time, std::min(all.end, is_own ? own.end : time + kSecondsInADay)};
    const double shift = is_own ? 0 : ShiftInto(own, part);
    all.times.push_back(time);
    all.values.push_back(series.At(time + shift));
    for (auto row = std::ranges::upper_bound(series.times, time + shift);
         row != series.times.end() && *row - shift < part.end; ++row) {
      all.times.push_back(*row - shift);
      all.values.push_back(series.values[row - series.times.begin()]);
    }
    if (all.times.size() > kMaxSeriesRows)
      return PastLimit("for all days of the run, it is", "{} rows", kMaxSeriesRows);
    time = part.end;
  }
  return all;
}

}  // namespace batchloop
