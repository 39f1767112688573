#include "simcore/formats/config_reader.h"

#include <fmt/format.h>

#include <set>

#include "simcore/base/limits.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/result_files.h"

namespace batchloop {

namespace {

constexpr std::string_view kKeys[] = {kJobsFileKey,
                                      kPlatformFileKey,
                                      "zmq_url",
                                      "schedule_on_job_submit",
                                      "schedule_on_job_finalize",
                                      "schedule_on_scheduling_point",
                                      "schedule_on_reconfiguration",
                                      "scheduling_interval",
                                      "min_scheduling_interval",
                                      "allow_oversubscription",
                                      "clip_evolving_requests",
                                      "forward_io_information",
                                      "job_kill_grace_period",
                                      "show_progress_bar",
                                      "sensing",
                                      "sensing_interval",
                                      "log_task_times",
                                      "pfs_read_links",
                                      "pfs_write_links",
                                      "job_statistics",
                                      "node_utilization",
                                      "cpu_utilization",
                                      "gpu_utilization",
                                      "network_activity",
                                      "pfs_utilization",
                                      "task_times",
                                      "runtime_arguments"};

std::vector<std::string> ReadNames(const JsonValue& value) {
  if (value.is_string()) return {value.Text()};
  std::vector<std::string> names;
  if (value.present()) {
    value.ForEachElement([&names](const JsonValue& name) { names.push_back(name.Text()); });
  }
  return names;
}

Subscriptions ReadSubscriptions(const JsonValue& root) {
  const Subscriptions subscriptions{
      .submissions = root["schedule_on_job_submit"].Flag(false),
      .job_ends = root["schedule_on_job_finalize"].Flag(false),
      .resizes = root["schedule_on_reconfiguration"].Flag(false),
      .scheduling_points = root["schedule_on_scheduling_point"].Flag(false),
      .interval = root["scheduling_interval"].Number(0, limits::kSeconds, 0),
      .min_interval = root["min_scheduling_interval"].Number(0, limits::kSeconds, 0),
      .file_system_load = root["forward_io_information"].Flag(false)};
  if (subscriptions.interval == 0 && !(subscriptions.submissions && subscriptions.job_ends)) {
    root.Fail(
        "expected a scheduling_interval, or both schedule_on_job_submit and "
        "schedule_on_job_finalize; without either, jobs would never start");
  }
  if (subscriptions.interval > 0 && subscriptions.interval < limits::kShortestCallInterval) {
    root["scheduling_interval"].Expected(
        fmt::format("0 or at least {}", limits::kShortestCallInterval));
  }
  return subscriptions;
}

ElastiSimFiles ReadOutputs(const JsonValue& root, bool sensing) {
  std::set<std::string> names = {kJobsFile,  kAllocationsFile, kLinksFile,
                                 kRanksFile, kUsageFile,       kSummaryFile};
  // An output with a switch of its own has a default name.
  const auto read = [&](const char* key, std::optional<bool> switched_on) -> std::string {
    const JsonValue value = root[key];
    if (!switched_on.value_or(value.present())) return "";
    const std::string path = value.Text(std::string(key) + ".csv");
    std::string name = path.substr(path.find_last_of("/\\") + 1);
    if (!IsPlainFileName(name)) value.Expected("a path that ends in a file name");
    if (!names.insert(name).second) {
      value.Fail(fmt::format("expected a name that no other result has, found {}", Quoted(name)));
    }
    return name;
  };
  return {read("job_statistics", std::nullopt),
          read("node_utilization", std::nullopt),
          read("cpu_utilization", sensing),
          read("gpu_utilization", sensing),
          read("network_activity", sensing),
          read("pfs_utilization", sensing),
          read("task_times", root["log_task_times"].Flag(false))};
}

}  // namespace

ElastiSimConfig ReadConfig(const InputFile& file, Findings& findings) {
  const JsonDocument document(file, findings);
  const JsonValue root = document.root();
  if (root["jobs"].present()) {
    root.Fail("this is a job list; give it as the workload, not as the configuration");
  }
  root.ExpectKeys(kKeys);
  ElastiSimConfig config{file.name, root[kJobsFileKey].Text(""), root[kPlatformFileKey].Text(""),
                         ReadNames(root["pfs_read_links"]), ReadNames(root["pfs_write_links"])};
  Settings& settings = config.settings;
  settings.options.runtime_arguments = ReadNames(root["runtime_arguments"]);
  settings.subscriptions = ReadSubscriptions(root);
  config.extras.scheduler_url = root["zmq_url"].Text("");
  settings.options.allow_oversubscription = root["allow_oversubscription"].Flag(false);
  settings.clip_evolving_requests = root["clip_evolving_requests"].Flag(true);
  settings.kill_grace_seconds = root["job_kill_grace_period"].Number(0, limits::kSeconds, 0);
  const bool sensing = root["sensing"].Flag(false);
  if (sensing)
    settings.options.sample_every = root["sensing_interval"].Number(1e-9, limits::kSeconds);
  config.extras.files = ReadOutputs(root, sensing);
  config.extras.files.sensing_interval = settings.options.sample_every;
  return config;
}

}  // namespace batchloop
