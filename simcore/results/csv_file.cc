#include "simcore/results/csv_file.h"

#include <absl/strings/ascii.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace batchloop {

namespace {

// Text that only looks guarded gets a guard too, so that a reader can always take one off.
bool NeedsGuard(const std::string& text) {
  const size_t first = text.find_first_not_of('\'');
  if (first == std::string::npos || text.find_first_of("=+-@\t\r") != first) return false;
  double number = 0;
  return !absl::SimpleAtod(text, &number);
}

}  // namespace

std::string CsvCell(std::string_view text) {
  std::string cell(text);
  if (NeedsGuard(cell)) cell.insert(cell.begin(), '\'');
  // Readers drop the blanks around a cell without quotes.
  const bool padded = absl::StripAsciiWhitespace(cell).size() != cell.size();
  if (!padded && cell.find_first_of(",;\"\r\n") == std::string::npos) return cell;
  return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

CsvFile& CsvFile::Number(double value) {
  // Most times in a log are whole, and those print much faster as such.
  if (value >= 0 && value < 1e15 && value == static_cast<double>(static_cast<int64_t>(value))) {
    return Count(static_cast<uint64_t>(value));
  }
  if (value == -1) return Cell("-1");
  return EndCell(fmt::format_to(RoomFor(kNumberChars), FMT_COMPILE("{}"), value));
}

CsvFile& CsvFile::Text(std::string_view text) {
  const bool plain = std::all_of(text.begin(), text.end(), absl::ascii_isalnum);
  return plain ? Cell(text) : Cell(CsvCell(text));
}

void CsvFile::Flush() {
  if (status_.ok() && buffer_.size() > 0) status_ = sink_.Append({buffer_.data(), buffer_.size()});
  buffer_.clear();
}

}  // namespace batchloop
