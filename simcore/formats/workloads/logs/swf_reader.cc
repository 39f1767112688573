#include "simcore/formats/workloads/logs/swf_reader.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "simcore/base/huge_pages.h"
#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/column_names.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/formats/workloads/logs/swf_header.h"
#include "simcore/formats/workloads/logs/swf_lines.h"
#include "simcore/formats/workloads/resource_pool.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using enum SwfField;

// The values of the field "status". A job that was preempted has a row for each part of its run,
// and may have one for the whole too.
constexpr double kFailed = 0;
constexpr double kPart = 2;
constexpr double kLastPartFailed = 4;
constexpr double kCancelled = 5;

Ending EndingOf(double status) {
  if (status == kFailed || status == kLastPartFailed) return Ending::kFailure;
  return status == kCancelled ? Ending::kCancellation : Ending::kSuccess;
}

// Whether a row of column names could be those of SWF, in its order.
bool NamesSwfFields(const Header& header) {
  const auto has = [&header](SwfField field, Meaning meaning, auto... stems) {
    const std::string& name = header.names[static_cast<size_t>(field) - 1];
    const std::optional<KnownName> known = LookUpColumn(name);
    return known ? known->meaning == meaning : ((name.find(stems) != std::string::npos) || ...);
  };
  const std::optional<KnownName> third = LookUpColumn(header.names[2]);
  return has(kSubmitTime, Meaning::kSubmit, "sub", "arriv") &&
         (!third || third->meaning == Meaning::kWait) &&
         has(kRunTime, Meaning::kRunTime, "run", "exec", "dur") &&
         has(kProcessors, Meaning::kCpus, "proc", "cpu", "alloc", "size");
}

class SwfReader {
 public:
  SwfReader(const InputFile& file, bool keeps_cancelled, Findings& findings)
      : keeps_cancelled_(keeps_cancelled),
        findings_(findings),
        lines_(file.content),
        header_(file.name, findings),
        workload_{{.file = file.name, .counts_cpus = true}} {
    const std::string& text = file.content;
    ReserveTable(workload_.jobs, std::min<size_t>(std::ranges::count(text, '\n') + 1,
                                                  text.size() / (2 * kFewestSwfFields)));
  }

  absl::StatusOr<Workload> Read() && {
    for (auto kind = lines_.Next(); kind != SwfLines::Kind::kEnd; kind = lines_.Next()) {
      if (kind == SwfLines::Kind::kComment) {
        header_.Read(lines_.text(), lines_.number());
      } else if (kind == SwfLines::Kind::kRow) {
        if (const absl::Status status = ReadRow(lines_.row()); !status.ok())
          return WithContext(fmt::format("{}:{}", workload_.file, lines_.number()), status);
      } else if (findings_.WantsWarning("title")) {
        findings_.Warn(fmt::format("{}:{}: text above the first job is ignored: {}", workload_.file,
                                   lines_.number(), Quoted(lines_.text())));
      }
    }
    DropPartsOfWholeJobs();
    RETURN_IF_ERROR(ExpectJobs(workload_));
    DistrustUniformStatus();
    LinkPrecedingJobs();
    SortBySubmission(workload_.jobs);
    RETURN_IF_ERROR(header_.ApplyTo(workload_));
    return std::move(workload_);
  }

 private:
  static constexpr const char* kPartOfJob = "a part of a job's run";

  // The job that the first part of a run has begun.
  struct Parts {
    size_t job = 0;
    uint64_t line = 0;
  };

  // Notes a field that has something else in it. An empty one is -1, as SWF writes for nothing.
  double Number(SwfField field, const char* name, double most) {
    const std::string_view text = lines_.row()[field];
    const std::optional<double> value = text.empty() ? -1 : ReadNumber(text);
    if (value && *value <= most) return *value;
    const bool comma = text.find(',') != std::string_view::npos;
    fault_.Update(BadInput(
        "field {} ({}): expected a number up to {:g}{}, found {}", static_cast<size_t>(field), name,
        most, comma ? ", with a decimal point and no thousands separator" : "", Quoted(text)));
    return 0;
  }

  // For a field that a site may have put to another use.
  double NumberIfAny(SwfField field) {
    const std::string_view text = lines_.row()[field];
    const std::optional<double> value = text.empty() ? -1 : ReadNumber(text);
    if (!value && findings_.WantsWarning(fmt::format("field {}", Raw(field)))) {
      findings_.Warn(fmt::format("{}:{}: field {} is ignored where it is no number, as in {}",
                                 workload_.file, lines_.number(), Raw(field), Quoted(text)));
    }
    return value.value_or(-1);
  }

