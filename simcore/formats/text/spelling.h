#pragma once

#include <absl/strings/match.h>

#include <span>
#include <string>
#include <string_view>

namespace batchloop {

// Readers call it for each key of each job, and most pairs differ in the length or the last letter.
inline bool EqualIgnoringCase(std::string_view a, std::string_view b) {
  constexpr int kAllButCase = ~0x20;
  if (a.size() != b.size() || (!a.empty() && ((a.back() ^ b.back()) & kAllButCase) != 0))
    return false;
  return a == b || absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

// Takes what comes before the first of the characters `ends` off the front of `text`.
inline std::string_view TakeUntil(std::string_view& text, const char* ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

// The one of `known` that takes the fewest edits to reach from `word`, or contains it; empty if
// there is none.
std::string_view Nearest(std::string_view word, std::span<const std::string_view> known);

// `text` in quotes for a message: cut short if long, with control characters escaped.
std::string Quoted(std::string_view text);

}  // namespace batchloop
