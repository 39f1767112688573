#include "simcore/audit/table_cells.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/node_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status TableCells::ForEachRow(const InputFile& file,
                                    std::initializer_list<std::string_view> required,
                                    absl::FunctionRef<void(TableCells&)> visit) {
  Lines lines(file.content);
  const std::optional<Header> header = FindHeader(lines, [required](const Header& row) {
    return std::ranges::all_of(
        required, [&row](std::string_view column) { return row.Find(column).has_value(); });
  });
  if (!header) {
    return BadInput("{}: expected a header with {} and {}", file.name,
                    fmt::format("{}", fmt::join(required.begin(), required.end() - 1, ", ")),
                    *(required.end() - 1));
  }
  TableCells cells;
  for (size_t place = 0; place < header->names.size(); ++place)
    cells.places_.emplace(header->names[place], place);
  while (std::optional<std::string_view> line = lines.Next()) {
    // A quoted name may hold a line break.
    for (auto quotes = std::count(line->begin(), line->end(), '"'); quotes % 2 == 1;) {
      const std::optional<std::string_view> more = lines.Next();
      if (!more) break;
      quotes += std::count(more->begin(), more->end(), '"');
      line = std::string_view(line->begin(), more->end());
    }
    SplitFields(*line, header->separator, cells.fields_);
    if (cells.fields_.size() != header->names.size()) {
      return BadInput("{}:{}: expected {} fields, found {}", file.name, lines.number(),
                      header->names.size(), cells.fields_.size());
    }
    visit(cells);
    if (!cells.status_.ok())
      return WithContext(fmt::format("{}:{}", file.name, lines.number()), cells.status_);
  }
  return absl::OkStatus();
}

std::string_view TableCells::Raw(std::string_view column) const {
  const auto place = places_.find(column);
  return place != places_.end() ? fields_[place->second] : "";
}

std::string TableCells::Text(std::string_view column) const {
  return WithoutGuard(FieldText(Raw(column)));
}

double TableCells::Number(std::string_view column) { return NumberOr(column, std::nan("")); }

double TableCells::NumberOr(std::string_view column, double if_empty) {
  const std::string_view cell = Raw(column);
  if (cell.empty()) return if_empty;
  std::optional<double> value = ReadNumber(cell);
  // A spreadsheet may have written a decimal comma.
  if (!value) value = ReadNumber(absl::StrReplaceAll(std::string(cell), {{",", "."}}));
  if (!value) status_.Update(BadInput("{}: expected a number, found {}", column, Quoted(cell)));
  return value.value_or(if_empty);
}

uint32_t TableCells::Index(std::string_view column) {
  const double value = Number(column);
  if (value >= 0 && value <= UINT32_MAX && value == std::floor(value))
    return static_cast<uint32_t>(value);
  status_.Update(BadInput("{}: expected a whole number, found {}", column, Quoted(Raw(column))));
  return 0;
}

NodeSet TableCells::Nodes(std::string_view column) {
  std::optional<NodeSet> nodes = ReadNodeSet(Raw(column));
  if (nodes) return *std::move(nodes);
  status_.Update(BadInput("{}: expected ids such as \"0-3 7\"", column));
  return {};
}

std::string WithoutGuard(std::string text) {
  const size_t first = text.find_first_not_of('\'');
  if (first > 0 && first != std::string::npos && text.find_first_of("=+-@\t\r") == first)
    text.erase(0, 1);
  return text;
}

}  // namespace batchloop
