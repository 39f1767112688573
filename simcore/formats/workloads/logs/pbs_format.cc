// The accounting logs of PBS Professional, OpenPBS and Torque: "date;type;id;key=value ...".
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/line_logs.h"
#include "simcore/model/quantities.h"

namespace batchloop {

namespace {

// Takes off the start of `text` up to the next of `separators`, and that too.
std::string_view TakeUpTo(std::string_view& text, std::string_view separators) {
  const std::string_view part = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

class Attributes {
 public:
  explicit Attributes(std::string_view text) {
    while (!text.empty()) {
      if (text.front() == ' ') {
        text.remove_prefix(1);
        continue;
      }
      const std::string_view key = TakeUpTo(text, "=");
      const bool quoted = text.starts_with('"') || text.starts_with('\'');
      const std::string_view end = quoted ? text.substr(0, 1) : " ";
      if (quoted) text.remove_prefix(1);
      // Torque does not quote a value with blanks, whose further words then precede the next key.
      values_.emplace_back(key.substr(key.rfind(' ') + 1), TakeUpTo(text, end));
    }
  }

  // The first of those keys that the record has.
  template <typename... Keys>
  std::string_view Text(std::string_view key, Keys... others) const {
    for (const auto& [name, value] : values_) {
      if (EqualIgnoringCase(name, key)) return value;
    }
    if constexpr (sizeof...(others) > 0) return Text(others...);
    return "";
  }
  template <typename... Keys>
  std::optional<double> Number(Keys... keys) const {
    return ReadNumber(Text(keys...));
  }

 private:
  std::vector<std::pair<std::string_view, std::string_view>> values_;
};

// What was asked for, in such as "2:ncpus=8:ngpus=1+1:ncpus=4" or, in Torque, "4:ppn=8:gpus=1".
// What was given has the same form with a host for each count: "(c1:ncpus=8)+(c2:ncpus=8)".
LoggedSize SizeOfChunks(std::string_view chunks) {
  LoggedSize size;
  while (!chunks.empty()) {
    std::string_view chunk = TakeUpTo(chunks, "+");
    const double count = ReadNumber(chunk.substr(0, chunk.find(':'))).value_or(1);
    double cpus = 0;
    while (!chunk.empty()) {
      std::string_view setting = TakeUpTo(chunk, ":)");
      const std::string_view key = TakeUpTo(setting, "=");
      const double amount = ReadNumber(setting).value_or(0);
      if (key == "ncpus" || key == "ppn") cpus = amount;
      if (key == "ngpus" || key == "gpus" || key == "gpu") size.gpus += count * amount;
    }
    size.hosts += count;
    size.cpus += count * cpus;
  }
  return size;
}

// From such as "n1/0+n1/1", "n1/0*8" or "n1/0-3,6".
LoggedSize SizeOfHosts(std::string_view list) {
  absl::flat_hash_set<std::string_view> hosts;
  double cpus = 0;
  while (!list.empty()) {
    std::string_view slots = TakeUpTo(list, "+");
    hosts.insert(TakeUpTo(slots, "/"));
    if (const size_t star = slots.find('*'); star != std::string_view::npos) {
      cpus += ReadNumber(slots.substr(star + 1)).value_or(0);
      continue;
    }
    while (!slots.empty()) {
      std::string_view range = TakeUpTo(slots, ",");
      const double first = ReadNumber(TakeUpTo(range, "-")).value_or(0);
      cpus += 1 + ReadNumber(range).value_or(first) - first;
    }
  }
  return {cpus, static_cast<double>(hosts.size())};
}

double FirstAboveZero(std::initializer_list<double> counts) {
  const double* const first = std::ranges::find_if(counts, [](double count) { return count > 0; });
  return first != counts.end() ? *first : 0;
}

LoggedSize PbsSizeOf(const Attributes& job) {
  const LoggedSize vnodes = SizeOfChunks(job.Text("exec_vnode"));
  const LoggedSize hosts = SizeOfHosts(job.Text("exec_host"));
  const LoggedSize asked =
      SizeOfChunks(job.Text("Resource_List.select", "Resource_List.nodes", "Resource_List.nodect"));
  const auto stated = [&job](auto... keys) { return job.Number(keys...).value_or(0); };
  // exec_host may name each host once whatever its CPUs, and on a Cray only the login node.
  const double cpus = std::max(
      {hosts.cpus, asked.cpus, stated("Resource_List.ncpus"), stated("Resource_List.procs")});
  const double cray_cpus = stated("Resource_List.mppwidth");
  return {FirstAboveZero({cray_cpus, vnodes.cpus, cpus}),
          cray_cpus > 0
              ? stated("Resource_List.mppnodect")
              : FirstAboveZero({hosts.hosts, stated("Resource_List.nodect"), asked.hosts}),
          FirstAboveZero({stated("Resource_List.ngpus", "Resource_List.gpus", "Resource_List.gpu"),
                          vnodes.gpus, asked.gpus})};
}

// Of all chunks together, as in "2:ncpus=8:mem=4gb+1:mem=1gb".
double MemoryOfChunks(std::string_view chunks, JobAccount& record) {
  double bytes = 0;
  while (!chunks.empty()) {
    std::string_view chunk = TakeUpTo(chunks, "+");
    const double count = ReadNumber(chunk.substr(0, chunk.find(':'))).value_or(1);
    while (!chunk.empty()) {
      std::string_view setting = TakeUpTo(chunk, ":)");
      if (TakeUpTo(setting, "=") != "mem") continue;
      const std::optional<double> each = ReadLoggedBytes(setting, 1);
      if (!each) record.remarks.emplace_back(kUnreadableMemory);
      bytes += count * each.value_or(0);
    }
  }
  return bytes;
}

void ReadPbsMemory(const Attributes& job, JobAccount& record) {
  for (const char* key : {"exec_vnode", "Resource_List.select"}) {
    if (!record.memory) record.memory = {MemoryOfChunks(job.Text(key), record)};
  }
  for (const auto& [key, per] : {std::pair{"Resource_List.mem", LoggedMemory::Per::kJob},
                                 {"Resource_List.pmem", LoggedMemory::Per::kCpu}}) {
    const std::string_view text = job.Text(key);
    if (record.memory || text.empty()) continue;
    const std::optional<double> bytes = ReadLoggedBytes(text, 1);
    if (!bytes) record.remarks.emplace_back(kUnreadableMemory);
    record.memory = {bytes.value_or(0), per};
  }
}

// Torque's properties of nodes, such as "avx" in "2:ppn=8:avx".
std::string PropertiesIn(std::string_view nodes) {
  // These tell how GPUs are to be used.
  constexpr std::string_view kModes[] = {
      "default", "shared", "exclusive", "exclusive_thread", "exclusive_process", "reseterr"};
  std::string features;
  TakeUpTo(nodes, ":");
  while (!nodes.empty()) {
    const std::string_view word = TakeUpTo(nodes, ":");
    if (word.empty() || word.find('=') != std::string_view::npos ||
        std::ranges::count(kModes, word) > 0)
      continue;
    (features += features.empty() ? "" : "&") += word;
  }
  return features;
}

// A job's nodes are alike, so properties count only if all parts of such as "1:big+2:big" agree.
void ReadProperties(std::string_view parts, JobAccount& record) {
  record.constraint = PropertiesIn(TakeUpTo(parts, "+"));
  while (!parts.empty()) {
    if (PropertiesIn(TakeUpTo(parts, "+")) == record.constraint) continue;
    record.remarks.emplace_back("properties that differ between a job's nodes are not honoured");
    return record.constraint.clear();
  }
}

// A site names its own resources, such as gpu_model, and the log does not tell what they mean.
void RemarkOnOtherResources(std::string_view select, JobAccount& record) {
  constexpr std::string_view kUnderstood[] = {"ncpus", "ngpus", "gpus",     "gpu",
                                              "ppn",   "mem",   "mpiprocs", "ompthreads"};
  while (!select.empty()) {
    std::string_view setting = TakeUpTo(select, ":+");
    if (setting.find('=') == std::string_view::npos) continue;
    const std::string_view name = TakeUpTo(setting, "=");
    if (std::ranges::count(kUnderstood, name) == 0)
      record.remarks.push_back(
          fmt::format("the resource {} of select is not honoured", Quoted(name)));
  }
}

// "[[[DD:]HH:]MM:]SS".
std::optional<double> PbsSecondsOf(std::string text) {
  if (std::ranges::count(text, ':') == 3) text[text.find(':')] = '-';
  return text.find(':') != std::string::npos ? ReadSlurmDuration(text) : ReadNumber(text);
}

bool HasPbsRecord(std::string_view line) {
  const std::string_view date = TakeUpTo(line, ";");
  const std::string_view type = TakeUpTo(line, ";");
  return !date.empty() && absl::ascii_isdigit(date.front()) &&
         date.find(':') != std::string_view::npos && type.size() == 1 &&
         absl::ascii_isalpha(type.front()) && line.find(';') != std::string_view::npos &&
         (line.ends_with(';') || line.find('=') != std::string_view::npos || type != "E");
}

SkipReason ReadPbsRecord(std::string_view line, JobAccount& record) {
  constexpr double kKilledBySignal[] = {256 + 15, 256 + 9, 128 + 15, 128 + 9};
  TakeUpTo(line, ";");
  const std::string_view type = TakeUpTo(line, ";");
  record.id = TakeUpTo(line, ";");
  const Attributes job(line);
  // The type R ends a run of a job that is then queued again.
  const bool rerun = EqualIgnoringCase(type, "R") && job.Number("start") && job.Number("end");
  if (!EqualIgnoringCase(type, "E") && !rerun)
    return {"a record of something other than a job's end"};
  if (record.id.find("[]") != std::string::npos) return {"the record of a whole array"};
  record.submit = job.Number("qtime", "ctime");
  record.eligible = job.Number("etime");
  record.start = job.Number("start");
  record.end = job.Number("end");
  const bool started = record.start > 0;
  if (!started) record.state = {Stage::kNeverStarted, Ending::kCancellation};
  if (const std::string_view limit = job.Text("Resource_List.walltime"); !limit.empty()) {
    record.limit = PbsSecondsOf(std::string(limit));
    if (!record.limit) return started ? kUnreadableDuration : kNotStarted;
  }
  const double exit_status = job.Number("Exit_status").value_or(0);
  if (started)
    record.state.ending =
        rerun ? Ending::kCancellation
              : EndingOfExit(exit_status != 0, std::ranges::count(kKilledBySignal, exit_status) > 0,
                             record.end.value_or(0) - *record.start, record.limit);
  record.size = PbsSizeOf(job);
  record.user = job.Text("user");
  const std::string_view project = job.Text("account", "project");
  record.account =
      project.empty() || project == "_pbs_project_default" ? job.Text("group") : project;
  record.partition = job.Text("queue");
  record.qos = job.Text("Resource_List.qos");
  record.constraint = job.Text("Resource_List.feature");
  if (record.constraint.empty()) ReadProperties(job.Text("Resource_List.nodes"), record);
  RemarkOnOtherResources(job.Text("Resource_List.select"), record);
  record.exclusive = job.Text("Resource_List.place").find("excl") != std::string_view::npos ||
                     EqualIgnoringCase(job.Text("Resource_List.naccesspolicy"), "singlejob");
  ReadPbsMemory(job, record);
  return {};
}

}  // namespace

const LineFormat kPbsFormat = {
    "PBS accounting",
    "qtime, etime, start, end, Exit_status, user, account, project, group, queue, exec_host, "
    "exec_vnode, and of Resource_List: walltime, select, nodes, nodect, ncpus, ngpus, mem, pmem, "
    "qos, feature, place, naccesspolicy",
    HasPbsRecord, ReadPbsRecord};

}  // namespace batchloop
