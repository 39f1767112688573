#include "simcore/formats/snapshots/job_records.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/formats/workloads/logs/sbatch_options.h"
#include "simcore/formats/workloads/logs/sbatch_words.h"
#include "simcore/model/quantities.h"
#include "simcore/model/reservation.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Parts of Slurm's reasons for a wait, in small letters. Only somebody's change ends these.
constexpr const char* kLastingReasons[] = {"held",
                                           "jobhold",
                                           "neversatisfied",
                                           "invalid",
                                           "badconstraints",
                                           "notallowed",
                                           "partitionconfig",
                                           "partitiondown",
                                           "partitioninactive",
                                           "partitionnodelimit",
                                           "partitiontimelimit",
                                           "maxmemperlimit",
                                           "perjob",
                                           "pernode",
                                           "qosmin",
                                           "reservationdeleted"};
constexpr const char* kReasonsOfLimits[] = {"qos", "assoc", "peraccount", "accountingpolicy"};

class JobRecordReader {
 public:
  JobRecordReader(const StateRecord& record, RecordValues& values)
      : record_(record), values_(values), findings_(values.findings()) {}

  ListedJob Read() && {
    ReadId();
    ReadTimes();
    ReadStage();
    ReadResources();
    if (job_.stage == JobStage::kPending) {
      ReadObstacles();
      // They are Slurm's guesses.
      account_.start = account_.end = account_.run_time = std::nullopt;
    } else {
      ReadPlace();
    }
    const std::string user = record_.Text({"user", "username", "userid"});
    account_.user = user.substr(0, user.find('('));  // scontrol writes "ann(1000)".
    account_.account = record_.Text({"account"});
    account_.partition = record_.Text({"partition"});
    account_.qos = record_.Text({"qos"});
    account_.constraint = record_.Text({"features", "constraints"});
    account_.priority = ReadNumber(record_.Text({"priority"})).value_or(0);
    ReadAttributes();
    ReadSubmitLine();
    return std::move(job_);
  }

 private:
  // As sacct's column JobID has it.
  void ReadId() {
    const std::string id = record_.Text({"jobid", "jobidraw"});
    if (id.empty())
      return findings_.Fail(BadInput("{}: expected a job of Slurm's, with its id", record_.place));
    account_.id = id;
    job_.raw_id = record_.Text({"jobidraw", "jobid"});
    if (id.find_first_of("_+.") != std::string::npos) return;
    const std::string array = record_.Text({"arrayjobid"});
    const std::string tasks = record_.Text({"arraytaskstring", "arraytask", "arraytaskid"});
    const std::string whole = record_.Text({"hetjobid"});
    if (ReadNumber(array) > 0 && !tasks.empty() &&
        !IsSlurmsNoValue(ReadNumber(tasks).value_or(0))) {
      const bool is_one = std::ranges::all_of(tasks, absl::ascii_isdigit);
      const std::string at_once = record_.Text({"arraymaxtasks", "arraytaskthrottle"});
      const bool adds_limit = ReadNumber(at_once) > 0 && tasks.find('%') == std::string::npos;
      account_.id = is_one
                        ? fmt::format("{}_{}", array, tasks)
                        : fmt::format("{}_[{}{}]", array, tasks, adds_limit ? "%" + at_once : "");
    } else if (ReadNumber(whole) > 0) {
      account_.id =
          fmt::format("{}+{}", whole, ReadNumber(record_.Text({"hetjoboffset"})).value_or(0));
    }
  }

  void ReadTimes() {
    account_.submit = values_.Time(record_, {"submit", "submittime", "timesubmission"});
    account_.eligible = values_.Time(record_, {"eligible", "eligibletime", "timeeligible"});
    account_.start = values_.Time(record_, {"start", "starttime", "timestart"});
    account_.end = values_.Time(record_, {"end", "endtime", "timeend"});
    account_.run_time =
        record_.Seconds({"elapsedraw", "elapsed", "time", "runtime", "timeelapsed"}, 1, findings_);
    account_.limit = record_.Seconds({"timelimit", "timelimitraw", "timelimi"}, 60, findings_);
    if (const auto left = record_.Seconds({"timeleft"}, 60, findings_); left && !account_.limit)
      account_.limit = *left + account_.run_time.value_or(0);
    job_.states_reservation = record_.Has({"reservation", "resvname", "reservationname"});
    job_.states_limit = record_.Has({"timelimit", "timelimitraw", "timelimi", "timeleft"});
  }

