#include "simcore/formats/text/time_text.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <algorithm>

#include "simcore/base/limits.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

TimeReader::TimeReader(bool day_first) {
  const std::string order = day_first ? "%d/%m/" : "%m/%d/";
  const std::string dates[] = {"%E4Y-%m-%d",  "%E4Y/%m/%d",   "%d.%m.%E4Y", "%d.%m.%y",
                               "%d-%m-%E4Y",  "%d %b %E4Y",   "%d-%b-%E4Y", "%d-%b-%y",
                               "%b %d, %E4Y", order + "%E4Y", order + "%y"};
  const Format times[] = {{"%ET%H:%M:%E*S"},
                          {" %H:%M:%E*S"},
                          {"%ET%H:%M:%E*S%Ez", true},
                          {" %H:%M:%E*S %Ez", true},
                          {" %H:%M:%E*S UTC", true},
                          {"%ET%H:%M"},
                          {" %H:%M"},
                          {" %H:%M UTC", true},
                          {"%ET%H:%M%Ez", true},
                          {" %H:%M %Ez", true},
                          {" %I:%M:%S %p"},
                          {" %I:%M %p"},
                          {""}};
  for (const std::string& date : dates) {
    for (const Format& time : times) formats_.push_back({date + time.pattern, time.has_zone});
  }
  formats_.push_back({"%a %b %d %H:%M:%S %E4Y"});
}

std::optional<double> TimeReader::Read(std::string_view text) {
  constexpr size_t kShortestDate = 6;
  constexpr size_t kLongestDate = 40;
  if (const std::optional<double> seconds = ReadNumber(text)) {
    return *seconds >= 0 && *seconds <= limits::kSeconds ? seconds : std::nullopt;
  }
  if (text.size() < kShortestDate || text.size() > kLongestDate ||
      std::none_of(text.begin(), text.end(), absl::ascii_isdigit))
    return std::nullopt;
  const std::string spelled = absl::AsciiStrToUpper(std::string(text));
  absl::Time time;
  const auto fitting = std::find_if(formats_.begin(), formats_.end(), [&](const Format& format) {
    return absl::ParseTime(format.pattern, spelled, &time, nullptr);
  });
  if (fitting == formats_.end() || time < absl::UnixEpoch()) return std::nullopt;
  std::rotate(formats_.begin(), fitting, fitting + 1);
  return absl::ToDoubleSeconds(time - absl::UnixEpoch());
}

bool IsTime(std::string_view text) {
  thread_local TimeReader month_first(false);
  thread_local TimeReader day_first(true);
  return month_first.Read(text) || day_first.Read(text);
}

void DateOrder::Note(std::string_view text) {
  constexpr double kMonths = 12;
  const size_t slash = text.substr(0, 3).find('/');
  if (slash == std::string_view::npos) return;
  const std::string_view rest = text.substr(slash + 1);
  const std::optional<double> first = ReadNumber(text.substr(0, slash));
  const std::optional<double> second = ReadNumber(rest.substr(0, rest.find('/')));
  if (!first || !second || first == second) return;
  lead_of_day_first_ += (*first > kMonths ? 1 : 0) - (*second > kMonths ? 1 : 0);
  if (example_.empty()) example_ = Quoted(text);
}

absl::StatusOr<bool> DateOrder::IsDayFirst() const {
  if (lead_of_day_first_ != 0 || example_.empty()) return lead_of_day_first_ > 0;
  return BadInput("{} can be day/month or month/day; expected dates as 2024-01-31", example_);
}

}  // namespace batchloop
