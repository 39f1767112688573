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
#include "simcore/formats/platforms/slurm_defaults.h"
#include "simcore/formats/platforms/slurm_records.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr uint32_t kMaxHosts = 65'000;

std::string LimitsOf(const Partition& partition) {
  std::string text;
  for (const auto& [key, seconds] :
       {std::pair{"MaxTime", partition.max_seconds}, {"DefaultTime", partition.default_seconds}}) {
    if (const double minutes = std::ceil(seconds / 60); minutes < INT32_MAX)
      text += fmt::format(" {}={:.0f}", key, minutes);
  }
  if (partition.max_nodes < kMaxHosts) text += fmt::format(" MaxNodes={}", partition.max_nodes);
  for (const auto& [key, bytes] : {std::pair{"DefMemPerCPU", partition.default_memory_per_core},
                                   {"DefMemPerNode", partition.default_memory_per_node},
                                   {"DefMemPerGPU", partition.default_memory_per_gpu}}) {
    if (bytes >= kMegabyte) text += fmt::format(" {}={}", key, bytes / kMegabyte);
  }
  return text;
}

class Adapter {
 public:
  Adapter(SiteFiles files, const Machine& machine, const SiteSetting& setting)
      : files_(std::move(files)),
        machine_(machine),
        setting_(setting),
        nodes_(machine, setting.conf_is_machine, conf_, dropped_) {}

  absl::StatusOr<SiteConf> Adapt() && {
    std::vector<ConfLine>& lines = files_.conf;
    StateDefaults();
    if (setting_.review)
      RETURN_IF_ERROR(FitKeysToVersion(setting_.review, lines, dropped_, conf_.notes));
    for (const ConfLine& line : lines) {
      if (line.front().Is("NodeName")) RETURN_IF_ERROR(nodes_.Read(line));
      if (line.front().Is("NodeSet")) nodes_.AddSet(line.front().value);
    }
    RETURN_IF_ERROR(ReadModes());
    nodes_.Write();
    RETURN_IF_ERROR(nodes_.WriteTopology(files_.topology));
    NoteOtherFiles();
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
    RETURN_IF_ERROR(nodes_.ExpectAllPlaced());
    ASSIGN_OR_RETURN(conf_.power, ReadPowerRules(lines, partition_hosts_, conf_.host_ids,
                                                 nodes_.power_of_hosts(), dropped_));
    WritePlumbing();
    TellOfDropped();
    return std::move(conf_);
  }

 private:
  void Line(const std::string& text) { conf_.slurm_conf += text + "\n"; }

  bool Says(const char* key, const char* word) const {
    const ConfEntry* entry = FindSetting(files_.conf, key);
    return entry != nullptr && entry->Mentions(word);
  }

  bool HasPlugin(std::string name) const {
    std::ranges::replace(name, '/', '_');
    return fs::exists(fs::path(setting_.system_plugins) / (name + ".so"));
  }

  // The file means the defaults of the Slurm that it was written for, whichever runs here.
  void StateDefaults() {
    const ConfEntry* old = SignOfOldSlurmOrNull(files_.conf);
    conf_.sbatch_counts_nodes = old == nullptr && setting_.version >= "24.05";
    const std::string era =
        old != nullptr ? fmt::format("before 23.11, for which {} was written", ConfText(*old))
                       : "23.11 and later";
    const bool has_weights = std::ranges::any_of(files_.conf, [](const ConfLine& line) {
      return absl::StartsWithIgnoreCase(line.front().key, "PriorityWeight");
    });
    // Without weights, both kinds of priority keep the order of submission.
    for (const auto& [key, value, matters] :
         {std::tuple{"SelectType", old != nullptr ? "select/linear" : "select/cons_tres", true},
          {"PriorityType", old != nullptr ? "priority/basic" : "priority/multifactor",
           has_weights}}) {
      if (!matters || FindSetting(files_.conf, key) != nullptr) continue;
      files_.conf.push_back({{key, value}});
      conf_.notes.push_back(
          fmt::format("it has no {}, so it gets {}, the default of Slurm {}", key, value, era));
    }
  }

