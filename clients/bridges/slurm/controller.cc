#include "clients/bridges/slurm/controller.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "clients/bridges/common/programs.h"
#include "clients/bridges/slurm/accounting.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr const char* kTestedVersion = "22.05";
constexpr const char* kNeeds = "libslurm-dev";
constexpr double kWatchdogSeconds = 60;
constexpr uint32_t kFirstUserId = 1'000'000;
constexpr int64_t kSecond = 1'000'000'000;
// The nodes register meanwhile.
constexpr int64_t kWarmUp = 10 * kSecond;
// The watchdog allows its time for each stretch.
constexpr int64_t kStretch = 60 * kSecond;
constexpr double kLongestRun = 100 * 365 * 86400.0;

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> Controller::Start(const SlurmOptions& options,
                                                              const BridgeContext& context) {
  auto controller = std::make_unique<Controller>();
  ASSIGN_OR_RETURN(const int64_t offset, EpochOffset(context));
  controller->start_ = context.simulation.info().start_time;
  controller->start_nanoseconds_ = (static_cast<int64_t>(controller->start_) + offset) * kSecond;
  ASSIGN_OR_RETURN(controller->enclosure_,
                   Enclosure::Open({.main_log = "slurmctld",
                                    .keep_log = options.manager.keep_log,
                                    .watchdog_seconds = options.manager.watchdog_seconds > 0
                                                            ? options.manager.watchdog_seconds
                                                            : kWatchdogSeconds,
                                    .check_interrupt = context.check_interrupt,
                                    .log_noise = {"pmix", "PMIx", "MPI: Cannot create context",
                                                  "state file", "Trying backup state save"}}));
  RETURN_IF_ERROR(controller->WriteFiles(options, context));
  RETURN_IF_ERROR(controller->Launch(options, context));
  return controller;
}

absl::Status Controller::WriteFiles(const SlurmOptions& options, const BridgeContext& context) {
  DiskSource source(nullptr, context.limits);
  ASSIGN_OR_RETURN(const std::vector<ConfLine> lines, ReadSlurmConf(options.manager.conf, source));
  const fs::path folder = fs::path(options.manager.conf).parent_path();
  const bool jobs_name_memory =
      std::any_of(context.jobs.begin(), context.jobs.end(),
                  [](const Job& job) { return job.request.resources->names_memory(); });
  ASSIGN_OR_RETURN(conf_,
                   AdaptConf(lines, context.machine,
                             {folder, enclosure_->folder(), BATCHLOOP_SLURM_PLUGINS, CanAccount(),
                              context.settings.options.machine.allocate, jobs_name_memory}));
  for (const std::string& warning : conf_.warnings) context.warn(warning);
  if (!options.accounts.empty() && !conf_.accounting)
    return BadInput(
        "--slurm-accounts needs slurmdbd, and AccountingStorageType=accounting_storage/slurmdbd in "
        "{}",
        options.manager.conf);
  RETURN_IF_ERROR(enclosure_->Write("slurm.conf", conf_.slurm_conf));
  RETURN_IF_ERROR(enclosure_->Write("topology.conf", conf_.topology_conf));
  fs::create_directory(enclosure_->PathOf("state"));
  // Slurm looks for it beside slurm.conf.
  if (const fs::path script = folder / "job_submit.lua"; fs::exists(script))
    fs::copy_file(script, enclosure_->PathOf("job_submit.lua"));

  std::string passwd = fmt::format("batchloop::{}:{}::/:\n", getuid(), getgid());
  for (const Job& job : context.jobs) {
    const auto [user, added] =
        user_ids_.try_emplace(UserOf(job.request), kFirstUserId + user_ids_.size());
    if (added) passwd += fmt::format("{}::{}:{}::/:\n", user->first, user->second, getgid());
  }
  return enclosure_->Write("passwd", passwd);
}

absl::Status Controller::Launch(const SlurmOptions& options, const BridgeContext& context) {
  // LD_PRELOAD cannot take a path with a blank, so they get short names.
  for (const char* library : {"libslurm_site.so", "libslurm_clock.so"}) {
    ASSIGN_OR_RETURN(const std::string path, FindHelper(library, kNeeds));
    fs::create_symlink(path, enclosure_->PathOf(library));
  }
  ASSIGN_OR_RETURN(const std::string agent, FindHelper("slurm_agent", kNeeds));
  // Under any other name, such as Debian's, parts of Slurm take it for a client.
  ASSIGN_OR_RETURN(const std::string program, FindProgram({"slurmctld", "slurmctld-wlm"}));
  const std::string slurmctld = enclosure_->PathOf("slurmctld");
  fs::create_symlink(program, slurmctld);
  std::vector<std::string> environment = {"SLURM_CONF=" + enclosure_->PathOf("slurm.conf"),
                                          "TZ=UTC0", "PATH=/usr/bin:/bin",
                                          "LD_PRELOAD=./libslurm_site.so"};

  RETURN_IF_ERROR(enclosure_->Run({"version", {slurmctld, "-V"}, environment}));
  const std::string version(absl::StripAsciiWhitespace(enclosure_->LogOf("version")));
  if (!absl::StrContains(version, kTestedVersion))
    context.warn(
        fmt::format("{} is untested; batchloop is tested with Slurm {}", version, kTestedVersion));

  if (conf_.accounting) {
    Accounts accounts{conf_.cluster};
    for (const Job& job : context.jobs)
      accounts.users[AccountOf(job.request)].insert(UserOf(job.request));
    if (!options.accounts.empty()) {
      ASSIGN_OR_RETURN(accounts.commands,
                       DiskSource(nullptr, context.limits).Read(options.accounts, ""));
    }
    RETURN_IF_ERROR(StartAccounting(accounts, environment, *enclosure_));
  }

  Command command{"slurmctld", {slurmctld, "-D", "-c", "-i"}, environment};
  command.one_core = true;  // Its threads take turns, and a handover between cores is slow.
  command.environment.back() += ":./libslurm_clock.so";
  now_nanoseconds_ = start_nanoseconds_ - kWarmUp;
  command.environment.push_back(fmt::format("BATCHLOOP_CLOCK_START={}", now_nanoseconds_));
  ASSIGN_OR_RETURN(slurmctld_, enclosure_->Launch(command));
  if (absl::Status status = RunUntil(start_).status(); !status.ok()) {
    if (!absl::StrContains(status.message(), "fatal:")) return status;
    return BadInput("{}: {}", options.manager.conf, MessageOf(status));
  }
  ASSIGN_OR_RETURN(agent_, enclosure_->Launch({"slurm_agent", {agent}, environment}));
  return absl::OkStatus();
}

absl::StatusOr<Controller::Reached> Controller::RunUntil(double limit) {
  if (limit - start_ > kLongestRun) return PastLimit("the run is", "100 years under Slurm");
  const int64_t goal = start_nanoseconds_ + std::llround((limit - start_) * kSecond);
  do {
    ASSIGN_OR_RETURN(const nlohmann::json answer,
                     enclosure_->Ask(*slurmctld_, std::min(goal, now_nanoseconds_ + kStretch)));
    now_nanoseconds_ = answer.at(0);
    if (answer.at(1))
      return Reached{
          std::min(limit,
                   start_ + static_cast<double>(now_nanoseconds_ - start_nanoseconds_) / kSecond),
          true};
  } while (now_nanoseconds_ < goal);
  return Reached{limit, false};
}

}  // namespace batchloop
