#include "clients/bridges/slurm/site_conf.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "clients/bridges/common/hosts.h"
#include "clients/bridges/common/resource_manager.h"
#include "clients/bridges/slurm/preload/ports.h"
#include "clients/bridges/slurm/site_nodes.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr uint32_t kMaxHosts = 65'000;

// Keys that begin so name addresses, files and programs, or concern the nodes' side.
constexpr const char* kPlumbing[] = {"AccountingStor",
                                     "AcctGather",
                                     "Auth",
                                     "Backup",
                                     "BatchStart",
                                     "Bcast",
                                     "BurstBuffer",
                                     "CacheGroups",
                                     "Cert",
                                     "Checkpoint",
                                     "CliFilter",
                                     "Communication",
                                     "Control",
                                     "CoreSpec",
                                     "CpuFreq",
                                     "Cred",
                                     "CryptoType",
                                     "DefaultStorage",
                                     "DownNodes",
                                     "Epilog",
                                     "ExtSensors",
                                     "Federation",
                                     "Frontend",
                                     "GetEnv",
                                     "GpuFreq",
                                     "GresTypes",
                                     "GroupUpdate",
                                     "HealthCheck",
                                     "InactiveLimit",
                                     "Interactive",
                                     "JobAcctGather",
                                     "JobComp",
                                     "JobContainer",
                                     "JobCredential",
                                     "KeepAlive",
                                     "Launch",
                                     "Mail",
                                     "MaxJobCount",
                                     "MaxNodeCount",
                                     "MessageTimeout",
                                     "MinJobAge",
                                     "Mpi",
                                     "NodeFeaturesPlugins",
                                     "PlugStack",
                                     "Power",
                                     "PrEpP",
                                     "PrivateData",
                                     "Proctrack",
                                     "Prolog",
                                     "Propagate",
                                     "Reboot",
                                     "Resume",
                                     "ResvEpilog",
                                     "ResvProlog",
                                     "ReturnToService",
                                     "Route",
                                     "Scron",
                                     "SlurmUser",
                                     "SlurmctldAddr",
                                     "SlurmctldHost",
                                     "SlurmctldLogFile",
                                     "SlurmctldP",
                                     "SlurmctldSyslog",
                                     "SlurmctldTimeout",
                                     "Slurmd",
                                     "SlurmSched",
                                     "Srun",
                                     "StateSave",
                                     "Suspend",
                                     "Switch",
                                     "Task",
                                     "TCPTimeout",
                                     "TLS",
                                     "TmpFS",
                                     "TreeWidth",
                                     "Unkillable",
                                     "UsePAM",
                                     "X11"};

bool IsPlumbing(const std::string& key) {
  return std::any_of(std::begin(kPlumbing), std::end(kPlumbing), [&key](const char* prefix) {
    return absl::StartsWithIgnoreCase(key, prefix);
  });
}

std::string LimitsOf(const Partition& partition) {
  std::string text;
  for (const auto& [key, seconds] :
       {std::pair{"MaxTime", partition.max_seconds}, {"DefaultTime", partition.default_seconds}}) {
    if (const double minutes = std::ceil(seconds / 60); minutes < INT32_MAX)
      text += fmt::format(" {}={:.0f}", key, minutes);
  }
  if (partition.max_nodes < kMaxHosts) text += fmt::format(" MaxNodes={}", partition.max_nodes);
  for (const auto& [key, bytes] : {std::pair{"DefMemPerCPU", partition.default_memory_per_core},
                                   {"DefMemPerNode", partition.default_memory_per_node}}) {
    if (bytes >= kMegabyte) text += fmt::format(" {}={}", key, bytes / kMegabyte);
  }
  return text;
}

class Adapter {
 public:
  Adapter(const Machine& machine, const SiteSetting& setting)
      : machine_(machine), setting_(setting), nodes_(machine, conf_) {}

  absl::StatusOr<SiteConf> Adapt(const std::vector<ConfLine>& lines) {
    for (const ConfLine& line : lines) {
      const ConfEntry& first = line.front();
      if (first.Is("NodeName")) RETURN_IF_ERROR(nodes_.Read(line));
      if (first.Is("NodeSet")) nodes_.AddSet(first.value);
      if (first.Is("AccountingStorageType")) wants_accounting_ = first.Mentions("SLURMDBD");
      if (first.Is("SelectType")) shares_nodes_ = first.Mentions("CONS_");
      // Slurm allows suspension in a partition only with this.
      if (first.Is("PreemptMode")) conf_.suspends = first.Mentions("GANG");
    }
    conf_.accounting = wants_accounting_ && setting_.can_account;
    if (wants_accounting_ && !conf_.accounting)
      conf_.warnings.emplace_back(
          "there is no slurmdbd or MariaDB, so this run has no fair share and no limits; on "
          "Debian, "
          "install slurmdbd, slurm-client, mariadb-server-core and mariadb-client-core");
    nodes_.Write(dropped_);
    conf_.cores_matter = setting_.allocate == Allocate::kCores && shares_nodes_ && conf_.suspends;
    if (setting_.allocate == Allocate::kShares) {
      conf_.needs_least_memory = !conf_.states_memory;
      if (!shares_nodes_)
        conf_.warnings.emplace_back(
            "slurm.conf: jobs share no nodes without SelectType=select/cons_tres");
    }
    for (const ConfLine& line : lines) {
      if (line.front().Is("PartitionName") || line.front().Is("NodeSet")) {
        RETURN_IF_ERROR(WriteGroup(line));
      } else if (!line.front().Is("NodeName")) {
        WriteSetting(line.front());
      }
    }
    RETURN_IF_ERROR(WriteMissingPartitions());
    WritePlumbing();
    if (!dropped_.empty())
      conf_.warnings.push_back(fmt::format("slurm.conf: dropped or replaced for this run: {}",
                                           fmt::join(dropped_, ", ")));
    return std::move(conf_);
  }

