#include "simcore/formats/text/host_list.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "simcore/base/limits.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMaxNames = limits::kPlatformHosts;  // of one list
constexpr size_t kMaxNamesInAll = 10 * kMaxNames;
constexpr size_t kLongestName = 255;
constexpr int kMaxBrackets = 8;  // of one name

// Continues each of `stems` with each number of "1-3,07".
bool Multiply(std::vector<std::string>& stems, std::string_view numbers, size_t most) {
  std::vector<std::string> names;
  for (const std::string& stem : stems) {
    for (const absl::string_view range :
         absl::StrSplit(absl::string_view(numbers.data(), numbers.size()), ',')) {
      const absl::string_view from = absl::StripAsciiWhitespace(range.substr(0, range.find('-')));
      uint32_t first = 0;
      uint32_t last = 0;
      if (range.size() > kLongestName || !absl::SimpleAtoi(from, &first) ||
          !absl::SimpleAtoi(range.substr(range.find('-') + 1), &last) || first > last ||
          names.size() + (last - first) >= most || stem.size() + from.size() > kLongestName)
        return false;
      for (uint64_t number = first; number <= last; ++number)
        names.push_back(fmt::format("{}{:0{}}", stem, number, from.size()));
    }
  }
  stems = std::move(names);
  return true;
}

// Takes the names up to the next separator off `text`. Returns whether they are well formed.
bool TakeNames(std::string_view& text, size_t most, std::vector<std::string>& names) {
  names = {""};
  for (int brackets = 0; brackets <= kMaxBrackets; ++brackets) {
    const std::string_view part = TakeUntil(text, "[], \t");
    if (names.back().size() + part.size() > kLongestName || text.starts_with(']')) return false;
    for (std::string& name : names) name += part;
    if (!text.starts_with('[')) return true;
    text.remove_prefix(1);
    const std::string_view numbers = TakeUntil(text, "]");
    if (text.empty() || !Multiply(names, numbers, most)) return false;
    text.remove_prefix(1);
  }
  return false;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ExpandHosts(std::string_view list) {
  std::vector<std::string> names;
  std::vector<std::string> more;
  for (std::string_view text = list; !text.empty(); text.remove_prefix(text.empty() ? 0 : 1)) {
    if (names.size() >= kMaxNames || !TakeNames(text, kMaxNames - names.size(), more)) {
      return BadInput(
          "expected at most {} names such as n[01-16], of at most {} characters, found {}",
          kMaxNames, kLongestName, Quoted(list));
    }
    if (!more.front().empty()) std::move(more.begin(), more.end(), std::back_inserter(names));
  }
  return names;
}

absl::StatusOr<std::vector<std::string>> HostLists::Expand(std::string_view list) {
  ASSIGN_OR_RETURN(std::vector<std::string> names, ExpandHosts(list));
  names_ += names.size();
  if (names_ > kMaxNamesInAll) return PastLimit("the host lists are", "{} names", kMaxNamesInAll);
  return names;
}

}  // namespace batchloop
