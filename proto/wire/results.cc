#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status ResultReceiver::Add(const v1::GetResultsResponse& part) {
  if (part.has_summary()) summary_ = FromWire(part.summary());
  if (!part.has_file()) return absl::OkStatus();
  if (file_ != part.file().name())
    RETURN_IF_ERROR(sink_.BeginFile(file_.emplace(part.file().name())));
  return sink_.Append(part.file().data());
}

void ToWire(const Summary& summary, v1::Summary& out) {
  out.set_jobs(summary.jobs);
  out.set_completed(summary.completed);
  out.set_killed(summary.killed);
  out.set_rejected(summary.rejected);
  out.set_failed(summary.failed);
  out.set_unfinished(summary.unfinished);
  out.set_skipped(summary.skipped);
  for (const SkippedRows& rows : summary.skipped_rows) {
    v1::SkippedRows& entry = *out.add_skipped_rows();
    entry.set_reason(rows.reason);
    entry.set_count(rows.count);
    entry.set_first_line(rows.first_line);
  }
  out.set_makespan(summary.makespan);
  out.set_mean_waiting_time(summary.mean_waiting_time);
  out.set_mean_turnaround_time(summary.mean_turnaround_time);
  out.set_mean_bounded_slowdown(summary.mean_bounded_slowdown);
  out.set_utilization(summary.utilization);
  out.set_reconfigurations(summary.reconfigurations);
  out.set_requeues(summary.requeues);
  out.set_offloaded_operations(summary.offloaded_operations);
  out.set_offload_fallbacks(summary.offload_fallbacks);
  out.set_rewirings(summary.rewirings);
  out.set_suspensions(summary.suspensions);
  for (const auto& [name, figure] : kOptionalFigures) {
    if (const std::optional<double> value = summary.*figure)
      v1::Summary::GetReflection()->SetDouble(
          &out, v1::Summary::descriptor()->FindFieldByName(name), *value);
  }
}

Summary FromWire(const v1::Summary& summary) {
  Summary read{.jobs = summary.jobs(),
               .completed = summary.completed(),
               .killed = summary.killed(),
               .rejected = summary.rejected(),
               .failed = summary.failed(),
               .unfinished = summary.unfinished(),
               .skipped = summary.skipped(),
               .makespan = summary.makespan(),
               .mean_waiting_time = summary.mean_waiting_time(),
               .mean_turnaround_time = summary.mean_turnaround_time(),
               .mean_bounded_slowdown = summary.mean_bounded_slowdown(),
               .utilization = summary.utilization(),
               .reconfigurations = summary.reconfigurations(),
               .requeues = summary.requeues(),
               .offloaded_operations = summary.offloaded_operations(),
               .offload_fallbacks = summary.offload_fallbacks(),
               .rewirings = summary.rewirings(),
               .suspensions = summary.suspensions()};
  for (const auto& [name, figure] : kOptionalFigures) {
    const auto* field = v1::Summary::descriptor()->FindFieldByName(name);
    if (v1::Summary::GetReflection()->HasField(summary, field))
      read.*figure = v1::Summary::GetReflection()->GetDouble(summary, field);
  }
  for (const v1::SkippedRows& rows : summary.skipped_rows()) {
    read.skipped_rows.push_back({rows.reason(), rows.count(), rows.first_line()});
  }
  return read;
}

}  // namespace batchloop
