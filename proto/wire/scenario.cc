#include "proto/wire/parts.h"
#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

void OptionsToWire(const ScenarioSpec& spec, v1::Scenario& out) {
  if (spec.machine != MachineOptions{}) {
    v1::MachineOptions& machine = *out.mutable_machine();
    machine.set_cores(spec.machine.cores);
    machine.set_gpus(spec.machine.gpus);
    if (spec.machine.by_core) machine.set_allocate(v1::ALLOCATE_CORES);
  }
  if (const FailureOptions& from = spec.failures; from != FailureOptions{}) {
    v1::FailureOptions& failures = *out.mutable_failures();
    failures.set_outages(WireText(from.outages));
    failures.set_mtbf(from.mean_seconds_between);
    failures.set_mttr(from.mean_repair_seconds);
    failures.set_max_requeues(from.max_requeues);
    failures.set_checkpoint_every(from.checkpoint_seconds);
  }
  if (const WorkloadOptions& from = spec.shaping; from != WorkloadOptions{}) {
    v1::WorkloadOptions& shaping = *out.mutable_shaping();
    shaping.set_columns(WireText(from.columns));
    shaping.set_generate(static_cast<v1::Generator>(from.generator));
    shaping.set_jobs(from.generated_jobs);
    shaping.set_from_seconds(from.from);
    shaping.set_to_seconds(from.to);
    shaping.set_from_date(WireText(from.from_date));
    shaping.set_to_date(WireText(from.to_date));
    shaping.set_load(from.load_factor);
    shaping.set_moldable(from.moldable);
    shaping.set_malleable(from.malleable);
    shaping.set_evolving(from.evolving);
    if (from.exact_estimates) shaping.set_estimates(v1::ESTIMATES_EXACT);
    shaping.set_communication(from.communication);
    if (from.ring_traffic) shaping.set_traffic(v1::TRAFFIC_RING);
  }
}

// A newer client may send a value that this server would silently take for the default.
absl::Status CheckKnown(const char* field, int value, bool (*is_valid)(int)) {
  if (is_valid(value)) return absl::OkStatus();
  return BadInput("{}: expected one of the values in scenario.proto, found {}", field, value);
}

FailureOptions FailuresFromWire(const v1::FailureOptions& from) {
  FailureOptions options{.outages = from.outages(),
                         .mean_seconds_between = from.mtbf(),
                         .checkpoint_seconds = from.checkpoint_every()};
  if (from.has_mttr()) options.mean_repair_seconds = from.mttr();
  if (from.has_max_requeues()) options.max_requeues = from.max_requeues();
  return options;
}

WorkloadOptions ShapingFromWire(const v1::WorkloadOptions& from) {
  WorkloadOptions options{.columns = from.columns(),
                          .generator = static_cast<Generator>(from.generate()),
                          .from = from.from_seconds(),
                          .from_date = from.from_date(),
                          .to_date = from.to_date(),
                          .moldable = from.moldable(),
                          .malleable = from.malleable(),
                          .evolving = from.evolving(),
                          .exact_estimates = from.estimates() == v1::ESTIMATES_EXACT,
                          .communication = from.communication(),
                          .ring_traffic = from.traffic() == v1::TRAFFIC_RING};
  if (from.has_jobs()) options.generated_jobs = from.jobs();
  if (from.has_to_seconds()) options.to = from.to_seconds();
  if (from.has_load()) options.load_factor = from.load();
  return options;
}

}  // namespace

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
  OptionsToWire(spec, out);
  out.set_start_at_zero(spec.start_at_zero);
  out.set_sample_every(spec.sample_seconds);
  if (spec.link_shares != LinkShares{}) ToWire(spec.link_shares, *out.mutable_throttle());
  out.set_scheduler_maps_storage(spec.scheduler_maps_storage);
  out.set_kill_at_request(spec.kill_at_request);
  out.set_allow_oversubscription(spec.allow_oversubscription);
  for (const std::string& name : spec.runtime_arguments) out.add_runtime_arguments(WireText(name));
}

absl::StatusOr<ScenarioSpec> FromWire(const v1::Scenario& scenario) {
  if (!v1::Engine_IsValid(scenario.engine())) {
    return BadInput("engine: expected ENGINE_FAST or ENGINE_SIMGRID, found {}",
                    static_cast<int>(scenario.engine()));
  }
  const v1::WorkloadOptions& shaping = scenario.shaping();
  RETURN_IF_ERROR(CheckKnown("generate", shaping.generate(), v1::Generator_IsValid));
  RETURN_IF_ERROR(CheckKnown("estimates", shaping.estimates(), v1::Estimates_IsValid));
  RETURN_IF_ERROR(CheckKnown("traffic", shaping.traffic(), v1::Traffic_IsValid));
  RETURN_IF_ERROR(CheckKnown("allocate", scenario.machine().allocate(), v1::Allocate_IsValid));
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
      .round_arguments = scenario.round_arguments(),
      .machine = {scenario.machine().cores(), scenario.machine().gpus(),
                  scenario.machine().allocate() == v1::ALLOCATE_CORES},
      .failures = FailuresFromWire(scenario.failures()),
      .shaping = ShapingFromWire(scenario.shaping()),
      .start_at_zero = scenario.start_at_zero(),
      .scheduler_maps_storage = scenario.scheduler_maps_storage(),
      .link_shares = FromWire(scenario.throttle()),
      .sample_seconds = scenario.sample_every()};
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
  out.set_requeues(summary.requeues);
  out.set_offloaded_operations(summary.offloaded_operations);
  out.set_offload_fallbacks(summary.offload_fallbacks);
  out.set_rewirings(summary.rewirings);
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
               .rewirings = summary.rewirings()};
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
