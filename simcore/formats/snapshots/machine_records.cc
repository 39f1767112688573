#include "simcore/formats/snapshots/machine_records.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/text/node_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/logged_memory.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/formats/workloads/logs/sbatch_options.h"
#include "simcore/model/inventory.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Such as "down*", "IDLE+DRAIN" or "idle,not_responding". A star means that it does not respond.
void NoteNodeState(const std::string& state, SnapshotNode& node) {
  const std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(state), absl::ByAnyChar("+, "), absl::SkipEmpty());
  for (const std::string& word : words) {
    const auto is = [&word](auto... stems) { return (word.starts_with(stems) || ...); };
    if (is("down", "futr", "future", "unk")) node.availability = Availability::kDown;
    if (is("drain", "drng", "fail", "inval", "error", "not_resp", "no_resp") || word.ends_with('*'))
      node.availability = std::max(node.availability, Availability::kDrained);
    node.in_maintenance |= is("maint") || word.ends_with('$');
    node.is_reserved |= is("resv", "reserved");
  }
}

// It keeps what is known already.
void NoteHardware(const StateRecord& record, Findings& findings, SnapshotNode& node) {
  const double cpus = record.Count({"cputot", "cpus", "cpusminimum"}, findings).value_or(0);
  const double memory =
      kMebibyte * record.Count({"realmemory", "memory", "memoryminimum"}, findings).value_or(0);
  const std::string gres = record.Text({"gres", "grestotal"});
  const uint32_t gpus = CountGpus(gres);
  if (cpus > limits::kNodes || memory > limits::kMemory || gpus > limits::kGpusPerNode) {
    return findings.Fail(PastLimit(record.place + ": the node is", "{} CPUs, {} GPUs or {} bytes",
                                   limits::kNodes, limits::kGpusPerNode, limits::kMemory));
  }
  node.cpus = std::max(node.cpus, static_cast<uint32_t>(cpus));
  // Slurm's default of 1 MB states nothing.
  if (memory > kMebibyte) node.memory = static_cast<uint64_t>(memory);
  if (gpus > 0) {
    node.gpus = gpus;
    node.gpu_type = GpuTypeIn(gres.substr(0, gres.find('(')));
  }
  const std::string features = record.Text(
      {"availfeatures", "availablefeatures", "features", "featurestotal", "activefeatures"});
  if (!features.empty()) node.features = SplitNames(features);
}

std::vector<std::string> NotePartitions(const StateRecord& record, Findings& findings,
                                        Snapshot& snapshot) {
  std::vector<std::string> names =
      ItemsOf(record.Text({"partitions", "partition", "partitionname"}));
  for (std::string& name : names) {
    const bool is_default = name.ends_with('*');
    if (is_default) name.pop_back();
    SnapshotPartition& partition = snapshot.partitions[name];
    partition.is_default |= is_default;
    if (const auto limit = record.Seconds({"timelimit", "partitionmaximumstime"}, 60, findings);
        limit > 0)
      partition.max_seconds = *limit;
    const std::string state =
        absl::AsciiStrToLower(record.Text({"avail", "partitionpartitionstate"}));
    if ((state == "down" || state.starts_with("inact")) &&
        findings.WantsWarning("partition " + name))
      findings.Warn(fmt::format("{}: the partition {} is {}, but its jobs start here", record.place,
                                Quoted(name), state));
  }
  return names;
}

// Slurm lists cores, which may have several CPUs each.
std::map<std::string, uint32_t> ReservedCpus(const StateRecord& record, Findings& findings) {
  const std::vector<std::string> nodes =
      absl::StrSplit(record.Text({"nodename"}), ' ', absl::SkipEmpty());
  const std::vector<std::string> cores =
      absl::StrSplit(record.Text({"coreids"}), ' ', absl::SkipEmpty());
  const double all_cores = record.Count({"corecnt", "corecount"}, findings).value_or(0);
  const double all_cpus = ReadTres(record.Text({"tres"}), "cpu").value_or(0);
  const double threads =
      all_cores > 0 ? std::clamp(std::round(all_cpus / all_cores), 1.0, 64.0) : 1;
  std::map<std::string, uint32_t> cpus;
  for (size_t i = 0; i < std::min(nodes.size(), cores.size()); ++i) {
    if (const std::optional<NodeSet> ids = ReadNodeSet(cores[i]))
      cpus[nodes[i]] =
          static_cast<uint32_t>(std::min<double>(ids->size() * threads, limits::kNodes));
  }
  return cpus;
}

}  // namespace

