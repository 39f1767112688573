#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

namespace batchloop {

// Such as "1 job" or "12 jobs".
inline std::string CountOfJobs(uint64_t count) {
  return fmt::format("{} job{}", count, count == 1 ? "" : "s");
}

}  // namespace batchloop
