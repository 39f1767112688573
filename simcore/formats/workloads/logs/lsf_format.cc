// LSF's lsb.acct: fields between blanks, in which each list is led by its length.
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/workloads/logs/line_logs.h"
#include "simcore/model/quantities.h"

namespace batchloop {

namespace {

// The places of a JOB_FINISH record's fields, from its start.
enum Leading : size_t {
  kEventTime = 2,
  kJobId = 3,
  kOptions = 5,
  kNumProcessors = 6,
  kSubmitTime = 7,
  kBeginTime = 8,
  kStartTime = 10,
  kUserName = 11,
  kQueue = 12,
  kResourceRequirement = 13,
  kNumAskedHosts = 22,
};

// And from the end of its list of hosts.
enum Trailing : size_t {
  kStatus = 0,
  kProjectName = 24,
  kArrayIndex = 29,
  kExitInfo = 38,
  kNumExtensions = 53,
};

// Older versions write fewer fields, so one that is missing reads as empty.
class LsfFields {
 public:
  explicit LsfFields(std::span<const std::string_view> all) : rest_(all) {}

  std::string_view Text(size_t place) const { return place < rest_.size() ? rest_[place] : ""; }
  std::optional<double> Number(size_t place) const { return ReadNumber(Text(place)); }

  // Moves on past the list whose length is at `place`. Each of its entries has `width` fields.
  std::optional<std::span<const std::string_view>> TakeList(size_t place, size_t width = 1) {
    const double count = Number(place).value_or(-1) * static_cast<double>(width);
    const bool whole = count >= 0 && count < static_cast<double>(rest_.size() - place);
    const auto list =
        whole ? std::optional(rest_.subspan(place + 1, static_cast<size_t>(count))) : std::nullopt;
    rest_ = rest_.subspan(list ? place + 1 + list->size() : rest_.size());
    return list;
  }

