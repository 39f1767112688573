#pragma once

#include "simcore/results/run_record.h"

namespace batchloop {

// The run time over what it would have been, had no link but the nodes' own held the traffic back.
double CommunicationSlowdown(const JobRecord& record, const NetworkUse& use);

// The summary must have its makespan.
void SummarizeNetwork(const RunRecord& run, Summary& summary);

// links.csv, for a reconfigurable machine.
absl::Status WriteLayouts(const RunRecord& run, ResultSink& sink);

}  // namespace batchloop
