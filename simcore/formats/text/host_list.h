#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace batchloop {

// The names in one of Slurm's host lists, such as "gpu[01-04,7],rack[1-2]-n[1-8] login".
absl::StatusOr<std::vector<std::string>> ExpandHosts(std::string_view list);

// Expands the host lists of one input. A short text can stand for very many names, so it limits
// their total.
class HostLists {
 public:
  absl::StatusOr<std::vector<std::string>> Expand(std::string_view list);

 private:
  size_t names_ = 0;
};

}  // namespace batchloop
