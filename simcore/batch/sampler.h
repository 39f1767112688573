#pragma once

#include <cstdint>

#include "simcore/batch/batch_state.h"

namespace batchloop {

// Records the load of the machine at multiples of an interval. It only reads: a sample is no event.
class Sampler {
 public:
  // Takes the samples before `end`; the recording must have a usage interval. Nothing may start or
  // end between the first of them and `end`, and the machine draws `watts` meanwhile.
  absl::Status SampleUntil(double end, double watts, BatchState& state);

 private:
  absl::Status SampleNodes(double end, double interval, BatchState& state);
  // The totals of the machine, at a cost that does not grow with its size.
  absl::Status SampleUsage(double end, double interval, double watts, BatchState& state);

  uint64_t node_samples_taken_ = 0;
  uint64_t usage_taken_ = 0;
  // Scratch. The figures of single nodes pile up, and are never read.
  Load load_;
};

}  // namespace batchloop
