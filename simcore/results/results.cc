#include "simcore/results/results.h"

#include "simcore/model/status.h"
#include "simcore/results/elastisim_outputs.h"
#include "simcore/results/job_tables.h"
#include "simcore/results/network_results.h"
#include "simcore/results/summary_file.h"
#include "simcore/results/usage_table.h"

namespace batchloop {

Recording RecordingFor(const Settings& settings) {
  return {.node_changes = !settings.outputs.node_utilization.empty(),
          .task_times = !settings.outputs.task_times.empty(),
          .node_sample_interval = settings.sensing_interval,
          .usage_interval = settings.usage_interval};
}

absl::StatusOr<Summary> WriteAllResults(const RunRecord& run, FileList& sink) {
  RETURN_IF_ERROR(WriteJobs(run, sink));
  RETURN_IF_ERROR(WriteAllocations(run, sink));
  RETURN_IF_ERROR(WriteLayouts(run, sink));
  RETURN_IF_ERROR(WriteUsage(run, sink));
  RETURN_IF_ERROR(WriteElastiSimOutputs(run, sink));
  Summary summary = Summarize(run);
  RETURN_IF_ERROR(WriteSummary(run, summary, sink));
  return summary;
}

}  // namespace batchloop
