#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "simcore/base/divide_up.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/swf_header.h"
#include "simcore/formats/workloads/resource_fields.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"
#include "simcore/output/sealed_file.h"
#include "simcore/workload/logged_fields.h"
#include "simcore/workload/writers.h"

namespace batchloop {

namespace {

using Json = nlohmann::ordered_json;

// Counts names from 1 as they first appear.
class Numbering {
 public:
  int64_t Of(const std::string& name) {
    if (name.empty()) return -1;
    const int64_t number = numbers_.try_emplace(name, numbers_.size() + 1).first->second;
    hides_names_ |= !ReadNumber(name);
    return number;
  }
  bool hides_names() const { return hides_names_; }

 private:
  absl::flat_hash_map<std::string, int64_t> numbers_;
  bool hides_names_ = false;
};

// SWF wants job numbers that rise from row to row.
bool IdsAreJobNumbers(const std::vector<Job>& jobs) {
  double last = 0;
  return std::ranges::all_of(jobs, [&last](const Job& job) {
    const double number = ReadNumber(job.request.id).value_or(0);
    return std::exchange(last, number) < number && fmt::format("{:.0f}", number) == job.request.id;
  });
}

class Writer {
 public:
  explicit Writer(const Workload& workload) : workload_(workload), calendar_(CalendarOf(workload)) {
    // SWF counts from the start of the log.
    if (calendar_ && calendar_->unix_start == 0 && !workload.jobs.empty())
      calendar_->unix_start = origin_ = std::floor(workload.jobs.front().request.submit_time);
    for (size_t row = 0; row < workload.jobs.size(); ++row)
      last_rows_[workload.jobs[row].request.id] = row;
  }

  absl::StatusOr<std::string> Write(std::vector<std::string>& losses) && {
    WriteHeader();
    for (size_t row = 0; row < workload_.jobs.size(); ++row) RETURN_IF_ERROR(WriteJob(row));
    if (users_.hides_names() || accounts_.hides_names())
      losses.emplace_back("SWF cannot hold names, so users and accounts become numbers");
    if (!lost_keys_.empty()) {
      losses.push_back(
          fmt::format("SWF cannot hold the attributes or arguments {}; a .json file can",
                      fmt::join(lost_keys_, ", ")));
    }
    if (!noted_requests_.empty()) {
      losses.push_back(
          fmt::format("SWF has no fields for {}, so they go into notes that only batchloop reads",
                      fmt::join(noted_requests_, ", ")));
    }
    if (has_fractions_)
      losses.emplace_back(
          "some times have fractions of a second, which other readers of SWF may refuse");
    return Seal(kSwfOpening, header_ + rows_);
  }

 private:
  void AddNote(const Json& note) {
    header_ += fmt::format("; Note: {}{}\n", kOwnSwfNote, OneLine(note));
  }

  void WriteHeader() {
    header_ += fmt::format("; MaxJobs: {0}\n; MaxRecords: {0}\n", workload_.jobs.size());
    if (calendar_) header_ += fmt::format("; UnixStartTime: {}\n", calendar_->unix_start);
    if (calendar_ && !calendar_->zone.empty() &&
        std::ranges::all_of(calendar_->zone, absl::ascii_isgraph))
      header_ += fmt::format("; TimeZoneString: {}\n", calendar_->zone);
    if (const uint32_t size = workload_.machine_size; size > 0) {
      if (workload_.has_one_cpu_per_node || !workload_.counts_cpus)
        header_ += fmt::format("; MaxNodes: {}\n", size);
      header_ += fmt::format("; MaxProcs: {}\n", size);
    }
    if (!workload_.counts_cpus) AddNote({{"counts_cpus", false}});
    if (origin_ > 0) AddNote({{"unix_times", true}});
  }

  std::string NumberOf(size_t row) const {
    return keeps_ids_ ? workload_.jobs[row].request.id : std::to_string(row + 1);
  }

  // These four return a field's value, and take out of `note` what it tells.
  double RequestedTime(const Job& job, Json& note) const {
    const double walltime = job.request.walltime;
    if (walltime == kNever || walltime < job.run_time) {
      note["walltime"] = walltime != kNever ? walltime : 0;
      return walltime != kNever ? walltime : -1;
    }
    if (job.overrun_limit <= 0 || walltime != job.run_time) return walltime;
    note.erase("logged_limit");
    return job.overrun_limit;
  }

  int Status(const Job& job, Json& note) const {
    constexpr int kStatusOfEnding[] = {1, 0, 0, 5};
    // A reader distrusts a log in which every job has the status 0.
    if (job.ending != Ending::kTimeout && !all_have_status_0_) note.erase("ends_as");
    return kStatusOfEnding[Raw(job.ending)];
  }