void AddNodeRecord(const StateRecord& record, RecordValues& values, Snapshot& snapshot) {
  Findings& findings = values.findings();
  const FieldNames states = {"statecomplete", "state", "nodestate"};
  if (!record.Has(states) && !record.Has({"reason"}))
    return findings.Fail(BadInput("{}: expected the state of the nodes", record.place));
  // `sinfo -R` has no state, and lists only the nodes that are out of service.
  std::string state =
      record.Has(states) ? record.Text(states) : (record.Text({"reason"}).empty() ? "" : "drain");
  state += "," + record.Text({"stateflags"});
  const std::vector<std::string> partitions = NotePartitions(record, findings, snapshot);
  const std::string list = record.Text({"nodelist", "nodename", "name", "nodesnodes", "hostnames"});
  if (list.empty()) return;  // a partition without nodes
  for (const std::string& name : values.Hosts(record, list)) {
    SnapshotNode& node = snapshot.nodes[name];
    NoteNodeState(state, node);
    NoteHardware(record, findings, node);
    node.partitions.insert(node.partitions.end(), partitions.begin(), partitions.end());
  }
}

void AddReservationRecord(const StateRecord& record, RecordValues& values, Snapshot& snapshot) {
  Findings& findings = values.findings();
  const FieldNames node_lists = {"nodelist", "nodes", "nodename", "nodenames"};
  const std::optional<double> start = values.Time(record, {"starttime", "timestart"});
  SnapshotReservation reservation{
      {.name = record.Text({"reservationname", "name", "resvname"}),
       .start = start.value_or(0),
       .end = values.Time(record, {"endtime", "timeend"}).value_or(kNever),
       .users = ItemsOf(record.Text({"users"})),
       .accounts = ItemsOf(record.Text({"accounts"})),
       .flags = ItemsOf(absl::AsciiStrToUpper(record.Text({"flags"})))}};
  AdvanceReservation& terms = reservation.terms;
  if (terms.name.empty() || !start || !record.Has(node_lists) || terms.end < terms.start) {
    return findings.Fail(
        BadInput("{}: expected a reservation with a name, a start, a later end and nodes; sacctmgr "
                 "needs -P and "
                 "format=Name,TimeStart,TimeEnd,NodeName,Flags",
                 record.place));
  }
  const std::string list = record.Text(node_lists);
  if (list.ends_with('+'))
    return findings.Fail(
        BadInput("{}: the list of nodes is cut off; export with -P", record.place));
  if (list.empty() || terms.HasFlag("TIME_FLOAT")) {
    return findings.Warn(fmt::format("{}: the reservation {} is left out, since {}", record.place,
                                     Quoted(terms.name),
                                     list.empty() ? "it has no nodes" : "its start floats"));
  }
  // The database has a row for each occurrence.
  if (record.Has({"timestart"})) {
    for (const char* flag : {"HOURLY", "DAILY", "WEEKDAY", "WEEKEND", "WEEKLY"})
      std::erase(terms.flags, flag);
  }
  if (list != "ALL") reservation.nodes = values.Hosts(record, list);
  reservation.cpus = ReservedCpus(record, findings);
  if (terms.end > terms.start) snapshot.reservations.push_back(std::move(reservation));
}

void UsageTree::Add(const StateRecord& record, Findings& findings) {
  Entry entry{{.cpu_seconds = record.Count({"rawusage", "usage"}, findings).value_or(0)}};
  PastUsage& usage = entry.usage;
  if (record.is_json) {
    entry.parent = record.Text({"parent"});
    const bool is_user = EqualIgnoringCase(record.Text({"type"}), "USER");
    usage.user = is_user ? record.Text({"name"}) : "";
    usage.account = is_user ? entry.parent : record.Text({"name"});
  } else {
    usage.user = record.Text({"user"});
    entry.parent = usage.account = record.Text({"account"});
    if (usage.user.empty()) {
      const double indent = record.Count({"indent"}, findings).value_or(0);
      while (!open_accounts_.empty() && open_accounts_.back().first >= indent)
        open_accounts_.pop_back();
      entry.parent = open_accounts_.empty() ? "root" : open_accounts_.back().second;
      open_accounts_.emplace_back(indent, usage.account);
    }
  }
  if (usage.user.ends_with('+') || usage.account.ends_with('+'))
    findings.Fail(BadInput("{}: a name is cut off; export with sshare -a -P", record.place));
  entries_.push_back(std::move(entry));
}

std::vector<PastUsage> UsageTree::Finish() const {
  // Each row is rounded by itself.
  constexpr double kRounding = 1e-3;
  absl::flat_hash_map<std::string, double> below;
  for (const auto& [usage, parent] : entries_) below[parent] += usage.cpu_seconds;
  std::vector<PastUsage> all;
  for (const Entry& entry : entries_) {
    PastUsage usage = entry.usage;
    if (usage.user.empty()) usage.cpu_seconds -= below[usage.account];
    if (usage.cpu_seconds > kRounding * entry.usage.cpu_seconds &&
        !(usage.user.empty() && usage.account == "root"))
      all.push_back(std::move(usage));
  }
  return all;
}

}  // namespace batchloop
