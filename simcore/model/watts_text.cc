#include "simcore/model/watts_text.h"

#include <absl/strings/ascii.h>

#include <string>
#include <utility>

#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::StatusOr<double> ParseWatts(std::string_view text) {
  constexpr double kMostWatts = 1e15;
  std::string digits = absl::AsciiStrToLower(std::string(text));
  double unit = 1;
  for (const auto& [name, watts] :
       {std::pair<std::string_view, double>{"kw", 1e3}, {"mw", 1e6}, {"w", 1}}) {
    if (!digits.ends_with(name)) continue;
    digits.resize(digits.size() - name.size());
    unit = watts;
    break;
  }
  absl::StripAsciiWhitespace(&digits);
  const double watts = ReadNumber(digits).value_or(-1) * unit;
  if (watts >= 0 && watts <= kMostWatts) return watts;
  return BadInput("expected watts from 0 to {}, such as 350 or 1.2kW, found \"{:.60}\"", kMostWatts,
                  text);
}

}  // namespace batchloop