  absl::Status ReadModes() {
    shares_nodes_ = SharesNodes(files_.conf);
    // Slurm allows suspension in a partition only with this.
    conf_.suspends = Says("PreemptMode", "GANG");
    conf_.cores_matter = setting_.allocate == Allocate::kCores && shares_nodes_ && conf_.suspends;
    if (const ConfEntry* size = FindSetting(files_.conf, "MaxArraySize")) {
      ASSIGN_OR_RETURN(conf_.max_array_size, CountIn({*size}, size->key, 0, UINT32_MAX, 0));
    }
    conf_.accounting = Says("AccountingStorageType", "SLURMDBD");
    if (!conf_.accounting || setting_.can_account) return absl::OkStatus();
    return absl::NotFoundError(
        "slurm.conf has AccountingStorageType=accounting_storage/slurmdbd, but slurmdbd, sacctmgr "
        "or MariaDB is missing here. On Debian, install slurmdbd, slurm-client, "
        "mariadb-server-core and mariadb-client-core. To run without fair share, QOS and limits, "
        "set AccountingStorageType=accounting_storage/none");
  }

  // It is slurmd that reads gres.conf. The machine has taken the types of the GPUs from it.
  void NoteOtherFiles() {
    for (const ConfLine& line : files_.gres) {
      for (const char* key : {"Cores", "CPUs", "Flags"}) {
        if (FindEntry(line, key) == nullptr) continue;
        (std::string_view(key) == "Flags" ? dropped_.harmless : dropped_.weighty)
            .insert(fmt::format("{} in gres.conf", key));
      }
    }
    if (files_.topology_yaml.empty()) return;
    if (setting_.conf_is_machine && setting_.version >= "25.05") {
      conf_.files["topology.yaml"] = files_.topology_yaml;
    } else {
      dropped_.weighty.insert("topology.yaml");
    }
  }

