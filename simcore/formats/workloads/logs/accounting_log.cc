#include "simcore/formats/workloads/logs/accounting_log.h"

#include <absl/hash/hash.h>

#include <algorithm>

#include "simcore/model/sbatch_terms.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Works out the times that follow from others. A job counts as submitted once it was eligible:
// until then it was held by its user or by other jobs, and no scheduler could have started it.
void CompleteTimes(JobAccount& record) {
  if (record.wait && record.submit && !record.start) record.start = *record.submit + *record.wait;
  if (record.wait && record.start && !record.submit) record.submit = *record.start - *record.wait;
  if (record.eligible > record.submit && (!record.start || record.eligible <= record.start))
    record.submit = record.eligible;
  if (record.submit && record.start) record.wait = *record.start - *record.submit;
  if (!record.submit) record.submit = record.start;
  if (!record.run_time && record.start && record.end) record.run_time = *record.end - *record.start;
}

// Gives a job that was cancelled in the queue the times of one that ran, and returns how long it
// was queued. Nobody knows its run time, so it has work until its cancellation or its limit. It
// returns nothing for any other record, and for a job that no scheduler could have started.
std::optional<double> ReviveCancelled(JobAccount& record) {
  if (record.state.stage != Stage::kNeverStarted || record.state.ending != Ending::kCancellation ||
      record.was_never_eligible)
    return std::nullopt;
  const std::optional<double> queued = std::max(record.submit, record.eligible);
  if (!record.end && record.submit && record.wait) record.end = *record.submit + *record.wait;
  if (!queued || !(record.end >= queued) || *record.end > limits::kSeconds) return std::nullopt;
  const double seconds = *record.end - *queued;
  record.submit = queued;
  record.start = record.wait = std::nullopt;
  record.run_time = std::min(seconds, record.limit.value_or(kNever));
  record.state.stage = Stage::kEnded;
  return seconds;
}

// A job that came back into the queue when a run of it had failed cannot overtake that run.
void ChainRequeuedRuns(std::vector<Job>& jobs) {
  absl::flat_hash_map<std::string_view, const Job*> broken_off;  // by id
  for (Job& job : jobs) {
    const auto earlier = broken_off.find(job.request.id);
    if (earlier != broken_off.end() &&
        earlier->second->request.submit_time < job.request.submit_time &&
        RecordedEnd(*earlier->second) <= RecordedEnd(job) - job.run_time + 1) {
      job.request.dependencies.clear();  // The first run has waited for them.
      std::erase_if(job.request.attributes,
                    [](const auto& attribute) { return attribute.first == "dependency"; });
      job.think_seconds = 0;
    }
    if (job.ending != Ending::kSuccess) broken_off[job.request.id] = &job;
  }
}

double Largest(const LoggedSize& size) { return std::max({size.cpus, size.hosts, size.gpus}); }

}  // namespace

SkipReason AccountingLog::WhyNoJob(const JobAccount& record) {
  if (record.state.stage == Stage::kNeverStarted) return kNotStarted;
  if (record.state.stage == Stage::kRunning) return {"it had not ended"};
  if (!(record.submit >= 0)) return {"no submit time"};
  if (!record.run_time) return {"it had not ended"};
  if (*record.run_time < 0) return {"negative run time"};
  if (std::max(*record.submit, *record.run_time) > limits::kSeconds) return kUnreadableTime;
  if (Largest(record.size) <= 0) return {"no size"};
  if (Largest(record.size) > INT32_MAX) return kUnreadableSize;
  // Exports that overlap repeat rows. The runs of a requeued job, and tasks that bear their array's
  // id, differ in more than their place in the file.
  const size_t hash =
      absl::HashOf(record.id, record.raw_id, record.cluster, record.node_list, record.submit,
                   record.start, record.run_time, record.size.cpus, record.user);
  if (record.id.empty() || !record.id_is_whole || hashes_.insert(hash).second) return {};
  return {"a repeated row"};
}

