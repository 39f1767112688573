#include "simcore/formats/platforms/slurm_conf.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/host_list.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMaxIncludes = 1000;
constexpr std::string_view kRecords[] = {"NodeName", "PartitionName", "NodeSet", "DownNodes",
                                         "FrontendName"};
constexpr std::string_view kTellingKeys[] = {"NodeName",      "PartitionName",  "ClusterName",
                                             "SlurmctldHost", "ControlMachine", "SwitchName"};

template <size_t kCount>
bool IsOneOf(std::string_view key, const std::string_view (&keys)[kCount]) {
  return std::any_of(std::begin(keys), std::end(keys),
                     [key](std::string_view known) { return EqualIgnoringCase(key, known); });
}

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

absl::StatusOr<ConfLine> Split(std::string_view text, const std::string& origin) {
  ConfLine line;
  for (SkipBlanks(text); !text.empty(); SkipBlanks(text)) {
    const std::string_view rest = text;
    ConfEntry& entry =
        line.emplace_back(ConfEntry{std::string(TakeUntil(text, " \t=")), "", origin});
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

// Calls `visit(text, number)` for each line, without its comment and joined to those that continue
// it.
absl::Status ForEachLine(const InputFile& file,
                         absl::FunctionRef<absl::Status(std::string_view, size_t)> visit) {
  const std::string content =
      absl::StrReplaceAll(file.content, {{"\u00a0", " "}, {"\r\n", "\n"}, {"\r", "\n"}}) + "\n";
  std::string joined;
  size_t number = 0;
  for (const absl::string_view raw : absl::StrSplit(content, '\n')) {
    ++number;
    joined += WithoutComment({raw.data(), raw.size()});
    if (joined.ends_with('\\')) {
      joined.pop_back();
      continue;
    }
    RETURN_IF_ERROR(visit(std::exchange(joined, ""), number));
  }
  return absl::OkStatus();
}

// The path of an Include line, in which "%c" stands for the cluster's name.
std::optional<std::string> IncludedPath(std::string_view text, const std::string& cluster) {
  SkipBlanks(text);
  if (!EqualIgnoringCase(TakeUntil(text, " \t"), "Include")) return std::nullopt;
  SkipBlanks(text);
  return absl::StrReplaceAll(std::string(text), {{"%c", cluster}});
}

void NoteClusterName(const ConfLine& line, std::string& cluster) {
  constexpr size_t kLongestName = 255;
  if (const ConfEntry* name = FindEntry(line, "ClusterName"))
    cluster = absl::AsciiStrToLower(name->value.substr(0, kLongestName));
}

// A configuration that was copied from its cluster still names its parts by their old paths, such
// as /etc/slurm/nodes.conf. Returns the name that such a part has beside it.
std::optional<std::string> NameOfCopy(const std::string& path) {
  if (!path.starts_with('/')) return std::nullopt;
  return path.substr(path.rfind('/') + 1);
}

class ConfReader {
 public:
  explicit ConfReader(InputSource& source) : source_(source) {}

  absl::Status Read(const InputFile& file, uint32_t depth) {
    return ForEachLine(file, [&](std::string_view text, size_t number) -> absl::Status {
      const std::string origin = fmt::format("{}:{}", file.name, number);
      if (const std::optional<std::string> path = IncludedPath(text, cluster_)) {
        const absl::StatusOr<InputFile> included = Open(*path, file.name, depth);
        return included.ok() ? Read(*included, depth + 1) : WithContext(origin, included.status());
      }
      ASSIGN_OR_RETURN(ConfLine line, Split(text, origin));
      NoteClusterName(line, cluster_);
      if (!line.empty()) lines_.push_back(std::move(line));
      return absl::OkStatus();
    });
  }

  std::vector<ConfLine> TakeLines() { return std::move(lines_); }

 private:
  absl::StatusOr<InputFile> Open(const std::string& path, const std::string& referrer,
                                 uint32_t depth) {
    if (++files_ > kMaxIncludes || depth >= source_.limits().nesting)
      return PastLimit("it includes itself, or Include is", "{} files or {} levels", kMaxIncludes,
                       source_.limits().nesting);
    absl::StatusOr<InputFile> file = source_.Read(path, referrer);
    const std::optional<std::string> copy = NameOfCopy(path);
    if (file.ok() || !copy || !source_.HasBeside(*copy, referrer)) return file;
    return source_.Read(*copy, referrer);
  }

  InputSource& source_;
  std::vector<ConfLine> lines_;
  std::string cluster_;
  size_t files_ = 0;
};

}  // namespace

bool ConfEntry::Is(std::string_view name) const { return EqualIgnoringCase(key, name); }

bool ConfEntry::Mentions(const char* word) const {
  return absl::StrContains(absl::AsciiStrToLower(value), absl::AsciiStrToLower(word));
}

absl::Status ConfEntry::Expected(std::string_view what) const {
  return BadInput("{}: {}: expected {}, found {}", origin, key, what, Quoted(value));
}

const ConfEntry* FindEntry(const ConfLine& line, std::string_view key) {
  const auto found = std::find_if(line.rbegin(), line.rend(),
                                  [key](const ConfEntry& entry) { return entry.Is(key); });
  return found != line.rend() ? &*found : nullptr;
}

bool LooksLikeSlurmConf(std::string_view text) {
  Lines lines(text);
  while (std::optional<std::string_view> line = lines.Next()) {
    SkipBlanks(*line);
    if (line->starts_with('<')) return false;  // XML
    const std::string_view key = TakeUntil(*line, " \t=");
    SkipBlanks(*line);
    if (line->starts_with('=') ? IsOneOf(key, kTellingKeys) : EqualIgnoringCase(key, "Include"))
      return true;
  }
  return false;
}

absl::StatusOr<std::vector<ConfLine>> ReadConfLines(const InputFile& file, InputSource& source) {
  ConfReader reader(source);
  RETURN_IF_ERROR(reader.Read(file, 0));
  return reader.TakeLines();
}

absl::StatusOr<std::vector<ConfLine>> ReadSlurmConf(const InputFile& file, InputSource& source) {
  ASSIGN_OR_RETURN(std::vector<ConfLine> written, ReadConfLines(file, source));
  std::vector<ConfLine> lines;
  for (ConfLine& line : written) {
    if (IsOneOf(line.front().key, kRecords)) {
      lines.push_back(std::move(line));
    } else {
      for (ConfEntry& entry : line) lines.push_back({std::move(entry)});
    }
  }
  return lines;
}

absl::StatusOr<std::vector<ConfLine>> ReadSlurmConf(const std::string& path, InputSource& source) {
  ASSIGN_OR_RETURN(const InputFile file, source.Read(path, ""));
  return ReadSlurmConf(file, source);
}

std::vector<std::string> ListIncludedFiles(const InputFile& file) {
  std::vector<std::string> paths;
  std::string cluster;
  ForEachLine(file, [&](std::string_view text, size_t /*number*/) {
    if (const std::optional<std::string> path = IncludedPath(text, cluster)) {
      paths.push_back(*path);
      if (const std::optional<std::string> copy = NameOfCopy(*path)) paths.push_back(*copy);
    } else {
      NoteClusterName(Split(text, "").value_or(ConfLine()), cluster);
    }
    return absl::OkStatus();
  }).IgnoreError();
  return paths;
}

absl::StatusOr<std::vector<std::string>> ExpandHostList(const ConfEntry& list) {
  absl::StatusOr<std::vector<std::string>> names = ExpandHosts(list.value);
  if (names.ok()) return names;
  return WithContext(fmt::format("{}: {}", list.origin, list.key), names.status());
}

}  // namespace batchloop
