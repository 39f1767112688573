#include "simcore/model/sbatch_terms.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace batchloop {

namespace {

constexpr std::string_view kDependencyKinds[] = {"after",      "afterany",  "afterok",
                                                 "afternotok", "aftercorr", "singleton"};

std::optional<uint32_t> ReadDigits(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<Sibling> MemberOf(std::string_view id, char mark) {
  const size_t place = id.find(mark);
  if (place == std::string_view::npos || !ReadDigits(id.substr(0, place))) return std::nullopt;
  const std::optional<uint32_t> number = ReadDigits(id.substr(place + 1));
  return number ? std::optional(Sibling{id.substr(0, place), *number}) : std::nullopt;
}

DependencyTerm TermOn(DependencyTerm::Kind kind, const std::string& word) {
  // squeue writes such as "7_*(unfulfilled)".
  DependencyTerm term{kind, word.substr(0, std::min(word.find('('), word.find("_*")))};
  if (const size_t plus = term.job.rfind('+');
      kind == DependencyTerm::Kind::kAfter && plus != std::string::npos) {
    term.minutes = ReadDigits(std::string_view(term.job).substr(plus + 1)).value_or(0);
    term.job.resize(plus);
  }
  return term;
}

}  // namespace

std::optional<Sibling> ArrayTaskOf(std::string_view id) { return MemberOf(id, '_'); }

std::optional<Sibling> HeterogeneousPartOf(std::string_view id) { return MemberOf(id, '+'); }

uint32_t ThrottleOf(std::string_view array) {
  const size_t mark = array.find('%');
  return mark != std::string_view::npos ? ReadDigits(array.substr(mark + 1)).value_or(0) : 0;
}

DependencyList ReadDependencies(std::string_view text) {
  DependencyList list{.needs_one = text.find('?') != std::string_view::npos};
  for (const absl::string_view item :
       absl::StrSplit(std::string(text), absl::ByAnyChar(",? "), absl::SkipEmpty())) {
    std::vector<std::string> words = absl::StrSplit(item, ':');
    if (absl::ascii_isdigit(item.front())) words.insert(words.begin(), "afterany");
    std::string name = absl::AsciiStrToLower(words.front().substr(0, words.front().find('(')));
    if (name == "afterburstbuffer") name = "afterany";
    const auto* known = std::ranges::find(kDependencyKinds, name);
    if (known == std::end(kDependencyKinds)) {
      list.is_whole = false;
      continue;
    }
    const auto kind = static_cast<DependencyTerm::Kind>(known - std::begin(kDependencyKinds));
    if (kind == DependencyTerm::Kind::kSingleton) list.terms.push_back({kind, ""});
    for (size_t i = 1; i < words.size(); ++i) list.terms.push_back(TermOn(kind, words[i]));
  }
  return list;
}

std::string ToString(const DependencyList& list) {
  std::string text;
  for (const DependencyTerm& term : list.terms) {
    if (!text.empty()) text += list.needs_one ? '?' : ',';
    text += kDependencyKinds[static_cast<size_t>(term.kind)];
    if (term.kind != DependencyTerm::Kind::kSingleton) text += ":" + term.job;
    if (term.minutes > 0) text += "+" + std::to_string(term.minutes);
  }
  return text;
}

}  // namespace batchloop
