#include "simcore/formats/series/series_times.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "simcore/base/limits.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/cell_numbers.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/text/time_zone.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr double kSecondsInAnHour = 3600;
constexpr std::string_view kWordsForAnEnd =
    "end ending ende to bis until intervalendtime settlementdate";

// From "08:00" or "08:00:00", up to "24:00", or from "8:00 PM".
std::optional<double> ReadTimeOfDay(std::string_view text) {
  if (text == "24:00" || text == "24:00:00") return kSecondsInADay;
  constexpr size_t kLongest = 11;
  if (text.size() > kLongest || text.substr(0, 3).find(':') == std::string_view::npos)
    return std::nullopt;
  thread_local TimeReader reader(false);
  const std::optional<double> seconds = reader.Read("1970-01-01 " + std::string(text));
  return seconds && reader.lacked_zone() ? seconds : std::nullopt;
}

// The two ends of "START - END". The second is empty for a single time.
std::pair<std::string_view, std::string_view> EndsOfInterval(std::string_view cell) {
  for (const std::string_view dash : {" - ", " \u2013 "}) {
    if (const size_t place = cell.find(dash); place != std::string_view::npos)
      return {cell.substr(0, place), cell.substr(place + dash.size())};
  }
  if (const size_t place = cell.find('-');
      place != std::string_view::npos && ReadTimeOfDay(cell.substr(0, place)))
    return {cell.substr(0, place), cell.substr(place + 1)};
  return {cell, {}};
}

// Takes a label such as " (CEST)" off a date, and returns its hours east of UTC.
std::optional<int> TakeZoneLabel(std::string_view& date) {
  constexpr std::pair<std::string_view, int> kLabels[] = {
      {"UTC", 0},  {"GMT", 0}, {"BST", 1},  {"WET", 0},  {"WEST", 1}, {"CET", 1},
      {"CEST", 2}, {"EET", 2}, {"EEST", 3}, {"PST", -8}, {"PDT", -7}};
  const size_t blank = date.rfind(' ');
  if (blank == std::string_view::npos) return std::nullopt;
  std::string_view label = date.substr(blank + 1);
  if (label.starts_with('(') && label.ends_with(')')) label = label.substr(1, label.size() - 2);
  for (const auto& [name, hours] : kLabels) {
    if (!EqualIgnoringCase(label, name)) continue;
    date = date.substr(0, blank);
    return hours;
  }
  return std::nullopt;
}

bool IsDateCell(std::string_view cell) {
  std::string_view start = EndsOfInterval(cell).first;
  TakeZoneLabel(start);
  return !ReadNumber(start) && IsTime(start);
}

bool DateCellHasZone(std::string_view cell) {
  std::string_view start = EndsOfInterval(cell).first;
  TimeReader reader(false);
  return TakeZoneLabel(start) || (reader.Read(start) && !reader.lacked_zone());
}

std::optional<absl::TimeZone> ZoneInName(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  for (const char* const base : {"utc+", "utc-", "gmt+", "gmt-"}) {
    const size_t place = lower.find(base);
    if (place == std::string::npos) continue;
    std::string_view rest = std::string_view(lower).substr(place + 4);
    const std::string offset(TakeUntil(rest, ")] "));
    const std::optional<double> seconds =
        ReadTimeOfDay(offset.find(':') == std::string::npos ? offset + ":00" : offset);
    if (!seconds) return std::nullopt;
    return absl::FixedTimeZone(static_cast<int>(base[3] == '-' ? -*seconds : *seconds));
  }
  // In a header, each of these stands for local time all year. ENTSO-E's "CET" has summer time too.
  constexpr std::pair<const char*, const char*> kZones[] = {{"utc gmt", ""},
                                                            {"cet cest mez mesz", "Europe/Berlin"},
                                                            {"eet eest", "Europe/Athens"},
                                                            {"wet", "Europe/Lisbon"},
                                                            {"ept", "America/New_York"},
                                                            {"ppt", "America/Los_Angeles"}};
  for (const auto& [words, zone] : kZones) {
    if (NameHasWord(name, words)) return FindTimeZone(zone);
  }
  const size_t open = name.find_last_of("([");
  std::string_view rest = std::string_view(name).substr(open == std::string::npos ? 0 : open + 1);
  const std::string inside(TakeUntil(rest, ")]"));
  return inside.find('/') != std::string::npos ? FindTimeZone(inside) : std::nullopt;
}

