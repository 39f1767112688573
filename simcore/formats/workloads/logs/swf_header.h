#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/workload.h"

namespace batchloop {

// What SWF has no field for, `workload convert` puts into comments that begin so, and go on with a
// JSON object. One that has the key "job" tells of the job of that number, by a job list's keys.
inline constexpr std::string_view kOwnSwfNote = "batchloop ";

// Gathers what the comments of an SWF log say.
class SwfHeader {
 public:
  SwfHeader(const std::string& file, Findings& findings) : file_(file), findings_(findings) {}

  // Whether the comment has one of the keys that the format defines.
  static bool IsOfSwf(std::string_view comment);

  void Read(std::string_view comment, uint64_t line);
  // For the jobs as their rows give them.
  absl::Status ApplyTo(Workload& workload) const;

 private:
  void ReadSize(std::string_view comment, const char* key, uint64_t line, uint32_t& size);
  void ApplyNotes(Workload& workload) const;

  const std::string& file_;
  Findings& findings_;
  uint32_t max_processors_ = 0;
  uint32_t max_nodes_ = 0;
  double unix_start_ = 0;
  std::string zone_;
  std::vector<std::pair<uint64_t, std::string_view>> notes_;  // with their lines
};

}  // namespace batchloop
