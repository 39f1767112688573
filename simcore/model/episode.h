#pragma once

#include <cstdint>

namespace batchloop {

// A run of consecutive jobs of the workload, counted from 0 in the order of submission.
struct Window {
  uint64_t first_job = 0;
  uint64_t num_jobs = 0;  // at most; 0 for all to the end
  bool operator==(const Window&) const = default;
};

// What can differ between runs of a scenario that is loaded once.
struct Episode {
  Window window;
  uint64_t seed = 0;
  bool operator==(const Episode&) const = default;
};

}  // namespace batchloop
