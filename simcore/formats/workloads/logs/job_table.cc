#include "simcore/formats/workloads/logs/job_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bitset>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/logged_memory.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/model/quantities.h"
#include "simcore/model/share.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Meanings = std::bitset<kNumMeanings>;

constexpr size_t kMaxColumns = 1000;

struct Need {
  const char* what;
  const char* name;  // for an example
};

// What a table with columns of these meanings cannot tell, if anything.
std::optional<Need> LackOf(const Meanings& meanings) {
  using enum Meaning;
  const auto has = [&meanings](auto... any) { return (meanings[Raw(any)] || ...); };
  if (!has(kSubmit, kEligible, kStart))
    return Need{"the submission, such as Submit or submit_time", "submit_time"};
  if (!has(kRunTime) && !(has(kEnd) && has(kStart, kWait)))
    return Need{"the run time, such as ElapsedRaw or run_time, or both Start and End", "run_time"};
  if (!has(kCpus, kHosts, kGpus, kAllocatedTres, kRequestedTres))
    return Need{"the size, such as NCPUS, NNodes, AllocTRES, num_cpus or num_nodes", "num_cpus"};
  return std::nullopt;
}

Meanings MeaningsIn(const Header& row) {
  Meanings meanings;
  if (row.names.size() > kMaxColumns) return meanings;
  for (const std::string& name : row.names) {
    if (const std::optional<KnownName> known = LookUpColumn(name))
      meanings.set(Raw(known->meaning));
  }
  return meanings;
}

std::optional<TableRows> FindRows(std::string_view text,
                                  absl::FunctionRef<bool(const Header&)> suits) {
  Lines lines(text);
  std::optional<Header> header = FindHeader(lines, suits);
  return header ? std::optional(TableRows::Below(*std::move(header), lines)) : std::nullopt;
}

// A title may have some of the same words, so a header that has all we need goes first.
std::optional<TableRows> FindKnownHeader(std::string_view text) {
  if (auto rows = FindRows(text, [](const Header& row) { return !LackOf(MeaningsIn(row)); }))
    return rows;
  return FindRows(text, [](const Header& row) {
    const Meanings meanings = MeaningsIn(row);
    return row.separator != kAnyBlanks
               ? meanings.count() >= 2
               : 2 * meanings.count() > std::max<size_t>(4, row.names.size());
  });
}

// Takes such as ":hours" or ":GB" off the end of `name`. It returns no text if there is no unit.
std::string TakeUnit(std::string& name) {
  const size_t colon = name.rfind(':');
  std::string unit = colon != std::string::npos ? BareName(name.substr(colon)) : "";
  if (!SecondsIn(unit) && !BytesIn(unit)) return "";
  name.resize(colon);
  return unit;
}

// One entry of --columns, such as "walltime=limit:hours".
struct Pair {
  explicit Pair(const std::string& text)
      : meant(text.substr(0, text.find('='))), column(text.substr(text.find('=') + 1)) {
    unit = TakeUnit(column);
    if (std::string other = TakeUnit(meant); !other.empty()) unit = std::move(other);
  }

  // Turns the pair round if it was written the other way.
  std::optional<size_t> PlaceIn(std::span<const std::string> names) {
    for (const bool turned : {false, true}) {
      const std::string wanted = BareName(turned ? meant : column);
      const auto found = std::ranges::find(names, wanted, BareName);
      const std::string& other = turned ? column : meant;
      if (found == names.end() || !(LookUpColumn(other) || BareName(other) == "unused")) continue;
      if (turned) std::swap(meant, column);
      return found - names.begin();
    }
    return std::nullopt;
  }

  std::string meant;
  std::string column;
  std::string unit;
};

absl::StatusOr<TableRows> FindRowsToMap(std::string_view text, const std::string& first_pair) {
  if (auto rows = FindRows(text, [&first_pair](const Header& row) {
        return row.names.size() > 2 && row.names.size() <= kMaxColumns &&
               Pair(first_pair).PlaceIn(row.names);
      }))
    return *std::move(rows);
  if (std::optional<TableRows> rows = FindKnownHeader(text)) return *std::move(rows);
  return BadInput("--columns: expected a header with a column of {}", Quoted(first_pair));
}

}  // namespace

