#include "simcore/formats/snapshots/snapshot_reader.h"

#include <algorithm>
#include <cmath>

#include "simcore/formats/snapshots/listed_jobs.h"
#include "simcore/formats/snapshots/machine_records.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/formats/workloads/workload_reader.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

std::optional<double> TimeIn(const std::string& text, const std::string& place,
                             RecordValues& values) {
  return values.Time({.place = place, .fields = {{"time", text}}}, {"time"});
}

void DropJobsBefore(double now, Snapshot& snapshot, Workload& later) {
  absl::flat_hash_map<std::string, Job*> known;
  for (Job& job : snapshot.jobs.jobs) known[job.request.id] = &job;
  std::erase_if(later.jobs, [&](const Job& job) {
    const double submitted = job.request.submit_time;
    const auto same = known.find(job.request.id);
    const bool is_known =
        same != known.end() && (submitted <= now || submitted == same->second->request.submit_time);
    if (!is_known && submitted >= now) return false;
    CountSkippedRow("it was submitted before the snapshot", 0, later);
    if (is_known && !job.application && job.cancel_after == kNever &&
        snapshot.open_ended.erase(job.request.id) > 0) {
      Job& live = *same->second;
      live.run_time = job.run_time;
      live.ending = job.ending;
      live.recorded_wait = job.recorded_wait;
      SetLoggedLimit(live.request.walltime, live);
    }
    return true;
  });
}

absl::Status JoinClocks(Snapshot& snapshot, Workload& later, Findings& findings) {
  const bool lacks_dates = !CalendarOf(later);
  if (!snapshot.time) {
    if (!lacks_dates || !snapshot.has_dates || later.file.empty()) return absl::OkStatus();
    return BadInput(
        "{} has dates, but the clock of {} has none; give the date at which it shows 0 with "
        "--snapshot-at",
        snapshot.file, later.file);
  }
  const size_t listed = later.jobs.size();
  if (lacks_dates && (snapshot.has_dates || !snapshot.has_times)) {
    for (Job& job : later.jobs) job.request.submit_time += *snapshot.time;
  } else {
    DropJobsBefore(*snapshot.time, snapshot, later);
  }
  if (lacks_dates && snapshot.has_dates) later.calendar = Calendar{};
  if (listed > 0 && later.jobs.empty()) {
    findings.Warn(fmt::format("{}: all its jobs were submitted before the snapshot at {}",
                              later.file, DescribeTime(*snapshot.time, later.calendar)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Snapshot> ReadSnapshot(std::span<const InputFile> files, const ScenarioSpec& options,
                                      Workload& later, Findings& findings) {
  const std::string& date = options.snapshot_at;
  later.calendar = CalendarOf(later);
  RecordValues values(later.calendar.value_or(Calendar{}), findings);
  Snapshot snapshot;
  ListedJobs jobs(values);
  UsageTree usage;
  std::optional<double> written;
  for (const InputFile& file : files) {
    const bool had_jobs = !jobs.empty();
    const auto add = [&](const StateRecord& record) {
      if (findings.failed()) return;
      if (record.kind == RecordKind::kJob) jobs.Add(record);
      if (record.kind == RecordKind::kNodes) AddNodeRecord(record, values, snapshot);
      if (record.kind == RecordKind::kReservation) AddReservationRecord(record, values, snapshot);
      if (record.kind == RecordKind::kUsage) usage.Add(record, findings);
    };
    ASSIGN_OR_RETURN(const FileFacts told, LooksLikeJson(file.content)
                                               ? ReadJsonRecords(file, findings, add)
                                               : ReadTextRecords(file, add));
    snapshot.lists_reservations |= told.lists_reservations;
    if (told.written_at != "0")
      written = std::max(written, TimeIn(told.written_at, file.name, values));
    if (snapshot.file.empty() || (!had_jobs && !jobs.empty())) snapshot.file = file.name;
  }
  if (values.has_local_dates() && values.has_unix_times() &&
      later.calendar.value_or(Calendar{}).zone.empty()) {
    findings.Warn(
        "the snapshot has Unix times and also dates, which count as UTC unless they name a zone; "
        "export them all with TZ=UTC");
  }
  if (!usage.empty()) snapshot.usage = usage.Finish();
  snapshot.time =
      date.empty() ? std::max(written, jobs.LastMoment()) : TimeIn(date, "--snapshot-at", values);
  RETURN_IF_ERROR(findings.status());
  if (!date.empty() && !snapshot.time)
    return BadInput("--snapshot-at: expected a date such as 2024-01-31 08:00");
  snapshot.has_dates = values.has_local_dates() || values.has_unix_times();
  snapshot.has_times = snapshot.time.has_value();
  if (!snapshot.time && !jobs.empty()) {
    if (snapshot.has_dates && !later.calendar)
      return BadInput("{}: expected the times of submissions or starts, or else --snapshot-at",
                      snapshot.file);
    const bool follows_workload = later.calendar && !later.jobs.empty();
    snapshot.time =
        follows_workload ? std::floor(later.jobs.front().request.submit_time) : jobs.LongestRun();
  }
  if (snapshot.time) {
    snapshot.time = std::ceil(*snapshot.time);
    if (!(*snapshot.time >= 0 && *snapshot.time <= limits::kSeconds))
      return BadInput("{}: the snapshot lies outside the clock of {}", snapshot.file, later.file);
    RETURN_IF_ERROR(std::move(jobs).SortInto(*snapshot.time, options, snapshot));
  }
  RETURN_IF_ERROR(JoinClocks(snapshot, later, findings));
  return snapshot;
}

}  // namespace batchloop