  void ReadStage() {
    const std::string word =
        absl::AsciiStrToLower(record_.Text({"jobstate", "state", "st", "statecurrent"}));
    const std::string first = word.substr(0, word.find_first_of(", "));
    const auto is = [&first](auto... words) { return ((first == words) || ...); };
    const auto begins = [&first](auto... stems) { return (first.starts_with(stems) || ...); };
    if (first.empty() && std::ranges::none_of(account_.id, absl::ascii_isdigit)) {
      findings_.Fail(BadInput("{}: expected a job with a state, found {}", record_.place,
                              Quoted(account_.id)));
    } else if (first.empty()) {
      job_.stage = !account_.start ? JobStage::kPending
                                   : (account_.end ? JobStage::kEnded : JobStage::kRunning);
    } else if (is("pd", "rh", "rd", "se", "rf") ||
               begins("pend", "requeue_", "resv_del", "special")) {
      job_.stage = JobStage::kPending;
      job_.is_held = is("rh", "rd", "se") || begins("requeue_h", "resv_del", "special");
    } else if (is("r", "cf", "st", "si") || begins("runn", "config", "stop", "signal")) {
      job_.stage = JobStage::kRunning;
    } else if (is("s") || begins("susp")) {
      job_.stage = JobStage::kSuspended;
    } else if (is("so") || begins("stage") || ReadState(first)) {
      job_.stage = JobStage::kEnded;
    } else {
      findings_.Fail(BadInput("{}: expected one of Slurm's states of a job, found {}",
                              record_.place, Quoted(word)));
    }
    if (job_.stage != JobStage::kEnded) account_.end.reset();
    const std::optional<double> suspended = values_.Time(record_, {"suspendtime"});
    const std::optional<double> before =
        record_.Seconds({"presustime", "secspresuspend"}, 1, findings_);
    if (!suspended || !(before > 0)) return;
    // Slurm then has the time at which it was last suspended or resumed.
    if (job_.stage == JobStage::kRunning) account_.start = *suspended - before.value_or(0);
    if (job_.stage == JobStage::kSuspended) account_.run_time = before;
  }

  void ReadResources() {
    const std::string requested = record_.Text({"reqtres", "tresreqstr", "tresrequested"});
    std::string tres =
        record_.Text({"alloctres", "tresalloc", "tresallocstr", "tresallocated", "tres"});
    if (tres.empty()) tres = requested;
    const auto count = [&](FieldNames names, std::string_view resource) {
      const double stated = record_.Count(names, findings_).value_or(0);
      return stated > 0 ? stated : ReadTres(tres, resource).value_or(0);
    };
    LoggedSize& size = account_.size;
    size = {count({"ncpus", "alloccpus", "cpus", "numcpus"}, "cpu"),
            count({"nnodes", "nodes", "nodecount", "numnodes"}, "node"),
            ReadTres(tres, "gres/gpu").value_or(0)};
    if (size.cpus == 0) size.cpus = count({"reqcpus"}, "cpu");
    const std::string per_node = record_.Text({"trespernode", "gres"});
    const std::string per_job = record_.Text({"tresperjob"});
    if (size.gpus == 0) size.gpus = std::max(1.0, size.hosts) * CountGpus(per_node);
    if (size.gpus == 0) size.gpus = CountGpus(per_job);
    const std::string per_task = record_.Text({"trespertask"});
    if (const double each = CountGpus(per_task); size.gpus == 0 && each > 0)
      size.gpus = each * std::max({1.0, size.hosts, count({"numtasks", "tasks"}, "")});
    account_.gpu_type = GpuTypeIn(requested + "," + per_node + "," + per_job + "," + per_task);
    ReadMemory(tres);
    const auto sharing = record_.fields.find("shared");
    account_.exclusive = (sharing != record_.fields.end() && sharing->second == "none") ||
                         EqualIgnoringCase(record_.Text({"oversubscribe"}), "NO");
    has_tres_ = !tres.empty();
  }