  // Both fields count kilobytes for each processor.
  void ReadMemory(JobRequest& request) {
    for (const SwfField field : {kRequestedMemory, kUsedMemory}) {
      const double kilobytes = lines_.row()[field].starts_with('-') ? 0 : NumberIfAny(field);
      if (kilobytes <= 0) continue;
      const double bytes = std::min(1024 * kilobytes, static_cast<double>(limits::kMemory));
      request.resources = pool_.Share({.memory_per_core = static_cast<uint64_t>(bytes)});
      return;
    }
  }

  absl::Status ReadRow(const SwfRow& row) {
    RETURN_IF_ERROR(lines_.ExpectWholeRow());
    const double submit_time = Number(kSubmitTime, "submit time", limits::kSeconds);
    double run_time = Number(kRunTime, "run time", limits::kSeconds);
    const double request = Number(kRequestedTime, "requested time", limits::kSeconds);
    const double allocated = Number(kProcessors, "processors", UINT32_MAX);
    const double size = allocated > 0
                            ? allocated
                            : Number(kRequestedProcessors, "requested processors", UINT32_MAX);
    const double status = NumberIfAny(kStatus);
    const double preceding = NumberIfAny(kPrecedingJob);
    RETURN_IF_ERROR(fault_);
    if (size > 0 && size != std::floor(size)) {
      return BadInput("expected a whole number of processors, found {}", size);
    }
    const double wait = ReadNumber(row[kWaitTime]).value_or(-1);
    const bool never_started =
        status == kCancelled && (run_time < 0 || (run_time == 0 && allocated <= 0));
    if (never_started) {
      if (!keeps_cancelled_ || wait < 0 || wait > limits::kSeconds)
        return Skip("cancelled before it started");
      // Its wait lasted until the cancellation. Should it start, it has work until then.
      run_time = request > 0 ? std::min(wait, request) : wait;
    }
    const bool is_part = status >= kPart && status <= kLastPartFailed;
    if (const auto begun = is_part ? parts_.find(row[kJobNumber]) : parts_.end();
        begun != parts_.end()) {
      Job& job = workload_.jobs[begun->second.job];
      job.run_time = std::min(limits::kSeconds, job.run_time + std::max(0.0, run_time));
      job.ending = EndingOf(status);
      SetLoggedLimit(request, job);
      return Skip(kPartOfJob);
    }
    if (size <= 0) return Skip("no size");
    if (run_time < 0) return Skip("negative run time");
    if (submit_time < 0) return Skip(is_part ? kPartOfJob : "negative submit time");

    RETURN_IF_ERROR(ExpectRoomForJob(workload_, findings_.limits()));
    if (is_part) parts_[row[kJobNumber]] = {workload_.jobs.size(), lines_.number()};
    Job& job = workload_.jobs.emplace_back();
    job.request.id = row[kJobNumber];
    job.request.submit_time = submit_time;
    job.request.nodes.min = job.request.nodes.max = static_cast<uint32_t>(size);
    job.run_time = run_time;
    job.busy = true;
    job.ending = EndingOf(status);
    (never_started ? job.cancel_after : job.recorded_wait) = wait;
    ReadMemory(job.request);
    SetLoggedLimit(request, job);
    for (const auto& [field, text] : {std::pair{kUser, &job.request.user},
                                      {kGroup, &job.request.account},
                                      {kPartition, &job.request.partition}}) {
      if (!row[field].starts_with('-')) *text = row[field];
    }
    if (preceding > 0) {
      job.request.dependencies.push_back(fmt::format("{}", preceding));
      job.think_seconds = std::clamp(NumberIfAny(kThinkTime), 0.0, limits::kSeconds);
    }
    return absl::OkStatus();
  }

  absl::Status Skip(std::string_view reason) {
    CountSkippedRow(reason, lines_.number(), workload_);
    return absl::OkStatus();
  }