LogTable::LogTable(TableRows rows) : rows_(std::move(rows)), names_(rows_.header().names) {
  const Header& header = rows_.header();
  std::vector<std::string_view> spelled;
  if (!header.line.empty()) SplitFields(header.line, header.separator, spelled);
  std::copy_n(spelled.begin(), std::min(spelled.size(), names_.size()), names_.begin());
}

bool LogTable::HasHeader(std::string_view text) { return FindKnownHeader(text).has_value(); }

absl::StatusOr<LogTable> LogTable::Find(const InputFile& file, const std::string& columns,
                                        Findings& findings) {
  const bool by_name = columns.find('=') != std::string::npos;
  const std::vector<std::string> entries =
      absl::StrSplit(columns, absl::ByAnyChar(by_name ? ",;" : ",|; \t"), absl::SkipWhitespace());
  if (entries.size() > kMaxColumns) return PastLimit("--columns is", "{} names", kMaxColumns);
  std::optional<TableRows> rows;
  if (by_name) {
    ASSIGN_OR_RETURN(rows, FindRowsToMap(file.content, entries.front()));
  } else {
    rows = FindKnownHeader(file.content);
  }
  const bool has_header = rows.has_value();
  if (!has_header) {
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const std::string& entry : entries)
      names.push_back(absl::AsciiStrToLower(entry.substr(0, entry.find_first_of("%:"))));
    if (names.empty()) return BadInput("--columns: expected names, such as JobID,Submit,NCPUS");
    ASSIGN_OR_RETURN(rows, TableRows::Named(std::move(names), file.content));
  }
  LogTable table(*std::move(rows));
  table.UnderstandNames();
  RETURN_IF_ERROR(WithContext(
      "--columns", by_name ? table.AssignByName(entries)
                           : table.AssignInOrder(entries, has_header, file.name, findings)));
  if (const std::string lack = table.Lack(); !lack.empty()) return BadInput("{}", lack);
  return table;
}

void LogTable::UnderstandNames() {
  std::vector<std::pair<KnownName, size_t>> known;
  for (size_t place = 0; place < names_.size(); ++place) {
    if (const auto name = LookUpColumn(names_[place])) known.emplace_back(*name, place);
  }
  std::ranges::stable_sort(known, {}, [](const auto& entry) { return entry.first.rank; });
  for (const auto& [name, place] : known)
    (*this)[name.meaning].push_back({place, names_[place], name.unit});
  // A run's own jobs.csv counts bytes. Other tables with that name for their memory may not.
  if (std::ranges::count(names_, "requested_memory_per_core") == 0) return;
  for (Column& column : (*this)[Meaning::kMemory]) {
    if (column.name == "allocated_memory") column.unit = 1;
  }
}

absl::Status LogTable::Assign(size_t place, std::string_view name, std::string_view unit) {
  for (std::vector<Column>& columns : columns_)
    std::erase_if(columns, [place](const Column& column) { return column.place == place; });
  const std::optional<KnownName> known = LookUpColumn(name);
  if (!known) return absl::OkStatus();
  const std::optional<double> amount = unit.empty() ? known->unit : UnitFor(known->meaning, unit);
  if (!unit.empty() && !amount) {
    return BadInput(
        "expected a unit only for a time, such as hours, or for memory, such as GB; found {} for "
        "{}",
        Quoted(unit), Quoted(name));
  }
  std::vector<Column>& columns = (*this)[known->meaning];
  columns.insert(columns.begin(), {place, names_[place], amount});
  return absl::OkStatus();
}

