#include "simcore/formats/workloads/logs/table_survey.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using enum Meaning;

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

}  // namespace

absl::StatusOr<TableHabits> SurveySpelling(const LogTable& table) {
  DateOrder order;
  DecimalMark mark;
  bool any_id_without_dot = false;
  int64_t lead_of_ids_with_digits = 0;
  table.rows().ForEach([&](uint64_t /*line*/, Cells cells) {
    if (cells.empty()) return true;
    for (const Meaning time : kPointsInTime) order.Note(table.Text(time, cells));
    for (const Meaning other : {kSubmit, kStart, kEnd, kWait, kRunTime, kLimit}) {
      // sacct writes whole seconds.
      if (const Column* column = table.Source(other, cells))
        mark.Note(cells[column->place], EqualIgnoringCase(column->name, "ElapsedRaw"));
    }
    for (const Meaning count : {kCpus, kHosts, kGpus}) mark.Note(table.Text(count, cells), true);
    for (const Meaning memory : {kMemory, kMemoryPerHost, kMemoryPerCpu})
      mark.Note(table.Text(memory, cells), false);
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

}  // namespace batchloop