  // Where a job has a row for the whole of its run, its parts tell nothing more.
  void DropPartsOfWholeJobs() {
    if (parts_.empty()) return;
    std::vector<Job>& jobs = workload_.jobs;
    std::vector<bool> dropped(jobs.size());
    for (size_t i = 0; i < jobs.size(); ++i) {
      const auto parts = parts_.find(jobs[i].request.id);
      if (parts == parts_.end() || parts->second.job == i || dropped[parts->second.job]) continue;
      dropped[parts->second.job] = true;
      CountSkippedRow(kPartOfJob, parts->second.line, workload_);
    }
    std::erase_if(jobs, [&](const Job& job) { return dropped[&job - jobs.data()]; });
  }

  // Some converters write 0 where the format has -1.
  void DistrustUniformStatus() {
    std::vector<Job>& jobs = workload_.jobs;
    if (jobs.size() < 2 ||
        std::ranges::count(jobs, Ending::kFailure, &Job::ending) < std::ssize(jobs))
      return;
    for (Job& job : jobs) job.ending = Ending::kSuccess;
    findings_.Warn(workload_.file +
                   ": field 11 (status) is ignored, since it says of every job that it failed");
  }

  void LinkPrecedingJobs() {
    std::vector<Job>& jobs = workload_.jobs;
    if (std::ranges::all_of(jobs, [](const Job& job) { return job.think_seconds < 0; })) return;
    // The first job can follow no other, so a value that it shares with all is a site's own mark.
    const bool is_mark = std::ranges::all_of(jobs, [&jobs](const Job& job) {
      return job.request.dependencies == jobs.front().request.dependencies;
    });
    absl::flat_hash_map<double, size_t> last_row;  // by job number
    for (size_t i = 0; i < jobs.size(); ++i)
      last_row[ReadNumber(jobs[i].request.id).value_or(0)] = i;
    size_t ignored = 0;
    for (size_t i = 0; i < jobs.size(); ++i) {
      std::vector<std::string>& ids = jobs[i].request.dependencies;
      if (ids.empty()) continue;
      const auto preceding = last_row.find(*ReadNumber(ids.front()));
      if (!is_mark && preceding != last_row.end() && preceding->second < i) {
        ids.front() = jobs[preceding->second].request.id;
        continue;
      }
      ids.clear();
      jobs[i].think_seconds = -1;
      ++ignored;
    }
    if (ignored == 0) return;
    findings_.Warn(fmt::format(
        "{}: field 17 (preceding job) is ignored for {} jobs, since it {}", workload_.file, ignored,
        is_mark ? "is the same in every row" : "names no earlier job of the log"));
  }

  bool keeps_cancelled_;
  Findings& findings_;
  SwfLines lines_;
  SwfHeader header_;
  Workload workload_;
  ResourcePool pool_;
  absl::Status fault_;
  absl::flat_hash_map<std::string_view, Parts> parts_;  // by job number
};

}  // namespace

bool LooksLikeSwf(std::string_view text) {
  SwfLines lines(text);
  bool has_header = false;
  std::string_view title;
  SwfLines::Kind kind = lines.Next();
  for (int titles = 0; kind != SwfLines::Kind::kRow; kind = lines.Next()) {
    if (kind == SwfLines::Kind::kEnd || titles > kMaxTitleLines) return has_header;
    if (kind == SwfLines::Kind::kComment) {
      has_header |= SwfHeader::IsOfSwf(lines.text());
    } else {
      title = lines.text();
      ++titles;
    }
  }
  const SwfRow& row = lines.row();
  // The reader has more to say of a number that is badly spelled. A few sites have names for users.
  const auto is_like_number = [](std::string_view field) {
    return field.find_first_not_of("0123456789.,+-eE") == std::string_view::npos &&
           std::ranges::count(field, '-') < 2;
  };
  if (!std::all_of(&row.fields[1], &row.fields[static_cast<size_t>(kStatus)], is_like_number))
    return false;
  if (has_header) return true;
  Lines above(title);
  const std::optional<Header> names = FindHeader(above, [&row](const Header& header) {
    return header.names.size() == row.count && row.count >= kFewestSwfFields;
  });
  if (names) return row.count >= kSwfFields && NamesSwfFields(*names);
  const double status = ReadNumber(row[kStatus]).value_or(-1);
  return status >= -1 && status <= kCancelled &&
         (row.count == kSwfFields ||
          (row.count >= kFewestSwfFields && std::ranges::count(row.fields, "-1") > 0));
}

absl::StatusOr<Workload> ReadSwf(const InputFile& file, bool keeps_cancelled, Findings& findings) {
  return SwfReader(file, keeps_cancelled, findings).Read();
}

}  // namespace batchloop
