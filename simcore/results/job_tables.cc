#include "simcore/results/job_tables.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "simcore/model/request_fit.h"
#include "simcore/model/result_files.h"
#include "simcore/model/trace.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/grid_figures.h"
#include "simcore/results/held_nodes.h"
#include "simcore/results/job_times.h"
#include "simcore/results/network_results.h"
#include "simcore/results/period_shares.h"
#include "simcore/results/table_headers.h"
#include "simcore/results/wait_tables.h"

namespace batchloop {

namespace {

std::string_view FinalState(JobOutcome outcome) {
  constexpr std::string_view kNames[] = {"COMPLETED_SUCCESSFULLY", "COMPLETED_WALLTIME_REACHED",
                                         "COMPLETED_KILLED", "REJECTED", "COMPLETED_FAILED"};
  return kNames[Raw(outcome)];
}

// Blanks part the ids, so one that has a blank, or that would pass for a quoted one, is quoted.
std::string ListOfIds(const std::vector<std::string>& ids) {
  return absl::StrJoin(ids, " ", [](std::string* list, const std::string& id) {
    const bool plain =
        !id.empty() && id.front() != '"' && id.find_first_of(" \t") == std::string::npos;
    *list += plain ? id : '"' + absl::StrReplaceAll(id, {{"\"", "\"\""}}) + '"';
  });
}

uint32_t MaximumSize(const RunRecord& run, const JobRequest& request) {
  return run.scenario.options.machine.allocate == Allocate::kShares
             ? WidestSpread(run.machine.info(), request)
             : request.nodes.max;
}

void WriteCommonCells(const RunRecord& run, const JobRecord& record, double work_time,
                      CsvFile& file) {
  const JobRequest& request = record.job->request;
  file.Text(request.id).Cell("w0").Number(request.submit_time).Count(request.nodes.min);
  file.Number(request.walltime != kNever ? request.walltime : -1);
  file.Count(record.outcome == JobOutcome::kCompleted ? 1 : 0).Cell(FinalState(record.outcome));
  if (HasRun(record)) {
    const double turnaround = TurnaroundTime(run, record);
    file.Number(run.InputTime(record.start)).Number(ExecutionTime(record));
    file.Number(run.InputTime(record.end)).Number(WaitingTime(run, record)).Number(turnaround);
    file.NumberIf(work_time > 0, turnaround / work_time);
    file.Nodes(run.history.periods[record.first_period].changed);
    file.Number(run.machine.has_power() ? record.joules : -1);
    file.Number(BoundedSlowdown(turnaround, work_time));
  } else {
    file.Cell(",,,,,,,,");
  }
  file.Cell(NameOf(request.type)).Count(MaximumSize(run, request));
  file.Count(record.reconfigurations).Count(record.requeues);
  file.Text(request.user).Text(request.account).Text(request.partition);
  file.Text(ListOfIds(request.dependencies));
  file.NumberIf(request.estimate != kNever, request.estimate);
  file.NumberIf(record.job->recorded_wait >= 0, record.job->recorded_wait);
  const auto network =
      run.history.networks.find(JobIndex{static_cast<uint32_t>(&record - run.history.jobs.data())});
  if (network == run.history.networks.end() || !HasRun(record)) {
    file.Cell(HasRun(record) ? "0,1,0,0,0" : ",,0,0,0");
    return;
  }
  const NetworkUse& use = network->second.last_attempt;
  file.Number(use.seconds).Number(CommunicationSlowdown(record, use));
  file.Count(CountOf(use.offloaded)).Count(CountOf(use.fallbacks)).Count(network->second.rewirings);
}

void WriteRequest(const JobRequest& request, CsvFile& file) {
  const ResourceRequest& asked = *request.resources;
  file.CountIfAny(asked.num_cores).CountIfAny(asked.cores_per_node.min);
  file.CountIfAny(asked.memory_per_node).CountIfAny(asked.memory_per_core);
  // With a total, the GPUs for each node are only the most that an even split gives.
  file.CountIfAny(asked.num_gpus).CountIfAny(asked.num_gpus > 0 ? 0 : request.gpus_per_node.min);
  file.Text(asked.gpu_type).Text(asked.features).Text(asked.qos).Count(asked.exclusive ? 1 : 0);
}

// The sums over the nodes that the job's last attempt started on.
void WriteAllocatedTotals(const RunRecord& run, const JobRecord& record, PeriodShares& shares,
                          CsvFile& file) {
  if (!HasRun(record)) {
    file.Cell(",,");
    return;
  }
  const NodeSet& nodes = run.history.periods[record.first_period].changed;
  if (run.counts_cores()) {
    file.Count(nodes.size()).Cell(",");
    return;
  }
  uint64_t cores = 0;
  double memory = 0;
  uint64_t gpus = 0;
  for (const HeldShare& part : shares.In(record.first_period, nodes)) {
    cores += uint64_t{part.share.cores} * part.nodes.size();
    memory += static_cast<double>(part.share.memory) * part.nodes.size();
    gpus += uint64_t{part.share.gpus} * part.nodes.size();
  }
  file.Count(cores).Number(memory).Count(gpus);
}

// 0 if the job replays none.
uint32_t RanksOfTrace(const JobRecord& record) {
  const auto& application = record.job->application;
  return application && application->trace ? application->trace->actions->num_ranks() : 0;
}

}  // namespace

absl::Status WriteJobs(const RunRecord& run, ResultSink& sink) {
  CsvFile file(sink, kJobsFile);
  file.Cell(kJobsHeader);
  const bool has_traces = std::ranges::any_of(
      run.history.jobs, [](const JobRecord& record) { return RanksOfTrace(record) > 0; });
  if (run.has_resources()) file.Cell(kJobsResourceColumns);
  const bool has_resizable_jobs = run.has_resizable_jobs();
  if (has_resizable_jobs) file.Cell(kJobsResizeColumn);
  const bool has_work_columns = std::ranges::any_of(run.history.jobs, [](const JobRecord& record) {
    return record.job->request.type != JobType::kRigid || record.requeues > 0 || record.cut_short;
  });
  if (has_work_columns) file.Cell(kJobsWorkColumns);
  WaitColumns wait_columns(run);
  wait_columns.WriteHeader(file);
  WriteGridHeader(run, file);
  if (has_traces) file.Cell(kJobsTraceColumn);
  if (run.scenario.warm_start) file.Cell(kJobsWarmStartColumn);
  file.EndRow();
  std::vector<uint32_t> suspensions(run.has_resources() ? run.history.jobs.size() : 0);
  for (const SuspendedSpan& span : run.history.suspensions) ++suspensions[Raw(span.job)];
  PeriodShares shares(run);
  for (const JobRecord& record : run.history.jobs) {
    if (!record.ended()) continue;
    const double work_time = HasRun(record) ? WorkTime(run, record) : 0;
    WriteCommonCells(run, record, work_time, file);
    if (run.has_resources()) {
      const size_t index = &record - run.history.jobs.data();
      file.Count(index);
      WriteRequest(record.job->request, file);
      WriteAllocatedTotals(run, record, shares, file);
      file.Count(suspensions[index]).NumberIf(HasRun(record), record.suspended_seconds);
      file.NumberIf(!HasRun(record) && record.outcome == JobOutcome::kKilled,
                    run.InputTime(record.end));
    }
    if (has_resizable_jobs) file.Number(record.resize_seconds);
    if (has_work_columns) {
      file.NumberIf(HasRun(record), work_time);
      file.Number(record.repeated_seconds + record.abandoned_seconds);
      file.Number(EarlierAttemptsTime(record));
    }
    wait_columns.WriteCells(&record - run.history.jobs.data(), record.job->request, file);
    WriteGridCells(run, record, file);
    if (has_traces) file.NumberIf(RanksOfTrace(record) > 0, RanksOfTrace(record));
    constexpr std::string_view kAtStart[] = {"", "waiting", "running", "after_window"};
    if (run.scenario.warm_start) file.Cell(kAtStart[Raw(record.job->at_start)]);
    file.EndRow();
  }
  return file.Finish();
}

absl::Status WriteAllocations(const RunRecord& run, ResultSink& sink) {
  CsvFile file(sink, kAllocationsFile);
  file.Cell(kAllocationsHeader);
  if (run.has_resources()) file.Cell(kAllocationsResourceColumns);
  file.EndRow();
  const PeriodShares shares(run);
  HeldNodes held;
  for (const Period& period : run.history.periods) {
    const NodeSet& nodes = held.In(period);
    if (period.end == kNever) continue;
    file.Text(run.history.jobs[Raw(period.job)].job->request.id);
    file.Number(run.InputTime(period.start)).Number(run.InputTime(period.end));
    file.Count(period.num_nodes).Count(period.gpus_per_node).Nodes(nodes);
    if (run.has_resources()) {
      const auto index = static_cast<uint32_t>(&period - run.history.periods.data());
      file.Count(Raw(period.job)).Count(index).Count(shares.HasWholeNodes(index) ? 1 : 0);
    }
    file.EndRow();
  }
  return file.Finish();
}

}  // namespace batchloop
