#include "simcore/scheduling/parameters.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "simcore/model/quantities.h"
#include "simcore/model/status.h"
#include "simcore/model/watts_text.h"

namespace batchloop {

Parameters::Parameters(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  for (const auto part : absl::StrSplit(lower, absl::ByAnyChar(",:"), absl::SkipWhitespace())) {
    const size_t equals = part.find('=');
    std::string key(absl::StripAsciiWhitespace(part.substr(0, equals)));
    std::replace(key.begin(), key.end(), '_', '-');
    const std::string value(
        equals == std::string::npos ? "yes" : absl::StripAsciiWhitespace(part.substr(equals + 1)));
    if (!values_.emplace(key, value).second) status_.Update(BadInput("{} is given twice", key));
  }
}

std::optional<std::string> Parameters::Take(const std::string& key) {
  if (std::ranges::count(known_, key) == 0) known_.push_back(key);
  auto entry = values_.extract(key);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

std::optional<double> Parameters::Quantity(const std::string& key, double least, double most,
                                           absl::StatusOr<double> (*parse)(std::string_view)) {
  const std::optional<std::string> text = Take(key);
  if (!text) return std::nullopt;
  const absl::StatusOr<double> number = parse(*text);
  if (number.ok() && *number >= least && *number <= most) return *number;
  status_.Update(WithContext(key, number.status()));
  status_.Update(
      BadInput("{}: expected a number from {} to {}, found \"{}\"", key, least, most, *text));
  return std::nullopt;
}

std::optional<double> Parameters::Number(const std::string& key, double least, double most) {
  return Quantity(key, least, most, [](std::string_view text) -> absl::StatusOr<double> {
    return ReadNumber(text).value_or(NAN);
  });
}

std::optional<uint32_t> Parameters::Count(const std::string& key, uint32_t least, uint32_t most) {
  const std::optional<double> number = Number(key, least, most);
  if (!number) return std::nullopt;
  if (*number != std::floor(*number))
    status_.Update(BadInput("{}: expected a whole number, found {}", key, *number));
  return static_cast<uint32_t>(*number);
}

std::optional<double> Parameters::Seconds(const std::string& key, double least, double most) {
  return Quantity(key, least, most, ParseDuration);
}

std::optional<double> Parameters::Watts(const std::string& key) {
  return Quantity(key, 0, kNever, ParseWatts);
}

std::optional<double> Parameters::Share(const std::string& key, double least) {
  return Quantity(key, least, 1, ParseShare);
}

size_t Parameters::Choice(const std::string& key, std::initializer_list<std::string_view> words,
                          size_t fallback) {
  const std::string text = Take(key).value_or(std::string(words.begin()[fallback]));
  if (const auto* found = std::find(words.begin(), words.end(), text); found != words.end())
    return found - words.begin();
  status_.Update(BadInput("{}: expected one of {}, found \"{}\"", key,
                          fmt::join(words.begin(), words.end(), ", "), text));
  return 0;
}

bool Parameters::Flag(const std::string& key, bool fallback) {
  const std::optional<std::string> text = Take(key);
  if (text == "on" || text == "off") return text == "on";
  if (text && !absl::SimpleAtob(*text, &fallback))
    status_.Update(BadInput("{}: expected yes or no, found \"{}\"", key, *text));
  return fallback;
}

absl::Status Parameters::Finish() const {
  RETURN_IF_ERROR(status_);
  if (values_.empty()) return absl::OkStatus();
  return BadInput("expected one of the parameters {}, found \"{}\"", fmt::join(known_, ", "),
                  values_.begin()->first);
}

}  // namespace batchloop
