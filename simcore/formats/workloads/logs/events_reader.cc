#include "simcore/formats/workloads/logs/events_reader.h"

#include <algorithm>

#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/accounting_log.h"
#include "simcore/formats/workloads/logs/sbatch_options.h"
#include "simcore/formats/workloads/logs/sbatch_words.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Words = std::vector<std::string>;

// Takes one of the simulator's own options out of `words`, and returns its value.
std::optional<std::string> Take(std::string_view option, Words& words) {
  const auto found = std::ranges::find_if(
      words, [option](const std::string& word) { return EqualIgnoringCase(word, option); });
  if (found == words.end()) return std::nullopt;
  const bool has_value = found + 1 != words.end();
  std::string value = has_value ? found[1] : "";
  words.erase(found, found + (has_value ? 2 : 1));
  return value;
}

absl::StatusOr<double> SecondsOf(const char* option, const std::string& text, double least) {
  const std::optional<double> seconds = ReadNumber(text);
  if (seconds >= least && *seconds <= limits::kSeconds) return *seconds;
  return BadInput("{}: expected seconds, such as 90 or 1.5, found {}", option, Quoted(text));
}

// By the simulator's convention, a job named "jobid_007" has the id 7.
std::string IdInName(std::string_view name) {
  constexpr std::string_view kPrefix = "jobid_";
  if (!name.starts_with(kPrefix) || name == kPrefix) return "";
  name.remove_prefix(kPrefix.size());
  return std::string(name.substr(std::min(name.size() - 1, name.find_first_not_of('0'))));
}

absl::Status SetRunTime(const std::string& text, JobAccount& record) {
  ASSIGN_OR_RETURN(const double seconds, SecondsOf("-sim-walltime", text, -limits::kSeconds));
  const double limit = record.limit.value_or(kNever);
  if (seconds < 0 && limit == kNever)
    return BadInput("expected a -sim-walltime of 0 or more, or else a time limit to run up to");
  record.run_time = seconds < 0 ? limit : std::min(seconds, limit);
  if (seconds > limit) record.state.ending = Ending::kTimeout;
  return absl::OkStatus();
}

absl::StatusOr<JobAccount> ReadSubmission(const std::string& time, Words words) {
  const std::optional<std::string> id = Take("-jid", words);
  const std::string run_time = Take("-sim-walltime", words).value_or("-1");
  JobAccount record;
  std::string name;
  RETURN_IF_ERROR(ReadSbatchOptions(words, record, name));
  ASSIGN_OR_RETURN(record.submit, SecondsOf("-dt", time, 0));
  RETURN_IF_ERROR(SetRunTime(run_time, record));
  record.id = id ? *id : IdInName(name);
  record.id_is_whole = false;  // Each line is a job, even one that repeats another.
  return record;
}

// The words before the bar, which tell when and what, or nothing if the line is no event.
std::optional<Words> HeadOf(std::string_view line) {
  const size_t start = line.find_first_not_of(" \t");
  if (start == std::string_view::npos || line[start] != '-') return std::nullopt;
  Words words = SplitCommand(line.substr(0, line.find('|')));
  const auto is_time = [](const std::string& word) { return EqualIgnoringCase(word, "-dt"); };
  return std::ranges::any_of(words, is_time) ? std::optional(std::move(words)) : std::nullopt;
}

absl::Status ReadLine(std::string_view line, uint64_t number, AccountingLog& log) {
  std::optional<Words> head = HeadOf(line);
  if (!head) {
    log.Skip({"no event", true}, number);
    return absl::OkStatus();
  }
  const size_t bar = line.find('|');
  const std::optional<std::string> type = Take("-e", *head);
  if (!type || bar == std::string_view::npos)
    return BadInput("expected -dt SECONDS -e submit_batch_job | and then sbatch's options");
  if (!EqualIgnoringCase(*type, "submit_batch_job")) {
    log.Skip({"an event other than submit_batch_job", true}, number);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(JobAccount record, ReadSubmission(Take("-dt", *head).value_or(""),
                                                     SplitCommand(line.substr(bar + 1))));
  record.line = number;
  return log.Add(std::move(record));
}

}  // namespace

bool LooksLikeSlurmEvents(std::string_view text) {
  Lines lines(text);
  for (int titles = 0; titles < kMaxTitleLines;) {
    const std::optional<std::string_view> line = lines.Next();
    if (!line) return false;
    if (HeadOf(*line)) return true;
    if (!line->starts_with('#')) ++titles;
  }
  return false;
}

absl::StatusOr<Workload> ReadSlurmEvents(const InputFile& file, Findings& findings) {
  findings.Explain("Fields read", "-dt, -jid, -sim-walltime, and sbatch's options");
  AccountingLog log(file.name, /*keeps_cancelled=*/false, findings);
  Lines lines(file.content);
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (line->starts_with('#')) continue;
    if (const absl::Status status = ReadLine(*line, lines.number(), log); !status.ok())
      return WithContext(fmt::format("{}:{}", file.name, lines.number()), status);
  }
  return std::move(log).Finish();
}

}  // namespace batchloop
