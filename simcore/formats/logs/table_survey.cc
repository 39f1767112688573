#include "simcore/formats/logs/table_survey.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using enum Meaning;

constexpr Meaning kTimes[] = {kSubmit, kEligible, kStart, kEnd};

// Finds out whether "1.024" and "1,024" are about one or about a thousand.
class DecimalMark {
 public:
  void Note(std::string_view text, bool is_whole) {
    const size_t last = text.find_last_of(".,");
    if (last == std::string_view::npos ||
        text.find_first_not_of("0123456789.,") != std::string_view::npos)
      return;
    const char mark = text[last];
    const bool only_mark = text.find_first_of(".,") == last;
    if (!IsGrouped(text, mark)) {
      // A date such as 02.05.2024 has its mark twice, and says nothing.
      if (text.find(mark) == last) Vote(mark);
    } else if (!only_mark || (is_whole && !text.ends_with("000"))) {
      Vote(mark == '.' ? ',' : '.');
    } else if (example_.empty()) {
      example_ = text;
    }
  }

  absl::StatusOr<bool> IsComma(char separator) const {
    if (lead_of_comma_ != 0 || example_.empty()) return lead_of_comma_ > 0;
    // Where the decimal mark is a comma, spreadsheets part cells with semicolons.
    if (separator == ',' || (separator != ';' && example_.find('.') != std::string::npos))
      return false;
    return BadInput(
        "{} can have a decimal mark or a thousands separator; expected numbers without such a "
        "separator, in a table with commas or tabs",
        Quoted(example_));
  }

 private:
  void Vote(char mark) { lead_of_comma_ += mark == ',' ? 1 : -1; }

  int64_t lead_of_comma_ = 0;
  std::string example_;  // of a number that allows both
};

absl::StatusOr<TableHabits> SurveySpelling(const JobTable& table) {
  DateOrder order;
  DecimalMark mark;
  bool any_id_without_dot = false;
  int64_t lead_of_ids_with_digits = 0;
  table.rows().ForEach([&](uint64_t /*line*/, Cells cells) {
    if (cells.empty()) return true;
    for (const Meaning time : kTimes) order.Note(table.Text(time, cells));
    for (const Meaning other : {kSubmit, kStart, kEnd, kWait, kRunTime, kLimit}) {
      // sacct writes whole seconds.
      if (const Column* column = table.Source(other, cells))
        mark.Note(cells[column->place], EqualIgnoringCase(column->name, "ElapsedRaw"));
    }
    for (const Meaning count : {kCpus, kHosts, kGpus}) mark.Note(table.Text(count, cells), true);
    const std::string_view id = table.Text(table[kId].empty() ? kRawId : kId, cells);
    const bool has_digit = std::ranges::any_of(id, absl::ascii_isdigit);
    any_id_without_dot |= has_digit && id.find('.') == std::string_view::npos;
    lead_of_ids_with_digits += has_digit ? 1 : -1;
    return true;
  });
  ASSIGN_OR_RETURN(const bool day_first, order.IsDayFirst());
  ASSIGN_OR_RETURN(const bool decimal_comma, mark.IsComma(table.rows().header().separator));
  return TableHabits{{day_first, decimal_comma}, any_id_without_dot, lead_of_ids_with_digits >= 0};
}

// The times of a row, with bare numbers as they stand unless their columns have a unit.
struct Sample {
  std::optional<double> submit, start, end, wait, run_time, limit, partition;
  bool bare_submit = false;
  bool bare_limit = false;
};

Meaning ArrivalOf(const JobTable& table) {
  return *std::ranges::find_if(kTimes, [&table](Meaning time) { return !table[time].empty(); });
}

// Enough rows to tell a unit by.
std::vector<Sample> TakeSamples(const JobTable& table, CellReader& reader) {
  constexpr size_t kMostSamples = 5000;
  std::vector<Sample> samples;
  table.rows().ForEach([&](uint64_t /*line*/, Cells cells) {
    if (cells.empty()) return true;
    const auto read = [&](Meaning meaning) -> std::optional<double> {
      const Column* column = table.Source(meaning, cells);
      if (column == nullptr) return std::nullopt;
      return meaning <= kEnd ? reader.Time(cells[column->place], *column)
                             : reader.Duration(cells[column->place], *column);
    };
    const Meaning arrival = ArrivalOf(table);
    samples.push_back({read(arrival), read(kStart), read(kEnd), read(kWait), read(kRunTime),
                       read(kLimit), reader.Number(table.Text(kPartition, cells)),
                       reader.Number(table.Text(arrival, cells)).has_value(),
                       reader.Number(table.Text(kLimit, cells)).has_value()});
    return samples.size() < kMostSamples;
  });
  return samples;
}

