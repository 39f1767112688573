#pragma once

#include "absl/status/statusor.h"
#include "simcore/model/time_series.h"
#include "simcore/model/time_span.h"

namespace batchloop {

// Continues a series with dates, which has an end and no gaps, over the submissions and beyond. A
// day outside it gets the values of the same weekday in the same season or, if it has none, of the
// same weekday. A series of less than a week simply repeats.
absl::StatusOr<TimeSeries> RepeatByCalendar(TimeSeries series, const TimeSpan& submissions);

// The whole weeks that come closest to so many years.
double WeeksNearYears(double years);

inline constexpr double kSecondsInAWeek = 7 * 86400;
inline constexpr double kSecondsInAYear = 365.2425 * 86400;

}  // namespace batchloop