// SMARD names no zone, and has German time.
bool IsFromSmard(const SeriesTable& table) {
  return std::ranges::any_of(table.names, [](const std::string& name) {
    return name.find("/MWh]") != std::string::npos &&
           NameHasWord(name, "deutschland germany resolutions berechnete originalaufl");
  });
}

}  // namespace

bool IsDateOrTimeOfDay(std::string_view cell) {
  return IsDateCell(cell) || ReadTimeOfDay(EndsOfInterval(cell).first);
}

bool IsSpanOfTime(std::string_view cell) {
  return ReadCellNumber(cell, false) || ReadCellNumber(cell, true) || ParseDuration(cell).ok();
}

absl::StatusOr<SeriesTimes> SeriesTimes::Find(const SeriesTable& table) {
  SeriesTimes times;
  times.ChooseDates(table);
  const size_t columns = table.names.size();
  if (times.start_ == kNone) {
    // A column of row numbers may come first.
    const auto named = std::ranges::find_if(table.names, [](const std::string& name) {
      return NameHasWord(name, "time timestamp datetime date datum start from seconds hour hours");
    });
    times.start_ = named != table.names.end() ? named - table.names.begin() : 0;
    RETURN_IF_ERROR(times.LearnNumbers(table));
    if (const size_t next = times.start_ + 1;
        next + 1 < columns && NameHasWord(table.names[next], kWordsForAnEnd))
      times.end_ = next;
  } else if (times.clock_ == SeriesClock::kDates) {
    DateOrder order;
    RETURN_IF_ERROR(table.ForEachRow([&](SeriesCells row) {
      order.Note(row[times.start_]);
      return absl::OkStatus();
    }));
    const bool is_entsoe = NameHasWord(table.names[times.start_], "mtu");
    const absl::StatusOr<bool> day_first = is_entsoe ? true : order.IsDayFirst();
    RETURN_IF_ERROR(WithContext(table.file, day_first.status()));
    times.dates_ = TimeReader(*day_first);
  }
  const std::string& name = table.names[times.hour_ != kNone ? times.hour_ : times.start_];
  times.marks_ends_ = times.end_ == kNone && NameHasWord(name, kWordsForAnEnd) &&
                      EndsOfInterval(table.first_row[times.start_]).second.empty();
  times.zone_ = ZoneInName(name);
  if (!times.zone_) times.zone_ = ZoneInName(table.names[times.start_]);
  if (!times.zone_ && IsFromSmard(table)) times.zone_ = FindTimeZone("Europe/Berlin");
  return times;
}

void SeriesTimes::ChooseDates(const SeriesTable& table) {
  const auto is_end = [&](size_t column) {
    return NameHasWord(table.names[column], kWordsForAnEnd);
  };
  const auto has_hour = [&](size_t column) {
    return table.first_row[column].find(':') != std::string_view::npos;
  };
  const auto has_zone = [&](size_t column) {
    return DateCellHasZone(table.first_row[column]) || ZoneInName(table.names[column]);
  };
  const auto merit = [&](size_t column) {
    // Electricity Maps also tells when it has written each row.
    const bool is_of_record = NameHasWord(table.names[column], "created updated published");
    return std::tuple(!is_of_record, has_hour(column), !is_end(column), has_zone(column));
  };
  std::vector<size_t> dates;
  std::vector<size_t> hours;
  for (size_t column = 0; column < table.names.size(); ++column) {
    if (IsDateOrTimeOfDay(table.first_row[column]))
      (IsDateCell(table.first_row[column]) ? dates : hours).push_back(column);
  }
  if (!dates.empty()) start_ = *std::ranges::max_element(dates, {}, merit);
  if (hours.empty() || (start_ != kNone && has_hour(start_))) {
    for (const size_t column : dates) {
      if (end_ == kNone && column != start_ && is_end(column) &&
          has_zone(column) == has_zone(start_))
        end_ = column;
    }
    return;
  }
  if (start_ == kNone) clock_ = SeriesClock::kTimesOfDay;
  (start_ == kNone ? start_ : hour_) = hours.front();
  if (hours.size() > 1 && is_end(hours[1])) end_ = hours[1];
}

