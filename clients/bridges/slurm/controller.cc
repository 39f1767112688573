#include "clients/bridges/slurm/controller.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "clients/bridges/slurm/self_test.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr uint32_t kFirstUserId = 1'000'000;
constexpr double kLongestRun = 100 * 365 * 86400.0;

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> Controller::Start(const SlurmOptions& options,
                                                              const BridgeContext& context) {
  auto controller = std::make_unique<Controller>();
  ASSIGN_OR_RETURN(const int64_t offset, EpochOffset(context));
  controller->start_ = context.simulation.info().start_time;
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
  RETURN_IF_ERROR(controller->Launch(options, context));
  return controller;
}

absl::Status Controller::AdaptFiles(const SlurmOptions& options, const BridgeContext& context) {
  DiskSource source(nullptr, context.limits);
  ASSIGN_OR_RETURN(const std::vector<ConfLine> lines, ReadSlurmConf(options.manager.conf, source));
  const fs::path folder = fs::path(options.manager.conf).parent_path();
  const bool jobs_name_memory =
      std::any_of(context.jobs.begin(), context.jobs.end(),
                  [](const Job& job) { return job.request.resources->names_memory(); });
  const Enclosure& enclosure = daemon_->enclosure();
  const SlurmInstallation& slurm = daemon_->installation();
  ASSIGN_OR_RETURN(conf_, AdaptConf(lines, context.machine,
                                    {folder, enclosure.folder(), slurm.plugins, CanAccount(slurm),
                                     context.settings.options.machine.allocate, jobs_name_memory,
                                     /*shares_nodes_by_default=*/daemon_->version() >= "23.11"}));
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

absl::Status Controller::Launch(const SlurmOptions& options, const BridgeContext& context) {
  Accounts accounts{conf_.cluster};
  for (const Job& job : context.jobs) {
    const std::string user = UserOf(job.request);
    user_ids_.try_emplace(user, kFirstUserId + user_ids_.size());
    if (conf_.accounting) accounts.users[AccountOf(job.request)].insert(user);
  }
  accounts.commands = {options.accounts, context.settings.slurm_accounts};
  RETURN_IF_ERROR(daemon_->Configure(conf_, user_ids_, accounts));
  absl::Status status = daemon_->Launch(start_nanoseconds_);
  return absl::IsInvalidArgument(status) ? WithContext(options.manager.conf, status) : status;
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
