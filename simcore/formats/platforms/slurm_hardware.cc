#include "simcore/formats/platforms/slurm_hardware.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "simcore/base/limits.h"
#include "simcore/formats/platforms/gpu_tally.h"
#include "simcore/formats/text/node_text.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr uint64_t kMaxCpus = 65'535;  // Slurm keeps these counts in 16 bits.
constexpr size_t kLongestValue = 4096;

struct Processors {
  uint64_t cpus = 0;
  uint64_t cores = 0;

  uint64_t CpusOfCore() const { return std::max<uint64_t>(1, cpus / cores); }
};

// Completes the counts that are missing as slurmctld does.
absl::StatusOr<Processors> ReadProcessors(const ConfLine& line, ConfWarnings& warnings) {
  ASSIGN_OR_RETURN(const uint64_t cpus, CountIn(line, "CPUs", 1, kMaxCpus, 0));
  ASSIGN_OR_RETURN(const uint64_t boards, CountIn(line, "Boards", 1, kMaxCpus, 1));
  ASSIGN_OR_RETURN(const uint64_t per_board, CountIn(line, "SocketsPerBoard", 1, kMaxCpus, 0));
  ASSIGN_OR_RETURN(uint64_t sockets, CountIn(line, "Sockets", 1, kMaxCpus, 0));
  ASSIGN_OR_RETURN(const uint64_t per_socket, CountIn(line, "CoresPerSocket", 1, kMaxCpus, 1));
  ASSIGN_OR_RETURN(const uint64_t threads, CountIn(line, "ThreadsPerCore", 1, kMaxCpus, 1));
  if (per_board > 0) {
    sockets = boards * per_board;
  } else if (sockets == 0) {
    const bool divides = cpus > 0 && cpus % (per_socket * threads) == 0;
    sockets = divides ? cpus / (per_socket * threads) : boards;
  }
  const uint64_t cores = sockets * per_socket;
  if (cpus == sockets || cpus == cores) return Processors{cpus, cores};
  if (cores * threads > kMaxCpus) {
    return BadInput("{}: expected at most {} CPUs on a node, found {}", line.back().origin,
                    kMaxCpus, cores * threads);
  }
  if (cpus > 0 && cpus != cores * threads) {
    warnings.Warn("CPUs", line.back().origin,
                  fmt::format("CPUs={} is the number of neither sockets, cores nor threads; as in "
                              "Slurm, the node gets {}",
                              cpus, cores * threads));
  }
  return Processors{cores * threads, cores};
}

// The CPUs that are kept for the system, which takes whole cores.
absl::StatusOr<uint64_t> ReadSystemCpus(const ConfLine& line, const Processors& has) {
  const uint64_t each = has.CpusOfCore();
  const ConfEntry* list = FindEntry(line, "CpuSpecList");
  if (list == nullptr) {
    ASSIGN_OR_RETURN(const uint64_t cores,
                     CountIn(line, "CoreSpecCount", 0, has.cpus / each - 1, 0));
    return cores * each;
  }
  const std::optional<NodeSet> ids = ReadNodeSet(list->value);
  if (ids && (ids->empty() || ids->ranges().back().end <= has.cpus)) {
    const uint64_t cpus = BlocksTouching(*ids, static_cast<uint32_t>(each)).size() * each;
    if (cpus < has.cpus) return cpus;
  }
  return list->Expected(fmt::format("some of the CPUs 0 to {}, such as 0-1", has.cpus - 1));
}

absl::StatusOr<uint64_t> ReadMemory(const ConfLine& line) {
  ASSIGN_OR_RETURN(const uint64_t real, MemoryIn(line, "RealMemory"));
  ASSIGN_OR_RETURN(const uint64_t of_system, MemoryIn(line, "MemSpecLimit"));
  if (of_system == 0 || of_system < real) return real - of_system;
  return FindEntry(line, "MemSpecLimit")->Expected("less than the node's RealMemory");
}

// scontrol prints the sockets of a resource too, as in "gpu:4(S:0,1)".
std::string WithoutSockets(const std::string& gres) {
  std::string kept;
  bool inside = false;
  for (const char letter : gres) {
    inside |= letter == '(';
    if (!inside) kept += letter;
    inside &= letter != ')';
  }
  return kept;
}

// Reads "NAME[:TYPE][:no_consume][:COUNT]" for each resource.
absl::Status ReadGres(const ConfEntry& gres, NodeKind& kind, ConfWarnings& warnings) {
  const std::string list = WithoutSockets(gres.value);
  GpuTally gpus;
  for (const absl::string_view resource : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    std::vector<std::string> parts = absl::StrSplit(resource, ':');
    if (!absl::EqualsIgnoreCase(parts.front(), "gpu")) {
      warnings.LeaveOut("Gres other than gpu");
      continue;
    }
    if (std::erase(parts, "no_consume") > 0) warnings.LeaveOut("no_consume");
    int64_t count = 1;
    if (int64_t stated = 0; absl::SimpleAtoi(parts.back(), &stated)) {
      count = stated;
      parts.pop_back();
    }
    if (parts.size() > 2 || count < 0 || count > limits::kGpusPerNode - kind.gpus) {
      return gres.Expected(
          fmt::format("up to {} GPUs, such as gpu:4 or gpu:a100:4", limits::kGpusPerNode));
    }
    if (count > 0) gpus.Add(parts.size() > 1 ? parts.back() : "", count);
    kind.gpus += static_cast<uint32_t>(count);
  }
  kind.gpu_type = gpus.Types(gres.origin, warnings);
  return absl::OkStatus();
}

}  // namespace

RecordKeys NodeKeys() {
  return {.used = {"CPUs", "Boards", "SocketsPerBoard", "Sockets", "CoresPerSocket",
                   "ThreadsPerCore", "CoreSpecCount", "CpuSpecList", "RealMemory", "MemSpecLimit",
                   "Gres", "Features", "State"},
          .left_out = {"Weight", "TmpDisk", "RestrictedCoresPerGPU", "Topology"},
          .harmless = {"NodeHostname", "NodeAddr", "BcastAddr", "Port", "CpuBind", "Reason",
                       "Parameters", "SuspendTime", "TRESWeights"},
          .aliases = {{"Procs", "CPUs"}, {"Feature", "Features"}}};
}

absl::StatusOr<NodeKind> ReadSlurmHardware(const ConfLine& attributes, ConfWarnings& warnings) {
  for (const ConfEntry& entry : attributes) {
    if (entry.value.size() > kLongestValue)
      return PastLimit(entry.origin + ": " + entry.key + " is", "{} characters", kLongestValue);
  }
  NodeKind kind;
  ASSIGN_OR_RETURN(const Processors has, ReadProcessors(attributes, warnings));
  ASSIGN_OR_RETURN(const uint64_t of_system, ReadSystemCpus(attributes, has));
  kind.cores = static_cast<uint32_t>(has.cpus - of_system);
  // Slurm never gives the threads of one core to two jobs.
  if (has.CpusOfCore() > 1) warnings.LeaveOut("ThreadsPerCore (each thread counts as a core)");
  ASSIGN_OR_RETURN(kind.memory_bytes, ReadMemory(attributes));
  if (const ConfEntry* gres = FindEntry(attributes, "Gres"))
    RETURN_IF_ERROR(ReadGres(*gres, kind, warnings));
  if (const ConfEntry* features = FindEntry(attributes, "Features"))
    kind.features = SplitNames(features->value);
  return kind;
}

}  // namespace batchloop
