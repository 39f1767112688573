#include "simcore/local/grid_input.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/series/series_reader.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/text/time_zone.h"
#include "simcore/local/series_repeats.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"
#include "simcore/model/time_span.h"

namespace batchloop {

namespace {

constexpr double kLargestPue = 10;
// In a gap up to this long, the value before it holds on.
constexpr double kLongestFilledGap = kSecondsInADay;

struct GridZones {
  std::optional<absl::TimeZone> of_series;
  std::optional<absl::TimeZone> of_log;
};

// From "ZONE", "log=ZONE" or both, with a comma between them.
absl::StatusOr<GridZones> ParseGridZones(const std::string& text) {
  GridZones zones;
  for (const auto part : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    std::string name(absl::StripAsciiWhitespace(part));
    const bool of_log = name.starts_with("log=");
    if (of_log) name.erase(0, 4);
    std::optional<absl::TimeZone>& zone = of_log ? zones.of_log : zones.of_series;
    if (zone) return BadInput("--grid-zone: expected ZONE, log=ZONE or one of each");
    zone = FindTimeZone(name);
    if (!zone || name.empty())
      return BadInput("--grid-zone: expected a zone such as Europe/Berlin, found {}", Quoted(name));
  }
  return zones;
}

double OffsetAt(double unix_time, absl::TimeZone zone) {
  return zone.At(absl::FromUnixSeconds(static_cast<int64_t>(unix_time))).offset;
}

// The Unix time at which a clock on the wall first shows `local`.
double FromWallClock(double local, absl::TimeZone zone) {
  const auto whole = static_cast<int64_t>(local);
  const absl::Time time = absl::FromCivil(absl::CivilSecond() + whole, zone);
  return local + static_cast<double>(absl::ToUnixSeconds(time) - whole);
}

// Gives each time its place on another clock. Steps that would not rise there are left out, such as
// those of the hour that a clock on the wall shows twice.
template <typename Convert>
TimeSeries OnOtherClock(const TimeSeries& series, Convert convert) {
  TimeSeries moved{.unit = series.unit};
  for (size_t i = 0; i < series.times.size(); ++i) {
    const double time = convert(series.times[i]);
    if (!moved.empty() && time <= moved.times.back()) continue;
    moved.times.push_back(time);
    moved.values.push_back(series.values[i]);
  }
  if (series.end != kNever)
    moved.end = std::max(convert(series.end), std::nextafter(moved.times.back(), kNever));
  return moved;
}

TimeSeries Shifted(const TimeSeries& series, double seconds) {
  return OnOtherClock(series, [seconds](double time) { return time + seconds; });
}

class GridReader {
 public:
  GridReader(const WorkloadDates& dates, TimeSpan submissions, Inputs& inputs)
      : dates_(dates),
        submissions_(submissions),
        inputs_(inputs),
        options_(inputs.scenario.options) {}

  absl::Status Read() {
    ASSIGN_OR_RETURN(zones_, ParseGridZones(options_.grid_zone));
    Grid& grid = inputs_.scenario.grid;
    RETURN_IF_ERROR(Open(inputs_.carbon, SeriesKind::kCarbon, options_.carbon_column, grid.carbon));
    RETURN_IF_ERROR(Open(inputs_.price, SeriesKind::kPrice, options_.price_column, grid.price));
    RETURN_IF_ERROR(Open(inputs_.power_cap, SeriesKind::kPowerCap, "", grid.power_cap));
    RETURN_IF_ERROR(TieClockToDates());
    for (const Source& source : sources_) {
      absl::StatusOr<TimeSeries> series = Place(source);
      RETURN_IF_ERROR(WithContext(source.file.name, series.status()));
      *source.target = *std::move(series);
    }
    return absl::OkStatus();
  }

 private:
  struct Source {
    SeriesFile file;
    bool is_cap = false;
    TimeSeries* target = nullptr;
  };

  absl::Status Open(const std::optional<InputFile>& input, SeriesKind kind,
                    const std::string& column, TimeSeries& target) {
    if (!input) return absl::OkStatus();
    ASSIGN_OR_RETURN(SeriesFile file, ReadSeries(*input, {kind, column, zones_.of_series},
                                                 inputs_.scenario.limits, inputs_.warnings));
    sources_.push_back({std::move(file), kind == SeriesKind::kPowerCap, &target});
    return absl::OkStatus();
  }

  void Warn(std::string text) { inputs_.warnings.push_back(std::move(text)); }

  // Where all series with dates have begun. A power cap counts only if it is the only one.
  std::optional<double> FirstCommonDate() const {
    std::optional<double> first;
    for (const Source& source : sources_) {
      if (source.file.clock == SeriesClock::kDates && !(source.is_cap && first))
        first = std::max(first.value_or(0), source.file.series.times.front());
    }
    return first;
  }

