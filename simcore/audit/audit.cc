#include "simcore/audit/audit.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "simcore/audit/result_rows.h"
#include "simcore/formats/json_reader.h"
#include "simcore/formats/spelling.h"
#include "simcore/model/scenario.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kExamples = 20;

// Times have been moved between clocks, which rounds them.
bool IsBefore(double a, double b) { return a < b - std::max(1e-9, 1e-13 * std::abs(b)); }

struct Rules {
  double nodes = 0;
  bool shared = false;
  double grace_seconds = 0;
  bool unfinished = false;
};

class Auditor {
 public:
  Auditor(const Rules& rules, const std::vector<ResultRow>& jobs) : rules_(rules) {
    for (const ResultRow& job : jobs) by_id_[job.id].push_back(&job);
    audit_.jobs = jobs.size();
  }

  void CheckJob(const ResultRow& job) {
    if (std::isnan(job.start)) return;
    if (IsBefore(job.start, job.submission))
      Report(job, "starts at {}, before its submission at {}", job.start, job.submission);
    if (!(job.finish >= job.start))
      Report(job, "finishes at {}, before its start at {}", job.finish, job.start);
    if (job.walltime >= 0 &&
        IsBefore(job.start + job.walltime + rules_.grace_seconds, job.finish)) {
      Report(job, "runs for {} s, past its walltime of {} s", job.finish - job.start, job.walltime);
    }
    if (!AllowsSize(job, job.nodes.size()))
      Report(job, "starts on {} resources, outside its range", job.nodes.size());
    for (const auto id : absl::StrSplit(job.dependencies, ' ', absl::SkipEmpty())) {
      for (const ResultRow* first : Named(std::string(id))) {
        if (IsBefore(job.start, first->finish))
          Report(job, "starts at {}, before job {} has ended at {}", job.start, Quoted(first->id),
                 first->finish);
      }
    }
  }

  void CheckAllocation(const ResultRow& period) {
    ++audit_.allocations;
    if (!(period.finish >= period.start) || period.nodes.empty())
      return Report(period, "has an allocation without resources or with a bad time");
    if (period.nodes.ranges().back().end > rules_.nodes)
      Report(period, "holds resource {}, which the machine lacks",
             period.nodes.ranges().back().end - 1);
    const std::vector<const ResultRow*>& jobs = Named(period.id);
    const auto allows = [&](const ResultRow* job) {
      return AllowsSize(*job, period.nodes.size()) && !IsBefore(period.start, job->submission);
    };
    if ((!jobs.empty() || !rules_.unfinished) && std::none_of(jobs.begin(), jobs.end(), allows)) {
      Report(period, "holds {} resources at {}, outside its range or before its submission",
             period.nodes.size(), period.start);
    }
  }

  // An allocation lasts up to, but without, its finish.
  void CheckOverlaps(std::vector<ResultRow> periods) {
    if (rules_.shared) return;
    std::erase_if(periods, [](const ResultRow& period) { return !(period.finish > period.start); });
    std::stable_sort(periods.begin(), periods.end(),
                     [](const ResultRow& a, const ResultRow& b) { return a.start < b.start; });
    std::multimap<double, const ResultRow*> running;
    NodeSet held;
    for (const ResultRow& period : periods) {
      for (; !running.empty() && running.begin()->first <= period.start;
           running.erase(running.begin()))
        held.Remove(running.begin()->second->nodes);
      if (held.Overlaps(period.nodes)) {
        const ResultRow& other =
            *std::find_if(running.begin(), running.end(), [&](const auto& entry) {
               return entry.second->nodes.Overlaps(period.nodes);
             })->second;
        Report(period, "takes {} at {}, which job {} holds until {}",
               ToString(other.nodes.Intersection(period.nodes).ranges()), period.start,
               Quoted(other.id), other.finish);
      }
      held.Add(period.nodes);
      running.emplace(period.finish, &period);
    }
  }

  Audit Finish() && { return std::move(audit_); }

 private:
  static bool AllowsSize(const ResultRow& job, double size) {
    return size >= job.least_nodes && size <= job.most_nodes;
  }

  const std::vector<const ResultRow*>& Named(const std::string& id) const {
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? found->second : none_;
  }

  template <typename... Args>
  void Report(const ResultRow& row, fmt::format_string<Args...> format, Args&&... args) {
    if (++audit_.violations > kExamples) return;
    audit_.examples.push_back(
        fmt::format("job {} {}", Quoted(row.id), fmt::format(format, std::forward<Args>(args)...)));
  }

  Rules rules_;
  absl::flat_hash_map<std::string, std::vector<const ResultRow*>>
      by_id_;  // a log may use an id again
  std::vector<const ResultRow*> none_;
  Audit audit_;
};

absl::StatusOr<Rules> ReadRules(const InputFile& file) {
  Findings findings;
  const JsonDocument document(file, findings);
  const JsonValue root = document.root();
  Rules rules{root["nodes"].Number(1, UINT32_MAX), root["allow_oversubscription"].Flag(false),
              root["kill_grace_seconds"].Number(0, limits::kSeconds, 0),
              root["unfinished"].Number(0, UINT32_MAX, 0) > 0};
  RETURN_IF_ERROR(findings.status());
  return rules;
}

}  // namespace

absl::StatusOr<Audit> AuditResults(const std::string& folder, InputSource& source) {
  ASSIGN_OR_RETURN(const InputFile summary, source.Read(folder + "/" + kSummaryFile, ""));
  ASSIGN_OR_RETURN(const Rules rules, ReadRules(summary));
  const auto read_rows = [&](const char* name) -> absl::StatusOr<std::vector<ResultRow>> {
    ASSIGN_OR_RETURN(const InputFile file, source.Read(folder + "/" + name, ""));
    return ReadResultRows(file);
  };
  ASSIGN_OR_RETURN(const std::vector<ResultRow> jobs, read_rows(kJobsFile));
  ASSIGN_OR_RETURN(std::vector<ResultRow> periods, read_rows(kAllocationsFile));
  Auditor auditor(rules, jobs);
  for (const ResultRow& job : jobs) auditor.CheckJob(job);
  for (const ResultRow& period : periods) auditor.CheckAllocation(period);
  auditor.CheckOverlaps(std::move(periods));
  return std::move(auditor).Finish();
}

}  // namespace batchloop
