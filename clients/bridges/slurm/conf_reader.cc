#include "clients/bridges/slurm/conf_reader.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMaxIncludes = 1000;
constexpr size_t kMaxNames = 1'000'000;
constexpr size_t kLongestName = 255;
constexpr std::string_view kRecords[] = {"NodeName", "PartitionName", "NodeSet", "DownNodes",
                                         "FrontendName"};

std::string_view WithoutComment(std::string_view line) {
  size_t mark = line.find('#');
  while (mark != std::string_view::npos && mark > 0 && line[mark - 1] == '\\')
    mark = line.find('#', mark + 1);
  line = line.substr(0, mark);
  return line.substr(0, line.find_last_not_of(" \t\r") + 1);
}

void SkipBlanks(std::string_view& text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
}

std::string TakeUntil(std::string_view& text, const char* ends) {
  std::string taken(text.substr(0, text.find_first_of(ends)));
  text.remove_prefix(taken.size());
  return taken;
}

absl::StatusOr<ConfLine> Split(std::string_view text, const std::string& origin) {
  ConfLine line;
  for (SkipBlanks(text); !text.empty(); SkipBlanks(text)) {
    const std::string_view rest = text;
    ConfEntry& entry = line.emplace_back(ConfEntry{TakeUntil(text, " \t="), "", origin});
    SkipBlanks(text);
    if (entry.key.empty() || !text.starts_with('='))
      return BadInput("{}: expected KEY=VALUE, found {}", origin, Quoted(rest));
    text.remove_prefix(1);
    SkipBlanks(text);
    const size_t closing = text.starts_with('"') ? text.find('"', 1) : std::string_view::npos;
    if (closing == std::string_view::npos) {
      entry.value = TakeUntil(text, " \t");
    } else {
      entry.value = text.substr(1, closing - 1);
      text.remove_prefix(closing + 1);
    }
  }
  return line;
}

class Reader {
 public:
  explicit Reader(InputSource& source) : source_(source) {}

  absl::Status Read(const std::string& path, const std::string& referrer, uint32_t depth) {
    if (++files_ > kMaxIncludes || depth > source_.limits().nesting)
      return PastLimit(referrer + ": it includes itself, or Include is", "{} files or {} levels",
                       kMaxIncludes, source_.limits().nesting);
    ASSIGN_OR_RETURN(const InputFile file, source_.Read(path, referrer));
    std::string joined;
    size_t number = 0;
    const std::string content = absl::StrReplaceAll(file.content, {{"\u00a0", " "}}) + "\n";
    for (const absl::string_view raw : absl::StrSplit(content, '\n')) {
      ++number;
      joined += WithoutComment({raw.data(), raw.size()});
      if (joined.ends_with('\\')) {
        joined.pop_back();
        continue;
      }
      RETURN_IF_ERROR(Add(std::exchange(joined, ""), file.name, number, depth));
    }
    return absl::OkStatus();
  }

  std::vector<ConfLine> lines;

 private:
  absl::Status Add(std::string_view text, const std::string& file, size_t number, uint32_t depth) {
    SkipBlanks(text);
    if (std::string_view rest = text; EqualIgnoringCase(TakeUntil(rest, " \t"), "Include")) {
      SkipBlanks(rest);
      return Read(std::string(rest), file, depth + 1);
    }
    ASSIGN_OR_RETURN(ConfLine line, Split(text, fmt::format("{}:{}", file, number)));
    const auto opens_record = [&line](std::string_view key) { return line.front().Is(key); };
    if (!line.empty() && std::any_of(std::begin(kRecords), std::end(kRecords), opens_record)) {
      lines.push_back(std::move(line));
    } else {
      for (ConfEntry& entry : line) lines.push_back({std::move(entry)});
    }
    return absl::OkStatus();
  }

  InputSource& source_;
  size_t files_ = 0;
};

// Continues each of `stems` with each number of "1-3,07".
bool Multiply(std::vector<std::string>& stems, const std::string& numbers, size_t most) {
  std::vector<std::string> names;
  for (const std::string& stem : stems) {
    for (const absl::string_view range : absl::StrSplit(numbers, ',')) {
      const absl::string_view from = range.substr(0, range.find('-'));
      uint32_t first = 0;
      uint32_t last = 0;
      if (!absl::SimpleAtoi(from, &first) ||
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

}  // namespace

bool ConfEntry::Is(std::string_view name) const { return EqualIgnoringCase(key, name); }

absl::StatusOr<std::vector<ConfLine>> ReadSlurmConf(const std::string& path, InputSource& source) {
  Reader reader(source);
  RETURN_IF_ERROR(reader.Read(path, "", 0));
  return std::move(reader.lines);
}

absl::StatusOr<std::vector<std::string>> ExpandHostList(const ConfEntry& list) {
  std::vector<std::string> names;
  for (std::string_view text = list.value; !text.empty();
       text.remove_prefix(text.empty() ? 0 : 1)) {
    std::vector<std::string> stems = {""};
    while (!text.empty() && text.front() != ',') {
      const bool numbers = text.front() == '[';
      text.remove_prefix(numbers ? 1 : 0);
      const std::string part = TakeUntil(text, numbers ? "]" : "[,");
      if (part.size() > kLongestName && !numbers)
        return BadInput("{}: {}: expected names of at most {} characters", list.origin, list.key,
                        kLongestName);
      if (!numbers) {
        for (std::string& stem : stems) stem += part;
      } else if (text.empty() ||
                 !Multiply(stems, part, kMaxNames - std::min(kMaxNames, names.size()))) {
        return BadInput("{}: {}: expected at most {} names such as n[01-16], found {}", list.origin,
                        list.key, kMaxNames, Quoted(list.value));
      }
      text.remove_prefix(numbers ? 1 : 0);
    }
    if (!stems.front().empty()) names.insert(names.end(), stems.begin(), stems.end());
  }
  return names;
}

}  // namespace batchloop
