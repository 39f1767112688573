#include "simcore/formats/text/calendar.h"

#include <absl/time/time.h>

#include <cmath>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/text/time_zone.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::StatusOr<absl::TimeZone> ZoneOf(const Calendar& calendar) {
  const std::string& name = calendar.zone;
  if (const std::optional<absl::TimeZone> zone = FindTimeZone(name)) return *zone;
  return BadInput(
      "the log's time zone {} is not known here; expected the date with its offset, "
      "such as 2024-01-31T08:00:00+01:00",
      Quoted(name));
}

}  // namespace

std::optional<Calendar> CalendarOf(const Workload& workload) {
  if (workload.calendar || workload.jobs.empty() ||
      workload.jobs.front().request.submit_time < kEarliestUnixTime)
    return workload.calendar;
  return Calendar{};
}

absl::StatusOr<double> DateReader::Read(std::string_view date) {
  std::optional<double> time = ReadNumber(date) ? std::nullopt : times_.Read(date);
  if (!time) return BadInput("expected a date such as 2024-01-31 08:00, found {}", Quoted(date));
  if (!calendar_) {
    return BadInput(
        "{} is a date, but the workload's clock has none; expected a time such as 90 or 7d, or a "
        "log that states its UnixStartTime",
        Quoted(date));
  }
  if (times_.lacked_zone()) {
    ASSIGN_OR_RETURN(const absl::TimeZone zone, ZoneOf(*calendar_));
    const auto whole = static_cast<int64_t>(*time);
    const absl::Time local = absl::FromCivil(absl::CivilSecond() + whole, zone);
    *time += static_cast<double>(absl::ToUnixSeconds(local) - whole);
  }
  return *time - calendar_->unix_start;
}

absl::StatusOr<double> ParseDate(std::string_view date, const std::optional<Calendar>& calendar) {
  DateOrder order;
  order.Note(date);
  ASSIGN_OR_RETURN(const bool day_first, order.IsDayFirst());
  return DateReader(calendar, day_first).Read(date);
}

std::string DescribeTime(double time, const std::optional<Calendar>& calendar) {
  if (!calendar) return fmt::format("{} s", time);
  return absl::FormatTime(
      "%Y-%m-%dT%H:%M:%S",
      absl::FromUnixSeconds(static_cast<int64_t>(std::floor(time + calendar->unix_start))),
      ZoneOf(*calendar).value_or(absl::UTCTimeZone()));
}

}  // namespace batchloop
