#include "server/wire/parts.h"
#include "server/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

void ToWire(const Window& window, v1::Window& out) {
  out.set_first_job(window.first_job);
  out.set_num_jobs(window.num_jobs);
}

Episode EpisodeOf(const v1::Scenario& scenario) {
  return {{scenario.window().first_job(), scenario.window().num_jobs()}, scenario.seed()};
}

void ToWire(const ScenarioSpec& spec, v1::Scenario& out) {
  out.set_config(WireText(spec.config));
  out.set_platform(WireText(spec.platform));
  out.set_nodes(spec.nodes);
  out.set_workload(WireText(spec.workload));
  out.set_engine(EnumToWire<v1::Engine>(spec.engine));
  out.set_seed(spec.episode.seed);
  if (spec.episode.window != Window{}) ToWire(spec.episode.window, *out.mutable_window());
  out.set_round_arguments(spec.round_arguments);
  out.set_kill_at_request(spec.kill_at_request);
  out.set_allow_oversubscription(spec.allow_oversubscription);
  for (const std::string& name : spec.runtime_arguments) out.add_runtime_arguments(WireText(name));
}

absl::StatusOr<ScenarioSpec> FromWire(const v1::Scenario& scenario) {
  if (!v1::Engine_IsValid(scenario.engine())) {
    return BadInput("engine: expected ENGINE_FAST or ENGINE_SIMGRID, found {}",
                    static_cast<int>(scenario.engine()));
  }
  return ScenarioSpec{
      .config = scenario.config(),
      .platform = scenario.platform(),
      .nodes = scenario.nodes(),
      .workload = scenario.workload(),
      .engine = scenario.engine() == v1::ENGINE_SIMGRID ? EngineKind::kSimGrid : EngineKind::kFast,
      .episode = EpisodeOf(scenario),
      .kill_at_request = scenario.kill_at_request(),
      .allow_oversubscription = scenario.allow_oversubscription(),
      .runtime_arguments = {scenario.runtime_arguments().begin(),
                            scenario.runtime_arguments().end()},
      .round_arguments = scenario.round_arguments()};
}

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
               .reconfigurations = summary.reconfigurations()};
  for (const v1::SkippedRows& rows : summary.skipped_rows()) {
    read.skipped_rows.push_back({rows.reason(), rows.count(), rows.first_line()});
  }
  return read;
}

}  // namespace batchloop
