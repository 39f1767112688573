#include "clients/bridges/slurm/site_conf.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "clients/bridges/common/resource_manager.h"
#include "clients/bridges/slurm/preload/ports.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr uint32_t kMaxHosts = 65'000;
constexpr uint32_t kMegabytesPerCore = 1 << 16;

// Keys that begin so name addresses, files and programs, or concern the nodes' side.
constexpr const char* kPlumbing[] = {"AccountingStor",
                                     "AcctGather",
                                     "Auth",
                                     "Backup",
                                     "BatchStart",
                                     "Bcast",
                                     "BurstBuffer",
                                     "Cert",
                                     "CliFilter",
                                     "Communication",
                                     "Control",
                                     "CoreSpec",
                                     "CpuFreq",
                                     "Cred",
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

// Of a node's attributes, the machine gives all others.
constexpr const char* kNodePolicy[] = {"Feature", "Features", "RealMemory", "Weight"};

template <size_t kCount>
bool BeginsWithOneOf(const std::string& key, const char* const (&prefixes)[kCount]) {
  return std::any_of(std::begin(prefixes), std::end(prefixes), [&key](const char* prefix) {
    return absl::StartsWithIgnoreCase(key, prefix);
  });
}

std::string Text(const ConfEntry& entry) {
  const bool quoted = entry.value.empty() || entry.value.find_first_of(" \t") != std::string::npos;
  return fmt::format(R"({0}={1}{2}{1})", entry.key, quoted ? "\"" : "", entry.value);
}

bool Mentions(const ConfEntry& entry, const char* word) {
  return absl::StrContains(absl::AsciiStrToUpper(entry.value), word);
}

class Adapter {
 public:
  Adapter(const Machine& machine, const SiteSetting& setting)
      : machine_(machine), setting_(setting), hosts_(HostsOf(machine)) {}

  absl::StatusOr<SiteConf> Adapt(const std::vector<ConfLine>& lines) {
    for (const ConfLine& line : lines) {
      if (line.front().Is("NodeName")) RETURN_IF_ERROR(ReadNodes(line));
      if (line.front().Is("NodeSet")) node_sets_.insert(line.front().value);
      if (line.front().Is("AccountingStorageType"))
        wants_accounting_ = Mentions(line.front(), "SLURMDBD");
    }
    conf_.accounting = wants_accounting_ && setting_.can_account;
    if (wants_accounting_ && !conf_.accounting)
      conf_.warnings.emplace_back(
          "there is no slurmdbd or MariaDB, so this run has no fair share and no limits; ./dev "
          "setup --all installs them");
    WriteNodes();
    for (const ConfLine& line : lines) {
      if (line.front().Is("PartitionName") || line.front().Is("NodeSet")) {
        RETURN_IF_ERROR(WriteGroup(line));
      } else if (!line.front().Is("NodeName")) {
        RETURN_IF_ERROR(WriteSetting(line.front()));
      }
    }
    if (conf_.partitions.empty())
      RETURN_IF_ERROR(WriteGroup({{"PartitionName", "all"}, {"Nodes", "ALL"}, {"Default", "YES"}}));
    WritePlumbing();
    WriteTopology();
    if (!dropped_.empty())
      conf_.warnings.push_back(fmt::format("slurm.conf: dropped or replaced for this run: {}",
                                           fmt::join(dropped_, ", ")));
    return std::move(conf_);
  }

 private:
  void Line(const std::string& text) { conf_.slurm_conf += text + "\n"; }

  // The site's nodes lend their names and attributes to the machine's hosts, in order.
  absl::Status ReadNodes(const ConfLine& line) {
    std::map<std::string, std::string> attributes = default_attributes_;
    for (const ConfEntry& entry : std::span(line).subspan(1)) {
      if (BeginsWithOneOf(entry.key, kNodePolicy)) {
        attributes[absl::AsciiStrToLower(entry.key)] = Text(entry);
      } else {
        dropped_.insert(entry.key + " of nodes");
      }
    }
    if (EqualIgnoringCase(line.front().value, "DEFAULT")) {
      default_attributes_ = attributes;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(line.front()));
    if (site_names_.size() + names.size() > limits::kPlatformHosts)
      return PastLimit(line.front().origin + ": the nodes are", "{}", limits::kPlatformHosts);
    std::string text;
    for (const auto& [key, entry] : attributes) text += " " + entry;
    for (const std::string& name : names) {
      if (!site_names_.insert(name).second)
        return BadInput("{}: there is a node {} already", line.front().origin, Quoted(name));
      if (conf_.host_names.size() == hosts_.size()) continue;
      conf_.host_names.push_back(name);
      host_attributes_.push_back(text);
    }
    return absl::OkStatus();
  }

  std::string HardwareOf(size_t host) const {
    const HostKind& kind = machine_.KindOf(HostId{hosts_[host].begin});
    const uint32_t cores = std::max(kind.cores, hosts_[host].size());
    const std::string attributes = host < host_attributes_.size() ? host_attributes_[host] : "";
    std::string text =
        fmt::format("CPUs={0} Sockets=1 CoresPerSocket={0} ThreadsPerCore=1{1}", cores, attributes);
    if (!absl::StrContains(absl::AsciiStrToLower(attributes), " realmemory="))
      text += fmt::format(" RealMemory={}", uint64_t{cores} * kMegabytesPerCore);
    return kind.gpus > 0 ? fmt::format("{} Gres=gpu:{}", text, kind.gpus) : text;
  }

  void WriteNodes() {
    if (!site_names_.empty() && site_names_.size() != hosts_.size())
      conf_.warnings.push_back(
          fmt::format("the number of nodes is {} in slurm.conf; this run has the machine's {}",
                      site_names_.size(), hosts_.size()));
    std::vector<std::string>& names = conf_.host_names;
    for (size_t number = names.size(); names.size() < hosts_.size(); ++number) {
      if (std::string name = fmt::format("node{}", number); !site_names_.contains(name))
        names.push_back(std::move(name));
    }
    host_names_.insert(names.begin(), names.end());
    for (size_t first = 0, end = 0; first < names.size(); first = end) {
      const std::string hardware = HardwareOf(first);
      while (end < names.size() && HardwareOf(end) == hardware) ++end;
      // With addresses, no name is looked up.
      Line(fmt::format("NodeName={} NodeAddr={} {}",
                       fmt::join(std::span(names).subspan(first, end - first), ","),
                       fmt::join(std::vector<std::string_view>(end - first, "127.0.0.1"), ","),
                       hardware));
    }
  }

  // A list with all the site's nodes stands for all the machine's.
  absl::StatusOr<std::string> NodesIn(const ConfEntry& list) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(list));
    std::vector<std::string> kept;
    absl::flat_hash_set<std::string> of_site;
    for (const std::string& name : names) {
      if (site_names_.contains(name)) of_site.insert(name);
      if (host_names_.contains(name) || node_sets_.contains(name)) kept.push_back(name);
    }
    const bool all =
        site_names_.empty() ? kept.empty() && !names.empty() : of_site.size() == site_names_.size();
    if (all || EqualIgnoringCase(list.value, "ALL")) return "ALL";
    return fmt::format("{}", fmt::join(kept, ","));
  }

  absl::Status WriteGroup(const ConfLine& line) {
    const bool partition = line.front().Is("PartitionName");
    if (partition && !EqualIgnoringCase(line.front().value, "DEFAULT"))
      conf_.partitions.push_back(line.front().value);
    std::string text;
    for (ConfEntry entry : line) {
      RETURN_IF_ERROR(CheckPreemption(entry));
      if (entry.Is("Nodes")) {
        ASSIGN_OR_RETURN(entry.value, NodesIn(entry));
        if (!partition && entry.value == "ALL")
          entry.value = fmt::format("{}", fmt::join(conf_.host_names, ","));
      }
      conf_.has_default_partition |=
          entry.Is("Default") &&
          (Mentions(entry, "YES") || Mentions(entry, "TRUE") || entry.value == "1");
      const bool shares = (entry.Is("OverSubscribe") || entry.Is("Shared")) &&
                          Mentions(entry, "FORCE") && !Mentions(entry, "FORCE:1");
      const bool needs_accounting = entry.Is("QOS") || entry.Is("AllowQos") ||
                                    entry.Is("DenyQos") || entry.Is("TRESBillingWeights");
      if (shares || entry.Is("AllowGroups") || entry.Is("AllocNodes") || entry.Is("RootOnly") ||
          (needs_accounting && !conf_.accounting) ||
          absl::StartsWithIgnoreCase(entry.key, "Suspend") || entry.Is("ResumeTimeout")) {
        dropped_.insert(entry.key + " of partitions");
      } else {
        text += Text(entry) + " ";
      }
    }
    Line(text);
    return absl::OkStatus();
  }

  static absl::Status CheckPreemption(const ConfEntry& entry) {
    if (!entry.Is("PreemptMode") || !(Mentions(entry, "SUSPEND") || Mentions(entry, "GANG")))
      return absl::OkStatus();
    return BadInput(
        "{}: batchloop cannot suspend a job; expected PreemptMode=REQUEUE, CANCEL or OFF",
        entry.origin);
  }

  absl::Status WriteSetting(const ConfEntry& entry) {
    RETURN_IF_ERROR(CheckPreemption(entry));
    const bool of_accounting = entry.Is("AccountingStorageType") ||
                               entry.Is("AccountingStorageEnforce") ||
                               entry.Is("AccountingStorageTRES");
    if (entry.Is("ClusterName")) {
      conf_.cluster = PlainName(absl::AsciiStrToLower(entry.value), "cluster");
    } else if (entry.Is("PluginDir")) {
      for (const absl::string_view folder : absl::StrSplit(entry.value, ':', absl::SkipEmpty()))
        AddPlugins(std::string(folder));
    } else if (of_accounting ? conf_.accounting
                             : !BeginsWithOneOf(entry.key, kPlumbing) && !NeedsMore(entry)) {
      Line(Text(entry));
    } else {
      dropped_.insert(entry.key);
    }
    return absl::OkStatus();
  }

  // What this run cannot give it.
  bool NeedsMore(const ConfEntry& entry) const {
    if (entry.Is("TopologyPlugin"))
      return Mentions(entry, "TORUS") || Mentions(entry, "HYPERCUBE") || Mentions(entry, "BLOCK");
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
    Line(Text({"PluginDir", plugins_ + setting_.system_plugins}));
    Line(Text({"StateSaveLocation", setting_.private_folder + "/state"}));
    Line(Text({"SlurmctldPidFile", setting_.private_folder + "/slurmctld.pid"}));
    Line(fmt::format("SlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={}", kControllerPort));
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

  void WriteTopology() {
    std::vector<NodeSet> switches = machine_.info().switches;
    NodeSet others(NodeRange{0, machine_.num_nodes()});
    for (const NodeSet& nodes : switches) others.Remove(nodes);
    if (!others.empty()) switches.push_back(others);
    for (size_t edge = 0; edge < switches.size(); ++edge) {
      std::vector<std::string_view> names;
      for (const uint32_t host : HostsTouching(hosts_, switches[edge]))
        names.emplace_back(conf_.host_names[host]);
      conf_.topology_conf +=
          fmt::format("SwitchName=edge{} Nodes={}\n", edge, fmt::join(names, ","));
    }
    conf_.topology_conf +=
        fmt::format("SwitchName=core Switches=edge[0-{}]\n", switches.size() - 1);
  }

  const Machine& machine_;
  const SiteSetting& setting_;
  std::vector<NodeRange> hosts_;
  SiteConf conf_;
  std::map<std::string, std::string> default_attributes_;
  std::vector<std::string> host_attributes_;
  absl::flat_hash_set<std::string> site_names_;
  absl::flat_hash_set<std::string> host_names_;
  std::set<std::string> node_sets_;
  std::set<std::string> dropped_;
  std::string plugins_;
  bool wants_accounting_ = false;
};

}  // namespace

absl::StatusOr<SiteConf> AdaptConf(const std::vector<ConfLine>& lines, const Machine& machine,
                                   const SiteSetting& setting) {
  if (machine.num_hosts() > kMaxHosts)
    return PastLimit("the machine is",
                     "{} hosts for Slurm; describe it with --nodes, --cores and --allocate cores",
                     kMaxHosts);
  return Adapter(machine, setting).Adapt(lines);
}

}  // namespace batchloop