  absl::Status TieClockToDates() {
    const std::string& file = inputs_.scenario.workload.file;
    const std::optional<double> first_date = FirstCommonDate();
    const bool keeps_dates = dates_.calendar && options_.grid_start.empty();
    if (zones_.of_log && (!keeps_dates || !dates_.calendar.value_or(Calendar{}).zone.empty())) {
      return BadInput(
          "--grid-zone log=ZONE is for a log with dates but no zone, and without --grid-start");
    }
    if (!options_.grid_start.empty()) {
      const absl::StatusOr<double> start =
          ParseDate(options_.grid_start,
                    Calendar{.zone = zones_.of_series.value_or(absl::TimeZone()).name()});
      RETURN_IF_ERROR(WithContext("--grid-start", start.status()));
      unix_start_ = *start - dates_.first_submission;
      const auto counts_seconds = [](const Source& source) {
        return source.file.clock == SeriesClock::kSeconds;
      };
      if (std::ranges::all_of(sources_, counts_seconds))
        Warn("--grid-start is not used: no time series has dates");
    } else if (dates_.calendar) {
      unix_start_ = dates_.calendar->unix_start;
      local_zone_ = FindTimeZone(dates_.calendar->zone).value_or(absl::TimeZone());
      WarnOfUnknownZones();
    } else if (first_date) {
      unix_start_ = *first_date;
      Warn(
          fmt::format("{} has no dates, so its time 0 is {}, where the time series begins; "
                      "--grid-start gives another date",
                      file, DescribeDate(0)));
    }
    return absl::OkStatus();
  }

  // A log and a series that both name no zone are taken to be on one clock.
  void WarnOfUnknownZones() {
    const bool log_is_sure = dates_.states_calendar || zones_.of_log;
    bool needs_zone_of_log = false;
    for (const Source& source : sources_) {
      const SeriesFile& file = source.file;
      if (file.assumes_utc && log_is_sure) {
        Warn(file.name + " names no time zone, so its dates count as UTC; --grid-zone gives one");
      }
      needs_zone_of_log |= !log_is_sure && !file.assumes_utc &&
                           (file.clock == SeriesClock::kDates || file.zone.has_value());
    }
    if (!needs_zone_of_log) return;
    Warn(inputs_.scenario.workload.file +
         ": its times meet the time series as UTC; if they are local, as sacct's usually are, give "
         "their zone, as with --grid-zone log=Europe/Berlin");
  }

  double ToClock(double unix_time) const {
    return unix_time - unix_start_ + (zones_.of_log ? OffsetAt(unix_time, *zones_.of_log) : 0);
  }

  std::string DescribeDate(double time) const {
    return DescribeTime(time, Calendar{unix_start_}) + (zones_.of_log ? "" : "Z");
  }

  std::string DescribeOn(const SeriesFile& file, double time) const {
    if (time == kNever) return "no end";
    return file.clock == SeriesClock::kDates ? DescribeDate(time) : fmt::format("{} s", time);
  }

  absl::StatusOr<TimeSeries> Place(const Source& source) {
    const SeriesFile& file = source.file;
    TimeSeries series;
    if (file.clock == SeriesClock::kDates) {
      series = OnOtherClock(file.series, [this](double time) { return ToClock(time); });
    } else if (file.clock == SeriesClock::kSeconds) {
      const double first = dates_.first_submission;
      series = Shifted(file.series, first >= kEarliestUnixTime ? first : 0);
    } else {
      if (std::ranges::any_of(file.series.values, [](double value) { return std::isnan(value); }))
        return BadInput("expected a value for every time of the day");
      return EveryDay(file);
    }
    if (source.is_cap) return AsCap(file, std::move(series));
    series.repeats = options_.grid_repeat && series.end != kNever;
    RETURN_IF_ERROR(CloseGaps(file, series));
    if (series.repeats && file.clock == SeriesClock::kDates)
      return RepeatByCalendar(std::move(series), submissions_);
    if (series.Covers(submissions_.start) && series.Covers(submissions_.end)) return series;
    return BadInput("{}; {}", DescribeSpans(file, series.times.front(), series.end),
                    Remedy(file, series));
  }

  std::string DescribeSpans(const SeriesFile& file, double start, double end) const {
    return fmt::format("it runs from {} to {}, but jobs are submitted from {} to {}",
                       DescribeOn(file, start), DescribeOn(file, end),
                       DescribeOn(file, submissions_.start), DescribeOn(file, submissions_.end));
  }

