#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "simcore/base/limits.h"

namespace batchloop {

// What a file is to a scenario, which decides how it is read.
enum class InputKind : uint8_t { kConfig, kWorkload, kPlatform, kApplication, kTrace };

struct NamedFile {
  std::string path;  // as it is written, with its escapes resolved
  InputKind kind = InputKind::kConfig;

  bool operator==(const NamedFile&) const = default;
};

// The files that ReadInputs would fetch because this one names them: each once, in the order of the
// text. `content` is the file as stored, and no other file is opened. A file that cannot be parsed
// names nothing; its faults are left for ReadInputs to report. A slurm.conf also names the
// gres.conf and the topology.conf that may lie beside it.
std::vector<NamedFile> ListNamedFiles(std::string content, InputKind kind, const Limits& limits);

}  // namespace batchloop
