#include "clients/bridges/slurm/controller.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "clients/bridges/slurm/self_test.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/sbatch_terms.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr uint32_t kFirstUserId = 1'000'000;
constexpr double kLongestRun = 100 * 365 * 86400.0;

// The seconds that Slurm may need to start the jobs that are running when the run begins. Its main
// pass comes within a minute, and after that every few seconds for a part of the queue.
double LeadFor(std::span<const Job> jobs) {
  const auto running = std::ranges::count(jobs, AtStart::kRunning, &Job::at_start);
  return running > 0 ? std::ceil(70 + static_cast<double>(running) / 10) : 0;
}

double LongestDependencyDelay(std::span<const Job> jobs) {
  uint32_t minutes = 0;
  for (const Job& job : jobs) {
    const std::string* list = FindOrNull(job.request.attributes, "dependency");
    if (list == nullptr) continue;
    for (const DependencyTerm& term : ReadDependencies(*list).terms)
      minutes = std::max(minutes, term.minutes);
  }
  return 60.0 * minutes;
}

// Slurm does not start if a partition names a QOS that the database lacks.
void AddQosOfPartitions(std::set<std::string> names, SiteAccounts& accounts) {
  names.erase("normal");  // Every database begins with it.
  for (const SacctmgrCommand& command : accounts.commands) {
    if (!command.Is("add", "qos")) continue;
    for (const std::string& name : command.names) names.erase(name);
  }
  if (names.empty()) return;
  accounts.commands.push_back({"slurm.conf", "add", "qos", {names.begin(), names.end()}});
  accounts.warnings.push_back(
      fmt::format("slurm.conf: --slurm-accounts does not define these QOS of partitions, so they "
                  "have no limits: {}",
                  fmt::join(names, ", ")));
}

absl::StatusOr<SiteFiles> ReadSiteFiles(const std::string& conf, const Limits& limits) {
  DiskSource source(nullptr, limits);
  SiteFiles files;
  ASSIGN_OR_RETURN(files.conf, ReadSlurmConf(conf, source));
  for (const auto& [name, lines] :
       {std::pair{kGresConf, &files.gres}, {kTopologyConf, &files.topology}}) {
    if (!source.HasBeside(name, conf)) continue;
    ASSIGN_OR_RETURN(const InputFile file, source.Read(name, conf));
    ASSIGN_OR_RETURN(*lines, ReadConfLines(file, source));
  }
  if (source.HasBeside("topology.yaml", conf)) {
    ASSIGN_OR_RETURN(InputFile file, source.Read("topology.yaml", conf));
    files.topology_yaml = std::move(file.content);
  }
  return files;
}

void PermitExpansion(std::string& conf) {
  constexpr std::string_view kKey = "\nschedulerparameters=";
  const size_t found = absl::AsciiStrToLower("\n" + conf).rfind(kKey);
  if (found == std::string::npos) {
    conf += "SchedulerParameters=permit_job_expansion\n";
    return;
  }
  const size_t value = found + kKey.size() - 1;
  conf.insert(value + (conf[value] == '"' ? 1 : 0), "permit_job_expansion,");
}