  // Kilobytes for each processor of the row.
  int64_t RequestedMemory(const Job& job, Json& note) const {
    const ResourceRequest& asked = *job.request.resources;
    const bool counts_cpus = workload_.counts_cpus && job.size_unit == SizeUnit::kCpus;
    uint64_t bytes = counts_cpus ? asked.memory_per_core : asked.memory_per_node;
    if (counts_cpus && bytes > 0 && bytes % 1024 == 0) note.erase("memory_per_core");
    if (counts_cpus && bytes == 0 && job.recorded_hosts > 0)
      bytes = asked.memory_per_node /
              DivideUp(job.request.nodes.min, static_cast<uint32_t>(job.recorded_hosts));
    return bytes >= 1024 ? static_cast<int64_t>(bytes / 1024) : -1;
  }

  std::string PrecedingJobAndThinkTime(size_t row, Json& note) const {
    const Job& job = workload_.jobs[row];
    const std::vector<std::string>& ids = job.request.dependencies;
    const auto preceding = ids.size() == 1 ? last_rows_.find(ids.front()) : last_rows_.end();
    if (job.think_seconds < 0 || preceding == last_rows_.end() || preceding->second >= row)
      return "-1 -1";
    note.erase("think_time");
    if (keeps_ids_) note.erase("dependencies");
    return fmt::format("{} {}", NumberOf(preceding->second), job.think_seconds);
  }

  absl::Status WriteJob(size_t row) {
    const Job& job = workload_.jobs[row];
    const JobRequest& request = job.request;
    if (job.application || request.type != JobType::kRigid) {
      return BadInput("job {} has {}, which SWF cannot say; write a .json file", Quoted(request.id),
                      job.application ? "an application" : "a range of sizes");
    }
    Json note = {{"job", NumberOf(row)}};
    if (NumberOf(row) != request.id) note["id"] = request.id;
    if (request.resources->spreads) note["spreads"] = true;
    if (NamesGpusPerNode(request)) note["num_gpus_per_node"] = request.gpus_per_node.min;
    AddSharedFields(job, workload_.counts_cpus, note);
    AddSchedulerFields<std::string>(request, note);
    for (const char* has_a_column : {"user", "account"}) note.erase(has_a_column);
    // A machine knows its partitions by name.
    const int64_t partition = partitions_.Of(request.partition);
    if (request.partition == std::to_string(partition)) note.erase("partition");
    if (note.contains("partition")) noted_requests_.insert("names of partitions");
    const double requested_time = RequestedTime(job, note);
    const int status = Status(job, note);
    const std::string follows = PrecedingJobAndThinkTime(row, note);
    const int64_t memory = RequestedMemory(job, note);
    for (const char* key : {BATCHLOOP_RESOURCE_KEYS}) {
      if (note.size() > 1 && note.contains(key)) noted_requests_.insert(key);
    }
    const double times[] = {request.submit_time - origin_, job.recorded_wait, job.run_time};
    fmt::format_to(
        std::back_inserter(rows_), "{0} {1} {2} -1 -1 {2} {3} {9} {4} {5} {6} -1 -1 {7} {8}\n",
        NumberOf(row), fmt::join(times, " "), request.nodes.min, requested_time, status,
        users_.Of(request.user), accounts_.Of(request.account), partition, follows, memory);
    if (note.size() > 1) AddNote(note);
    for (const double time : {times[0], times[1], times[2], requested_time})
      has_fractions_ |= time != std::floor(time);
    NoteLostKeys(request.attributes);
    NoteLostKeys(request.arguments);
    NoteLostKeys(request.text_arguments);
    return absl::OkStatus();
  }

  template <typename Value>
  void NoteLostKeys(const Named<Value>& values) {
    constexpr size_t kMaxShown = 10;
    for (const auto& [key, value] : values) {
      if (lost_keys_.size() < kMaxShown) lost_keys_.insert(Quoted(key));
    }
  }

  const Workload& workload_;
  std::optional<Calendar> calendar_;
  double origin_ = 0;  // taken off each submit time
  const bool keeps_ids_ = IdsAreJobNumbers(workload_.jobs);
  const bool all_have_status_0_ = std::ranges::all_of(workload_.jobs, [](const Job& job) {
    return job.ending == Ending::kFailure || job.ending == Ending::kTimeout;
  });
  absl::flat_hash_map<std::string_view, size_t> last_rows_;  // by id
  Numbering users_;
  Numbering accounts_;
  Numbering partitions_;
  absl::btree_set<std::string> lost_keys_;
  absl::btree_set<std::string_view> noted_requests_;
  bool has_fractions_ = false;
  std::string header_ = "\n";
  std::string rows_;
};

}  // namespace

absl::StatusOr<std::string> WriteSwf(const Workload& workload, std::vector<std::string>& losses) {
  return Writer(workload).Write(losses);
}

}  // namespace batchloop
