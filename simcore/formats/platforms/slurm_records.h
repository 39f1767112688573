#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/platforms/slurm_conf.h"
#include "simcore/formats/text/json_reader.h"

// What the readers of Slurm's nodes, partitions and switches have in common.

namespace batchloop {

// The warnings about one configuration.
class ConfWarnings {
 public:
  explicit ConfWarnings(Findings& findings) : findings_(findings) {}

  // Only the first warning on each `topic` is kept.
  void Warn(std::string_view topic, const std::string& origin, std::string_view text);
  // Notes a setting that changes where or when Slurm runs jobs, and that the machine lacks.
  void LeaveOut(std::string_view setting) { left_out_.emplace(setting); }
  // Gives one warning for all that was left out.
  void Finish(const std::string& file);

 private:
  Findings& findings_;
  std::set<std::string> left_out_;
};

// The attributes that one kind of record can have.
struct RecordKeys {
  std::vector<std::string_view> used;
  std::vector<std::string_view> left_out;
  std::vector<std::string_view> harmless;  // They do not bear on placement.
  std::vector<std::pair<std::string_view, std::string_view>> aliases;  // old and new names
};

// Reads records of one kind in order, and remembers what those named DEFAULT have said.
class RecordReader {
 public:
  RecordReader(RecordKeys keys, ConfWarnings& warnings)
      : keys_(std::move(keys)), warnings_(warnings) {}

  // The used attributes that hold for the record, under their new names. Nothing for a DEFAULT.
  std::optional<ConfLine> Read(const ConfLine& line);

 private:
  void NoteUnused(const ConfEntry& entry);

  RecordKeys keys_;
  ConfWarnings& warnings_;
  ConfLine defaults_;
};

// The whole number under `key`, or `fallback` if the line has none.
absl::StatusOr<uint64_t> CountIn(const ConfLine& line, std::string_view key, uint64_t least,
                                 uint64_t most, uint64_t fallback);
// The same for a number of mebibytes. It returns bytes, or 0.
absl::StatusOr<uint64_t> MemoryIn(const ConfLine& line, std::string_view key);

// Whether the value is one of Slurm's words for no limit.
bool IsUnlimited(const ConfEntry& entry);

}  // namespace batchloop
