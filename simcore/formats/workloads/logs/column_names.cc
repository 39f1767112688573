#include "simcore/formats/workloads/logs/column_names.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "simcore/formats/workloads/logs/logged_memory.h"
#include "simcore/model/ids.h"
#include "simcore/model/quantities.h"

namespace batchloop {

namespace {

// In the order of Meaning. What a job got goes before what it asked for.
constexpr struct {
  const char* label;
  const char* names;
} kMeanings[] = {
    {"job id", "jobid jobnumber jobno idjob cobaltjobid jid job id"},
    {"raw job id", "jobidraw"},
    {"cluster", "cluster clustername"},
    {"submission",
     "submit submittime submissiontime submission submitted submittedtime submittedat submitdate "
     "submittimestamp subtime timesubmit queuedtimestamp qtime arrivaltime arrival adt"},
    {"eligible from", "eligible eligibletime timeeligible"},
    {"start",
     "start starttime startingtime started startedat startdate starttimestamp timestart sdt"},
    {"end",
     "end endtime finishtime finish ended endedat finishedat enddate endtimestamp timeend "
     "completiontime stoptime edt"},
    {"recorded wait", "wait waittime waitingtime queuewait queuedwait queuewaittime"},
    {"run time",
     "elapsedraw elapsed runtime elapsedtime executiontime exectime wallclockused walltimeused "
     "usedwalltime duration run"},
    {"time limit",
     "timelimit timelimitraw wallclockreq wallclocklimit walltimereq reqwalltime requestedwalltime "
     "requestedtime reqtime walltime elpl limit"},
    {"CPUs",
     "alloccpus ncpus numcoresalloc cpusalloc coresused cpusused processorsused allocatedcores "
     "numberofallocatedprocessors allocatedprocessors numcpus cpunum cpucount cpus numcores "
     "corecount ncores cores numprocs nprocs procs numprocessors processors slots reqcpus cpusreq "
     "numcoresreq coresreq coresrequested processorsreq reqprocs requestedprocessors "
     "requestednumberofprocessors"},
    {"nodes",
     "allocnodes nnodes numnodesalloc nodesalloc nodesused nnuma numnodes nodenum nodecount "
     "reqnodes nodesreq numnodesreq nodesrequested requestednodes requestednumberofresources "
     "nodes"},
    {"GPUs",
     "numgpusalloc gpusalloc allocatedgpus gpusused numgpus numgpu gpunum gpucount ngpus gpus "
     "reqgpus gpusreq numgpusreq gpusrequested"},
    {"CPUs for each node", "ppn cpuspernode corespernode"},
    {"GPUs for each node", "gpuspernode numgpuspernode"},
    {"memory",
     "allocmem memalloc memoryalloc allocatedmemory reqmem memreq memoryreq reqmemory "
     "requestedmemory memrequested memoryrequested memory mem"},
    {"memory for each node", "memorypernode mempernode minmemorynode"},
    {"memory for each CPU", "memorypercore memorypercpu mempercore mempercpu minmemorycpu"},
    {"type of GPUs", "gputype gpumodel"},
    {"whether it has its nodes to itself", "exclusive"},
    {"allocated CPUs, nodes, GPUs and memory", "alloctres tresalloc"},
    {"requested CPUs, nodes, GPUs and memory", "reqtres tresreq"},
    {"GPUs in all", "allocgres"},
    {"requested GPUs", "reqgres"},
    {"state", "state jobstate finalstate exitstate status jobstatus newstatus"},
    {"exit code, for want of a state", "exitcode exitstatus"},
    {"whether it got nodes", "nodelist"},
    {"user", "user username owner uid userid iduser userhash usernamegenid usr"},
    {"account",
     "account accountid accounthash project projectname projectid projectnamegenid group groupid "
     "idgroup"},
    {"partition", "partition partitionname queuename queue"},
    {"QOS", "qos"},
    {"constraint", "constraints constraint features"},
    {"reservation", "reservation reservationname resvname"},
    {"priority", "priority"},
    {"dependencies and requests, from the command", "submitline"},
    {"dependencies", "dependency dependencies"}};
static_assert(std::size(kMeanings) == kNumMeanings);

const absl::flat_hash_map<std::string, KnownName>& KnownNames() {
  static const auto* const names = [] {
    auto* known = new absl::flat_hash_map<std::string, KnownName>;
    for (size_t meaning = 0; meaning < kNumMeanings; ++meaning) {
      for (const auto name : absl::StrSplit(kMeanings[meaning].names, ' '))
        known->emplace(name, KnownName{static_cast<Meaning>(meaning), known->size()});
    }
    known->at("elapsedraw").unit = 1;
    known->at("timelimitraw").unit = 60;
    known->at("reqmem").unit = kMebibyte;
    // As in a job list.
    known->at("memorypernode").unit = known->at("memorypercore").unit = 1;
    return known;
  }();
  return *names;
}

std::optional<KnownName> LookUpExactly(std::string_view name) {
  const auto known = KnownNames().find(BareName(name));
  return known != KnownNames().end() ? std::optional(known->second) : std::nullopt;
}

}  // namespace

std::string_view LabelOf(Meaning meaning) { return kMeanings[Raw(meaning)].label; }

std::optional<double> UnitFor(Meaning meaning, std::string_view unit) {
  if (IsOfMemory(meaning)) return BytesIn(unit);
  return IsOfTime(meaning) ? SecondsIn(unit) : std::nullopt;
}

std::string BareName(std::string_view name) {
  std::string bare = absl::AsciiStrToLower(std::string(name));
  std::erase_if(bare, [](char sign) { return absl::ascii_ispunct(sign) || sign == ' '; });
  return bare;
}

std::optional<KnownName> LookUpColumn(std::string_view name) {
  constexpr size_t kLongestName = 60;
  if (name.size() > kLongestName || name.find('=') != std::string_view::npos) return std::nullopt;
  std::optional<KnownName> known = LookUpExactly(name);
  const size_t last_word = name.find_last_of(" _-([");
  if (known || last_word == std::string_view::npos) return known;
  known = LookUpExactly(name.substr(0, last_word));
  if (known) known->unit = UnitFor(known->meaning, BareName(name.substr(last_word)));
  return known && known->unit ? known : std::nullopt;
}

}  // namespace batchloop
