#include "simcore/formats/series/series_reader.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/series/series_table.h"
#include "simcore/formats/series/series_values.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr double kHour = 3600;

struct SeriesRow : RowTime {
  double value = 0;
  size_t place = 0;  // among the rows that count
};

class SeriesReader {
 public:
  SeriesReader(const SeriesTable& table, SeriesTimes times, SeriesValues values,
               const SeriesRequest& request, std::vector<std::string>& warnings)
      : table_(table),
        times_(std::move(times)),
        values_(std::move(values)),
        request_(request),
        warnings_(warnings) {}

  absl::StatusOr<SeriesFile> Read() {
    RETURN_IF_ERROR(ReadRows());
    SeriesFile file{.name = table_.file,
                    .clock = times_.clock(),
                    .zone = times_.zone() ? times_.zone() : request_.zone};
    file.assumes_utc = !file.zone && std::ranges::any_of(rows_, &SeriesRow::is_local);
    if (file.zone) ConvertLocalTimes(*file.zone);
    RETURN_IF_ERROR(SortRows(file.assumes_utc));
    if (times_.marks_ends()) RETURN_IF_ERROR(MoveTimesToStarts());
    if (file.clock == SeriesClock::kTimesOfDay) WrapAroundMidnight();
    file.series = Steps();
    if (file.series.empty()) return BadInput("{}: expected a row with a value", table_.file);
    RETURN_IF_ERROR(CheckUsualUnit(file.series));
    return file;
  }

 private:
  bool is_cap() const { return request_.kind == SeriesKind::kPowerCap; }

  absl::Status ReadRows() {
    std::string without_time;
    RETURN_IF_ERROR(table_.ForEachRow([&](SeriesCells cells) -> absl::Status {
      if (!times_.IsIn(cells)) {
        if (without_time.empty()) without_time = Quoted(cells.front());
        return absl::OkStatus();
      }
      if (!values_.Wants(cells)) return absl::OkStatus();
      if (rows_.size() == kMaxSeriesRows)
        return PastLimit("the series is", "{} rows", kMaxSeriesRows);
      ASSIGN_OR_RETURN(const RowTime time, times_.Read(cells));
      ASSIGN_OR_RETURN(const double value, values_.Read(cells));
      rows_.push_back({time, value, rows_.size()});
      return absl::OkStatus();
    }));
    if (!without_time.empty()) {
      warnings_.push_back(
          fmt::format("{}: rows without a time are left out, such as the one that begins with {}",
                      table_.file, without_time));
    }
    return absl::OkStatus();
  }

  // An hour that comes twice is summer time at first.
  void ConvertLocalTimes(absl::TimeZone zone) {
    if (!rows_.empty() && rows_.front().time > rows_.back().time) std::ranges::reverse(rows_);
    absl::flat_hash_set<double> repeated;
    std::vector<SeriesRow> kept;
    bool has_warned = false;
    for (SeriesRow row : rows_) {
      const auto whole = static_cast<int64_t>(row.time);
      const absl::TimeZone::TimeInfo info = zone.At(absl::CivilSecond() + whole);
      // A row that is named after its end can bear the very time at which the clocks jump.
      if (row.is_local && info.kind == absl::TimeZone::TimeInfo::SKIPPED &&
          !(times_.marks_ends() && info.pre == info.trans)) {
        if (!std::isnan(row.value) && !std::exchange(has_warned, true)) {
          warnings_.push_back(fmt::format("{}: the row of {} is left out: {} skips that hour",
                                          table_.file, DescribeTime(row.time, Calendar{}),
                                          zone.name()));
        }
        continue;
      }
      if (row.is_local) {
        const bool is_second =
            info.kind == absl::TimeZone::TimeInfo::REPEATED && !repeated.insert(row.time).second;
        row.time +=
            static_cast<double>(absl::ToUnixSeconds(is_second ? info.post : info.pre) - whole);
      }
      kept.push_back(row);
    }
    rows_ = std::move(kept);
  }

  absl::Status SortRows(bool assumes_utc) {
    std::ranges::stable_sort(rows_, {}, &SeriesRow::time);
    std::vector<SeriesRow> kept;
    for (const SeriesRow& row : rows_) {
      if (kept.empty() || kept.back().time != row.time) {
        kept.push_back(row);
      } else if (std::isnan(kept.back().value)) {
        kept.back() = row;
      } else if (!std::isnan(row.value) && row.value != kept.back().value) {
        return TwoValues(kept.back(), row, assumes_utc);
      }
    }
    rows_ = std::move(kept);
    return absl::OkStatus();
  }

  // It names a cell that tells the two rows apart, if there is one.
  absl::Status TwoValues(const SeriesRow& one, const SeriesRow& other, bool assumes_utc) const {
    std::vector<std::string_view> earlier;
    size_t place = 0;
    return table_.ForEachRow([&](SeriesCells cells) -> absl::Status {
      if (!times_.IsIn(cells) || !values_.Wants(cells)) return absl::OkStatus();
      if (place == std::min(one.place, other.place)) earlier.assign(cells.begin(), cells.end());
      if (place++ != std::max(one.place, other.place)) return absl::OkStatus();
      for (size_t i = 0; i < cells.size() && !is_cap(); ++i) {
        if (cells[i] == earlier[i] || times_.Uses(i) || IsSpanOfTime(cells[i]) ||
            cells[i].starts_with('-') || IsDateOrTimeOfDay(cells[i]))
          continue;
        return BadInput("a second value for one time; choose {} or {} with {}-column",
                        Quoted(earlier[i]), Quoted(cells[i]), FlagOfSeries(request_.kind));
      }
      return BadInput(
          "a second value for one time; expected one row for each date and time of day{}",
          assumes_utc ? ", or --grid-zone if the dates are local" : "");
    });
  }

