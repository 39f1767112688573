#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "simcore/model/time_span.h"
#include "simcore/results/run_record.h"

namespace batchloop {

// Parts each period into its overhead, the work that was kept, and the work that was lost.
class UsefulWork {
 public:
  explicit UsefulWork(const RunRecord& run);

  // Either may be empty.
  TimeSpan KeptIn(uint32_t period) const;
  double SecondsLostIn(uint32_t period) const;

 private:
  TimeSpan WorkIn(const Period& period) const;

  const RunRecord& run_;
  absl::flat_hash_map<uint32_t, double> lost_;  // seconds, at the end of these periods
};

}  // namespace batchloop
