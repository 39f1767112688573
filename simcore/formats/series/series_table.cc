#include "simcore/formats/series/series_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <optional>

#include "simcore/formats/series/series_times.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMostSeriesColumns = 1000;
constexpr size_t kMostJsonColumns = 100;
constexpr int kDeepestSeriesJson = 4;

bool MayBeValue(std::string_view cell) {
  const size_t digit = cell.find_first_of("0123456789");
  constexpr size_t kLongestSign = 3;  // The typographic minus has three bytes.
  return IsMissingValue(cell) || (digit <= kLongestSign &&
                                  std::ranges::none_of(cell.substr(0, digit), absl::ascii_isalpha));
}

// With blanks between its cells, a title can have a date and a number too, but it also has words.
bool IsSeriesRow(SeriesCells cells, char separator) {
  if (cells.size() < 2 || cells.size() > kMostSeriesColumns) return false;
  if (separator == kAnyBlanks && !std::ranges::all_of(cells, MayBeValue)) return false;
  const auto time = std::ranges::find_if(cells, IsDateOrTimeOfDay);
  if (time == cells.end() && !IsSpanOfTime(cells.front())) return false;
  const std::string_view* const taken = time != cells.end() ? &*time : cells.data();
  return std::ranges::any_of(cells, [&](const std::string_view& cell) {
    return &cell != taken && MayBeValue(cell) && !IsDateOrTimeOfDay(cell) &&
           (!cell.empty() || &cell > taken);
  });
}

bool IsFirstSeriesRow(SeriesCells cells, SeriesCells below, char separator) {
  if (!IsSeriesRow(below, separator)) {
    // A title that a spreadsheet has padded has no value, and a header follows it.
    return IsSeriesRow(cells, separator) &&
           std::ranges::count_if(cells, IsMissingValue) + 1 != std::ssize(cells);
  }
  if (IsSeriesRow(cells, separator)) return true;
  // A first row with a fault must not pass for the header.
  const size_t time =
      (std::ranges::find_if(below, IsDateOrTimeOfDay) - below.begin()) % below.size();
  return cells.size() == below.size() && !cells[time].empty() &&
         (absl::ascii_isdigit(cells[time].front()) || IsDateOrTimeOfDay(cells[time]));
}

std::vector<std::string> NamesOnLine(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  SplitFields(line.substr(line.starts_with('#') ? 1 : 0), separator, cells);
  std::vector<std::string> names(cells.size());
  std::ranges::transform(cells, names.begin(), FieldText);
  return names;
}

// `above` are the lines before the first row.
void TakeSeriesHeader(std::vector<std::string_view> above, SeriesTable& table) {
  const size_t columns = table.first_row.size();
  if (!above.empty()) table.names = NamesOnLine(above.back(), table.separator);
  if (table.names.size() < 2 || (table.separator == kAnyBlanks && table.names.size() != columns)) {
    table.names.assign(columns, "");
  } else {
    above.pop_back();
    // Some operators give the units a line of their own, which has none for the time.
    const std::vector<std::string> upper =
        NamesOnLine(above.empty() ? "" : above.back(), table.separator);
    if (table.names.front().empty() && upper.size() == table.names.size()) {
      for (size_t i = 0; i < upper.size(); ++i)
        table.names[i] = std::string(absl::StripAsciiWhitespace(upper[i] + " " + table.names[i]));
    }
  }
  table.first_row.resize(table.names.size());
  for (const std::string_view line : above) (table.title += line) += '\n';
}

using JsonCells = std::map<std::string, std::string>;

void FlattenSeriesJson(const JsonValue& value, const std::string& name, int depth,
                       JsonCells& cells) {
  if (value.is_object() && depth < kDeepestSeriesJson) {
    value.ForEachMember([&](const std::string& key, const JsonValue& member) {
      FlattenSeriesJson(member, name.empty() ? key : name + " " + key, depth + 1, cells);
    });
  } else if (!value.is_object() && !value.is_array()) {
    cells[name] = value.present() ? value.AsWritten() : "";
  }
}

void AppendTableCell(const std::string& text, std::string& table) {
  (table += absl::StrReplaceAll(text, {{"\t", " "}, {"\n", " "}, {"\r", " "}, {"|", " "}})) += '\t';
}

