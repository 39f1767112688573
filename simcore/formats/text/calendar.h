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
// A larger Unix time counts milliseconds or smaller units: as seconds it would be after 5138.
inline constexpr double kLatestUnixTime = 1e11;

// The calendar that the file states or, if its times are Unix times, theirs.
std::optional<Calendar> CalendarOf(const Workload& workload);

// Puts dates on a workload's clock.
class DateReader {
 public:
  DateReader(std::optional<Calendar> calendar, bool day_first)
      : calendar_(std::move(calendar)), times_(day_first) {}

  absl::StatusOr<double> Read(std::string_view date);

 private:
  std::optional<Calendar> calendar_;
  TimeReader times_;
};

// The same for a date that stands alone, as in a flag.
absl::StatusOr<double> ParseDate(std::string_view date, const std::optional<Calendar>& calendar);

// A time on the clock, for a message: such as "2024-01-31T08:00:00", or else in seconds.
std::string DescribeTime(double time, const std::optional<Calendar>& calendar);

}  // namespace batchloop
