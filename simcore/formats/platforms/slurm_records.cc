#include "simcore/formats/platforms/slurm_records.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "absl/strings/numbers.h"
#include "simcore/base/limits.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr int kMebibyteBits = 20;

// The key as `keys` spell it, or an empty text.
std::string_view SpellingIn(std::span<const std::string_view> keys, const ConfEntry& entry) {
  const auto found = std::find_if(keys.begin(), keys.end(),
                                  [&entry](std::string_view key) { return entry.Is(key); });
  return found != keys.end() ? *found : std::string_view();
}

// Whether the value restricts nothing, as in "AllowGroups=ALL" or "LLN=NO".
bool IsNeutral(const ConfEntry& entry) {
  constexpr std::string_view kWords[] = {"", "0", "ALL", "NO", "NONE", "N/A", "OFF"};
  return IsUnlimited(entry) || std::ranges::any_of(kWords, [&entry](std::string_view word) {
           return EqualIgnoringCase(entry.value, word);
         });
}

}  // namespace

void ConfWarnings::Warn(std::string_view topic, const std::string& origin, std::string_view text) {
  if (findings_.WantsWarning(fmt::format("slurm.conf {}", topic)))
    findings_.Warn(fmt::format("{}: {}", origin, text));
}

void ConfWarnings::Finish(const std::string& file) {
  if (left_out_.empty() || !findings_.WantsWarning(kLeftOutOfMachine)) return;
  findings_.Warn(fmt::format(
      "{}: the simulated machine leaves out these settings, which can change where and when Slurm "
      "runs a job: {}",
      file, fmt::join(left_out_, ", ")));
}

std::optional<ConfLine> RecordReader::Read(const ConfLine& line) {
  ConfLine attributes = defaults_;
  for (ConfEntry entry : std::span(line).subspan(1)) {
    for (const auto& [old_name, new_name] : keys_.aliases) {
      if (entry.Is(old_name)) entry.key = new_name;
    }
    if (SpellingIn(keys_.used, entry).empty()) {
      NoteUnused(entry);
      continue;
    }
    std::erase_if(attributes, [&entry](const ConfEntry& other) { return other.Is(entry.key); });
    attributes.push_back(std::move(entry));
  }
  if (!EqualIgnoringCase(line.front().value, "DEFAULT")) return attributes;
  defaults_ = std::move(attributes);
  return std::nullopt;
}

void RecordReader::NoteUnused(const ConfEntry& entry) {
  if (const std::string_view key = SpellingIn(keys_.left_out, entry); !key.empty()) {
    if (!IsNeutral(entry)) warnings_.LeaveOut(key);
  } else if (SpellingIn(keys_.harmless, entry).empty()) {
    warnings_.Warn(entry.key, entry.origin,
                   fmt::format("unknown key {} is ignored; the nearest known key is \"{}\"",
                               Quoted(entry.key), Nearest(entry.key, keys_.used)));
  }
}

absl::StatusOr<uint64_t> CountIn(const ConfLine& line, std::string_view key, uint64_t least,
                                 uint64_t most, uint64_t fallback) {
  const ConfEntry* entry = FindEntry(line, key);
  if (entry == nullptr) return fallback;
  uint64_t count = 0;
  if (absl::SimpleAtoi(entry->value, &count) && count >= least && count <= most) return count;
  return entry->Expected(fmt::format("a whole number from {} to {}", least, most));
}

absl::StatusOr<uint64_t> MemoryIn(const ConfLine& line, std::string_view key) {
  const ConfEntry* entry = FindEntry(line, key);
  if (entry == nullptr || IsUnlimited(*entry)) return 0;
  constexpr uint64_t kMost = limits::kMemory >> kMebibyteBits;
  const absl::StatusOr<uint64_t> mebibytes = CountIn(line, key, 0, kMost, 0);
  if (mebibytes.ok()) return *mebibytes << kMebibyteBits;
  return entry->Expected(
      fmt::format("mebibytes, as a whole number up to {} without a unit", kMost));
}

bool IsUnlimited(const ConfEntry& entry) {
  return EqualIgnoringCase(entry.value, "UNLIMITED") ||
         EqualIgnoringCase(entry.value, "INFINITE") || entry.value == "-1";
}

}  // namespace batchloop
