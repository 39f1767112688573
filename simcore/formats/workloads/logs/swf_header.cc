#include "simcore/formats/workloads/logs/swf_header.h"

#include <absl/time/time.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/workloads/job_fields.h"
#include "simcore/formats/workloads/logs/swf_lines.h"
#include "simcore/formats/workloads/resource_fields.h"
#include "simcore/model/job_rules.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

void ApplyResources(const JsonValue& note, Job& job) {
  JobRequest& request = job.request;
  const uint64_t memory_of_row = request.resources->memory_per_core;
  const double cancellation_of_row = job.cancel_after;
  ReadResourceFields(note, job);
  job.cancel_after = std::min(job.cancel_after, cancellation_of_row);
  ResourceRequest asked = *request.resources;
  if (!asked.names_memory()) asked.memory_per_core = memory_of_row;
  asked.spreads = note["spreads"].Flag(false);
  request.resources = std::move(asked);
  if (request.resources.is_default()) return;
  // On a copy, since a log's walltime of 0 is a limit.
  JobRequest checked = request;
  if (const absl::Status status = ValidateRequest(checked); !status.ok()) note.Fail(status);
}

void ApplyNote(const JsonValue& note, Job& job) {
  JobRequest& request = job.request;
  if (const JsonValue id = note["id"]; id.present()) request.id = id.AsWritten();
  if (const JsonValue walltime = note["walltime"]; walltime.present()) {
    request.walltime = ReadWalltime(walltime);
    job.overrun_limit = -1;
  }
  request.gpus_per_node.min = request.gpus_per_node.max =
      note["num_gpus_per_node"].Count(0, limits::kGpusPerNode, 0);
  job.busy = note["busy"].Flag(true);
  if (note["dependencies"].present()) request.dependencies.clear();
  ReadSchedulerFields(note, request);
  ReadLoggedFields(note, job);
  ApplyResources(note, job);
}

}  // namespace

bool SwfHeader::IsOfSwf(std::string_view comment) {
  constexpr std::string_view kKeys[] = {"MaxProcs",      "MaxNodes", "MaxJobs",     "MaxRecords",
                                        "UnixStartTime", "Computer", "Installation"};
  return std::ranges::any_of(
      kKeys, [comment](std::string_view key) { return SwfValueOf(comment, key).has_value(); });
}

void SwfHeader::ReadSize(std::string_view comment, const char* key, uint64_t line, uint32_t& size) {
  const std::optional<std::string_view> value = SwfValueOf(comment, key);
  if (!value) return;
  const double number = SwfNumberIn(*value).value_or(0);
  if (number >= 1 && number <= limits::kNodes && number == std::floor(number)) {
    size = static_cast<uint32_t>(number);
  } else if (number != -1 && findings_.WantsWarning(key)) {
    findings_.Warn(fmt::format("{}:{}: {} is ignored: expected a whole number from 1 to {}", file_,
                               line, key, limits::kNodes));
  }
}

void SwfHeader::Read(std::string_view comment, uint64_t line) {
  constexpr double kLargestOffset = 86400;
  ReadSize(comment, "MaxProcs", line, max_processors_);
  ReadSize(comment, "MaxNodes", line, max_nodes_);
  if (const auto start = SwfValueOf(comment, "UnixStartTime")) {
    const std::optional<double> seconds = SwfNumberIn(*start);
    if (seconds && *seconds <= limits::kSeconds) {
      unix_start_ = *seconds;
    } else if (findings_.WantsWarning("UnixStartTime")) {
      findings_.Warn(
          fmt::format("{}:{}: UnixStartTime is ignored: expected seconds since 1970", file_, line));
    }
  } else if (const auto name = SwfValueOf(comment, "TimeZoneString")) {
    zone_ = name->substr(0, name->find_first_of(" \t,;|\""));
  } else if (const auto offset = SwfValueOf(comment, "TimeZone"); offset && zone_.empty()) {
    if (const double seconds = SwfNumberIn(*offset).value_or(0); std::abs(seconds) < kLargestOffset)
      zone_ = absl::FixedTimeZone(static_cast<int>(seconds)).name();
  } else if (const auto note = SwfValueOf(comment, "Note");
             note && note->starts_with(kOwnSwfNote) &&
             note->substr(kOwnSwfNote.size()).starts_with('{')) {
    notes_.emplace_back(line, note->substr(kOwnSwfNote.size()));
  }
}

void SwfHeader::ApplyNotes(Workload& workload) const {
  absl::flat_hash_map<std::string, Job*> by_number;
  for (Job& job : workload.jobs) by_number[job.request.id] = &job;
  for (const auto& [line, text] : notes_) {
    const JsonDocument document(
        {fmt::format("{}: the note on line {}", file_, line), std::string(text)}, findings_);
    const JsonValue note = document.root();
    if (const JsonValue number = note["job"]; number.present()) {
      // The job's row may have been cut out since.
      if (const auto job = by_number.extract(number.AsWritten())) ApplyNote(note, *job.mapped());
      continue;
    }
    workload.counts_cpus = note["counts_cpus"].Flag(workload.counts_cpus);
    if (note["unix_times"].Flag(false) && workload.calendar) {
      const double start = std::exchange(workload.calendar->unix_start, 0);
      for (Job& job : workload.jobs) job.request.submit_time += start;
    }
  }
  DropMissingDependencies(workload);
}

absl::Status SwfHeader::ApplyTo(Workload& workload) const {
  workload.machine_size = max_processors_ > 0 ? max_processors_ : max_nodes_;
  workload.has_one_cpu_per_node = max_nodes_ > 0 && max_nodes_ == workload.machine_size;
  if (unix_start_ > 0) {
    // Against the definition, some logs have Unix times in their rows too.
    const bool in_unix_time = workload.jobs.front().request.submit_time >= unix_start_;
    workload.calendar = {in_unix_time ? 0 : unix_start_, zone_};
  }
  if (notes_.empty()) return absl::OkStatus();
  ApplyNotes(workload);
  RETURN_IF_ERROR(findings_.status());
  return CheckDependencies(workload);
}

}  // namespace batchloop
