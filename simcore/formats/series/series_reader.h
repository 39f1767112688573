#pragma once

#include <absl/time/time.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/series/series_times.h"
#include "simcore/formats/series/series_units.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/model/time_series.h"

namespace batchloop {

inline constexpr size_t kMaxSeriesRows = 500'000;

struct SeriesRequest {
  SeriesKind kind = SeriesKind::kCarbon;
  std::string column;                  // "NAME[:UNIT]", or empty
  std::optional<absl::TimeZone> zone;  // of dates that name none, unless the header does
};

// A time series on the clock of its file.
struct SeriesFile {
  std::string name;
  SeriesClock clock = SeriesClock::kDates;
  // Its values are NaN where the file has a gap, but never first or last. A power cap has no gaps:
  // it is kNever there. Times of day cover one whole day.
  TimeSeries series;
  std::optional<absl::TimeZone> zone;  // that the header or the request names
  bool assumes_utc = false;            // Nothing has named the zone of its dates.
};

// Reads a table or JSON, as docs/energy.md describes them.
absl::StatusOr<SeriesFile> ReadSeries(const InputFile& file, const SeriesRequest& request,
                                      const Limits& limits, std::vector<std::string>& warnings);

}  // namespace batchloop
