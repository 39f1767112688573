#include "clients/cli/scheduler_record.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "simcore/formats/text/digester.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/results/provenance.h"
#include "simcore/results/summary_file.h"

namespace batchloop {

namespace {

// Nothing is added for what is no plain file, such as a scheduler that OAR has under that name.
void AddSchedulerFile(const char* option, const std::string& path, nlohmann::ordered_json& inputs) {
  std::error_code ignored;
  Digester digester(path);
  if (!std::filesystem::is_regular_file(path, ignored) ||
      !DiskSource().Scan(path, [&digester](std::string_view block) { digester.Add(block); }).ok())
    return;
  inputs.push_back(InputAsJson(digester.Finish(), option));
}

}  // namespace

std::string WithScheduler(const std::string& summary, const RunOptions& options) {
  const auto json = nlohmann::ordered_json::parse(summary, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return summary;
  auto flags = json.value("options", nlohmann::ordered_json::object());
  auto inputs = json.value("inputs", nlohmann::ordered_json::array());
  const SchedulerChoice& choice = options.scheduler;
  std::string name = options.policy.empty() ? "fcfs" : options.policy;
  if (choice.kind) name = NameOf(*choice.kind);
  if (choice.kind == SchedulerChoice::Kind::kSlurm || choice.kind == SchedulerChoice::Kind::kOar) {
    name += ":" + WithoutFolder(choice.target);
    AddSchedulerFile("scheduler", choice.target, inputs);
  }
  for (const auto& [flag, path] : {std::pair{"slurm_resizer", &choice.slurm.resizer},
                                   {"oar_scheduler", &choice.oar.queue_scheduler},
                                   {"oar_rules", &choice.oar.admission_rules}}) {
    if (path->empty()) continue;
    flags[flag] = WithoutFolder(*path);
    AddSchedulerFile(flag, *path, inputs);
  }
  if (options.decision_time > 0) flags["decision_time"] = options.decision_time;
  if (choice.slurm.resume_seconds >= 0) flags["slurm_resume_time"] = choice.slurm.resume_seconds;
  if (!choice.batsim.sched_cfg.empty()) flags["sched_cfg"] = choice.batsim.sched_cfg;
  return WithKey(WithKey(WithKey(summary, "scheduler", name), "options", flags), "inputs", inputs);
}

}  // namespace batchloop
