#include "simcore/audit/dependency_cell.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <optional>

#include "simcore/audit/table_cells.h"
#include "simcore/formats/text/delimited_text.h"

namespace batchloop {

std::vector<std::string> ReadDependencies(std::string_view cell) {
  std::vector<std::string> ids;
  if (cell.empty()) return ids;
  std::vector<std::string_view> fields;
  SplitFields(cell, kAnyBlanks, fields);
  for (const std::string_view field : fields) {
    const bool quoted = field.data() != cell.data() && *(field.data() - 1) == '"';
    ids.push_back(quoted ? FieldText(field) : std::string(field));
  }
  return ids;
}

std::vector<std::string> GuessDependencies(std::string_view cell, size_t max_words,
                                           absl::FunctionRef<Standing(const std::string&)> judge) {
  if (cell.empty()) return {};
  const std::vector<std::string> words = absl::StrSplit(std::string(cell), ' ');
  // The best reading of the first so many words.
  struct Reading {
    std::pair<size_t, size_t> unknown_and_late;
    size_t last_begins = 0;
    std::string last_id;
  };
  std::vector<std::optional<Reading>> best(words.size() + 1);
  best.front().emplace();
  for (size_t end = 1; end <= words.size(); ++end) {
    for (size_t begin = end - std::min(end, max_words); begin < end; ++begin) {
      // That release's own ids have lost what looked like a guard.
      std::string id = WithoutGuard(absl::StrJoin(words.begin() + begin, words.begin() + end, " "));
      const Standing standing = judge(id);
      if (standing == Standing::kNoSuchJob && end - begin > 1) continue;
      auto faults = best[begin]->unknown_and_late;
      faults.first += standing == Standing::kNoSuchJob ? 1 : 0;
      faults.second += standing == Standing::kEndsLater ? 1 : 0;
      if (!best[end] || faults < best[end]->unknown_and_late)
        best[end] = Reading{faults, begin, std::move(id)};
    }
  }
  std::vector<std::string> ids;
  for (size_t end = words.size(); end > 0; end = best[end]->last_begins)
    ids.push_back(best[end]->last_id);
  return ids;
}

}  // namespace batchloop
