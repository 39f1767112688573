#include "simcore/formats/text/spelling.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace batchloop {

namespace {

constexpr size_t kLongestWord = 60;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replace =
          diagonal + (absl::ascii_tolower(letter) == absl::ascii_tolower(b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replace, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view Nearest(std::string_view word, std::span<const std::string_view> known) {
  std::string_view nearest;
  size_t least = std::string::npos;
  for (const std::string_view candidate : known) {
    size_t distance = EditDistance(word.substr(0, kLongestWord), candidate.substr(0, kLongestWord));
    // "memory" is nearer to "memory_per_node" than to "priority". A slip of one letter still wins.
    if (word.size() > 3 && candidate.find(word) != std::string_view::npos)
      distance = std::min<size_t>(distance, 2);
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string Quoted(std::string_view text) {
  const std::string shown(text.substr(0, kLongestWord));
  return '"' + absl::Utf8SafeCEscape(shown) + (text.size() > kLongestWord ? "...\"" : "\"");
}

}  // namespace batchloop
