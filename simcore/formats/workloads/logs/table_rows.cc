#include "simcore/formats/workloads/logs/table_rows.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Fields = std::vector<std::string_view>;

constexpr int kMaxLinesOfARow = 100;

class RowGatherer {
 public:
  explicit RowGatherer(const TableRows& table) : table_(table), columns_(table.header()) {}

  const SacctColumns& columns() const { return columns_; }
  const Fields& fields() const { return fields_; }

  // Fills `fields()`. A row that a line break has cut short takes in the lines after it.
  bool Gather(std::string_view row, Lines& lines) {
    Split(row);
    if (fields_.size() >= columns_.size()) return columns_.Fit(fields_);
    Lines ahead = lines;
    for (int count = 1; count < kMaxLinesOfARow && fields_.size() < columns_.size(); ++count) {
      const bool in_quotes = std::ranges::count(row, '"') % 2 == 1;
      const std::optional<std::string_view> next = ahead.Next();
      if (!next || !(in_quotes || columns_.MayBreakIn(fields_.size() - 1))) return false;
      Split(*next);
      if (!columns_.MayBreakIn(0) && columns_.Fit(fields_) && columns_.FitsExactly(fields_))
        return false;  // a row of its own
      row = {row.begin(), next->end()};
      Split(row);
    }
    if (!columns_.Fit(fields_) || !columns_.FitsExactly(fields_)) return false;
    lines = ahead;
    return true;
  }

 private:
  void Split(std::string_view row) {
    if (table_.spans().empty()) return SplitFields(row, table_.header().separator, fields_);
    fields_.clear();
    // sacct does not cut a long time, but lets it push the rest of the row to the right.
    size_t pushed = 0;
    for (const auto& [first, width] : table_.spans()) {
      const std::string_view rest = row.substr(std::min(first + pushed, row.size()));
      const std::string_view cell = rest.substr(0, rest.find(' ', width));
      pushed += std::max(cell.size(), width) - width;
      SplitFields(cell, '\n', trimmed_);
      fields_.push_back(trimmed_.front());
    }
  }

  const TableRows& table_;
  SacctColumns columns_;
  Fields fields_;
  Fields trimmed_;  // scratch
};

}  // namespace

TableRows TableRows::Below(Header header, Lines rows) {
  if (header.names.back().empty()) header.names.pop_back();  // from `sacct -p`
  TableRows table(std::move(header), rows);
  // sacct's default table has a row of dashes under its header.
  const std::string_view dashes = rows.Next().value_or("");
  if (table.header_.separator != kAnyBlanks || dashes.empty() ||
      dashes.find_first_not_of("- ") != std::string_view::npos)
    return table;
  table.rows_ = rows;
  Fields runs;
  SplitFields(dashes, kAnyBlanks, runs);
  if (runs.size() != table.header_.names.size()) return table;
  for (const std::string_view run : runs)
    table.spans_.emplace_back(run.data() - dashes.data(), run.size());
  return table;
}

absl::StatusOr<TableRows> TableRows::Named(std::vector<std::string> names, std::string_view text) {
  const auto first_row = [&](bool by_blanks) {
    Lines lines(text);
    return FindHeader(lines, [&](const Header& row) {
      return by_blanks ? row.names.size() == names.size()
                       : row.separator != kAnyBlanks && row.names.size() >= names.size();
    });
  };
  std::optional<Header> first = first_row(false);
  if (!first) first = first_row(true);
  if (!first) return BadInput("expected rows of {} fields, as --columns names them", names.size());
  TableRows table({first->separator, std::move(names)}, Lines(text));
  // A title has none of the separators.
  for (Lines lines = table.rows_;
       lines.Next().value_or("|\t;, ").find(first->separator) == std::string_view::npos;)
    table.rows_ = lines;
  return table;
}

void TableRows::ForEach(absl::FunctionRef<bool(uint64_t, Cells)> visit) const {
  RowGatherer gatherer(*this);
  Lines lines = rows_;
  bool after_row = false;
  while (const std::optional<std::string_view> line = lines.Next()) {
    const uint64_t number = lines.number();
    const bool fits = gatherer.Gather(*line, lines);
    after_row |= fits;
    if (!fits && after_row && gatherer.columns().ends_in_free_text() &&
        !absl::ascii_isdigit(line->front()))
      continue;  // more of the last row's text
    if (!visit(number, fits ? Cells(gatherer.fields()) : Cells())) return;
  }
}

}  // namespace batchloop
