#include "simcore/formats/time_text.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "simcore/model/limits.h"

namespace batchloop {

std::optional<double> ReadNumber(std::string_view text) {
  double number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && stop == text.data() + text.size() && std::isfinite(number)
             ? std::optional(number)
             : std::nullopt;
}

std::optional<double> ReadSlurmDuration(std::string_view text) {
  const size_t dash = text.find('-');
  const auto colons = std::count(text.begin(), text.end(), ':');
  if (colons > 2) return std::nullopt;
  double seconds = 0;
  double unit = colons == 2 ? 3600 : 60;
  if (dash != std::string_view::npos) {
    const std::optional<double> days = ReadNumber(text.substr(0, dash));
    if (!days) return std::nullopt;
    seconds = *days * 86400;
    unit = 3600;
    text.remove_prefix(dash + 1);
  }
  for (size_t end = 0; end != std::string_view::npos; unit /= 60) {
    end = text.find(':');
    const std::optional<double> part = ReadNumber(text.substr(0, end));
    if (!part || *part < 0) return std::nullopt;
    seconds += *part * unit;
    text.remove_prefix(end + 1);
  }
  return seconds <= limits::kSeconds ? std::optional(seconds) : std::nullopt;
}

TimeReader::TimeReader(bool day_first) {
  const std::string order = day_first ? "%d/%m/" : "%m/%d/";
  const Format dates[] = {{"%E4Y-%m-%d"}, {"%E4Y/%m/%d"},         {"%d.%m.%E4Y"},
                          {"%d.%m.%y"},   {"%d-%m-%E4Y"},         {"%d %b %E4Y"},
                          {"%d-%b-%E4Y"}, {order + "%E4Y", true}, {order + "%y", true}};
  for (const Format& date : dates) {
    for (const char* time : {"%ET%H:%M:%E*S", " %H:%M:%E*S", "%ET%H:%M:%E*S%Ez", " %H:%M:%E*S %Ez",
                             "%ET%H:%M", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""}) {
      formats_.push_back({date.pattern + time, date.relies_on_order});
    }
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
  relied_on_order_ |= fitting->relies_on_order;
  std::rotate(formats_.begin(), fitting, fitting + 1);
  return absl::ToDoubleSeconds(time - absl::UnixEpoch());
}

}  // namespace batchloop