// Returns whether it has found the list.
bool AppendJsonList(const JsonValue& value, int depth, std::string& table) {
  if (const JsonValue first = value.First(); first.is_object()) {
    JsonCells columns;
    value.ForEachElement([&](const JsonValue& entry) {
      if (columns.size() <= kMostJsonColumns) FlattenSeriesJson(entry, "", 0, columns);
    });
    if (columns.empty() || columns.size() > kMostJsonColumns) return false;
    for (const auto& [name, unused] : columns) AppendTableCell(name, table);
    table.back() = '\n';
    value.ForEachElement([&](const JsonValue& entry) {
      JsonCells cells;
      FlattenSeriesJson(entry, "", 0, cells);
      for (const auto& [name, unused] : columns) AppendTableCell(cells[name], table);
      table.back() = '\n';
    });
    return true;
  }
  bool found = false;
  if (value.is_object() && depth < kDeepestSeriesJson) {
    value.ForEachMember([&](const std::string& /*key*/, const JsonValue& member) {
      found = found || AppendJsonList(member, depth + 1, table);
    });
  }
  return found;
}

}  // namespace

absl::Status SeriesTable::ForEachRow(absl::FunctionRef<absl::Status(SeriesCells)> visit) const {
  Lines lines = rows;
  std::vector<std::string_view> cells;
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (line->starts_with('#')) continue;
    SplitFields(*line, separator, cells);
    while (cells.size() > names.size() && cells.back().empty()) cells.pop_back();
    absl::Status status;
    if (cells.size() > names.size()) {
      status = BadInput("expected {} cells, found {}", names.size(), cells.size());
    } else {
      cells.resize(names.size());
      // Files that were joined have their header several times.
      if (!std::ranges::equal(cells, names)) status = visit(cells);
    }
    if (!status.ok()) return WithContext(fmt::format("{}:{}", file, lines.number()), status);
  }
  return absl::OkStatus();
}

std::string SeriesTable::Describe(size_t column) const {
  return names[column].empty() ? fmt::format("number {}", column + 1) : '"' + names[column] + '"';
}

absl::StatusOr<SeriesTable> FindSeriesTable(const InputFile& file) {
  SeriesTable table{.file = file.name, .rows = Lines(file.content)};
  std::vector<std::string_view> above;
  while (above.size() < kMaxTitleLines) {
    Lines next = table.rows;
    const std::optional<std::string_view> line = next.Next();
    if (!line) break;
    // ENTSO-E has '|' within its cells, and a decimal comma comes with another separator.
    for (const char separator : {'\t', ';', ',', '|', kAnyBlanks}) {
      SplitFields(*line, separator, table.first_row);
      std::vector<std::string_view> below;
      SplitFields(Lines(next).Next().value_or(*line), separator, below);
      if (line->starts_with('#') || !IsFirstSeriesRow(table.first_row, below, separator)) continue;
      table.separator = separator;
      TakeSeriesHeader(std::move(above), table);
      return table;
    }
    above.push_back(*line);
    table.rows = next;
  }
  return BadInput(
      "{}: expected a table with a time and a value in each row, such as 2024-01-31 08:00,250",
      file.name);
}

absl::StatusOr<InputFile> SeriesJsonAsTable(const InputFile& file, const Limits& limits) {
  Findings findings(limits);
  const JsonDocument document(file, findings);
  RETURN_IF_ERROR(findings.status());
  InputFile table{file.name + " as a table", ""};
  if (!AppendJsonList(document.root(), 0, table.content))
    return BadInput("{}: expected a list of objects that each have a time and a value", file.name);
  RETURN_IF_ERROR(findings.status());
  return table;
}

std::vector<std::string> WordsOfName(std::string_view name) {
  std::vector<std::string> words(1);
  char before = ' ';
  for (const char letter : name) {
    const bool begins_word = absl::ascii_islower(before) && absl::ascii_isupper(letter) &&
                             !(before == 'k' && letter == 'W');
    if ((!absl::ascii_isalnum(letter) || begins_word) && !words.back().empty())
      words.emplace_back();
    if (absl::ascii_isalnum(letter)) words.back() += absl::ascii_tolower(letter);
    before = letter;
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool NameHasWord(std::string_view name, std::string_view words) {
  const std::vector<std::string> wanted = absl::StrSplit(std::string(words), ' ');
  const std::vector<std::string> found = WordsOfName(name);
  return std::ranges::find_first_of(found, wanted) != found.end();
}

bool IsMissingValue(std::string_view cell) {
  for (const std::string_view mark :
       {"", "-", "--", "n/e", "n/a", "#n/a", "na", "nan", "null", "none"}) {
    if (EqualIgnoringCase(cell, mark)) return true;
  }
  return false;
}

}  // namespace batchloop