  // They bear the names of sbatch's options.
  void ReadAttributes() {
    const auto keep = [this](const char* name, FieldNames fields) {
      std::string value = record_.Text(fields);
      if (!value.empty() && value != "0") account_.attributes.emplace_back(name, std::move(value));
    };
    keep(kReservationAttribute, {"reservation", "resvname", "reservationname"});
    keep("licenses", {"licenses"});
    if (job_.stage != JobStage::kPending) return;
    keep("nice", {"nice"});
    // sacct's ReqNodes is a count.
    if (!ReadSacctCount(record_.Text({"reqnodes"})))
      keep("nodelist", {"reqnodes", "reqnodelist", "requirednodes"});
    keep("exclude", {"excnodes", "excnodelist", "excludednodes"});
    for (const auto& [name, value] : account_.attributes) {
      if (name != kReservationAttribute)
        account_.remarks_without_slurm.push_back(fmt::format("--{} is not honoured", name));
    }
  }

  // A waiting job may have nothing else to tell of it, if it has yet to be submitted.
  void ReadSubmitLine() {
    const std::string line = record_.Text({"submitline"});
    const LoggedSize& size = account_.size;
    if (line.empty() || job_.stage != JobStage::kPending || size.cpus + size.hosts > 0)
      return CompleteFromSubmitLine(line, has_tres_, account_);
    const std::vector<std::string> words = SplitCommand(line);
    JobAccount asked;
    std::string name;
    findings_.Fail(WithContext(
        record_.place,
        ReadSbatchOptions(std::span(words).subspan(words.empty() ? 0 : 1), asked, name)));
    asked.id = account_.id;
    asked.submit = account_.submit;
    if (asked.user.empty()) asked.user = account_.user;
    account_ = std::move(asked);
    job_.states_limit = true;
    // Unlike those that a log shows, these nodes are not to be traded for others.
    if (account_.size.hosts > 0 && FindOrNull(account_.attributes, "nodes") == nullptr &&
        FindOrNull(account_.attributes, "ntasks") == nullptr)
      account_.attributes.emplace_back("nodes", fmt::format("{}", account_.size.hosts));
    for (const char* option : {"array", "begin"}) {
      if (FindOrNull(account_.attributes, option) != nullptr)
        findings_.Fail(
            BadInput("{}: expected one job that can start now, found --{}", record_.place, option));
    }
  }

  void ReadMemory(const std::string& tres) {
    using Per = LoggedMemory::Per;
    const auto take = [this](const std::string& text, Per per) {
      if (account_.memory || text.empty()) return;
      const std::optional<LoggedMemory> memory = ReadRequestedMemory(text, kMebibyte);
      if (!memory)
        return findings_.Fail(
            BadInput("{}: expected an amount of memory, found {}", record_.place, Quoted(text)));
      account_.memory = {memory->bytes, memory->per == Per::kJob ? per : memory->per};
    };
    take(record_.Text({"memorypercpu", "minmemorycpu", "requiredmemorypercpu"}), Per::kCpu);
    for (const std::string& item : ItemsOf(tres)) {
      if (item.starts_with("mem=")) take(item.substr(4), Per::kJob);
    }
    take(record_.Text({"memorypernode", "minmemorynode"}), Per::kHost);
    if (const std::string either = record_.Text({"minmemory"});
        !account_.memory && !either.empty()) {
      take(either, Per::kHost);
      if (either == "0" || account_.size.cpus > account_.size.hosts)
        account_.remarks.emplace_back(
            "MIN_MEMORY counts for each node, and 0 as the default, though either may mean more; "
            "squeue -O tres-alloc tells the whole");
    }
    take(record_.Text({"reqmem"}), Per::kJob);
  }

