// The accounting file of Grid Engine and its descendants: fields between colons.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/line_logs.h"
#include "simcore/model/quantities.h"

namespace batchloop {

namespace {

// From 0.
enum Field : size_t {
  kQueue = 0,
  kGroup = 2,
  kOwner = 3,
  kJobNumber = 5,
  kPriority = 7,
  kSubmissionTime = 8,
  kStartTime = 9,
  kEndTime = 10,
  kFailed = 11,
  kExitStatus = 12,
  kProject = 31,
  kSlots = 34,
  kTaskNumber = 35,
  kCategory = 39,
  kFewestFields = 43,
};

std::vector<std::string_view> FieldsOf(std::string_view line) {
  std::vector<std::string_view> fields;
  SplitFields(line, ':', fields);
  return fields;
}

// Univa's counts milliseconds.
std::optional<double> GridEngineTimeOf(std::string_view text) {
  const std::optional<double> time = ReadNumber(text);
  return time > kLatestUnixTime ? *time / 1000 : time;
}

// From the options of a job, such as "-l h_rt=3600,gpu=1 -pe mpi 4".
std::string_view ResourceIn(std::string_view category, std::string_view name) {
  return SettingIn(category, name, " ,");
}

// It counts for each slot. A unit in lower case is a power of 1,000.
void ReadGridEngineMemory(std::string_view category, JobAccount& record) {
  for (const char* name : {"m_mem_free", "mem_free", "virtual_free", "mem", "h_data", "h_vmem"}) {
    std::string text(ResourceIn(category, name));
    if (text.empty() || EqualIgnoringCase(text, "infinity")) continue;
    if (text.find_last_of("kmgt") == text.size() - 1) text += 'b';
    const absl::StatusOr<double> bytes = ParseSize(text);
    if (!bytes.ok()) record.remarks.emplace_back(kUnreadableMemory);
    record.memory = {bytes.value_or(0), LoggedMemory::Per::kCpu};
    return;
  }
}

bool HasGridEngineRecord(std::string_view line) {
  if (static_cast<size_t>(std::ranges::count(line, ':')) + 1 < kFewestFields) return false;
  const std::vector<std::string_view> fields = FieldsOf(line);
  constexpr Field kNumbers[] = {kJobNumber, kSubmissionTime, kStartTime, kEndTime, kFailed, kSlots};
  return fields.size() >= kFewestFields && std::ranges::all_of(kNumbers, [&fields](Field field) {
           return ReadNumber(fields[field]).has_value();
         });
}

SkipReason ReadGridEngineRecord(std::string_view line, JobAccount& record) {
  constexpr double kPastLimit = 37;  // a value of kFailed
  constexpr double kKilledBySignal[] = {128 + 9, 128 + 15};
  const std::vector<std::string_view> fields = FieldsOf(line);
  // The category may have colons of its own. The time spent waiting for I/O follows it, with
  // decimals, and then the id of a task within a parallel job.
  const auto after = std::find_if(fields.begin() + kCategory + 1, fields.end() - 1, [](auto field) {
    return field.find('.') != std::string_view::npos && ReadNumber(field);
  });
  const auto io_wait = after != fields.end() - 1 ? after : fields.begin() + kCategory + 1;
  const std::string_view category(fields[kCategory].begin(), io_wait[-1].end());
  if (io_wait[1] != "NONE" && !io_wait[1].empty()) return {"a step of a job"};

  record.id = fields[kJobNumber];
  if (ReadNumber(fields[kTaskNumber]) > 0) record.id += fmt::format(".{}", fields[kTaskNumber]);
  record.submit = GridEngineTimeOf(fields[kSubmissionTime]);
  record.start = GridEngineTimeOf(fields[kStartTime]);
  record.end = GridEngineTimeOf(fields[kEndTime]);
  if (!(record.start > 0)) return kNotStarted;
  // Times in milliseconds are too large to be subtracted exactly once they are seconds.
  record.run_time = std::round((*record.end - *record.start) * 1000) / 1000;
  std::string_view limit = ResourceIn(category, "h_rt");
  if (limit.empty()) limit = ResourceIn(category, "s_rt");
  if (!limit.empty())
    record.limit = ReadNumber(limit).value_or(ReadSlurmDuration(limit).value_or(kNever));
  const double failed = *ReadNumber(fields[kFailed]);
  const double exit_status = ReadNumber(fields[kExitStatus]).value_or(0);
  record.state.ending = failed == kPastLimit && !record.limit
                            ? Ending::kTimeout
                            : EndingOfExit(failed != 0 || exit_status != 0,
                                           std::ranges::count(kKilledBySignal, exit_status) > 0,
                                           *record.run_time, record.limit);
  record.size = {.cpus = *ReadNumber(fields[kSlots]),
                 .gpus = ReadNumber(ResourceIn(category, "gpu")).value_or(0)};
  ReadGridEngineMemory(category, record);
  for (const char* name : {"exclusive", "excl"}) {
    const std::string_view value = ResourceIn(category, name);
    record.exclusive |= value == "1" || EqualIgnoringCase(value, "true");
  }
  record.user = fields[kOwner];
  record.account = fields[fields[kProject] != "NONE" ? kProject : kGroup];
  record.partition = fields[kQueue];
  record.priority = ReadNumber(fields[kPriority]).value_or(0);
  return {};
}

}  // namespace

const LineFormat kGridEngineFormat = {
    "Grid Engine accounting",
    "job_number, task_number, submission_time, start_time, end_time, slots, failed, exit_status, "
    "owner, project, group, qname, priority, and of category: h_rt, s_rt, gpu, exclusive, and "
    "memory such as mem_free or h_vmem",
    HasGridEngineRecord, ReadGridEngineRecord};

}  // namespace batchloop
