#pragma once

#include <cstdint>
#include <string>

#include "simcore/model/job_rules.h"

// What the results that sort jobs into groups have in common.

namespace batchloop {

// A log may name any number of groups. In summary.json, the smallest become one past this many.
inline constexpr size_t kMostGroups = 50;
inline constexpr size_t kLongestGroupName = 200;

// The classes end at the powers of 4.
inline uint64_t LargestOfSizeClass(const JobRequest& request) {
  uint64_t largest = 1;
  while (largest < UsualSizeOf(request)) largest *= 4;
  return largest;
}

inline std::string NameOfSizeClass(uint64_t largest) {
  return largest == 1 ? "1" : std::to_string(largest / 4 + 1) + "-" + std::to_string(largest);
}

// The place, among so many values in rising order, of the least that `percent` do not exceed.
inline size_t RankOfPercentile(size_t values, size_t percent) {
  return (values * percent + 99) / 100 - 1;
}

}  // namespace batchloop
