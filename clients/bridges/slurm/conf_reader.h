#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/text/input_source.h"

namespace batchloop {

struct ConfEntry {
  std::string key;
  std::string value;
  std::string origin;  // file and line, for messages

  bool Is(std::string_view name) const;
};

// A setting, or a node, a partition or the like with its attributes. It is never empty.
using ConfLine = std::vector<ConfEntry>;

// The lines of a slurm.conf, with those of the files that it includes.
absl::StatusOr<std::vector<ConfLine>> ReadSlurmConf(const std::string& path, InputSource& source);

// The names in an expression such as "gpu[01-04,7],login".
absl::StatusOr<std::vector<std::string>> ExpandHostList(const ConfEntry& list);

}  // namespace batchloop
