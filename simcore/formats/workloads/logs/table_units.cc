#include "simcore/formats/workloads/logs/table_units.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/job_states.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using enum Meaning;

// A row, as the units found so far give it.
struct Sample {
  std::optional<double> submit, start, end, run_time, limit, partition;
  bool bare_submit = false;
  bool timed_out = false;
  bool names_hosts = false;
  std::string_view run_time_cell;
  std::string_view limit_cell;

  std::optional<double> Span() const {
    return start > 0 && end > start ? std::optional(*end - *start) : std::nullopt;
  }
  double Ran() const { return run_time.value_or(Span().value_or(0)); }
};

using Samples = std::span<const Sample>;

Meaning ArrivalOf(const LogTable& table) {
  return *std::ranges::find_if(kPointsInTime,
                               [&table](Meaning time) { return !table[time].empty(); });
}

// Enough rows to tell a unit by.
std::vector<Sample> TakeSamples(const LogTable& table, CellReader& reader) {
  constexpr size_t kMaxSamples = 5000;
  std::vector<Sample> samples;
  table.rows().ForEach([&](uint64_t /*line*/, Cells cells) {
    if (cells.empty()) return true;
    const auto time = [&](Meaning meaning) -> std::optional<double> {
      const Column* column = table.Source(meaning, cells);
      return column != nullptr ? reader.Time(cells[column->place], *column) : std::nullopt;
    };
    const auto length = [&](Meaning meaning) -> std::optional<double> {
      const Column* column = table.Source(meaning, cells);
      if (column == nullptr) return std::nullopt;
      return reader.Duration(
          cells[column->place],
          {.unit = column->unit, .first_of_two = column->first_of_two.value_or(60)});
    };
    const std::string_view hosts = table.Text(kHosts, cells);
    const LoggedState state = ReadState(table.Text(kState, cells)).value_or(LoggedState{});
    samples.push_back(
        {.submit = time(ArrivalOf(table)),
         .start = time(kStart),
         .end = time(kEnd),
         .run_time = length(kRunTime),
         .limit = length(kLimit),
         .partition = reader.Number(table.Text(kPartition, cells)),
         .bare_submit = reader.Number(table.Text(ArrivalOf(table), cells)).has_value(),
         .timed_out = state.ending == Ending::kTimeout,
         .names_hosts = !hosts.empty() && !reader.Count(hosts),
         .run_time_cell = table.Text(kRunTime, cells),
         .limit_cell = table.Text(kLimit, cells)});
    return samples.size() < kMaxSamples;
  });
  return samples;
}

// Over the rows for which `ratio` gives one.
template <typename Ratio>
std::optional<double> Median(Samples samples, Ratio ratio) {
  std::vector<double> ratios;
  for (const Sample& row : samples) {
    if (const std::optional<double> value = ratio(row)) ratios.push_back(*value);
  }
  if (ratios.empty()) return std::nullopt;
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
}

std::optional<double> SpanOverRunTime(Samples samples) {
  return Median(samples, [](const Sample& row) {
    return row.Span() && row.run_time > 0 ? std::optional(*row.Span() / *row.run_time)
                                          : std::nullopt;
  });
}

bool IsAbout(std::optional<double> ratio, double expected) {
  return ratio && std::abs(*ratio / expected - 1) < 0.2;
}

// The one of the usual units that is about so many seconds.
std::optional<double> UnitNear(std::optional<double> seconds) {
  for (const double unit : {1e-3, 1.0, 60.0, 3600.0, kSecondsInADay}) {
    if (IsAbout(seconds, unit)) return unit;
  }
  return std::nullopt;
}

template <typename Predicate>
bool HoldsForMost(Samples samples, Predicate holds) {
  return 2 * std::ranges::count_if(samples, holds) > std::ssize(samples);
}

// For those that have none of their own.
void SetUnitOfTimes(double unit, LogTable& table) {
  for (const Meaning time : kPointsInTime) {
    for (Column& column : table[time]) column.unit = column.unit.value_or(unit);
  }
}

