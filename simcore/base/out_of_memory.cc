#include "simcore/base/out_of_memory.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <string>
#include <vector>

namespace batchloop {

namespace {

std::string Explanation() {
  std::vector<std::string> limits;
  for (const auto& [resource, name] : {std::pair{RLIMIT_AS, "address space (ulimit -v)"},
                                       std::pair{RLIMIT_DATA, "data (ulimit -d)"}}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
      limits.push_back(fmt::format("{} MiB of {}", limit.rlim_cur >> 20, name));
  }
  const std::string cause =
      limits.empty() ? "the system has refused to give more. Use a machine with more memory"
                     : fmt::format("this process is limited to {}. Raise the limit",
                                   fmt::join(limits, " and "));
  return fmt::format("out of memory: {}, or take fewer jobs (--jobs, --to) or nodes", cause);
}

}  // namespace

const absl::Status& OutOfMemoryError() {
  static const auto* const error = new absl::Status(absl::ResourceExhaustedError(Explanation()));
  return *error;
}

}  // namespace batchloop