 private:
  std::span<const std::string_view> rest_;
};

// Since LSF 9, the limit follows the list of what the job has used on each host.
std::optional<double> RunLimit(LsfFields fields) {
  constexpr size_t kFiguresOfAHost = 5;  // and then a list of keys and values
  fields.TakeList(kNumExtensions, 2);
  const double hosts = fields.Number(0).value_or(-1);
  fields.TakeList(0, 0);
  for (int64_t host = 0; static_cast<double>(host) < hosts; ++host) {
    if (!fields.TakeList(kFiguresOfAHost, 2)) return std::nullopt;
  }
  return hosts >= 0 ? fields.Number(0) : std::nullopt;
}

Ending LsfEndingOf(const LsfFields& fields) {
  constexpr int64_t kExited = 0x20;  // as opposed to done
  constexpr double kRunLimit = 5;
  // Preemption, a closed window, a deadline, and what an owner or an administrator asks for.
  constexpr double kCancellations[] = {1, 2, 6, 8, 9, 10, 11, 14, 15};
  const double status = std::clamp<double>(fields.Number(kStatus).value_or(0), 0, INT32_MAX);
  if ((static_cast<int64_t>(status) & kExited) == 0) return Ending::kSuccess;
  const double cause = fields.Number(kExitInfo).value_or(0);
  if (cause == kRunLimit) return Ending::kTimeout;
  return std::ranges::count(kCancellations, cause) > 0 ? Ending::kCancellation : Ending::kFailure;
}

// The value of `name` in such as "span[ptile=16] rusage[mem=4096:swp=100]".
std::string_view UsageIn(std::string_view requirement, std::string_view name) {
  const size_t section = requirement.find("rusage[");
  if (section == std::string_view::npos) return "";
  const size_t length = requirement.find(']', section) - section;
  return SettingIn(requirement.substr(section, length), name, "[:,| ");
}

// Unless a suffix says otherwise, LSF reserves megabytes for the whole job.
void ReadLsfMemory(std::string_view text, JobAccount& record) {
  using enum LoggedMemory::Per;
  if (text.empty()) return;
  const std::optional<double> bytes = ReadLoggedBytes(text.substr(0, text.find('/')), kMebibyte);
  if (!bytes) record.remarks.emplace_back(kUnreadableMemory);
  record.memory = {bytes.value_or(0),
                   text.ends_with("/task") ? kCpu : (text.ends_with("/host") ? kHost : kJob)};
}

// With `bsub -gpu`, only the effective requirement near the record's end has the GPUs. They are for
// each host unless a suffix says otherwise.
void ReadLsfGpus(std::span<const std::string_view> fields, JobAccount& record) {
  for (auto field = fields.rbegin(); field != fields.rend(); ++field) {
    const std::string_view text = UsageIn(*field, "ngpus_physical");
    if (text.empty()) continue;
    const double count = ReadNumber(text.substr(0, text.find('/'))).value_or(0);
    record.size.gpus =
        count * (text.ends_with("/task") ? record.size.cpus : std::max(1.0, record.size.hosts));
    return;
  }
  // Whether the older names count for each host or each slot is a setting of the site.
  for (const char* name : {"ngpus_excl_p", "ngpus_excl_t", "ngpus_shared"}) {
    if (!UsageIn(fields[kResourceRequirement], name).empty())
      record.remarks.push_back(fmt::format("rusage[{}] is not honoured", name));
  }
}

// It begins with its type and a version, as in "JOB_FINISH" "10.1".
bool HasLsfRecord(std::string_view line) {
  const size_t end = line.find("\" \"");
  if (!line.starts_with('"') || end == std::string_view::npos || end + 3 >= line.size())
    return false;
  const std::string_view type = line.substr(1, end - 1);
  return type.find('_') != std::string_view::npos && absl::ascii_isdigit(line[end + 3]) &&
         std::ranges::all_of(type, [](char c) { return c == '_' || absl::ascii_isalnum(c); });
}

SkipReason ReadLsfRecord(std::string_view line, JobAccount& record) {
  if (!line.starts_with("\"JOB_FINISH\"")) return {"a record of something other than a job's end"};
  std::vector<std::string_view> all;
  SplitFields(line, kAnyBlanks, all);
  LsfFields fields(all);
  record.id = fields.Text(kJobId);
  record.submit = fields.Number(kSubmitTime);
  record.eligible = fields.Number(kBeginTime);
  record.start = fields.Number(kStartTime);
  record.end = fields.Number(kEventTime);
  record.size.cpus = fields.Number(kNumProcessors).value_or(0);
  record.user = FieldText(fields.Text(kUserName));
  record.partition = FieldText(fields.Text(kQueue));
  constexpr uint32_t kExclusive = 0x40;  // among the options
  const double options = std::clamp<double>(fields.Number(kOptions).value_or(0), 0, UINT32_MAX);
  record.exclusive = (static_cast<uint32_t>(options) & kExclusive) != 0;
  ReadLsfMemory(UsageIn(fields.Text(kResourceRequirement), "mem"), record);
  fields.TakeList(kNumAskedHosts);
  const auto slots = fields.TakeList(0);
  if (!slots || !fields.Number(kStatus)) return kBrokenRecord;

  // A host is named for each of its slots, or once as "16*host".
  absl::flat_hash_set<std::string_view> hosts;
  for (const std::string_view slot : *slots) hosts.insert(slot.substr(slot.find('*') + 1));
  record.size.hosts = static_cast<double>(hosts.size());
  ReadLsfGpus(all, record);
  if (!slots->empty()) record.node_list = {slots->front().begin(), slots->back().end()};
  if (fields.Number(kArrayIndex) > 0) record.id += fmt::format("[{}]", fields.Text(kArrayIndex));
  record.account = FieldText(fields.Text(kProjectName));
  record.state.ending = LsfEndingOf(fields);
  if (!(record.start > 0)) record.state = {Stage::kNeverStarted, Ending::kCancellation};
  record.limit = RunLimit(fields);
  return {};
}

}  // namespace

const LineFormat kLsfFormat = {
    "LSF accounting",
    "of JOB_FINISH: its time, jobId, idx, submitTime, beginTime, startTime, runLimit, "
    "numProcessors, options, resReq, effectiveResReq, execHosts, jStatus, exitInfo, userName, "
    "projectName, queue",
    HasLsfRecord, ReadLsfRecord};

}  // namespace batchloop