absl::Status LogTable::AssignInOrder(std::span<const std::string> names, bool has_header,
                                     const std::string& file, Findings& findings) {
  if (names.empty()) return absl::OkStatus();
  bool differs = names.size() != names_.size();
  for (size_t place = 0; place < names.size() && names.size() == names_.size(); ++place) {
    std::string name = names[place].substr(0, names[place].find('%'));
    const std::string unit = TakeUnit(name);
    const std::optional<KnownName> known = LookUpColumn(name);
    const std::optional<Meaning> in_header = MeaningAt(place);
    if (!has_header) names_[place] = name;
    if (!known) continue;
    if (in_header && in_header != known->meaning) {
      differs = true;
    } else if (!in_header || !unit.empty()) {
      RETURN_IF_ERROR(Assign(place, name, unit));
    }
  }
  if (differs) {
    findings.Warn(file +
                  ": --columns does not agree with its header, which counts; to change what a "
                  "column means, name it, as in --columns run_time=NAME");
  }
  return absl::OkStatus();
}

absl::Status LogTable::AssignByName(std::span<const std::string> pairs) {
  for (const std::string& text : pairs) {
    Pair pair(text);
    const std::optional<size_t> place = pair.PlaceIn(names_);
    if (!place || text.find('=') == std::string::npos) {
      return BadInput(
          "expected a meaning such as submit_time, run_time, walltime, num_cpus, num_nodes or "
          "unused, then = and a column of the header, found {}",
          Quoted(text));
    }
    RETURN_IF_ERROR(Assign(*place, pair.meant, pair.unit));
  }
  return absl::OkStatus();
}

std::optional<Meaning> LogTable::MeaningAt(size_t place) const {
  for (size_t meaning = 0; meaning < kNumMeanings; ++meaning) {
    if (std::ranges::count(columns_[meaning], place, &Column::place) > 0)
      return static_cast<Meaning>(meaning);
  }
  return std::nullopt;
}

std::string LogTable::Lack() const {
  Meanings meanings;
  for (size_t meaning = 0; meaning < kNumMeanings; ++meaning)
    meanings[meaning] = !columns_[meaning].empty();
  const std::optional<Need> lack = LackOf(meanings);
  if (!lack) return "";
  constexpr size_t kMaxShown = 30;
  std::vector<std::string> unknown;
  for (size_t place = 0; place < names_.size() && unknown.size() < kMaxShown; ++place) {
    if (!MeaningAt(place)) unknown.push_back(Quoted(names_[place]));
  }
  return fmt::format(
      "expected a column for {}. To read another as that, give such as --columns {}=NAME{}{}",
      lack->what, lack->name,
      unknown.empty() ? "" : ". Not understood: ", fmt::join(unknown, ", "));
}

void LogTable::Reinterpret(Meaning from, Meaning to) {
  std::vector<Column>& columns = (*this)[from];
  (*this)[to].push_back(std::move(columns.front()));
  columns.erase(columns.begin());
}

const Column* LogTable::Source(Meaning meaning, Cells cells) const {
  for (const Column& column : (*this)[meaning]) {
    // Tables that descend from SWF have -1 for nothing.
    if (!MeansNothing(cells[column.place]) && cells[column.place] != "-1") return &column;
  }
  return nullptr;
}

std::string_view LogTable::Text(Meaning meaning, Cells cells) const {
  const Column* column = Source(meaning, cells);
  return column != nullptr ? cells[column->place] : "";
}

void LogTable::Explain(Findings& findings) const {
  std::vector<std::string> unused;
  for (size_t place = 0; place < names_.size(); ++place) {
    const std::optional<Meaning> meaning = MeaningAt(place);
    if (!meaning) {
      unused.push_back(Quoted(names_[place]));
      continue;
    }
    const std::span<const Column> columns = (*this)[*meaning];
    const Column& column = *std::ranges::find(columns, place, &Column::place);
    std::string text = fmt::format("{}: {}", Quoted(names_[place]), LabelOf(*meaning));
    if (IsOfMemory(*meaning)) {
      text +=
          "; a bare 1 is " + DescribeMemory(static_cast<uint64_t>(column.unit.value_or(kMebibyte)));
    } else if (column.unit.value_or(1) != 1) {
      text += fmt::format("; a bare 1 is {} s", *column.unit);
    }
    if (&column != columns.data())
      text += fmt::format(", where {} has no value", Quoted((&column - 1)->name));
    findings.Explain("Column", std::move(text));
  }
  if (!unused.empty())
    findings.Explain("Unused columns", fmt::format("{}", fmt::join(unused, ", ")));
}

}  // namespace batchloop
