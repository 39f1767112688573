// The tables of squeue, sacct, sinfo, sshare and sacctmgr, and what scontrol shows.

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <algorithm>
#include <vector>

#include "simcore/formats/snapshots/state_record.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/text/time_text.h"
#include "simcore/formats/workloads/logs/column_names.h"
#include "simcore/formats/workloads/logs/table_rows.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Words = std::vector<std::string_view>;

// The key that begins each of scontrol's records.
constexpr std::pair<std::string_view, RecordKind> kFirstKeys[] = {
    {"JobId=", RecordKind::kJob},
    {"NodeName=", RecordKind::kNodes},
    {"ReservationName=", RecordKind::kReservation}};

void ReadKeyedRecords(const InputFile& file, std::string_view first_key, RecordKind kind,
                      RecordVisitor visit) {
  StateRecord record{.kind = kind};
  Lines lines(file.content);
  Words words;
  while (const std::optional<std::string_view> line = lines.Next()) {
    SplitFields(*line, kAnyBlanks, words);
    if (EqualIgnoringCase(words.front().substr(0, first_key.size()), first_key)) {
      if (!record.place.empty()) visit(record);
      record = {kind, fmt::format("{}:{}", file.name, lines.number())};
    }
    for (const std::string_view word : words) {
      const size_t sign = word.find('=');
      if (sign == std::string_view::npos) continue;  // more of a comment or of a reason
      const std::string name = BareName(word.substr(0, sign));
      const auto [field, added] = record.fields.try_emplace(name, word.substr(sign + 1));
      // A reservation of cores repeats these two for each of its nodes.
      if (!added && (name == "nodename" || name == "coreids"))
        (field->second += ' ') += word.substr(sign + 1);
    }
  }
  visit(record);
}

std::optional<RecordKind> KindOfTable(const Header& header) {
  StateRecord names;
  for (const std::string& name : header.names) names.fields[BareName(name)];
  if (names.Has({"rawusage"}) && names.Has({"account", "user"})) return RecordKind::kUsage;
  if (names.Has({"jobid", "jobidraw"}) &&
      names.Has({"state", "st", "submit", "submittime", "start", "starttime", "runtime"})) {
    return RecordKind::kJob;
  }
  if (names.Has({"name", "resvname"}) && names.Has({"timestart", "starttime"}))
    return RecordKind::kReservation;
  if (names.Has({"nodelist", "hostnames"}) && names.Has({"state", "statecomplete", "reason"}))
    return RecordKind::kNodes;
  return std::nullopt;
}

// A table of squeue or sinfo has only blanks between its cells, and no line under its header.
class BlankTable {
 public:
  explicit BlankTable(const Header& header) : header_(header) {
    SplitFields(header.line, kAnyBlanks, titles_);
  }

  // Empty if the row does not fit.
  Words CellsOf(std::string_view row) const {
    Words words;
    SplitFields(row, kAnyBlanks, words);
    // A reason in parentheses may have blanks, as in "(ReqNodeNotAvail, Reserved for maintenance)".
    if (header_.names.back() == "nodelist(reason)" && words.back().ends_with(')')) {
      const auto opens = [](std::string_view word) { return word.starts_with('('); };
      const size_t first = std::find_if(words.begin() + 1, words.end(), opens) - words.begin();
      if (first < words.size()) Join(words, first, words.size() - 1 - first);
    }
    if (words.size() < titles_.size()) return ByPosition(row, words);
    for (const char* free_text : {"name", "reason", "comment", "command"}) {
      if (const std::optional<size_t> place = header_.Find(free_text))
        Join(words, *place, words.size() - titles_.size());
    }
    return words.size() == titles_.size() ? words : Words();
  }

 private:
  static void Join(Words& words, size_t first, size_t more) {
    words[first] = {words[first].begin(), words[first + more].end()};
    const auto rest = words.begin() + static_cast<ptrdiff_t>(first) + 1;
    words.erase(rest, rest + static_cast<ptrdiff_t>(more));
  }

  // Where cells are empty, each word must lie under a title of its own, unless only the last is.
  Words ByPosition(std::string_view row, Words words) const {
    Words cells(titles_.size(), row.substr(0, 0));
    size_t column = 0;
    for (const std::string_view word : words) {
      const auto begin_of = [this](size_t place) {
        return titles_[place].data() - header_.line.data();
      };
      const ptrdiff_t begin = word.data() - row.data();
      while (column < cells.size() && begin_of(column) + std::ssize(titles_[column]) <= begin)
        ++column;
      if (column == cells.size() || begin + std::ssize(word) <= begin_of(column)) {
        words.push_back(row.substr(0, 0));
        const bool lacks_nodes = header_.names.back() == "nodelist" && words.size() == cells.size();
        return lacks_nodes ? words : Words();
      }
      cells[column++] = word;
    }
    return cells;
  }

