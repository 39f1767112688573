#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>

#include "simcore/formats/text/time_text.h"
#include "simcore/model/workload.h"

namespace batchloop {

// A time of at least this many seconds is taken for a Unix time. It is in 1973.
inline constexpr double kEarliestUnixTime = 1e8;
// When a run without dates begins, for what needs a calendar: on Monday, 1 January 2024.
inline constexpr double kMadeUpEpoch = 1'704'067'200;
// A larger Unix time counts milliseconds or smaller units: as seconds it would be after 5138.
inline constexpr double kLatestUnixTime = 1e11;

// The calendar that the workload's file states or, if its times are Unix times, the Unix calendar.
std::optional<Calendar> CalendarOf(const Workload& workload);

// Converts dates to times on a workload's clock.
class DateReader {
 public:
  DateReader(std::optional<Calendar> calendar, bool day_first)
      : calendar_(std::move(calendar)), times_(day_first) {}

  absl::StatusOr<double> Read(std::string_view date);

 private:
  std::optional<Calendar> calendar_;
  TimeReader times_;
};

// Converts a single date, such as a flag's, to a time on the clock that has `calendar`.
absl::StatusOr<double> ParseDate(std::string_view date, const std::optional<Calendar>& calendar);

// A time on the clock, for a message: such as "2024-01-31T08:00:00", or else in seconds.
std::string DescribeTime(double time, const std::optional<Calendar>& calendar);

}  // namespace batchloop
