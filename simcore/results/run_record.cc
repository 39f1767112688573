#include "simcore/results/run_record.h"

#include <algorithm>

namespace batchloop {

bool NamesResources(const Job& job) {
  return !job.request.resources.is_default() || job.request.gpus_per_node.max > 0 ||
         job.cancel_after != kNever;
}

bool RunRecord::UsesResources() const {
  return scenario.options.machine.allocate == Allocate::kShares ||
         !machine.info().partitions.empty() || !history.suspensions.empty() ||
         std::ranges::any_of(history.jobs,
                             [](const JobRecord& record) { return NamesResources(*record.job); });
}

}  // namespace batchloop