  // Whole weeks keep the weekdays and the hours. Years that are close to them keep the season too.
  std::string Remedy(const SeriesFile& file, const TimeSeries& series) const {
    const double least = series.times.front() - submissions_.start;
    const double in_season = WeeksNearYears(std::ceil(least / kSecondsInAYear));
    for (const double shift :
         {in_season, std::ceil(least / kSecondsInAWeek) * kSecondsInAWeek, least}) {
      if (file.clock != SeriesClock::kDates || shift < least ||
          submissions_.end + shift > series.end)
        continue;
      return fmt::format(
          "--grid-start {} moves them into it",
          DescribeTime(dates_.first_submission + shift, Calendar{unix_start_}) + "Z");
    }
    return "--from and --to keep fewer, and --grid-repeat repeats the series";
  }

  // Before its first row there is no cap, and its last row holds for ever unless it has an end.
  absl::StatusOr<TimeSeries> AsCap(const SeriesFile& file, TimeSeries series) {
    const double last = series.times.back();
    const size_t steps = series.times.size();
    if (options_.grid_repeat && (series.end != kNever || steps > 1)) {
      if (series.end == kNever) series.end = 2 * last - series.times[steps - 2];
      series.repeats = true;
      return series;
    }
    const std::string spans =
        DescribeSpans(file, series.times.front(), series.end != kNever ? series.end : last);
    const bool has_dates = file.clock == SeriesClock::kDates;
    const double lead = has_dates ? series.times.front() - submissions_.end : 0;
    if (series.end <= dates_.first_submission || lead > kEarliestUnixTime)
      return BadInput("{}; --grid-start moves them", spans);
    if (lead > 0 ||
        (has_dates && steps > 1 && series.end == kNever && last < dates_.first_submission))
      Warn(fmt::format("{}: {}", file.name, spans));
    if (series.end != kNever) {
      series.times.push_back(std::exchange(series.end, kNever));
      series.values.push_back(kNever);
    }
    if (const double before = std::min(0.0, series.times.front() - 1); series.times.front() > 0) {
      series.times.insert(series.times.begin(), before);
      series.values.insert(series.values.begin(), kNever);
    }
    return series;
  }

  // Short gaps are filled. Of a series with long ones, only the part around the run is kept.
  absl::Status CloseGaps(const SeriesFile& file, TimeSeries& series) {
    TimeSeries kept{.end = series.end, .repeats = series.repeats, .unit = series.unit};
    std::vector<TimeSpan> filled;
    for (size_t i = 0; i < series.times.size(); ++i) {
      if (!std::isnan(series.values[i])) {
        kept.times.push_back(series.times[i]);
        kept.values.push_back(series.values[i]);
        continue;
      }
      const TimeSpan gap{series.times[i],
                         i + 1 < series.times.size() ? series.times[i + 1] : series.end};
      if (gap.end - gap.start <= kLongestFilledGap) {
        if (series.repeats || gap.end > submissions_.start) filled.push_back(gap);
      } else if (series.repeats || (gap.end > submissions_.start && gap.start < submissions_.end)) {
        return BadInput("it has no values from {} to {}; expected no gap of more than a day",
                        DescribeOn(file, gap.start), DescribeOn(file, gap.end));
      } else if (gap.end <= submissions_.start && i + 1 < series.times.size()) {
        kept.times.clear();
        kept.values.clear();
      } else {
        kept.end = gap.start;
        break;
      }
    }
    if (kept.empty()) return BadInput("expected a row with a value");
    series = std::move(kept);
    if (filled.empty()) return absl::OkStatus();
    double seconds = 0;
    for (const TimeSpan gap : filled) seconds += gap.end - gap.start;
    Warn(
        fmt::format("{}: it lacks values for {:.3g} h in all, first at {}; there the value before "
                    "holds on",
                    file.name, seconds / 3600, DescribeOn(file, filled.front().start)));
    return absl::OkStatus();
  }

  // The times of day are those of the series' zone, or else the log's own.
  absl::StatusOr<TimeSeries> EveryDay(const SeriesFile& file) const {
    const absl::TimeZone zone = file.zone.value_or(zones_.of_log.value_or(local_zone_));
    const bool has_dates = dates_.calendar || unix_start_ != 0;
    const auto midnight_before = [this](double time) {
      return std::floor((time + unix_start_) / kSecondsInADay) * kSecondsInADay;
    };
    const double first = midnight_before(submissions_.start) - 2 * kSecondsInADay;
    if (!has_dates || zone == zones_.of_log.value_or(absl::TimeZone())) {
      TimeSeries series = Shifted(file.series, first - unix_start_);
      series.repeats = true;
      return series;
    }
    // Summer time moves the hours, so each day is written out, well past the last submission.
    constexpr double kDaysAfter = 1000;
    const double days = (midnight_before(submissions_.end) - first) / kSecondsInADay + kDaysAfter;
    if (days * static_cast<double>(file.series.times.size()) > kMaxSeriesRows)
      return PastLimit("for all days of the run, it is", "{} rows", kMaxSeriesRows);
    TimeSeries all{.unit = file.series.unit};
    for (int day = 0; day < static_cast<int>(days); ++day) {
      const double midnight = first + day * kSecondsInADay;
      for (const double time : file.series.times) all.times.push_back(midnight + time);
      all.values.insert(all.values.end(), file.series.values.begin(), file.series.values.end());
      all.end = midnight + file.series.end;
    }
    return OnOtherClock(all, [&](double local) { return ToClock(FromWallClock(local, zone)); });
  }

