#include "simcore/formats/workloads/workload_reader.h"

#include <absl/strings/ascii.h>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/batsim_profiles.h"
#include "simcore/formats/workloads/batsim_reader.h"
#include "simcore/formats/workloads/job_fields.h"
#include "simcore/formats/workloads/logs/events_reader.h"
#include "simcore/formats/workloads/logs/job_table.h"
#include "simcore/formats/workloads/logs/line_logs.h"
#include "simcore/formats/workloads/logs/sacct_json_reader.h"
#include "simcore/formats/workloads/logs/stragglers.h"
#include "simcore/formats/workloads/logs/swf_reader.h"
#include "simcore/formats/workloads/logs/table_reader.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

char FirstSign(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos ? text[first] : ' ';
}

absl::Status Unrecognised(const InputFile& file) {
  Lines lines(file.content);
  const std::optional<std::string_view> first = lines.Next();
  if (!first) return BadInput("{}: found no jobs; the file is empty", file.name);
  if (absl::ascii_isdigit(first->front()) && std::ranges::count(*first, '|') >= 2) {
    return BadInput(
        "{}: it looks like a sacct export without a header; name its fields with --columns, as "
        "they were given to sacct --format",
        file.name);
  }
  return BadInput(
      "{}: found no jobs in a format that batchloop knows; it begins with {}. Expected a job list, "
      "a Batsim workload, an SWF log (18 numbers in a row), sacct's table or JSON, the accounting "
      "of PBS, LSF or Grid Engine, the events of UB's Slurm simulator, or a table with columns "
      "such as submit_time, run_time and "
      "num_nodes. Name the columns of another table with --columns, as in --columns "
      "submit_time=NAME,run_time=NAME,num_cpus=NAME",
      file.name, Quoted(*first));
}

absl::StatusOr<Workload> ReadJson(const InputFile& file, const WorkloadOptions& options,
                                  const JobsContext& context, Findings& findings,
                                  bool& is_accounting) {
  const JsonDocument document(file, findings);
  const JsonValue root = document.root();
  is_accounting = IsSlurmJson(root);
  const bool is_batsim = IsBatsimWorkload(root);
  findings.Explain("Format", is_accounting ? "sacct's JSON"
                             : is_batsim   ? "Batsim workload"
                                           : "job list");
  if (is_accounting) return ReadSacctJson(file.name, root, options);
  Workload workload = is_batsim ? ReadBatsimWorkload(file.name, root, &context)
                                : ReadJobList(file.name, root, context);
  RETURN_IF_ERROR(findings.status());
  RETURN_IF_ERROR(CheckDependencies(workload));
  return workload;
}

absl::StatusOr<Workload> ReadText(const InputFile& file, const WorkloadOptions& options,
                                  Findings& findings, bool& is_accounting) {
  const std::string& columns = options.columns;
  if (LooksLikeSlurmEvents(file.content)) {
    if (!columns.empty())
      return BadInput("--columns is for a table, and {} has Slurm submissions", file.name);
    findings.Explain("Format", "events of UB's Slurm simulator");
    return ReadSlurmEvents(file, options.for_slurm, findings);
  }
  is_accounting = true;
  if (const LineFormat* format = FindLineFormat(file.content)) {
    if (!columns.empty())
      return BadInput("--columns is for a table, and {} is {}", file.name, format->name);
    findings.Explain("Format", format->name);
    return ReadLineLog(*format, file, options.replay_cancelled, findings);
  }
  if (columns.empty() && LooksLikeSwf(file.content)) {
    is_accounting = false;
    findings.Explain("Format", "SWF log");
    findings.Explain("Fields read", "1 to 5, 7 to 13, and 16 to 18");
    return ReadSwf(file, options.replay_cancelled, findings);
  }
  if (columns.empty() && !LogTable::HasHeader(file.content)) return Unrecognised(file);
  findings.Explain("Format", "table");
  return ReadJobTable(file, options, findings);
}

// Job lists and SWF count seconds by definition, so this is no reason to read them otherwise.
void WarnOfMilliseconds(const Workload& workload, Findings& findings) {
  constexpr double kYear2001 = 1e12;
  constexpr double kYear2065 = 3e12;
  const double first = workload.jobs.empty() ? 0 : workload.jobs.front().request.submit_time;
  if (first <= kYear2001 || first > kYear2065) return;
  findings.Warn(
      fmt::format("{}: its first submission, {}, looks like a Unix time in milliseconds, but is "
                  "read as seconds",
                  workload.file, first));
}

}  // namespace

bool LooksLikeJson(std::string_view text) {
  const char sign = FirstSign(text);
  return sign == '{' || sign == '[' || sign == '/';
}

std::vector<NamedFile> ListFilesOfWorkload(const InputFile& file) {
  if (!LooksLikeJson(file.content)) return {};
  Findings ignored;
  const JsonDocument document(file, ignored);
  const JsonValue root = document.root();
  if (IsSlurmJson(root)) return {};
  return IsBatsimWorkload(root) ? ListTracesOfProfiles(root["profiles"]) : ListFilesOfJobList(root);
}

absl::StatusOr<Workload> ReadWorkload(const InputFile& file, const WorkloadOptions& options,
                                      const JobsContext& context, Findings& findings) {
  if (FirstSign(file.content) == '<')
    return BadInput("{}: expected a job list or a log, found XML", file.name);
  const bool json = LooksLikeJson(file.content);
  if (json && !options.columns.empty())
    return BadInput("--columns is for a table, and {} is JSON", file.name);
  bool is_accounting = false;
  ASSIGN_OR_RETURN(Workload workload,
                   json ? ReadJson(file, options, context, findings, is_accounting)
                        : ReadText(file, options, findings, is_accounting));
  if (is_accounting && options.from_seconds == 0 && options.from_date.empty())
    WarnOfStragglers(workload, findings);
  // A job list that has recorded waits was converted from a log.
  is_accounting |= json && !workload.jobs.empty() && workload.jobs.front().recorded_wait >= 0;
  if ((!json || is_accounting) && !workload.jobs.empty()) {
    workload.logged = {
        is_accounting ? BeginOfExport(workload) : workload.jobs.front().request.submit_time,
        workload.jobs.back().request.submit_time};
  }
  WarnOfMilliseconds(workload, findings);
  const auto is_cancelled = [](const Job& job) { return job.cancel_after != kNever; };
  if (options.replay_cancelled && std::ranges::none_of(workload.jobs, is_cancelled)) {
    findings.Warn(fmt::format(
        "--replay-cancelled is not used: {} tells of no job when it was cancelled in the queue",
        file.name));
  }
  return workload;
}

}  // namespace batchloop