// Slurm starts the parts of a heterogeneous job together, so for other schedulers they are one job.
bool AccountingLog::JoinOtherParts(JobAccount& record) {
  const std::optional<Sibling> part = HeterogeneousPartOf(record.id);
  if (!part) return false;
  record.id.resize(part->whole.size());
  const auto [entry, first] = joined_.try_emplace(
      {std::string(record.cluster), record.id, record.start.value_or(0)}, workload_.jobs.size());
  if (first) return false;
  Job& job = workload_.jobs[entry->second];
  resources_.Join(record, job);
  const LoggedSize others = LoggedSizeOf(job);
  const auto sum = [](double a, double b) { return std::min<double>(a + b, INT32_MAX); };
  SetLoggedSize({sum(others.cpus, record.size.cpus), sum(others.hosts, record.size.hosts),
                 sum(others.gpus, record.size.gpus)},
                job);
  job.run_time = std::max(job.run_time, *record.run_time);
  limits_[entry->second] = std::max(limits_[entry->second], record.limit);
  if (job.ending == Ending::kSuccess) job.ending = record.state.ending;
  return true;
}

absl::Status AccountingLog::Add(JobAccount record) {
  if (!(record.limit > 0)) record.limit.reset();
  const std::optional<double> cancel_after =
      keeps_cancelled_ ? ReviveCancelled(record) : std::nullopt;
  CompleteTimes(record);
  SkipReason reason = WhyNoJob(record);
  if (!reason && !for_slurm_ && JoinOtherParts(record))
    reason = {"a further part of a heterogeneous job, whose parts run as one"};
  if (reason) {
    Skip(reason, record.line);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(WithContext(workload_.file, ExpectRoomForJob(workload_, findings_.limits())));
  const auto position = static_cast<uint32_t>(workload_.jobs.size());
  Job& job = workload_.jobs.emplace_back(
      Job{.request = {.id = record.id.empty() ? std::to_string(position + 1) : std::move(record.id),
                      .submit_time = *record.submit,
                      .priority = record.priority,
                      .user = std::move(record.user),
                      .account = std::move(record.account),
                      .partition = std::move(record.partition)},
          .run_time = *record.run_time,
          .position = position,
          .busy = true,
          .ending = record.state.ending,
          .recorded_wait = record.wait >= 0 ? *record.wait : -1,
          .cancel_after = cancel_after.value_or(kNever)});
  SetLoggedSize(record.size, job);
  resources_.Set(record, job);
  if (keeps_node_lists_ && !record.node_list.empty())
    job.request.attributes.emplace_back(kLoggedNodesAttribute, record.node_list);
  limits_.push_back(record.limit);
  dependencies_.Note(job, record.raw_id, std::move(record.dependency));
  return absl::OkStatus();
}

void AccountingLog::Skip(SkipReason reason, uint64_t line) {
  CountSkippedRow(reason.text, line, workload_);
  if (reason.loses_a_job) reasons_to_warn_of_.insert(reason.text);
}

void AccountingLog::SetLimits() {
  const bool any =
      std::ranges::any_of(limits_, [](const auto& limit) { return limit.has_value(); });
  for (Job& job : workload_.jobs)
    SetLoggedLimit(limits_[job.position].value_or(any ? kNever : 0), job);
  if (any) return;
  findings_.Warn(workload_.file +
                 ": it has no time limits, so each job's run time stands in for its limit, and "
                 "backfilling knows more than it could");
}

absl::StatusOr<Workload> AccountingLog::Finish() && {
  RETURN_IF_ERROR(ExpectJobs(workload_));
  for (const SkippedRows& rows : workload_.skipped) {
    if (reasons_to_warn_of_.contains(rows.reason))
      findings_.Warn(fmt::format("{}: skipped {}", workload_.file, Describe(rows)));
  }
  resources_.Warn(workload_.file, findings_);
  SetLimits();
  SortBySubmission(workload_.jobs);
  RETURN_IF_ERROR(dependencies_.Link(workload_, for_slurm_, findings_));
  ChainRequeuedRuns(workload_.jobs);
  return std::move(workload_);
}

}  // namespace batchloop