  const WorkloadDates& dates_;
  TimeSpan submissions_;
  Inputs& inputs_;
  const ScenarioSpec& options_;
  GridZones zones_;
  std::vector<Source> sources_;
  double unix_start_ = 0;  // the date in the series at which the workload's clock shows 0
  absl::TimeZone local_zone_;
};

TimeSpan SubmissionsIn(const Scenario& scenario, const Window& window) {
  std::span<const Job> jobs = scenario.workload.jobs;
  if (window.first_job < jobs.size()) jobs = jobs.subspan(window.first_job);
  if (window.num_jobs > 0 && window.num_jobs < jobs.size()) jobs = jobs.first(window.num_jobs);
  const double start = scenario.warm_start ? scenario.warm_start->time : 0;
  if (jobs.empty()) return {start, start};
  return {std::max(start, jobs.front().request.submit_time),
          std::max(start, jobs.back().request.submit_time)};
}

absl::Status CheckGridOptions(const ScenarioSpec& options, const Machine& machine) {
  if (!(options.pue >= 1 && options.pue <= kLargestPue))
    return BadInput("--pue: expected a factor from 1 to {}, found {}", kLargestPue, options.pue);
  const bool has_series =
      !options.carbon.empty() || !options.price.empty() || !options.power_cap.empty();
  constexpr const char* kAnySeries = "--carbon, --price or --power-cap";
  for (const auto& [flag, is_idle, needed] :
       {std::tuple("--carbon-column", !options.carbon_column.empty() && options.carbon.empty(),
                   "--carbon"),
        std::tuple("--price-column", !options.price_column.empty() && options.price.empty(),
                   "--price"),
        std::tuple("--grid-start", !options.grid_start.empty() && !has_series, kAnySeries),
        std::tuple("--grid-zone", !options.grid_zone.empty() && !has_series, kAnySeries),
        std::tuple("--grid-repeat", options.grid_repeat && !has_series, kAnySeries)}) {
    if (is_idle) return BadInput("{} needs {}", flag, needed);
  }
  const char* flag = !options.carbon.empty()      ? "--carbon"
                     : !options.price.empty()     ? "--price"
                     : !options.power_cap.empty() ? "--power-cap"
                                                  : "--pue";
  for (const NodeGroup& group : machine.info().groups) {
    if (!group.power.states.empty() || (!has_series && options.pue == 1)) continue;
    return BadInput(
        "{} needs to know what the nodes draw, and {} does not tell it for {}; give such as "
        "--watts idle=100,busy=350",
        flag, machine.name(),
        machine.has_power() ? machine.NameOf(ResourceId{group.nodes.ranges().front().begin})
                            : "any node");
  }
  return absl::OkStatus();
}

}  // namespace

WorkloadDates DatesOf(const Inputs& inputs) {
  const Workload& workload = inputs.scenario.workload;
  WorkloadDates dates{.calendar = CalendarOf(workload)};
  dates.states_calendar =
      dates.calendar && (dates.calendar->unix_start > 0 || !dates.calendar->zone.empty());
  if (!workload.jobs.empty()) dates.first_submission = workload.jobs.front().request.submit_time;
  if (inputs.snapshot && inputs.snapshot->time) {
    dates.first_submission = *inputs.snapshot->time;
    if (!dates.calendar && dates.first_submission >= kEarliestUnixTime) dates.calendar.emplace();
  }
  return dates;
}

absl::Status AddGrid(const Machine& machine, const WorkloadDates& dates, const Window& window,
                     Inputs& inputs) {
  Scenario& scenario = inputs.scenario;
  RETURN_IF_ERROR(CheckGridOptions(scenario.options, machine));
  scenario.grid.pue = scenario.options.pue;
  if (!inputs.carbon && !inputs.price && !inputs.power_cap) return absl::OkStatus();
  return GridReader(dates, SubmissionsIn(scenario, window), inputs).Read();
}

}  // namespace batchloop
