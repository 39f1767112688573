#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/text/input_source.h"

// The syntax of Slurm's configuration files. slurm_machine.h gives it a meaning.

namespace batchloop {

// Slurm looks for these two in the folder of its slurm.conf.
inline constexpr const char* kGresConf = "gres.conf";
inline constexpr const char* kTopologyConf = "topology.conf";

// The topic of the warning about all settings that a machine read from those files lacks.
inline constexpr const char* kLeftOutOfMachine = "slurm.conf left out";

struct ConfEntry {
  std::string key;
  std::string value;
  std::string origin;  // file and line, for messages

  bool Is(std::string_view name) const;
  // Whether the value has `word` in it, in any letter case.
  bool Mentions(const char* word) const;
  // The error that the value is not `what`.
  absl::Status Expected(std::string_view what) const;
};

// A setting, or a node, a partition or the like with its attributes. It is never empty.
using ConfLine = std::vector<ConfEntry>;

// The last entry that has this key, or null.
const ConfEntry* FindEntry(const ConfLine& line, std::string_view key);

// Whether the text has a line that only Slurm's files have.
bool LooksLikeSlurmConf(std::string_view text);

// The lines of any of Slurm's files as they are written, with those of the files that it includes.
absl::StatusOr<std::vector<ConfLine>> ReadConfLines(const InputFile& file, InputSource& source);

// The same for a slurm.conf, with each setting on a line of its own.
absl::StatusOr<std::vector<ConfLine>> ReadSlurmConf(const InputFile& file, InputSource& source);
absl::StatusOr<std::vector<ConfLine>> ReadSlurmConf(const std::string& path, InputSource& source);

// The paths at which ReadConfLines may look for the files that this one includes.
std::vector<std::string> ListIncludedFiles(const InputFile& file);

// The names in an expression such as "gpu[01-04,7],login".
absl::StatusOr<std::vector<std::string>> ExpandHostList(const ConfEntry& list);

}  // namespace batchloop
