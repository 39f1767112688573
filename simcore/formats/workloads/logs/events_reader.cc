#include "simcore/formats/workloads/logs/events_reader.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/accounting_log.h"
#include "simcore/formats/workloads/logs/sbatch_options.h"
#include "simcore/formats/workloads/logs/sbatch_words.h"
#include "simcore/model/quantities.h"
#include "simcore/model/sbatch_terms.h"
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

// Takes an attribute out of the record.
std::optional<std::string> TakeAttribute(std::string_view name, JobAccount& record) {
  const auto found = std::ranges::find(record.attributes, name, [](const auto& attribute) {
    return std::string_view(attribute.first);
  });
  if (found == record.attributes.end()) return std::nullopt;
  std::string value = std::move(found->second);
  record.attributes.erase(found);
  return value;
}

// The file's clock has no dates, so only a time such as "now+2hours" means anything.
void SetEligible(double submit, JobAccount& record) {
  const std::optional<std::string> begin = TakeAttribute("begin", record);
  if (!begin || *begin == "now") return;
  const absl::StatusOr<double> seconds =
      ParseDuration(begin->starts_with("now+") ? begin->substr(4) : "");
  if (seconds.ok()) {
    record.eligible = submit + *seconds;
  } else {
    record.remarks.emplace_back("--begin is not honoured");
  }
}

// sbatch passes these on from one part of a heterogeneous job to the next.
void Inherit(const JobAccount& earlier, JobAccount& part) {
  for (const auto text :
       {&JobAccount::user, &JobAccount::account, &JobAccount::qos, &JobAccount::dependency}) {
    if ((part.*text).empty()) part.*text = earlier.*text;
  }
  if (!part.limit) part.limit = earlier.limit;
  part.eligible = earlier.eligible;
}

// Adds a job for each task of an array such as "1-9:2,20%4".
absl::Status AddTasks(const std::string& array, JobAccount record, AccountingLog& log) {
  constexpr uint32_t kLastTask = 4'000'000;  // Slurm allows no more.
  const std::string id = record.id;
  uint64_t count = 0;
  if (ThrottleOf(array) > 0) {
    record.attributes.emplace_back("array", array.substr(array.find('%')));
    record.remarks_without_slurm.emplace_back(
        "the limit of running tasks in --array is not honoured");
  }
  for (const absl::string_view range : absl::StrSplit(array.substr(0, array.find('%')), ',')) {
    const std::pair<std::string, std::string> stepped =
        absl::StrSplit(range, absl::MaxSplits(':', 1));
    const std::pair<std::string, std::string> ends =
        absl::StrSplit(stepped.first, absl::MaxSplits('-', 1));
    uint32_t first = 0;
    uint32_t last = 0;
    uint32_t step = 1;
    if (!absl::SimpleAtoi(ends.first, &first) ||
        !absl::SimpleAtoi(ends.second.empty() ? ends.first : ends.second, &last) ||
        (!stepped.second.empty() && !absl::SimpleAtoi(stepped.second, &step)) || first > last ||
        last > kLastTask || step == 0)
      return BadInput("--array: expected tasks up to {}, such as 0-15, 1,3 or 1-99:2%4, found {}",
                      kLastTask, Quoted(array));
    for (uint64_t task = first; task <= last; task += step) {
      if (count++ > kLastTask) return PastLimit("--array is", "{} tasks", kLastTask + 1);
      record.id = fmt::format("{}_{}", id, task);
      RETURN_IF_ERROR(log.Add(record));
    }
  }
  return absl::OkStatus();
}

// `place` is the submission's among those of the file.
absl::Status AddSubmission(const std::string& time, Words words, uint64_t line, uint64_t place,
                           AccountingLog& log) {
  std::string id = Take("-jid", words).value_or("");
  const std::string run_time = Take("-sim-walltime", words).value_or("-1");
  const std::vector<std::span<const std::string>> parts = SplitIntoParts(words);
  JobAccount earlier;
  for (size_t part = 0; part < parts.size(); ++part) {
    JobAccount record;
    std::string name;
    RETURN_IF_ERROR(ReadSbatchOptions(parts[part], record, name));
    ASSIGN_OR_RETURN(const double submit, SecondsOf("-dt", time, 0));
    record.submit = submit;
    SetEligible(submit, record);
    if (part > 0) Inherit(earlier, record);
    RETURN_IF_ERROR(SetRunTime(run_time, record));
    if (id.empty()) id = IdInName(name);
    if (id.empty()) id = std::to_string(place);
    record.id = parts.size() > 1 ? fmt::format("{}+{}", id, part) : id;
    record.id_is_whole = false;  // Each line is a job, even one that repeats another.
    record.line = line;
    if (const std::optional<std::string> array = TakeAttribute("array", record)) {
      if (parts.size() > 1) return BadInput("--array: expected it in no heterogeneous job");
      return AddTasks(*array, std::move(record), log);
    }
    if (parts.size() > 1) earlier = record;
    RETURN_IF_ERROR(log.Add(std::move(record)));
  }
  return absl::OkStatus();
}

// The words before the bar, which tell when and what, or nothing if the line is no event.
std::optional<Words> HeadOf(std::string_view line) {
  const size_t start = line.find_first_not_of(" \t");
  if (start == std::string_view::npos || line[start] != '-') return std::nullopt;
  Words words = SplitCommand(line.substr(0, line.find('|')));
  const auto is_time = [](const std::string& word) { return EqualIgnoringCase(word, "-dt"); };
  return std::ranges::any_of(words, is_time) ? std::optional(std::move(words)) : std::nullopt;
}

absl::Status ReadLine(std::string_view line, uint64_t number, uint64_t& submissions,
                      AccountingLog& log) {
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
  return AddSubmission(Take("-dt", *head).value_or(""), SplitCommand(line.substr(bar + 1)), number,
                       ++submissions, log);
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

absl::StatusOr<Workload> ReadSlurmEvents(const InputFile& file, bool for_slurm,
                                         Findings& findings) {
  findings.Explain("Fields read", "-dt, -jid, -sim-walltime, and sbatch's options");
  AccountingLog log(file.name, /*keeps_cancelled=*/false, findings, for_slurm);
  uint64_t submissions = 0;
  Lines lines(file.content);
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (line->starts_with('#')) continue;
    if (const absl::Status status = ReadLine(*line, lines.number(), submissions, log); !status.ok())
      return WithContext(fmt::format("{}:{}", file.name, lines.number()), status);
  }
  return std::move(log).Finish();
}

}  // namespace batchloop