// A spreadsheet that forgets a cell's format saves a date as its number of days since 1900.
absl::Status FindSpreadsheetDays(std::span<const Sample> samples, LogTable& table) {
  bool any_fraction = false;
  bool any_span = false;
  double longest_span = 0;
  for (const Sample& row : samples) {
    if (!row.submit) continue;
    if (!row.bare_submit || *row.submit < kFirstSpreadsheetDay || *row.submit > kLastSpreadsheetDay)
      return absl::OkStatus();
    any_fraction |= *row.submit != std::floor(*row.submit);
    if (!(row.start > 0 && row.end)) continue;
    any_span = true;
    any_fraction |= *row.end != std::floor(*row.end);
    longest_span = std::max(longest_span, *row.end - *row.start);
  }
  const std::optional<double> ratio = SpanOverRunTime(samples);
  constexpr double kLongestJobInDays = 60;
  if (!IsAbout(ratio, 1 / kSecondsInADay)) {
    if (!any_fraction || longest_span > kLongestJobInDays) return absl::OkStatus();
    if (!any_span || IsAbout(ratio, 1)) {
      const std::string& name = table[ArrivalOf(table)].front().name;
      return BadInput(
          "the times in {} can be seconds or a spreadsheet's days; expected them as dates, or say "
          "which with --columns submit_time=NAME:seconds or :days",
          Quoted(name));
    }
  }
  SetUnitOfTimes(kSecondsInADay, table);
  return absl::OkStatus();
}

class LengthUnits {
 public:
  LengthUnits(const CellReader& reader, LogTable& table, const std::string& file,
              Findings& findings)
      : reader_(reader), table_(table), file_(file), findings_(findings) {
    for (const Meaning length : {kWait, kRunTime, kLimit}) {
      for (Column& column : table[length]) {
        if (column.unit >= 60) {
          column.first_of_two = column.unit;
        } else if (IsSacctColumn(absl::AsciiStrToLower(column.name))) {
          column.first_of_two = 60;
        }
      }
    }
  }

  // By the span from start to end.
  void SettleRunTime(Samples samples) {
    if (table_[kRunTime].empty()) return;
    Column& column = table_[kRunTime].front();
    const auto is_bare = [this](const Sample& row) { return IsBare(row.run_time_cell); };
    const std::optional<double> ratio = SpanOverRunTime(samples);
    const std::optional<double> unit = UnitNear(ratio);
    if (!column.unit && std::ranges::any_of(samples, is_bare)) bare_run_unit_ = unit.value_or(1);
    if (bare_run_unit_ && unit) {
      column.unit = unit;
    } else if ((unit == 1 || unit == 60) && HoldsForMost(samples, [](const Sample& row) {
                 return HasTwoParts(row.run_time_cell);
               })) {
      column.first_of_two = *unit * column.first_of_two.value_or(60);
    } else if (ratio && (*ratio < 0.5 || *ratio > 2)) {
      findings_.Warn(fmt::format(
          "{}: from start to end, most jobs take {:.3g} times as long as {} says, which counts",
          file_, *ratio, Quoted(column.name)));
    } else if (bare_run_unit_ && HoldsForMost(samples, [](const Sample& row) {
                 return row.run_time > 30 * kSecondsInADay;
               })) {
      findings_.Warn(
          fmt::format("{}: as seconds, {} has most jobs run for over a month; if it counts "
                      "milliseconds, give --columns run_time=NAME:ms",
                      file_, Quoted(column.name)));
    }
  }

