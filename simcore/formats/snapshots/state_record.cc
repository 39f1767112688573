#include "simcore/formats/snapshots/state_record.h"

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

bool StateRecord::Has(FieldNames names) const {
  return std::ranges::any_of(
      names, [this](std::string_view name) { return fields.contains(std::string(name)); });
}

std::string StateRecord::Text(FieldNames names) const {
  for (const std::string_view name : names) {
    const auto found = fields.find(std::string(name));
    if (found == fields.end() || MeansNothing(found->second)) continue;
    const auto is_it = [&](const char* word) { return EqualIgnoringCase(found->second, word); };
    if (!is_it("(null)") && !is_it("NOT_SET") && !is_it("None assigned")) return found->second;
  }
  return "";
}

std::optional<double> StateRecord::Count(FieldNames names, Findings& findings) const {
  const std::string text = Text(names);
  if (text.empty()) return std::nullopt;
  // Of "2-4", and of sinfo's "32+", the least counts.
  const bool has_exponent = text.find_first_of("eE") != std::string::npos;
  const std::optional<double> count =
      ReadSacctCount(has_exponent ? text : text.substr(0, text.find_first_of("-+")));
  if (!count) findings.Fail(BadInput("{}: expected a count, found {}", place, Quoted(text)));
  return count;
}

std::optional<double> StateRecord::Seconds(FieldNames names, double unit,
                                           Findings& findings) const {
  const std::string text = Text(names);
  if (text.empty()) return std::nullopt;
  std::optional<double> seconds = ReadNumber(text);
  if (seconds && IsSlurmsNoValue(*seconds)) return std::nullopt;
  seconds = seconds ? *seconds * unit : ReadSlurmDuration(text);
  if (!seconds) seconds = ParseDuration(text).value_or(-1);
  if (*seconds >= 0 && *seconds <= limits::kSeconds) return seconds;
  findings.Fail(
      BadInput("{}: expected a duration such as 1-12:00:00, found {}", place, Quoted(text)));
  return std::nullopt;
}

}  // namespace batchloop
