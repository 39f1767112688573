#include "simcore/results/summary_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "simcore/model/result_files.h"
#include "simcore/model/status.h"
#include "simcore/output/sealed_file.h"
#include "simcore/results/provenance.h"
#include "simcore/results/wait_error.h"

namespace batchloop {

namespace {

// Of all the files in a folder of results.
constexpr int kFormatVersion = 1;

// The name of a partition in a log may be no UTF-8.
std::string TextOfSummary(const nlohmann::ordered_json& json) {
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

void AddClocks(const RunRecord& run, const MeasurementWindow& window,
               nlohmann::ordered_json& json) {
  json["window"] = {{"start", run.InputTime(window.span.start)},
                    {"end", run.InputTime(window.span.end)},
                    {"source", window.source},
                    {"leads", window.leads()}};
  // An end that the user has left open takes no job out of the means.
  const TimeSpan given = run.scenario.workload.measured.value_or(TimeSpan{});
  if (given.start != -kNever) json["window"]["jobs_from"] = given.start;
  if (given.end != kNever) json["window"]["jobs_to"] = given.end;
  if (!run.calendar) return;
  json["calendar"]["unix_start_time"] = run.calendar->unix_start;
  if (!run.calendar->zone.empty()) json["calendar"]["time_zone"] = run.calendar->zone;
}

}  // namespace

absl::Status WriteSummary(const RunRecord& run, const RunFigures& figures,
                          const nlohmann::ordered_json& groups, FileList& sink) {
  const Summary& summary = figures.summary;
  auto skipped_rows = nlohmann::ordered_json::array();
  for (const SkippedRows& rows : summary.skipped_rows) {
    skipped_rows.push_back(
        {{"reason", rows.reason}, {"count", rows.count}, {"first_line", rows.first_line}});
  }
  nlohmann::ordered_json json = {
      {"format_version", kFormatVersion},
      {"engine", run.scenario.options.engine == EngineKind::kFast ? "fast" : "simgrid"},
      {"seed", run.episode.seed},
      {"nodes", run.machine.num_nodes()},
      {"allow_oversubscription", run.scenario.options.allow_oversubscription},
      {"kill_grace_seconds", run.scenario.kill_grace_seconds},
      {"jobs", summary.jobs},
      {"completed", summary.completed},
      {"killed", summary.killed},
      {"rejected", summary.rejected},
      {"failed", summary.failed},
      {"unfinished", summary.unfinished},
      {"skipped", summary.skipped},
      {"skipped_rows", skipped_rows},
      {"makespan", summary.makespan},
      {"mean_waiting_time", summary.mean_waiting_time},
      {"mean_turnaround_time", summary.mean_turnaround_time},
      {"mean_bounded_slowdown", summary.mean_bounded_slowdown},
      {"utilization", summary.utilization},
      {"reconfigurations", summary.reconfigurations},
      {"requeues", summary.requeues},
      {"offloaded_operations", summary.offloaded_operations},
      {"offload_fallbacks", summary.offload_fallbacks},
      {"rewirings", summary.rewirings}};
  if (run.scenario.options.machine.allocate != Allocate::kNodes)
    json["allocate"] = run.counts_cores() ? "cores" : "shares";
  if (const double delay = run.scenario.options.launch_delay; delay > 0)
    json["launch_delay"] = delay;
  if (const std::optional<WarmStart>& warm = run.scenario.warm_start) {
    const auto count = [&run](AtStart state) {
      return std::ranges::count(run.history.jobs, state,
                                [](const JobRecord& record) { return record.job->at_start; });
    };
    json["at_start"] = {{"time", run.history.origin},
                        {"running", count(AtStart::kRunning)},
                        {"waiting", count(AtStart::kWaiting)},
                        {"after_window", count(AtStart::kAfterWindow)},
                        {"means_include_waiting", warm->queue_counts}};
  }
  if (run.has_resources()) json["suspensions"] = summary.suspensions;
  if (summary.suspensions > 0) json["mean_suspended_time"] = MeanSuspendedTime(run, figures.delays);
  for (const auto& [key, figure] : kOptionalFigures) {
    if (const std::optional<double> value = summary.*figure) json[key] = *value;
  }
  if (const std::string& currency = run.scenario.grid.price.unit; !currency.empty())
    json["currency"] = currency;
  AddClocks(run, figures.window, json);
  AddProvenance(run, json);
  if (!groups.is_null()) json["groups"] = groups;
  if (nlohmann::ordered_json error = WaitErrorOf(run); !error.is_null())
    json["wait_error"] = std::move(error);
  if (summary.unfinished > 0) json["partial"] = true;
  for (const auto& [name, checksum] : sink.files())
    json["files"][name] = {{"bytes", checksum.bytes}, {"crc32", checksum.crc32}};
  RETURN_IF_ERROR(sink.BeginFile(kSummaryFile));
  return sink.Append(SealSummary(TextOfSummary(json)));
}

std::string WithKey(const std::string& summary, const char* key,
                    const nlohmann::ordered_json& value) {
  auto json = nlohmann::ordered_json::parse(summary, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return summary;
  json[key] = value;
  if (json.contains("files")) {  // They stay last.
    nlohmann::ordered_json files = std::move(json["files"]);
    json.erase("files");
    json["files"] = std::move(files);
    json.erase("crc32");
    return SealSummary(TextOfSummary(json));
  }
  return TextOfSummary(json);
}

std::string MarkedAsPartial(const std::string& summary) {
  return WithKey(summary, "partial", true);
}

}  // namespace batchloop