 private:
  void Line(const std::string& text) { conf_.slurm_conf += text + "\n"; }

  const Partition* MachinePartitionOrNull(const std::string& name) const {
    for (const Partition& partition : machine_.info().partitions) {
      if (EqualIgnoringCase(partition.name, name)) return &partition;
    }
    return nullptr;
  }

  // Those of the machine that the file lacks, or else one for all nodes.
  absl::Status WriteMissingPartitions() {
    const std::vector<Partition>& partitions = machine_.info().partitions;
    const bool has_default = std::any_of(partitions.begin(), partitions.end(),
                                         [](const Partition& other) { return other.is_default; });
    if (conf_.partitions.empty() && !has_default && MachinePartitionOrNull("all") == nullptr)
      RETURN_IF_ERROR(WriteGroup({{"PartitionName", "all"}, {"Nodes", "ALL"}, {"Default", "YES"}}));
    for (const Partition& partition : partitions) {
      if (conf_.PartitionOrNull(partition.name) != nullptr) continue;
      conf_.partitions.push_back(PlainWord(partition.name, "partition"));
      Line(fmt::format("PartitionName={} {}{}", conf_.partitions.back(),
                       ConfText({"Nodes", nodes_.NamesOf(partition.nodes)}), LimitsOf(partition)));
    }
    return absl::OkStatus();
  }

  absl::Status WriteGroup(const ConfLine& line) {
    const bool partition = line.front().Is("PartitionName");
    const Partition* of_machine = nullptr;
    if (partition && !EqualIgnoringCase(line.front().value, "DEFAULT")) {
      conf_.partitions.push_back(line.front().value);
      of_machine = MachinePartitionOrNull(line.front().value);
    }
    std::string text;
    for (ConfEntry entry : line) {
      if (entry.Is("Nodes")) {
        if (of_machine != nullptr) continue;
        ASSIGN_OR_RETURN(entry.value, nodes_.NodesIn(entry));
        if (!partition && entry.value == "ALL")
          entry.value = fmt::format("{}", fmt::join(conf_.host_names, ","));
      }
      conf_.has_default_partition |=
          entry.Is("Default") &&
          (entry.Mentions("YES") || entry.Mentions("TRUE") || entry.value == "1");
      const bool shares = (entry.Is("OverSubscribe") || entry.Is("Shared")) &&
                          entry.Mentions("FORCE") && !entry.Mentions("FORCE:1");
      const bool needs_accounting = entry.Is("QOS") || entry.Is("AllowQos") ||
                                    entry.Is("DenyQos") || entry.Is("TRESBillingWeights");
      if (shares || entry.Is("AllowGroups") || entry.Is("AllocNodes") || entry.Is("RootOnly") ||
          (needs_accounting && !conf_.accounting) ||
          absl::StartsWithIgnoreCase(entry.key, "Suspend") || entry.Is("ResumeTimeout")) {
        dropped_.insert(entry.key + " of partitions");
      } else {
        text += ConfText(entry) + " ";
      }
    }
    if (of_machine != nullptr) text += ConfText({"Nodes", nodes_.NamesOf(of_machine->nodes)});
    Line(text);
    return absl::OkStatus();
  }

  // Where jobs hold memory side by side, Slurm must count it, or it would give out more than a node
  // has. It does so by default.
  void WriteSelectParameters(ConfEntry entry) {
    const bool side_by_side = setting_.allocate != Allocate::kNodes || conf_.suspends;
    if (shares_nodes_ && side_by_side && setting_.jobs_name_memory &&
        LargestHostOf(machine_).memory > 0) {
      std::vector<std::string> words = absl::StrSplit(entry.value, ',');
      for (std::string& word : words) {
        const std::string unit = absl::AsciiStrToUpper(word);
        if (unit != "CR_CPU" && unit != "CR_CORE" && unit != "CR_SOCKET") continue;
        conf_.warnings.push_back(fmt::format(
            "slurm.conf: {0} becomes {0}_Memory, since jobs ask for the machine's memory", word));
        word += "_Memory";
        conf_.needs_least_memory = true;
      }
      entry.value = fmt::format("{}", fmt::join(words, ","));
    }
    Line(ConfText(entry));
  }

