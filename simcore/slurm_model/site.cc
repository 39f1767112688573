#include "simcore/slurm_model/site.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop::slurm_model {

namespace {

GpuTypes GpuTypesOf(const MachineInfo& machine) {
  Names names;
  for (const NodeGroup& group : machine.groups) names.merge(NamesIn(group.gpu_type));
  GpuTypes types(names.begin(), names.end());
  types.resize(std::min<size_t>(types.size(), kMostGpuTypes));
  return types;
}

void NameUnmodelledOfAccounts(Site& site, Unmodelled& unmodelled) {
  const Names followed = {"denyonlimit", "nodecay", "noreserve", "overpartqos"};
  const auto check = [&](const LimitValues& limits) {
    const auto caps_usage = [](const auto& limit) {
      return limit.first.first == LimitKind::kGroupMinutes;
    };
    if (!site.rules.safe_limits && std::ranges::any_of(limits, caps_usage))
      unmodelled.insert("the killing of running jobs at GrpTRESMins or GrpWall");
  };
  for (const auto& [name, qos] : site.accounts.qos()) {
    check(qos.limits);
    for (const std::string& flag : qos.flags) {
      if (!followed.contains(flag)) unmodelled.insert("the QOS flag " + flag);
    }
  }
  for (const Association& association : site.accounts.associations()) check(association.limits);
}

absl::Status ReadSiteAccounts(const SimulationInfo& info, Site& site, Unmodelled& unmodelled) {
  Rules& rules = site.rules;
  if (info.slurm_conf.empty()) {
    rules.has_accounts = rules.enforces_limits = rules.enforces_qos = true;
  } else if (!rules.has_accounts) {
    if (!info.slurm_accounts.empty())
      return BadInput(
          "--slurm-accounts needs AccountingStorageType=accounting_storage/slurmdbd in slurm.conf");
    if (rules.priority.fair_share_weight > 0 || rules.priority.qos_weight > 0)
      site.warnings.emplace_back(
          "slurm-model: as in Slurm, fair share and QOS count for nothing without "
          "AccountingStorageType=accounting_storage/slurmdbd");
    return absl::OkStatus();
  } else if (info.slurm_accounts.empty()) {
    site.warnings.emplace_back(
        "slurm-model: without --slurm-accounts, all accounts have equal shares, and no QOS has a "
        "priority or a limit");
  }
  ASSIGN_OR_RETURN(const std::vector<SacctmgrCommand> commands,
                   ReadSacctmgrFile({"--slurm-accounts", info.slurm_accounts}, site.warnings));
  RETURN_IF_ERROR(
      ReadAccounts(commands, rules.cluster, rules.gpu_types, site.accounts, unmodelled));
  for (const PartitionRules& partition : site.layout.partitions) {
    if (partition.qos.empty() || site.accounts.QosOrNull(partition.qos) != nullptr) continue;
    site.accounts.qos()[partition.qos].name = partition.qos;
    if (!info.slurm_accounts.empty())
      site.warnings.push_back(
          fmt::format("slurm-model: --slurm-accounts lacks the QOS {} of a partition, so it has no "
                      "limits",
                      Quoted(partition.qos)));
  }
  NameUnmodelledOfAccounts(site, unmodelled);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Site>> ReadSite(const SimulationInfo& info,
                                               const ConfLine& overrides) {
  const auto is_split = [](const NodeGroup& group) { return group.nodes_per_host > 1; };
  if (!info.slurm_conf.empty() && std::ranges::any_of(info.machine.groups, is_split))
    return BadInput("slurm-model shares a site's nodes with --allocate shares, and not with cores");
  const Bundle no_files;
  BundleSource source(no_files);
  ASSIGN_OR_RETURN(const std::vector<ConfLine> lines,
                   ReadConfLines({"slurm.conf", info.slurm_conf}, source));
  auto site = std::make_unique<Site>();
  Unmodelled unmodelled;
  ASSIGN_OR_RETURN(site->rules, ReadRules(lines, overrides, GpuTypesOf(info.machine), unmodelled));
  ASSIGN_OR_RETURN(site->layout, ReadLayout(lines, site->rules, info.machine, unmodelled));
  RETURN_IF_ERROR(ReadSiteAccounts(info, *site, unmodelled));
  if (!unmodelled.empty()) {
    site->warnings.push_back(fmt::format(
        "slurm-model does not model these settings, which can change Slurm's schedule: {}",
        fmt::join(unmodelled, ", ")));
  }
  return site;
}

}  // namespace batchloop::slurm_model