// In the form that adapter/usage.c reads.
std::string UsageText(std::span<const PastUsage> past_usage, const SiteAccounts& accounts) {
  std::string text;
  for (const PastUsage& usage : past_usage) {
    const Association owner = usage.user.empty() && !usage.account.empty()
                                  ? Association{"", accounts.account_names.at(usage.account)}
                                  : accounts.names.at({usage.user, usage.account});
    text +=
        fmt::format("{}\t{}\t{}\t{}\n", owner.account, owner.user, usage.cpu_seconds, usage.age);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> Controller::Start(const SlurmOptions& options,
                                                              const BridgeContext& context) {
  if (!options.resizer.empty() &&
      (access(options.resizer.c_str(), X_OK) != 0 || fs::is_directory(options.resizer)))
    return BadInput("--slurm-resizer: expected a file that can be executed, found {}",
                    Quoted(options.resizer));
  auto controller = std::make_unique<Controller>();
  ASSIGN_OR_RETURN(const int64_t offset, EpochOffset(context));
  controller->start_ = context.simulation.info().start_time;
  controller->lead_ = LeadFor(context.jobs);
  controller->start_nanoseconds_ =
      (static_cast<int64_t>(controller->start_) + offset) * SlurmDaemon::kSecond;
  ASSIGN_OR_RETURN(const SlurmInstallation slurm, SlurmInstallation::Find(options.root));
  ASSIGN_OR_RETURN(controller->daemon_,
                   SlurmDaemon::Prepare(slurm, options.manager, context.check_interrupt));
  if (const std::string& version = controller->daemon_->version(); !IsTestedSlurm(version)) {
    RETURN_IF_ERROR(SelfTest(*controller->daemon_));
    context.note(fmt::format(
        "Slurm {} is not among the tested versions; it has passed the bridge's self-test",
        version));
    const std::unique_ptr<SlurmDaemon> used_up = std::move(controller->daemon_);
    ASSIGN_OR_RETURN(
        controller->daemon_,
        SlurmDaemon::Prepare(slurm, options.manager, context.check_interrupt, used_up.get()));
  }
  RETURN_IF_ERROR(controller->AdaptFiles(options, context));
  RETURN_IF_ERROR(controller->SetUpAccounts(options, context));
  RETURN_IF_ERROR(controller->Launch(options));
  return controller;
}

absl::Status Controller::AdaptFiles(const SlurmOptions& options, const BridgeContext& context) {
  ASSIGN_OR_RETURN(SiteFiles files, ReadSiteFiles(options.manager.conf, context.limits));
  const fs::path folder = fs::path(options.manager.conf).parent_path();
  const bool jobs_name_memory =
      std::any_of(context.jobs.begin(), context.jobs.end(),
                  [](const Job& job) { return job.request.resources->names_memory(); });
  const Enclosure& enclosure = daemon_->enclosure();
  const SlurmInstallation& slurm = daemon_->installation();
  std::error_code no_such_file;
  const SiteSetting setting{
      .conf_folder = folder,
      .private_folder = enclosure.folder(),
      .system_plugins = slurm.plugins,
      .version = daemon_->version(),
      .review = [this](const std::string& text) { return daemon_->Review(text); },
      .can_account = CanAccount(slurm),
      .allocate = context.settings.options.machine.allocate,
      .jobs_name_memory = jobs_name_memory,
      .longest_dependency_delay = LongestDependencyDelay(context.jobs),
      .conf_is_machine =
          fs::equivalent(options.manager.conf, context.settings.options.platform, no_such_file)};
  ASSIGN_OR_RETURN(conf_, AdaptConf(std::move(files), context.machine, setting));
  if (!options.resizer.empty()) PermitExpansion(conf_.slurm_conf);
  for (const std::string& note : conf_.notes) context.note("slurm.conf: " + note);
  for (const std::string& warning : conf_.warnings) context.warn(warning);
  if (!options.accounts.empty() && !conf_.accounting)
    return BadInput(
        "--slurm-accounts needs slurmdbd, and AccountingStorageType=accounting_storage/slurmdbd in "
        "{}",
        options.manager.conf);
  // Slurm looks for it beside slurm.conf.
  if (const fs::path script = folder / "job_submit.lua"; fs::exists(script))
    fs::copy_file(script, enclosure.PathOf("job_submit.lua"));
  return absl::OkStatus();
}

absl::Status Controller::SetUpAccounts(const SlurmOptions& options, const BridgeContext& context) {
  std::vector<SacctmgrCommand> commands;
  std::vector<std::string> warnings;
  if (!options.accounts.empty()) {
    const InputFile file{options.accounts, context.settings.slurm_accounts};
    ASSIGN_OR_RETURN(commands, ReadSacctmgrFile(file, warnings));
  }
  std::set<Association> named;
  for (const Job& job : context.jobs) named.insert({job.request.user, job.request.account});
  const std::vector<PastUsage>& past_usage = context.simulation.info().past_usage;
  std::set<std::string> used_accounts;
  for (const PastUsage& usage : past_usage) {
    if (usage.user.empty() && !usage.account.empty()) {
      used_accounts.insert(usage.account);
    } else {
      named.insert({usage.user, usage.account});
    }
  }
  ASSIGN_OR_RETURN(SiteAccounts accounts, CompleteAccounts(std::move(commands), options.accounts,
                                                           conf_.cluster, named, used_accounts));
  RETURN_IF_ERROR(daemon_->enclosure().Write("past-usage", UsageText(past_usage, accounts)));
  AddQosOfPartitions(conf_.partition_qos, accounts);
  warnings.insert(warnings.end(), accounts.warnings.begin(), accounts.warnings.end());
  for (const std::string& warning : warnings) context.warn(warning);
  names_ = std::move(accounts.names);
  for (const Job& job : context.jobs)
    user_ids_.try_emplace(UserOf(job.request), kFirstUserId + user_ids_.size());
  for (const auto& [in_workload, in_slurm] : names_)
    user_ids_.try_emplace(in_slurm.user, kFirstUserId + user_ids_.size());
  RETURN_IF_ERROR(daemon_->Configure(conf_, user_ids_));
  // The wait for switches counts from a job's first test, which a short pass may leave out.
  if (std::ranges::any_of(context.jobs, [](const Job& job) {
        return FindOrNull(job.request.attributes, "switches") != nullptr;
      }))
    daemon_->KeepPassesWhole();
  if (!conf_.accounting) return absl::OkStatus();
  ASSIGN_OR_RETURN(warnings, daemon_->Account(accounts.commands));
  for (const std::string& warning : warnings) context.warn(warning);
  return absl::OkStatus();
}

absl::Status Controller::Launch(const SlurmOptions& options) {
  absl::Status status =
      daemon_->Launch(start_nanoseconds_ - std::llround(lead_) * SlurmDaemon::kSecond);
  if (absl::IsInvalidArgument(status)) return WithContext(options.manager.conf, status);
  if (!status.ok() || options.resizer.empty()) return status;
  ASSIGN_OR_RETURN(resizer_, daemon_->LaunchClient("resizer", fs::absolute(options.resizer)));
  return absl::OkStatus();
}

absl::Status Controller::Demand(const nlohmann::json& request) {
  ASSIGN_OR_RETURN(const nlohmann::json reply, Call(request));
  if (!reply.contains("error")) return absl::OkStatus();
  return absl::InternalError(fmt::format("Slurm has refused {}: {}", Quoted(request.dump()),
                                         reply["error"].get<std::string>()));
}

absl::StatusOr<Controller::Reached> Controller::RunUntil(double limit) {
  if (limit - start_ > kLongestRun) return PastLimit("the run is", "100 years under Slurm");
  ASSIGN_OR_RETURN(const bool acted,
                   daemon_->RunUntil(start_nanoseconds_ +
                                     std::llround((limit - start_) * SlurmDaemon::kSecond)));
  if (!acted) return Reached{limit, false};
  const auto elapsed = static_cast<double>(daemon_->now() - start_nanoseconds_);
  return Reached{std::min(limit, start_ + elapsed / SlurmDaemon::kSecond), true};
}

}  // namespace batchloop