  void WriteSetting(const ConfEntry& entry) {
    const bool of_accounting = entry.Is("AccountingStorageType") ||
                               entry.Is("AccountingStorageEnforce") ||
                               entry.Is("AccountingStorageTRES");
    if (entry.Is("ClusterName")) {
      conf_.cluster = PlainName(absl::AsciiStrToLower(entry.value), "cluster");
    } else if (entry.Is("SelectType") && entry.Mentions("CONS_RES") &&
               !fs::exists(fs::path(setting_.system_plugins) / "select_cons_res.so")) {
      conf_.warnings.emplace_back(
          "slurm.conf: this Slurm has no select/cons_res, so it gets its successor "
          "select/cons_tres");
      Line("SelectType=select/cons_tres");
    } else if (entry.Is("SelectTypeParameters")) {
      WriteSelectParameters(entry);
    } else if (entry.Is("PluginDir")) {
      for (const absl::string_view folder : absl::StrSplit(entry.value, ':', absl::SkipEmpty()))
        AddPlugins(std::string(folder));
    } else if (of_accounting ? conf_.accounting : !IsPlumbing(entry.key) && !NeedsMore(entry)) {
      Line(ConfText(entry));
    } else {
      dropped_.insert(entry.key);
    }
  }

  // What this run cannot give it.
  bool NeedsMore(const ConfEntry& entry) const {
    if (entry.Is("TopologyPlugin"))
      return entry.Mentions("TORUS") || entry.Mentions("HYPERCUBE") || entry.Mentions("BLOCK");
    return entry.Is("PriorityWeightTRES") && !conf_.accounting;
  }

  void AddPlugins(const std::string& folder) {
    const fs::path path = fs::absolute(fs::path(setting_.conf_folder) / folder);
    if (fs::is_directory(path)) {
      plugins_ += path.string() + ":";
    } else {
      conf_.warnings.push_back(fmt::format("slurm.conf: PluginDir: there is no {}", path.string()));
    }
  }

  void WritePlumbing() {
    if (conf_.cluster.empty()) conf_.cluster = "batchloop";
    Line("ClusterName=" + conf_.cluster);
    Line(ConfText({"PluginDir", plugins_ + setting_.system_plugins}));
    Line(ConfText({"StateSaveLocation", setting_.private_folder + "/state"}));
    Line(ConfText({"SlurmctldPidFile", setting_.private_folder + "/slurmctld.pid"}));
    Line(fmt::format("SlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={}", kControllerPort));
    Line(fmt::format("SlurmdPort={}", kNodePort));
    if (conf_.accounting)
      Line(fmt::format("AccountingStorageHost=127.0.0.1\nAccountingStoragePort={}",
                       kAccountingPort));
    Line("SlurmUser=batchloop\nSlurmdUser=batchloop\nAuthType=auth/none\nCredType=cred/none");
    Line("MailProg=/bin/true\nMpiDefault=none\nProctrackType=proctrack/pgid");
    Line("GresTypes=gpu\nLaunchParameters=disable_send_gids");
    Line("MessageTimeout=100\nMaxJobCount=1000000\nMinJobAge=10");
    // Nodes always answer, so these keep one down until its outage ends.
    Line("SlurmdTimeout=0\nReturnToService=0");
  }

  const Machine& machine_;
  const SiteSetting& setting_;
  SiteConf conf_;
  SiteNodes nodes_;
  std::set<std::string> dropped_;
  std::string plugins_;
  bool wants_accounting_ = false;
  bool shares_nodes_ = setting_.shares_nodes_by_default;
};

}  // namespace

std::string SiteConf::NamesOf(const std::vector<NodeRange>& hosts, const NodeSet& nodes) const {
  std::string names;
  for (const uint32_t host : HostsTouching(hosts, nodes))
    names += (names.empty() ? "" : ",") + host_names[host];
  return names;
}

const std::string* SiteConf::PartitionOrNull(const std::string& name) const {
  if (const auto same = std::find(partitions.begin(), partitions.end(), name);
      same != partitions.end())
    return &*same;
  const std::string plain = PlainWord(name, "partition");
  for (const std::string& partition : partitions) {
    if (EqualIgnoringCase(partition, name) || partition == plain) return &partition;
  }
  return nullptr;
}

absl::StatusOr<SiteConf> AdaptConf(const std::vector<ConfLine>& lines, const Machine& machine,
                                   const SiteSetting& setting) {
  if (machine.num_hosts() > kMaxHosts)
    return PastLimit("the machine is",
                     "{} hosts for Slurm; describe it with --nodes, --cores and --allocate cores",
                     kMaxHosts);
  return Adapter(machine, setting).Adapt(lines);
}

}  // namespace batchloop
