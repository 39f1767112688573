#include "simcore/results/job_tables.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "simcore/model/result_files.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/held_nodes.h"
#include "simcore/results/network_results.h"
#include "simcore/results/table_headers.h"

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

void WriteJob(const RunRecord& run, const JobRecord& record, CsvFile& file) {
  const JobRequest& request = record.job->request;
  file.Text(request.id).Cell("w0").Number(request.submit_time).Count(request.nodes.min);
  file.Number(request.walltime != kNever ? request.walltime : -1);
  file.Count(record.outcome == JobOutcome::kCompleted ? 1 : 0).Cell(FinalState(record.outcome));
  if (HasRun(record)) {
    const double run_time = record.end - record.start;
    const double turnaround = record.end - run.SubmissionOf(record);
    file.Number(run.InputTime(record.start)).Number(run_time).Number(run.InputTime(record.end));
    file.Number(record.start - run.SubmissionOf(record)).Number(turnaround);
    file.NumberIf(run_time > 0, turnaround / run_time);
    file.Nodes(run.history.periods[record.first_period].changed);
    file.Number(run.machine.has_power() ? record.joules : -1);
    file.Number(BoundedSlowdown(turnaround, run_time));
  } else {
    file.Cell(",,,,,,,,");
  }
  file.Cell(NameOf(request.type)).Count(request.nodes.max);
  file.Count(record.reconfigurations).Count(record.requeues);
  file.Text(request.user).Text(request.account).Text(request.partition);
  file.Text(ListOfIds(request.dependencies));
  file.NumberIf(request.estimate != kNever, request.estimate);
  file.NumberIf(record.job->recorded_wait >= 0, record.job->recorded_wait);
  const auto network =
      run.history.networks.find(JobIndex{static_cast<uint32_t>(&record - run.history.jobs.data())});
  if (network == run.history.networks.end() || !HasRun(record))
    return file.Cell(HasRun(record) ? "0,1,0,0,0" : ",,0,0,0").EndRow();
  const NetworkUse& use = network->second.last_attempt;
  file.Number(use.seconds).Number(CommunicationSlowdown(record, use));
  file.Count(CountOf(use.offloaded))
      .Count(CountOf(use.fallbacks))
      .Count(network->second.rewirings)
      .EndRow();
}

}  // namespace

absl::Status WriteJobs(const RunRecord& run, ResultSink& sink) {
  CsvFile file(sink, kJobsFile);
  file.Cell(kJobsHeader).EndRow();
  for (const JobRecord& record : run.history.jobs) {
    if (record.ended()) WriteJob(run, record, file);
  }
  return file.Finish();
}

absl::Status WriteAllocations(const RunRecord& run, ResultSink& sink) {
  CsvFile file(sink, kAllocationsFile);
  file.Cell(kAllocationsHeader).EndRow();
  HeldNodes held;
  for (const Period& period : run.history.periods) {
    const NodeSet& nodes = held.In(period);
    if (period.end == kNever) continue;
    file.Text(run.history.jobs[Raw(period.job)].job->request.id);
    file.Number(run.InputTime(period.start)).Number(run.InputTime(period.end));
    file.Count(period.num_nodes).Count(period.gpus_per_node).Nodes(nodes).EndRow();
  }
  return file.Finish();
}

}  // namespace batchloop