  void TellOfDropped() {
    if (!dropped_.harmless.empty())
      conf_.notes.push_back(fmt::format("dropped or replaced, with no bearing on the schedule: {}",
                                        fmt::join(dropped_.harmless, ", ")));
    if (!dropped_.weighty.empty())
      conf_.warnings.push_back(
          fmt::format("slurm.conf: dropped or replaced, which can change the schedule: {}",
                      fmt::join(dropped_.weighty, ", ")));
  }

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
      if (entry.Is("QOS") && conf_.accounting && !entry.value.empty())
        conf_.partition_qos.insert(absl::AsciiStrToLower(entry.value));
      if (!DropIfUnusable(entry)) text += ConfText(entry) + " ";
    }
    if (of_machine != nullptr) text += ConfText({"Nodes", nodes_.NamesOf(of_machine->nodes)});
    Line(text);
    return partition ? NoteHostsOf(line, of_machine) : absl::OkStatus();
  }

  absl::Status NoteHostsOf(const ConfLine& line, const Partition* of_machine) {
    const bool is_default = EqualIgnoringCase(line.front().value, "DEFAULT");
    ConfLine whole = partition_defaults_;
    whole.front() = line.front();
    whole.insert(whole.end(), line.begin() + 1, line.end());
    if (is_default) partition_defaults_ = whole;
    const ConfEntry* list = FindEntry(whole, "Nodes");
    if (is_default || list == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::string hosts, nodes_.NodesIn(*list));
    if (hosts == "ALL") hosts = nodes_.NamesOf(NodeSet(NodeRange{0, machine_.num_nodes()}));
    if (of_machine != nullptr) hosts = nodes_.NamesOf(of_machine->nodes);
    PartitionHosts& partition = partition_hosts_.emplace_back(PartitionHosts{std::move(whole)});
    for (const absl::string_view name : absl::StrSplit(hosts, ',')) {
      if (const auto host = conf_.host_ids.find(name); host != conf_.host_ids.end())
        partition.hosts.push_back(host->second);
    }
    return absl::OkStatus();
  }

  // For an attribute of a partition.
  bool DropIfUnusable(const ConfEntry& entry) {
    // Only if jobs take turns can several of them have the same cores.
    const bool shares = (entry.Is("OverSubscribe") || entry.Is("Shared")) && !conf_.suspends &&
                        entry.Mentions("FORCE") && !entry.value.ends_with(":1");
    const bool needs_accounting = entry.Is("QOS") || entry.Is("AllowQos") || entry.Is("DenyQos") ||
                                  entry.Is("TRESBillingWeights");
    const bool weighty = shares || entry.Is("AllowGroups") || entry.Is("RootOnly") ||
                         (needs_accounting && !conf_.accounting);
    if (!weighty && !entry.Is("AllocNodes") && !absl::StartsWithIgnoreCase(entry.key, "Suspend") &&
        !entry.Is("ResumeTimeout"))
      return false;
    const bool restricts =
        !EqualIgnoringCase(entry.value, "ALL") && !EqualIgnoringCase(entry.value, "NO");
    (weighty && restricts ? dropped_.weighty : dropped_.harmless)
        .insert(entry.key + " of partitions");
    return true;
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
               !HasPlugin("select/cons_res")) {
      conf_.notes.emplace_back(
          "this Slurm has no select/cons_res, so it gets its successor select/cons_tres");
      Line("SelectType=select/cons_tres");
    } else if (entry.Is("SelectTypeParameters")) {
      WriteSelectParameters(entry);
    } else if (entry.Is("TopologyPlugin")) {
      WriteTopologyPlugin(entry);
    } else if (entry.Is("PluginDir")) {
      for (const absl::string_view folder : absl::StrSplit(entry.value, ':', absl::SkipEmpty()))
        AddPlugins(std::string(folder));
    } else if (entry.Is("GresTypes")) {
      for (const absl::string_view name : absl::StrSplit(entry.value, ',', absl::SkipEmpty()))
        gres_names_.insert(absl::AsciiStrToLower(name));
    } else if (entry.Is("PriorityWeightTRES") && !conf_.accounting) {
      dropped_.weighty.insert(entry.key + " (it needs slurmdbd)");
    } else if ((of_accounting && conf_.accounting) || !DropIfPlumbing(entry, dropped_)) {
      Line(ConfText(entry));
    }
  }

  void WriteTopologyPlugin(const ConfEntry& entry) {
    // Each version has its own name for having none.
    if (entry.Mentions("/none") || entry.Mentions("/default") || entry.Mentions("/flat")) return;
    const bool needs_site_file = entry.Mentions("HYPERCUBE") || entry.Mentions("BLOCK");
    // A torus is read from the nodes' names. Since 24.05, select/linear works with no tree.
    if (entry.Mentions("TORUS") ||
        (needs_site_file && !(conf_.has_site_topology && HasPlugin(entry.value))) ||
        (entry.Mentions("TREE") && !shares_nodes_ && setting_.version >= "24.05")) {
      dropped_.weighty.insert(ConfText(entry));
    } else {
      Line(ConfText(entry));
    }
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
    gres_names_.insert(nodes_.gres_names().begin(), nodes_.gres_names().end());
    // With this key, Slurm grows no job that has whole nodes.
    if (conf_.has_gres) Line(fmt::format("GresTypes={}", fmt::join(gres_names_, ",")));
    Line("LaunchParameters=disable_send_gids");
    Line("MessageTimeout=100\nMaxJobCount=1000000");
    // Slurm takes a dependency on a job that it has forgotten for satisfied, whatever its delay.
    conf_.longest_dependency_delay = setting_.longest_dependency_delay;
    Line(fmt::format("MinJobAge={:.0f}", 10 + std::min(1e9, setting_.longest_dependency_delay)));
    // Nodes always answer, so these keep one down until its outage ends.
    Line("SlurmdTimeout=0\nReturnToService=0");
  }

  SiteFiles files_;
  const Machine& machine_;
  const SiteSetting& setting_;
  SiteConf conf_;
  DroppedKeys dropped_;
  SiteNodes nodes_;
  std::set<std::string> gres_names_;
  ConfLine partition_defaults_ = {{"PartitionName", "DEFAULT"}};
  std::vector<PartitionHosts> partition_hosts_;
  std::string plugins_;
  bool shares_nodes_ = false;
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

absl::StatusOr<SiteConf> AdaptConf(SiteFiles files, const Machine& machine,
                                   const SiteSetting& setting) {
  if (machine.num_hosts() > kMaxHosts)
    return PastLimit("the machine is",
                     "{} hosts for Slurm; describe it with --nodes, --cores and --allocate cores",
                     kMaxHosts);
  return Adapter(std::move(files), machine, setting).Adapt();
}

}  // namespace batchloop
