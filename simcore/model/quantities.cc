#include "simcore/model/quantities.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "simcore/base/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr std::string_view kDigits = "0123456789";

// Takes off the start of `text` as far as it has only `letters`, and the blanks after that.
std::string_view Take(std::string_view& text, std::string_view letters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(taken.size());
  while (text.starts_with(' ')) text.remove_prefix(1);
  return taken;
}

std::string_view TakeWord(std::string_view& text) {
  return Take(text, "abcdefghijklmnopqrstuvwxyz");
}

// Of 0 or more. It may have a decimal comma, where that cannot be taken for a thousands separator.
std::optional<double> TakeNumber(std::string_view& text) {
  std::string_view rest = text;
  std::string number(Take(rest, "0123456789.,e+-"));
  if (number.starts_with('-') || number.starts_with("+-") || MayGroupThousands(number, ','))
    return std::nullopt;
  if (number.starts_with('+')) number.erase(0, 1);
  std::ranges::replace(number, ',', '.');
  text = rest;
  return ReadNumber(number);
}

std::string Tidied(std::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace({text.data(), text.size()}));
}

absl::Status Expected(std::string_view what, std::string_view text) {
  constexpr size_t kShown = 60;
  return BadInput("expected {}, found \"{}\"", what,
                  absl::Utf8SafeCEscape(std::string(text.substr(0, kShown))));
}

// Whether it is [DAYS-]HH[:MM[:SS]], with decimals in the seconds alone and no part too large for
// the one before it.
bool IsClock(std::string_view text) {
  const bool has_seconds = std::ranges::count(text, ':') == 2;
  if (text.find(' ') != std::string_view::npos || Take(text, kDigits).empty()) return false;
  for (const char sign : {'-', ':', ':'}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(1);
    const std::string_view part = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(part.size());
    if (part.size() > 2 || !(ReadNumber(part).value_or(kSecondsInADay) < (sign == '-' ? 24 : 60)))
      return false;
  }
  return text.empty() || (has_seconds && text.size() > 1 && text.front() == '.' &&
                          text.find_first_not_of(kDigits, 1) == std::string_view::npos);
}

// Parts such as "1d" and "12 hours", each with a smaller unit than the one before. As pandas and
// Python write it, a clock may follow the days.
std::optional<double> SumOfParts(std::string_view text) {
  double seconds = 0;
  for (double last_unit = INFINITY; !text.empty(); Take(text, ",")) {
    if (last_unit >= kSecondsInADay && std::ranges::count(text, ':') == 2 && IsClock(text) &&
        text.find('-') == std::string_view::npos) {
      const std::optional<double> clock = ReadSlurmDuration(text);
      return clock ? std::optional(seconds + *clock) : std::nullopt;
    }
    const std::optional<double> count = TakeNumber(text);
    const std::optional<double> unit = SecondsIn(TakeWord(text));
    if (!count || !unit || *unit >= last_unit) return std::nullopt;
    last_unit = *unit;
    seconds += *count * *unit;
  }
  return seconds;
}

std::optional<double> SecondsOf(std::string_view text) {
  if (text.empty() || text.ends_with(',')) return std::nullopt;
  std::string_view rest = text;
  if (const std::optional<double> seconds = TakeNumber(rest); seconds && rest.empty())
    return seconds;
  if (const size_t dash = text.find('-'); dash != std::string_view::npos && IsClock(text)) {
    // "2024-01" and "01-04" are more likely parts of a date than days and hours.
    const bool like_date =
        text.find(':') == std::string_view::npos && (dash > 3 || (dash > 1 && text.front() == '0'));
    return like_date ? std::nullopt : ReadSlurmDuration(text);
  }
  return SumOfParts(text);
}

}  // namespace

std::optional<double> ReadNumber(std::string_view text) {
  const char* const end = text.end();
  // Most numbers in a log are whole, and those are much faster to read.
  if (int64_t whole = 0;
      std::from_chars(text.begin(), end, whole) == std::from_chars_result{end, {}})
    return static_cast<double>(whole);
  double number = 0;
  const auto [stop, error] = std::from_chars(text.begin(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

bool MayGroupThousands(std::string_view text, char mark) {
  const size_t place = text.find_first_not_of(kDigits);
  return place >= 1 && place <= 3 && text.front() != '0' && text[place] == mark &&
         text.size() == place + 4 &&
         text.find_first_not_of(kDigits, place + 1) == std::string_view::npos;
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
    seconds = *days * kSecondsInADay;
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

std::optional<double> SecondsIn(std::string_view unit) {
  constexpr struct {
    std::string_view symbol, short_name, name;
    double seconds;
  } kUnits[] = {{"us", "usec", "microsecond", 1e-6},
                {"ms", "msec", "millisecond", 1e-3},
                {"s", "sec", "second", 1},
                {"m", "min", "minute", 60},
                {"h", "hr", "hour", 3600},
                {"d", "day", "day", kSecondsInADay},
                {"w", "wk", "week", 7 * kSecondsInADay},
                {"y", "yr", "year", 365 * kSecondsInADay}};
  const std::string_view singular = unit.substr(0, unit.size() - (unit.ends_with('s') ? 1 : 0));
  for (const auto& known : kUnits) {
    if (unit == known.symbol || singular == known.short_name || singular == known.name)
      return known.seconds;
  }
  return std::nullopt;
}

absl::StatusOr<double> ParseDuration(std::string_view text) {
  const std::string tidy = Tidied(text);
  if (const std::optional<double> seconds = SecondsOf(tidy);
      seconds && *seconds <= limits::kSeconds)
    return *seconds;
  if (std::ranges::count(tidy, ':') == 1 && tidy.find('-') == std::string::npos && IsClock(tidy))
    return Expected("HH:MM:SS, since two parts may begin with hours or with minutes", text);
  return Expected("a time such as 90, 15m, 1d12h, 2 weeks, 36:00:00 or 1-12:00:00", text);
}

absl::StatusOr<double> ParseFactor(std::string_view text) {
  const std::string tidy = Tidied(text);
  std::string_view rest = tidy;
  const std::optional<double> number = TakeNumber(rest);
  if (number && (rest.empty() || rest == "%")) return rest.empty() ? *number : *number / 100;
  return Expected("a factor such as 1.5 or 150%", text);
}

absl::StatusOr<double> ParseShare(std::string_view text) {
  if (const double share = ParseFactor(text).value_or(INFINITY); share <= 1) return share;
  return Expected("a share such as 0.25 or 25%", text);
}

absl::StatusOr<double> ParseSize(std::string_view text) {
  const std::string tidy = Tidied(text);
  std::string_view unit = tidy;
  const std::optional<double> number = TakeNumber(unit);
  const size_t prefix =
      unit.empty() ? std::string_view::npos : std::string_view("kmgtp").find(unit.front());
  const bool has_prefix = prefix != std::string_view::npos;
  if (has_prefix) unit.remove_prefix(1);
  const double bytes = number.value_or(-1) * std::pow(unit == "b" ? 1000 : 1024, prefix + 1);
  if (bytes >= 0 && std::isfinite(bytes) &&
      (unit.empty() || unit == "b" || (has_prefix && unit == "ib")))
    return std::round(bytes);
  return Expected("a size such as 4096, 512M, 64GiB or 1.5GB", text);
}

}  // namespace batchloop
