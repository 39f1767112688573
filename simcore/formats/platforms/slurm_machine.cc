#include "simcore/formats/platforms/slurm_machine.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "simcore/formats/platforms/slurm_partitions.h"
#include "simcore/formats/platforms/slurm_switches.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// None if there is no such file.
absl::StatusOr<std::vector<ConfLine>> ReadBeside(const InputFile& conf, const char* name,
                                                 InputSource& source) {
  if (!source.HasBeside(name, conf.name)) return std::vector<ConfLine>();
  ASSIGN_OR_RETURN(const InputFile file, source.Read(name, conf.name));
  return ReadConfLines(file, source);
}

// Settings that only order the queue are a scheduler's business, and get no warning.
void NoteSettingsLeftOut(const ConfLine& settings, const Inventory& machine,
                         ConfWarnings& warnings) {
  for (const char* key : {"DefCpuPerGPU", "JobSubmitPlugins", "Licenses", "MaxMemPerCPU",
                          "MaxMemPerNode", "OverTimeLimit", "PreemptType"}) {
    const ConfEntry* entry = FindEntry(settings, key);
    if (entry != nullptr && !entry->value.empty() && entry->value != "0" &&
        !entry->Mentions("/none"))
      warnings.LeaveOut(key);
  }
  const ConfEntry* selection = FindEntry(settings, "SelectTypeParameters");
  if (selection == nullptr) return;
  for (const char* word : {"CR_Socket", "CR_LLN", "CR_ONE_TASK_PER_CORE", "CR_Pack_Nodes"}) {
    if (selection->Mentions(word)) warnings.LeaveOut(word);
  }
  const auto states_memory = [](const NodeKind& kind) { return kind.memory_bytes > 0; };
  const bool names_unit = selection->Mentions("CR_CPU") || selection->Mentions("CR_Socket") ||
                          selection->Mentions("CR_Core");
  if (names_unit && !selection->Mentions("_Memory") &&
      std::ranges::any_of(machine.kinds, states_memory))
    warnings.LeaveOut("SelectTypeParameters without Memory (memory is never over-committed)");
}

// An address, such as JobCompLoc's, can have a password in it too.
bool MayHoldSecret(const ConfEntry& entry) {
  const std::string key = absl::AsciiStrToLower(entry.key);
  return std::ranges::any_of(
      std::array{"pass", "auth", "cred", "cert", "tls", "jobcomp", "storageparam", "storageloc"},
      [&key](const char* part) { return absl::StrContains(key, part); });
}

std::string TextOf(const std::vector<ConfLine>& lines) {
  std::string text;
  for (const ConfLine& line : lines) {
    if (MayHoldSecret(line.front())) continue;
    for (const ConfEntry& entry : line) {
      const bool has_quote = absl::StrContains(entry.value, '"');
      text += fmt::format("{0}={1}{2}{1} ", entry.key, has_quote ? "" : "\"", entry.value);
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace

absl::StatusOr<Inventory> ReadSlurmMachine(const InputFile& file, InputSource& source,
                                           Findings& findings) {
  ASSIGN_OR_RETURN(const std::vector<ConfLine> conf, ReadSlurmConf(file, source));
  ASSIGN_OR_RETURN(const std::vector<ConfLine> gres, ReadBeside(file, kGresConf, source));
  ConfLine settings;
  for (const ConfLine& line : conf) {
    if (line.size() == 1) settings.push_back(line.front());
  }
  Inventory machine;
  ConfWarnings warnings(findings);
  SlurmNodes nodes(source.limits().nodes, warnings);
  RETURN_IF_ERROR(nodes.Read(conf, gres, machine));
  if (machine.names.empty()) {
    return BadInput("{}: expected a slurm.conf with a line such as NodeName=n[1-4] CPUs=32{}",
                    file.name,
                    FindEntry(settings, "SwitchName") != nullptr ? ", found a topology.conf" : "");
  }
  ASSIGN_OR_RETURN(machine.partitions, ReadSlurmPartitions(conf, settings, nodes, warnings));

  ASSIGN_OR_RETURN(const std::vector<ConfLine> topology, ReadBeside(file, kTopologyConf, source));
  const NodeSet all(NodeRange{0, static_cast<uint32_t>(machine.names.size())});
  ASSIGN_OR_RETURN(machine.switches, ReadSlurmSwitches(topology, all, nodes, warnings));
  const ConfEntry* plugin = FindEntry(settings, "TopologyPlugin");
  if (topology.empty() && plugin != nullptr && !plugin->Mentions("none") &&
      !plugin->Mentions("flat") && !plugin->Mentions("default")) {
    warnings.Warn("topology", plugin->origin,
                  "there is no topology.conf beside it, so all nodes are on one switch");
  }
  NoteSettingsLeftOut(settings, machine, warnings);
  machine.slurm_conf = TextOf(conf) + TextOf(topology);
  warnings.Finish(file.name);
  return machine;
}

}  // namespace batchloop