  void ReadObstacles() {
    if (const std::string stated = record_.Text({"dependency"}); !stated.empty())
      account_.dependency = stated;
    const std::string reason =
        absl::AsciiStrToLower(record_.Text({"reason", "statereason", "nodelistreason"}));
    const auto mentions = [&reason](const char* word) {
      return reason.find(word) != std::string::npos;
    };
    job_.is_held |= std::ranges::any_of(kLastingReasons, mentions);
    job_.waits_for_limit = std::ranges::any_of(kReasonsOfLimits, mentions);
    // For such a job, squeue gives the begin time as the start.
    if (mentions("begintime") && !account_.eligible) account_.eligible = account_.start;
    if (mentions("dependency") && account_.dependency.empty())
      account_.remarks.emplace_back("a dependency that the file does not name is not honoured");
    if (mentions("begintime") && !account_.eligible)
      account_.remarks.emplace_back("a begin time that the file does not name is not honoured");
  }

  void ReadPlace() {
    job_.node_list = record_.Text({"nodelist", "nodelistreason"});
    if (job_.node_list.starts_with('(')) job_.node_list.clear();
    for (const std::string& count : ItemsOf(record_.Text({"cpusbynode"}))) {
      if (uint32_t each = 0; absl::SimpleAtoi(count, &each) && each > 0)
        job_.cpus_by_node.push_back(each);
    }
  }

  const StateRecord& record_;
  RecordValues& values_;
  Findings& findings_;
  bool has_tres_ = false;
  ListedJob job_;
  JobAccount& account_ = job_.account;
};

// sacct's JSON has the pending tasks as a mask, such as "0x1E".
std::string RangesInMask(std::string_view mask) {
  std::string ranges;
  for (size_t digit = 0; digit < mask.size(); ++digit) {
    const size_t bits = std::string_view("0123456789abcdef")
                            .find(absl::ascii_tolower(mask[mask.size() - 1 - digit]));
    if (bits == std::string_view::npos) return "";
    for (size_t bit = 0; bit < 4; ++bit) {
      if ((bits >> bit & 1) != 0) ranges += fmt::format("{},", 4 * digit + bit);
    }
  }
  return ranges;
}

}  // namespace

ListedJob ReadJobRecord(const StateRecord& record, RecordValues& values) {
  return JobRecordReader(record, values).Read();
}

absl::StatusOr<ArrayTasks> TasksIn(const std::string& id, uint32_t max_tasks) {
  const size_t open = id.find("_[");
  if (open == std::string::npos) return ArrayTasks{{id}};
  absl::Status unreadable = BadInput(
      "expected the tasks of an array, such as 7_[1-9%2], found {}; where squeue cuts them off, "
      "set SLURM_BITSTR_LEN=0 or give it --array",
      Quoted(id));
  if (!id.ends_with(']')) return unreadable;
  std::string list = id.substr(open + 2, id.size() - open - 3);
  ArrayTasks tasks;
  if (const size_t sign = list.find('%'); sign != std::string::npos) {
    if (!absl::SimpleAtoi(list.substr(sign + 1), &tasks.at_once)) return unreadable;
    list.resize(sign);
  }
  if (list.starts_with("0x")) list = RangesInMask(std::string_view(list).substr(2));
  for (const std::string& range : ItemsOf(list)) {
    const std::vector<std::string> parts = absl::StrSplit(range, absl::ByAnyChar("-:"));
    uint32_t first = 0;
    uint32_t last = 0;
    uint32_t step = 1;
    if (parts.size() > 3 || !absl::SimpleAtoi(parts[0], &first) ||
        !absl::SimpleAtoi(parts[parts.size() > 1 ? 1 : 0], &last) ||
        (parts.size() == 3 && !absl::SimpleAtoi(parts[2], &step)) || step == 0) {
      return unreadable;
    }
    if (last >= first && tasks.ids.size() + (last - first) / step >= max_tasks)
      return PastLimit("the array is", "{} jobs (--max-jobs)", max_tasks);
    for (uint64_t task = first; task <= last; task += step)
      tasks.ids.push_back(fmt::format("{}_{}", id.substr(0, open), task));
  }
  if (tasks.ids.empty()) return unreadable;
  return tasks;
}

}  // namespace batchloop