  // A job that has timed out tells the unit. Otherwise it is the smallest under which few jobs run
  // far past their limit.
  void SettleLimit(Samples samples) {
    if (table_[kLimit].empty() || table_[kLimit].front().unit) return;
    Column& column = table_[kLimit].front();
    const auto with_bare_limit =
        Those(samples, [this](std::string_view cell) { return IsBare(cell); });
    // Slurm counts minutes, but a table whose run times have become numbers has had its limits
    // turned too.
    const double usual =
        bare_run_unit_.value_or(EqualIgnoringCase(column.name, "Timelimit") ? 60 : 1);
    const std::optional<double> by_timeouts =
        UnitNear(Median(with_bare_limit, [](const Sample& row) {
          return row.timed_out ? std::optional(row.Ran() / *row.limit) : std::nullopt;
        }));
    const double smallest =
        bare_run_unit_ == 1e-3 || bare_run_unit_ == kSecondsInADay || !bare_run_unit_ ? usual : 1;
    double unit = by_timeouts.value_or(smallest);
    for (const double candidate : {smallest, 1.0, 60.0, 3600.0, kSecondsInADay}) {
      if (by_timeouts || candidate < smallest || !FewRunFarPast(with_bare_limit, candidate))
        continue;
      unit = candidate;
      break;
    }
    if (!with_bare_limit.empty()) column.unit = unit;
    if (unit != usual && !by_timeouts && !with_bare_limit.empty())
      WarnOfGuess(column, fmt::format("a bare 1 is {} s", unit));

    const auto with_two_parts = Those(samples, HasTwoParts);
    if (!FewRunFarPast(with_two_parts, 1) && FewRunFarPast(with_two_parts, 60)) {
      column.first_of_two = 3600;
      WarnOfGuess(column, "02:00 is two hours");
    }
  }

 private:
  bool IsBare(std::string_view cell) const { return reader_.Number(cell).has_value(); }

  // That have a limit, in a cell that `suits`.
  template <typename Predicate>
  static std::vector<Sample> Those(Samples samples, Predicate suits) {
    std::vector<Sample> those;
    std::ranges::copy_if(samples, std::back_inserter(those), [&suits](const Sample& row) {
      return row.limit > 0 && row.limit != kNever && suits(row.limit_cell);
    });
    return those;
  }

  static bool FewRunFarPast(Samples samples, double factor) {
    constexpr double kGraceSeconds = 300;
    const auto runs_far_past = [factor](const Sample& row) {
      return row.Ran() > 2 * *row.limit * factor + kGraceSeconds;
    };
    return 10 * std::ranges::count_if(samples, runs_far_past) <= std::ssize(samples);
  }

  void WarnOfGuess(const Column& column, const std::string& reading) {
    findings_.Warn(
        fmt::format("{}: by the run times, {} is read so that {}; to say otherwise, give such as "
                    "--columns walltime=NAME:minutes",
                    file_, Quoted(column.name), reading));
  }

  const CellReader& reader_;
  LogTable& table_;
  const std::string& file_;
  Findings& findings_;
  std::optional<double>
      bare_run_unit_;  // if run times are bare numbers, and their name has no unit
};

// Data sets differ in what they call "queue", "nodes" and "wall_time".
void CorrectMeanings(Samples samples, LogTable& table) {
  const auto is_named = [&table](Meaning meaning, std::string_view name) {
    return !table[meaning].empty() && BareName(table[meaning].front().name) == name;
  };
  const auto has_wait_for_partition = [](const Sample& row) {
    return row.submit && row.start && row.partition == *row.start - *row.submit;
  };
  const auto has_run_time_for_limit = [](const Sample& row) {
    return !row.timed_out && row.limit && row.limit == row.Span();
  };
  if (is_named(kPartition, "queue") && HoldsForMost(samples, has_wait_for_partition))
    table.Reinterpret(kPartition, kWait);
  if (is_named(kHosts, "nodes") && HoldsForMost(samples, &Sample::names_hosts))
    table.Reinterpret(kHosts, kNodeList);
  if (is_named(kLimit, "walltime") && table[kRunTime].empty() &&
      HoldsForMost(samples, has_run_time_for_limit))
    table.Reinterpret(kLimit, kRunTime);
}

}  // namespace

absl::Status SettleUnits(CellReader& reader, LogTable& table, const std::string& file,
                         Findings& findings) {
  // Each finding changes what the next one sees.
  const auto samples = [&] { return TakeSamples(table, reader); };
  LengthUnits lengths(reader, table, file, findings);
  if (const std::optional<double> unit = table[ArrivalOf(table)].front().unit) {
    SetUnitOfTimes(*unit, table);
  } else {
    RETURN_IF_ERROR(FindSpreadsheetDays(samples(), table));
  }
  CorrectMeanings(samples(), table);
  lengths.SettleRunTime(samples());
  lengths.SettleLimit(samples());
  return absl::OkStatus();
}

}  // namespace batchloop