  const Header& header_;
  Words titles_;
};

void ForEachRow(const Header& header, Lines lines, absl::FunctionRef<bool(uint64_t, Cells)> visit) {
  const TableRows rows = TableRows::Below(header, lines);
  if (header.separator != kAnyBlanks || !rows.spans().empty()) return rows.ForEach(visit);
  const BlankTable table(header);
  while (const std::optional<std::string_view> row = lines.Next()) {
    if (!visit(lines.number(), table.CellsOf(*row))) return;
  }
}

// `squeue --long` writes the time above its header.
std::string DateAbove(std::string_view text, uint64_t header_line) {
  Lines lines(text);
  for (auto line = lines.Next(); line && lines.number() < header_line; line = lines.Next()) {
    if (absl::Time time;
        absl::ParseTime("%a %b %d %H:%M:%S %Y", std::string(*line), &time, nullptr))
      return absl::FormatTime("%Y-%m-%dT%H:%M:%S", time, absl::UTCTimeZone());
  }
  return "";
}

// sshare shows the tree of accounts by the blanks before their names.
size_t IndentOf(std::string_view cell, std::string_view text) {
  const std::string_view before(text.begin(), cell.begin());
  const size_t within_quotes = std::min(cell.size(), cell.find_first_not_of(' '));
  return before.size() - (before.find_last_not_of(' ') + 1) + within_quotes;
}

absl::StatusOr<FileFacts> ReadStateTable(const InputFile& file, const Header& header, Lines rows,
                                         RecordVisitor visit) {
  StateRecord record{.kind = KindOfTable(header).value_or(RecordKind::kJob)};
  DateOrder order;
  ForEachRow(header, rows, [&order](uint64_t /*line*/, Cells cells) {
    for (const std::string_view cell : cells) order.Note(cell);
    return true;
  });
  const absl::StatusOr<bool> day_first = order.IsDayFirst();
  RETURN_IF_ERROR(WithContext(file.name, day_first.status()));
  record.day_first = *day_first;
  std::vector<std::string> names;
  std::ranges::transform(header.names, std::back_inserter(names), BareName);
  absl::Status status;
  ForEachRow(header, rows, [&](uint64_t line, Cells cells) {
    record.place = fmt::format("{}:{}", file.name, line);
    if (cells.empty()) {
      status = BadInput(
          "{}: the row does not fit the header; expected a cell for each column, best parted by |",
          record.place);
      return false;
    }
    if (EqualIgnoringCase(cells.front(), header.names.front())) return true;  // the header again
    for (size_t i = 0; i < cells.size(); ++i) {
      absl::StripAsciiWhitespace(&(record.fields[names[i]] = FieldText(cells[i])));
      if (record.kind == RecordKind::kUsage && names[i] == "account")
        record.fields["indent"] = std::to_string(IndentOf(cells[i], file.content));
    }
    visit(record);
    return true;
  });
  RETURN_IF_ERROR(status);
  return FileFacts{record.kind == RecordKind::kReservation,
                   record.kind == RecordKind::kJob ? DateAbove(file.content, rows.number()) : ""};
}

}  // namespace

absl::StatusOr<FileFacts> ReadTextRecords(const InputFile& file, RecordVisitor visit) {
  Lines lines(file.content);
  for (int tried = 0; tried < kMaxTitleLines; ++tried) {
    const std::string_view line = lines.Next().value_or("");
    if (line.starts_with("No reservations in the system")) return FileFacts{true};
    if (line.starts_with("No jobs in the system")) return FileFacts{};
    for (const auto& [key, kind] : kFirstKeys) {
      if (!EqualIgnoringCase(line.substr(0, key.size()), key)) continue;
      ReadKeyedRecords(file, key, kind, visit);
      return FileFacts{kind == RecordKind::kReservation};
    }
  }
  lines = Lines(file.content);
  const auto is_known = [](const Header& row) { return KindOfTable(row).has_value(); };
  if (const std::optional<Header> header = FindHeader(lines, is_known))
    return ReadStateTable(file, *header, lines, visit);
  const std::optional<std::string_view> first = Lines(file.content).Next();
  return BadInput(
      "{}: expected the output of squeue, sacct, sinfo, sshare, sacctmgr show reservation or "
      "scontrol show, with its header; {}",
      file.name, first ? "it begins with " + Quoted(*first) : "the file is empty");
}

}  // namespace batchloop