absl::Status SeriesTimes::LearnNumbers(const SeriesTable& table) {
  DecimalMark mark;
  std::vector<std::string_view> first_cells;
  RETURN_IF_ERROR(table.ForEachRow([&](SeriesCells row) {
    mark.Note(row[start_], /*is_whole=*/true);
    if (first_cells.size() < 2) first_cells.push_back(row[start_]);
    return absl::OkStatus();
  }));
  const absl::StatusOr<bool> is_comma = mark.IsComma(table.separator);
  RETURN_IF_ERROR(WithContext(table.file, is_comma.status()));
  decimal_comma_ = *is_comma;
  first_cells.resize(2);
  const double first = ReadCellNumber(first_cells[0], decimal_comma_).value_or(0);
  const double second = ReadCellNumber(first_cells[1], decimal_comma_).value_or(kNever);
  // A spreadsheet that has lost a column's format shows days since 1900: these are 1982 to 2119.
  counts_spreadsheet_days_ = first >= 30'000 && first < 80'000 && std::abs(second - first) <= 1;
  if (first >= kLatestUnixTime) seconds_per_unit_ = 1e-3;
  if (first >= kEarliestUnixTime || counts_spreadsheet_days_) return absl::OkStatus();
  clock_ = SeriesClock::kSeconds;
  for (const std::string& word : WordsOfName(table.names[start_]))
    seconds_per_unit_ = SecondsIn(word).value_or(seconds_per_unit_);
  return absl::OkStatus();
}

bool SeriesTimes::IsIn(SeriesCells row) const {
  return std::ranges::any_of(row[start_].substr(0, 1), absl::ascii_isdigit) ||
         row[start_].starts_with('-') || IsDateCell(row[start_]);
}

absl::StatusOr<RowTime> SeriesTimes::ReadMoment(std::string_view text) {
  if (clock_ == SeriesClock::kTimesOfDay) {
    if (const std::optional<double> seconds = ReadTimeOfDay(text)) return RowTime{*seconds};
    return BadInput("expected a time of day such as 08:00, found {}; for longer spans, write 36h",
                    Quoted(text));
  }
  if (const std::optional<double> number = ReadCellNumber(text, decimal_comma_)) {
    constexpr double kSpreadsheetDayOf1970 = 25'569;
    const double time = counts_spreadsheet_days_
                            ? std::round((*number - kSpreadsheetDayOf1970) * kSecondsInADay)
                            : *number * seconds_per_unit_;
    const double least = clock_ == SeriesClock::kDates ? kEarliestUnixTime : 0;
    if (time >= least && time <= limits::kSeconds) return RowTime{time, counts_spreadsheet_days_};
  } else if (clock_ == SeriesClock::kSeconds) {
    if (const absl::StatusOr<double> seconds = ParseDuration(text);
        seconds.ok() && *seconds <= limits::kSeconds)
      return RowTime{*seconds};
  } else {
    std::string_view date = text;
    const std::optional<int> hours_east = TakeZoneLabel(date);
    if (const std::optional<double> time = dates_.Read(date); time && !ReadNumber(date)) {
      if (!dates_.lacked_zone()) return RowTime{*time};
      return RowTime{*time - hours_east.value_or(0) * kSecondsInAnHour, !hours_east};
    }
  }
  return BadInput("expected a time of the same kind as in the first row, found {}", Quoted(text));
}

absl::StatusOr<RowTime> SeriesTimes::Read(SeriesCells row) {
  auto [start_text, end_text] = EndsOfInterval(row[start_]);
  ASSIGN_OR_RETURN(RowTime start, ReadMoment(start_text));
  double hour = start.time;
  if (hour_ != kNone) {
    std::tie(start_text, end_text) = EndsOfInterval(row[hour_]);
    const std::optional<double> seconds = ReadTimeOfDay(start_text);
    if (!seconds)
      return BadInput("expected a time of day such as 08:00, found {}", Quoted(row[hour_]));
    start.time += hour = *seconds;
  }
  if (end_ != kNone) end_text = row[end_];
  if (end_text.empty()) return start;
  if (const std::optional<double> end = ReadTimeOfDay(end_text);
      end && clock_ != SeriesClock::kSeconds) {
    start.length = *end - std::fmod(hour, kSecondsInADay);
    if (start.length <= 0) start.length += kSecondsInADay;
    return start;
  }
  ASSIGN_OR_RETURN(const RowTime end, ReadMoment(end_text));
  // When the clocks go back, a row can seem to end before it begins.
  if (end.is_local == start.is_local) start.length = std::max(0.0, end.time - start.time);
  return start;
}

}  // namespace batchloop
