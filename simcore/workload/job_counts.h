#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

namespace batchloop {

// How many parts of `size` it takes to hold `amount`.
constexpr uint32_t PartsOf(uint32_t amount, uint32_t size) {
  return amount / size + (amount % size > 0 ? 1 : 0);
}

// Such as "1 job" or "12 jobs".
inline std::string CountOfJobs(uint64_t count) {
  return fmt::format("{} job{}", count, count == 1 ? "" : "s");
}

}  // namespace batchloop