// The median of a span between two times over the column that should tell the same.
std::optional<double> MedianRatio(std::span<const Sample> samples,
                                  std::optional<double> Sample::*from,
                                  std::optional<double> Sample::*to,
                                  std::optional<double> Sample::*length) {
  std::vector<double> ratios;
  for (const Sample& row : samples) {
    if (row.*from > 0 && row.*to > row.*from && row.*length > 0)
      ratios.push_back((*(row.*to) - *(row.*from)) / *(row.*length));
  }
  if (ratios.empty()) return std::nullopt;
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
}

bool IsAbout(std::optional<double> ratio, double expected) {
  return ratio && std::abs(*ratio / expected - 1) < 0.2;
}

bool LacksUnit(const JobTable& table, Meaning meaning) {
  return !table[meaning].empty() && !table[meaning].front().unit;
}

// For those that have none of their own.
void SetUnitOfTimes(double unit, JobTable& table) {
  for (const Meaning time : kTimes) {
    for (Column& column : table[time]) column.unit = column.unit.value_or(unit);
  }
}

// A spreadsheet that forgets a cell's format saves a date as its number of days since 1900.
absl::Status FindSpreadsheetDays(std::span<const Sample> samples, JobTable& table) {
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
  const std::optional<double> ratio =
      MedianRatio(samples, &Sample::start, &Sample::end, &Sample::run_time);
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

void FindRunTimeUnit(std::span<const Sample> samples, JobTable& table, const std::string& file,
                     Findings& findings) {
  const std::optional<double> ratio =
      MedianRatio(samples, &Sample::start, &Sample::end, &Sample::run_time);
  if (!ratio || (*ratio > 0.5 && *ratio < 2)) return;
  Column& column = table[kRunTime].front();
  for (const double unit : {1e-3, 60.0, 3600.0, kSecondsInADay}) {
    if (column.unit || !IsAbout(ratio, unit)) continue;
    column.unit = unit;
    return;
  }
  findings.Warn(fmt::format(
      "{}: from start to end, most jobs take {:.3g} times as long as {} says, which counts", file,
      *ratio, Quoted(column.name)));
}

// Few jobs run far past their limit, so its unit is the smallest under which that holds.
void FindLimitUnit(std::span<const Sample> samples, JobTable& table, const std::string& file,
                   Findings& findings) {
  if (!LacksUnit(table, kLimit)) return;
  const auto fits = [&samples](double unit) {
    constexpr double kGraceSeconds = 300;
    int64_t limited = 0;
    int64_t far_past = 0;
    for (const Sample& row : samples) {
      const double span = row.start && row.end ? *row.end - *row.start : 0;
      if (!row.bare_limit || !(row.limit > 0)) continue;
      ++limited;
      far_past += row.run_time.value_or(span) > 2 * *row.limit * unit + kGraceSeconds ? 1 : 0;
    }
    return 10 * far_past <= limited;
  };
  if (fits(1)) return;
  Column& column = table[kLimit].front();
  for (const auto& [unit, name] : {std::pair{60.0, "minutes"}, {3600.0, "hours"}}) {
    if (!fits(unit)) continue;
    column.unit = unit;
    return findings.Warn(fmt::format(
        "{}: {} is read as {}, since jobs would run far past it in a smaller unit; to say "
        "otherwise, give such as --columns walltime=NAME:seconds",
        file, Quoted(column.name), name));
  }
}

// Some data sets call the time in the queue "queue".
void FindWaitsAsPartition(std::span<const Sample> samples, JobTable& table) {
  const auto is_wait = [](const Sample& row) {
    return row.partition && row.submit && row.start && *row.partition == *row.start - *row.submit;
  };
  const auto waits = static_cast<size_t>(std::ranges::count_if(samples, is_wait));
  std::vector<Column>& partitions = table[kPartition];
  if (2 * waits <= samples.size() || BareName(partitions.front().name) != "queue") return;
  table[kWait].push_back(std::move(partitions.front()));
  partitions.erase(partitions.begin());
}

}  // namespace

absl::StatusOr<TableHabits> Survey(JobTable& table, const std::string& file, Findings& findings) {
  ASSIGN_OR_RETURN(TableHabits habits, SurveySpelling(table));
  // Each finding changes what the next one sees.
  const auto samples = [&] { return TakeSamples(table, habits.cells); };
  if (const std::optional<double> unit = table[ArrivalOf(table)].front().unit) {
    SetUnitOfTimes(*unit, table);
  } else {
    RETURN_IF_ERROR(FindSpreadsheetDays(samples(), table));
  }
  FindRunTimeUnit(samples(), table, file, findings);
  FindLimitUnit(samples(), table, file, findings);
  FindWaitsAsPartition(samples(), table);
  return habits;
}

}  // namespace batchloop