  double StepAfter(size_t index) const { return rows_[index + 1].time - rows_[index].time; }

  double MedianStep() const {
    std::vector<double> steps;
    for (size_t i = 0; i + 1 < rows_.size(); ++i) steps.push_back(StepAfter(i));
    if (steps.empty()) return kNever;
    const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
    std::ranges::nth_element(steps, middle);
    return *middle;
  }

  absl::Status MoveTimesToStarts() {
    if (rows_.size() < 2)
      return BadInput("{}: expected two rows or more, since they have only ends", table_.file);
    const double usual = MedianStep();
    for (size_t i = rows_.size(); i-- > 0;) {
      const double step = i > 0 ? StepAfter(i - 1) : usual;
      rows_[i].length = step > kHour ? std::min(step, std::max(usual, kHour)) : step;
      rows_[i].time -= rows_[i].length;
    }
    return absl::OkStatus();
  }

  // The last row goes on into the next day.
  void WrapAroundMidnight() {
    if (!rows_.empty() && rows_.back().time >= rows_.front().time + kSecondsInADay)
      rows_.pop_back();
    if (rows_.empty()) return;
    const double rest_of_day = rows_.front().time + kSecondsInADay - rows_.back().time;
    double& length = rows_.back().length;
    length = length > 0 ? std::min(length, rest_of_day) : rest_of_day;
  }

  // For how long a row holds; kNever if that is until the next. Only a series with hourly or finer
  // steps can be seen to lack rows. In any other, such as a tariff, each row marks a change.
  double LengthOf(size_t index, double usual) const {
    if (rows_[index].length > 0) return rows_[index].length;
    if (is_cap()) return kNever;
    const double before = index > 0 ? StepAfter(index - 1) : usual;
    constexpr size_t kFewestRegularRows = 12;
    const bool is_regular = usual <= kHour && rows_.size() >= kFewestRegularRows;
    if (index + 1 == rows_.size())
      return is_regular && before > kHour ? usual : std::max(before, is_regular ? 0 : usual);
    const double after = index + 2 < rows_.size() ? StepAfter(index + 1) : usual;
    // The steps may change, as from hours to quarters.
    const double step = StepAfter(index);
    const bool is_gap = step > 1.5 * kHour || step > 1.5 * std::max({usual, before, after});
    return is_regular && is_gap ? (before <= kHour ? before : usual) : kNever;
  }

  TimeSeries Steps() const {
    TimeSeries series{.unit = values_.unit().currency};
    if (request_.kind != SeriesKind::kPrice) series.unit = is_cap() ? "W" : "g/kWh";
    const auto add = [&series](double time, double value) {
      if (std::isnan(value) && (series.empty() || std::isnan(series.values.back()))) return;
      series.times.push_back(time);
      series.values.push_back(value);
    };
    const double usual = MedianStep();
    for (size_t i = 0; i < rows_.size(); ++i) {
      const SeriesRow& row = rows_[i];
      add(row.time, row.value);
      series.end = std::max(row.time + LengthOf(i, usual), std::nextafter(row.time, kNever));
      // Some tables let a row end a minute before the next begins.
      constexpr double kSlack = 60;
      const double next = i + 1 < rows_.size() ? rows_[i + 1].time : DayEndOr(series.end);
      if (series.end + kSlack < next) add(series.end, is_cap() ? kNever : NAN);
      series.end = next;
    }
    if (series.empty() || times_.clock() == SeriesClock::kTimesOfDay) return series;
    if (std::isnan(series.values.back())) {
      series.end = series.times.back();
      series.times.pop_back();
      series.values.pop_back();
    }
    return series;
  }

  double DayEndOr(double end) const {
    return times_.clock() == SeriesClock::kTimesOfDay ? rows_.front().time + kSecondsInADay : end;
  }

  // No grid stays below a few grams for each kWh, and none gets above a few kilograms.
  absl::Status CheckUsualUnit(const TimeSeries& series) const {
    if (values_.states_unit() || is_cap()) return absl::OkStatus();
    double most = 0;
    for (const double value : series.values) most = std::fmax(most, value);
    if (most == 0 || most >= 2) return absl::OkStatus();
    return BadInput(
        "{}: column {} names no unit, and is too low for g/kWh; say which it has, as with "
        "--carbon-column :kg/kWh",
        table_.file, table_.Describe(values_.column()));
  }

  const SeriesTable& table_;
  SeriesTimes times_;
  SeriesValues values_;
  const SeriesRequest& request_;
  std::vector<std::string>& warnings_;
  std::vector<SeriesRow> rows_;
};

absl::StatusOr<SeriesFile> ReadSeriesTable(const InputFile& file, const SeriesRequest& request,
                                           std::vector<std::string>& warnings) {
  ASSIGN_OR_RETURN(const SeriesTable table, FindSeriesTable(file));
  ASSIGN_OR_RETURN(SeriesTimes times, SeriesTimes::Find(table));
  ASSIGN_OR_RETURN(SeriesValues values,
                   SeriesValues::Find(table, times, request.kind, request.column, warnings));
  return SeriesReader(table, std::move(times), std::move(values), request, warnings).Read();
}

}  // namespace

absl::StatusOr<SeriesFile> ReadSeries(const InputFile& file, const SeriesRequest& request,
                                      const Limits& limits, std::vector<std::string>& warnings) {
  const size_t first = file.content.find_first_not_of(" \t\r\n");
  if (first == std::string::npos || (file.content[first] != '{' && file.content[first] != '['))
    return ReadSeriesTable(file, request, warnings);
  ASSIGN_OR_RETURN(const InputFile table, SeriesJsonAsTable(file, limits));
  return ReadSeriesTable(table, request, warnings);
}

}  // namespace batchloop
