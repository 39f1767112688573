#include "clients/cli/run_files.h"

#include <algorithm>

#include "clients/bridges/common/kept_log.h"
#include "simcore/model/application.h"
#include "simcore/model/status.h"
#include "simcore/results/run_record.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

absl::Status CheckSchedulerLog(const std::string& log, const fs::path& out,
                               const ResultPlan& plan) {
  const auto resolved = [](const fs::path& path) {
    std::error_code error;
    const fs::path place = fs::weakly_canonical(fs::absolute(path, error), error);
    return error ? path : place;
  };
  for (const std::string& name : plan.names) {
    if (resolved(log) == resolved(out / name))
      return BadInput("{}: a result has this name; choose another --scheduler-log", log);
  }
  return ExpectRoomForLog(log, plan.inputs);
}

}  // namespace

std::vector<std::string> ResultNames(const Scenario& scenario, const ElastiSimFiles& outputs,
                                     const std::optional<Topology>& topology) {
  std::vector<std::string> names = ResultPlan().names;
  const Allocate allocate = scenario.options.machine.allocate;
  if (allocate == Allocate::kShares ||
      std::ranges::any_of(scenario.workload.jobs, NamesResources)) {
    names.emplace_back(kMachineFile);
    if (allocate != Allocate::kCores) names.emplace_back(kSharesFile);
  }
  if (topology && topology->kind == Topology::Kind::kReconfigurableDragonfly)
    names.emplace_back(kLinksFile);
  if (std::ranges::any_of(scenario.workload.jobs, [](const Job& job) {
        return job.application && job.application->ranks.recorded;
      })) {
    names.emplace_back(kRanksFile);
  }
  if (scenario.options.sample_every > 0) names.emplace_back(kUsageFile);
  for (const std::string& name :
       {outputs.job_statistics, outputs.node_utilization, outputs.cpu_utilization,
        outputs.gpu_utilization, outputs.network_activity, outputs.pfs_utilization,
        outputs.task_times}) {
    if (!name.empty()) names.push_back(name);
  }
  return names;
}

absl::StatusOr<std::unique_ptr<ResultDirectory>> OpenResults(const RunOptions& options,
                                                             ResultPlan plan) {
  const SchedulerChoice& scheduler = options.scheduler;
  plan.inputs.insert(
      plan.inputs.end(),
      {options.request, options.token_file, options.client.authority_file, scheduler.target,
       scheduler.slurm.accounts, scheduler.oar.queue_scheduler, scheduler.oar.admission_rules});
  if (!scheduler.manager.keep_log.empty())
    RETURN_IF_ERROR(CheckSchedulerLog(scheduler.manager.keep_log, options.out, plan));
  return ResultDirectory::Open(options.out, plan);
}

}  // namespace batchloop
