#pragma once

#include <cstdint>

#include "simcore/batch/active_jobs.h"
#include "simcore/history/history.h"

namespace batchloop {

// Records the load of the machine at multiples of an interval. It only reads: a sample is no event.
class Sampler {
 public:
  struct Subject {
    const Machine& machine;
    const Engine& engine;
    const ActiveJobs& jobs;
    const GpuQueues& gpu_queues;
    const MemorySharing& memory;
  };

  // Takes the samples before `end`. Nothing may start or end between the first of them and `end`.
  absl::Status SampleUntil(double end, double interval, const Subject& subject, History& history);

  // The same for the totals of the machine, at a cost that does not grow with its size.
  absl::Status SampleUsageUntil(double end, double interval, double watts, const Subject& subject,
                                History& history);

 private:
  uint64_t taken_ = 0;
  uint64_t usage_taken_ = 0;
  // Scratch. The figures of single nodes pile up, and are never read.
  Load load_;
  std::vector<double> busy_gpus_;
};

}  // namespace batchloop
