#include "simcore/results/results.h"

#include <nlohmann/json.hpp>

#include "simcore/model/status.h"
#include "simcore/results/elastisim_outputs.h"
#include "simcore/results/grid_table.h"
#include "simcore/results/group_figures.h"
#include "simcore/results/job_tables.h"
#include "simcore/results/network_results.h"
#include "simcore/results/resource_tables.h"
#include "simcore/results/summary_file.h"
#include "simcore/results/usage_table.h"
#include "simcore/results/wait_tables.h"

namespace batchloop {

Recording RecordingFor(const ScenarioSpec& options, const ElastiSimFiles& elastisim_files) {
  return {.node_changes = !elastisim_files.node_utilization.empty(),
          .task_times = !elastisim_files.task_times.empty(),
          .node_sample_interval = elastisim_files.sensing_interval,
          .usage_interval = options.sample_every};
}

absl::StatusOr<Summary> WriteAllResults(const RunRecord& run, FileList& sink) {
  RETURN_IF_ERROR(WriteJobs(run, sink));
  RETURN_IF_ERROR(WriteAllocations(run, sink));
  RETURN_IF_ERROR(WriteResourceTables(run, sink));
  RETURN_IF_ERROR(WriteWaitTables(run, sink));
  RETURN_IF_ERROR(WriteLayouts(run, sink));
  RETURN_IF_ERROR(WriteUsage(run, sink));
  RETURN_IF_ERROR(WriteGridSeries(run, sink));
  RETURN_IF_ERROR(WriteElastiSimOutputs(run, sink));
  RunFigures figures = FiguresOf(run);
  nlohmann::ordered_json groups;
  RETURN_IF_ERROR(WriteGroups(run, figures, sink, groups));
  RETURN_IF_ERROR(WriteSummary(run, figures, groups, sink));
  return std::move(figures.summary);
}

}  // namespace batchloop
