#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "simcore/formats/series/series_table.h"
#include "simcore/formats/text/time_text.h"

namespace batchloop {

// What the times of a series count.
enum class SeriesClock : uint8_t {
  kDates,       // seconds since 1970
  kSeconds,     // since the workload's beginning
  kTimesOfDay,  // seconds since midnight, on every day
};

// Such as "2024-01-31 08:00", "08:00", or two of either with " - " between them.
bool IsDateOrTimeOfDay(std::string_view cell);
// Such as "3600" or "6h".
bool IsSpanOfTime(std::string_view cell);

struct RowTime {
  double time = 0;
  bool is_local = false;  // It is what a clock on the wall shows, and still needs a zone.
  double length = 0;      // if the row tells it
};

// The columns of a table that tell when each row holds.
class SeriesTimes {
 public:
  static absl::StatusOr<SeriesTimes> Find(const SeriesTable& table);

  SeriesClock clock() const { return clock_; }
  // Whether the table has only the end of each row.
  bool marks_ends() const { return marks_ends_; }
  // The one that the header names, or that its layout implies.
  const std::optional<absl::TimeZone>& zone() const { return zone_; }
  bool Uses(size_t column) const { return column == start_ || column == hour_ || column == end_; }

  // Whether the row has a time at all, and is not such as a note below the table.
  bool IsIn(SeriesCells row) const;
  absl::StatusOr<RowTime> Read(SeriesCells row);

 private:
  static constexpr size_t kNone = SIZE_MAX;

  void ChooseDates(const SeriesTable& table);
  absl::Status LearnNumbers(const SeriesTable& table);
  absl::StatusOr<RowTime> ReadMoment(std::string_view text);

  SeriesClock clock_ = SeriesClock::kDates;
  size_t start_ = kNone;
  size_t hour_ = kNone;  // the time of day, if `start_` has only the date
  size_t end_ = kNone;
  bool marks_ends_ = false;
  std::optional<absl::TimeZone> zone_;
  TimeReader dates_{false};
  // For times that are numbers.
  double seconds_per_unit_ = 1;
  bool counts_spreadsheet_days_ = false;
  bool decimal_comma_ = false;
};

}  // namespace batchloop
