#include "simcore/formats/snapshots/record_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/cell_reader.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

std::optional<double> RecordValues::Time(const StateRecord& record, FieldNames names) {
  const std::string text = record.Text(names);
  if (text.empty()) return std::nullopt;
  if (const std::optional<double> number = ReadNumber(text);
      number >= 0 && number < kLatestUnixTime) {
    if (IsSlurmsNoValue(*number) || (record.is_json && *number == 0)) return std::nullopt;
    // As seconds, it would have no more than milliseconds.
    if (*number >= kFirstSpreadsheetDay && *number <= kLastSpreadsheetDay &&
        text.size() > std::string_view("45717.125").size()) {
      findings_.Fail(
          BadInput("{}: {} looks like a spreadsheet's count of days; expected a date such as "
                   "2024-01-31T08:00:00",
                   record.place, text));
    }
    if (*number < kEarliestUnixTime) return number;
    has_unix_times_ = true;
    return *number - unix_start_;
  }
  const absl::StatusOr<double> time = dates_[record.day_first ? 1 : 0].Read(text);
  findings_.Fail(WithContext(record.place, time.status()));
  has_local_dates_ = true;
  return time.ok() ? std::optional(*time) : std::nullopt;
}

std::vector<std::string> RecordValues::Hosts(const StateRecord& record, std::string_view list) {
  absl::StatusOr<std::vector<std::string>> names = hosts_.Expand(list);
  findings_.Fail(WithContext(record.place, names.status()));
  return std::move(names).value_or(std::vector<std::string>());
}

std::optional<std::vector<std::string>> RecordValues::HostsIfAny(std::string_view list) {
  if (list.ends_with('+')) return std::nullopt;
  absl::StatusOr<std::vector<std::string>> names = hosts_.Expand(list);
  return names.ok() ? std::optional(*std::move(names)) : std::nullopt;
}

std::vector<std::string> ItemsOf(const std::string& list) {
  return absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty());
}

uint32_t CountGpus(const std::string& list) {
  double gpus = 0;
  for (const std::string& item : ItemsOf(absl::AsciiStrToLower(list))) {
    const std::vector<std::string> words =
        absl::StrSplit(item.substr(0, item.find('(')), absl::ByAnyChar(":/="));
    if (std::ranges::count(words, "gpu") > 0) gpus += ReadSacctCount(words.back()).value_or(1);
  }
  return static_cast<uint32_t>(std::min<double>(gpus, INT32_MAX));
}

}  // namespace batchloop
