#include "simcore/audit/audit.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "simcore/audit/dependency_cell.h"
#include "simcore/audit/listed_files.h"
#include "simcore/audit/resource_rules.h"
#include "simcore/audit/result_rows.h"
#include "simcore/audit/totals.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/result_files.h"
#include "simcore/model/status.h"
#include "simcore/output/sealed_file.h"

namespace batchloop {

namespace {

constexpr size_t kExamples = 20;

struct Rules {
  double nodes = 0;
  bool shared = false;
  double grace_seconds = 0;
  bool quotes_ids = false;  // in lists of dependencies
  double time_error = 0;    // relative
  double launch_delay = 0;
  double warm_start = 0;  // No allocation begins before this time, though a job may have.
};

// The rows that have one id. A log gives the same id to the runs of a requeued job, or to the tasks
// of an array, and allocations.csv does not tell which of them a row is about.
struct Namesakes {
  std::vector<const ResultRow*> jobs;
  std::multimap<double, const ResultRow*> jobs_by_start;  // those that ran
  const ResultRow* last_to_end = nullptr;
  // How many allocations the jobs account for, and how many there are.
  double fewest_periods = 0;
  double max_periods = 0;
  double periods = 0;

  void Add(const ResultRow& job, bool launches) {
    jobs.push_back(&job);
    const double resizes = std::fmax(job.reconfigurations, 0);
    max_periods += 1 + resizes + std::fmax(job.requeues, 0) + job.suspensions;
    if (launches) max_periods += 1 + std::fmax(job.requeues, 0);
    if (!job.has_run()) return;
    fewest_periods += 1 + resizes;
    jobs_by_start.emplace(job.start, &job);
    if (last_to_end == nullptr || job.finish > last_to_end->finish) last_to_end = &job;
  }
};

// Takes one off the count of `key`, if there is one left.
template <typename Key>
bool TakeOne(absl::flat_hash_map<Key, size_t>& counts, const Key& key) {
  size_t& count = counts[key];
  if (count == 0) return false;
  --count;
  return true;
}

class Auditor {
 public:
  Auditor(const Rules& rules, const std::vector<ResultRow>& jobs,
          const std::vector<ResultRow>& periods, Audit& audit)
      : rules_(rules), audit_(audit) {
    for (const ResultRow& job : jobs) {
      by_id_[job.id].Add(job, rules.launch_delay > 0);
      max_words_ = std::max<size_t>(max_words_, 1 + std::ranges::count(job.id, ' '));
    }
    for (const ResultRow& period : periods) ++by_id_[period.id].periods;
  }

  void CheckJob(const ResultRow& job) {
    if (!job.has_run()) return;
    if (IsBefore(job.start, job.submission))
      Report(job, "starts at {}, before its submission at {}", job.start, job.submission);
    if (!job.ran_at_start && IsBefore(job.start, rules_.warm_start))
      Report(job, "starts at {}, before the run begins at {}", job.start, rules_.warm_start);
    if (!(job.finish >= job.start))
      Report(job, "finishes at {}, before its start at {}", job.finish, job.start);
    if (job.walltime >= 0 && IsBefore(job.start + job.suspended_time + job.resize_time +
                                          job.walltime + rules_.grace_seconds,
                                      job.finish)) {
      Report(job, "runs for {} s, past its walltime of {} s",
             job.finish - job.start - job.suspended_time - job.resize_time, job.walltime);
    }
    if (const double end = job.start + job.suspended_time + job.execution_time;
        IsBefore(end, job.finish) || IsBefore(job.finish, end)) {
      Report(
          job,
          "has an execution time of {} s, which its start, finish and suspended time do not give",
          job.execution_time);
    }
    if (const double start = job.submission + job.wait + job.earlier_attempts_time;
        IsBefore(start, job.start) || IsBefore(job.start, start))
      Report(job, "has a wait of {} s, which its start and its earlier attempts do not give",
             job.wait);
    if (const double slowdown = std::max(1.0, job.turnaround / std::max(10.0, job.work_time));
        std::abs(job.bounded_slowdown - slowdown) > 1e-4 * slowdown)
      Report(job, "has a bounded slowdown of {}, but its times give {}", job.bounded_slowdown,
             slowdown);
    if (!AllowsSize(job, job.nodes.size()))
      Report(job, "starts on {} resources, outside its range", job.nodes.size());
    for (const std::string& id : DependenciesOf(job)) {
      if (EndsAfter(id, job.start))
        Report(job, "starts at {}, before job {} has ended at {}", job.start, Quoted(id),
               Named(id).last_to_end->finish);
    }
  }

  void CheckAllocation(const ResultRow& period) {
    if (!(period.finish >= period.start) || period.nodes.empty())
      return Report(period, "has an allocation without resources or with a bad time");
    if (!std::isnan(period.size) && period.size != period.nodes.size())
      Report(period, "has an allocation of {} resources that names {}", period.size,
             period.nodes.size());
    if (period.nodes.ranges().back().end > rules_.nodes)
      Report(period, "holds resource {}, which the machine lacks",
             period.nodes.ranges().back().end - 1);
    const Namesakes& named = Named(period.id);
    // A job that has not ended is in no row of jobs.csv, but may have allocations.
    if (audit_.unfinished > 0 && named.periods > named.max_periods) return;
    const auto allows = [&](const ResultRow* job) {
      return AllowsSize(*job, period.nodes.size()) && !IsBefore(period.start, job->submission) &&
             !IsBefore(job->finish, period.finish);
    };
    // Most allocations are a job's first, which spares a search through all of a large array.
    const auto [first, last] = named.jobs_by_start.equal_range(period.start);
    if (std::none_of(first, last, [&](const auto& entry) { return allows(entry.second); }) &&
        std::ranges::none_of(named.jobs, allows)) {
      Report(period,
             "holds {} resources from {} to {}, outside its range, before its submission or after "
             "its finish",
             period.nodes.size(), period.start, period.finish);
    }
  }

  // A job that ran has an allocation from its start, one up to its finish, and one for each resize.
  // No allocation can stand in for those of two jobs. A job may also end while it is suspended.
  void CheckCoverage(const Tables& tables) {
    using Beginning = std::tuple<std::string_view, double, std::string>;
    using Ending = std::pair<std::string_view, double>;
    const auto beginning_of = [this](const ResultRow& row) {
      return Beginning(row.id, std::max(row.start, rules_.warm_start),
                       ToString(row.nodes.ranges()));
    };
    absl::flat_hash_map<Beginning, size_t> beginnings;
    absl::flat_hash_map<Ending, size_t> endings;
    for (const ResultRow& period : tables.allocations) {
      // A table cannot find a key again that is not a number. CheckAllocation reports such a row.
      if (!(period.finish >= period.start)) continue;
      ++beginnings[beginning_of(period)];
      ++endings[Ending(period.id, period.finish)];
    }
    for (const ResultRow& job : tables.jobs) {
      if (!job.has_run()) continue;
      const Namesakes& named = Named(job.id);
      const bool has_first = TakeOne(beginnings, beginning_of(job));
      const bool has_last = job.suspensions > 0 || (!std::isnan(job.finish) &&
                                                    TakeOne(endings, Ending(job.id, job.finish)));
      const bool lacks_a_resize = job.reconfigurations > 0 && named.periods < named.fewest_periods;
      if (!has_first || !has_last || lacks_a_resize) {
        Report(job, "runs from {} to {}, but {} lacks a row of that", job.start, job.finish,
               kAllocationsFile);
      }
    }
  }

  // A job holds its nodes for the launch delay up to its start. A suspension may interrupt that.
  void CheckLaunches(const Tables& tables) {
    if (rules_.launch_delay == 0) return;
    std::multimap<std::pair<std::string_view, double>, const ResultRow*> by_finish;
    for (const ResultRow& period : tables.allocations) {
      if (period.finish >= period.start) by_finish.insert({{period.id, period.finish}, &period});
    }
    for (const ResultRow& job : tables.jobs) {
      if (!job.has_run() || job.suspensions > 0 || (job.ran_at_start && job.requeues == 0))
        continue;
      const auto [first, last] = by_finish.equal_range({job.id, job.start});
      const auto is_its_launch = [&](const auto& entry) {
        const double over = entry.second->start + rules_.launch_delay;
        return entry.second->nodes == job.nodes && !IsBefore(over, job.start) &&
               !IsBefore(job.start, over);
      };
      if (std::none_of(first, last, is_its_launch)) {
        Report(job, "starts at {} without having held its resources for the launch delay of {} s",
               job.start, rules_.launch_delay);
      }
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

 private:
  bool IsBefore(double a, double b) const {
    return a < b - std::max(1e-9, rules_.time_error * std::abs(b));
  }

  std::vector<std::string> DependenciesOf(const ResultRow& job) const {
    if (rules_.quotes_ids) return ReadDependencies(job.dependencies);
    return GuessDependencies(job.dependencies, max_words_, [&](const std::string& id) {
      if (Named(id).jobs.empty()) return Standing::kNoSuchJob;
      return EndsAfter(id, job.start) ? Standing::kEndsLater : Standing::kHasEnded;
    });
  }

  bool EndsAfter(const std::string& id, double time) const {
    const ResultRow* last = Named(id).last_to_end;
    return last != nullptr && IsBefore(time, last->finish);
  }

  static bool AllowsSize(const ResultRow& job, double size) {
    return size >= job.least_nodes && size <= job.max_nodes;
  }

  const Namesakes& Named(const std::string& id) const {
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? found->second : none_;
  }

  template <typename... Args>
  void Report(const ResultRow& row, fmt::format_string<Args...> format, Args&&... args) {
    audit_.Add(
        fmt::format("job {} {}", Quoted(row.id), fmt::format(format, std::forward<Args>(args)...)));
  }

  Rules rules_;
  absl::flat_hash_map<std::string, Namesakes> by_id_;
  Namesakes none_;
  size_t max_words_ = 1;  // of an id
  Audit& audit_;
};

// We end every row with a line break. Only programs that write other line ends leave out the last.
bool EndsAmidRow(const InputFile& table) {
  return !table.content.ends_with('\n') && table.content.find('\r') == std::string::npos;
}

}  // namespace

void Audit::Add(std::string violation) {
  if (++violations <= kExamples) examples.push_back(std::move(violation));
}

absl::StatusOr<Audit> AuditResults(const std::string& folder, InputSource& source) {
  ASSIGN_OR_RETURN(const InputFile summary_file, source.Read(folder + "/" + kSummaryFile, ""));
  Findings findings;
  const JsonDocument document(summary_file, findings);
  const JsonValue summary = document.root();
  const JsonValue listed = summary["files"];  // release 0.1.0 has none
  Audit audit;
  audit.unfinished = summary["unfinished"].Count(0, UINT32_MAX, 0);
  audit.partial = summary["partial"].Flag(false) || audit.unfinished > 0;
  if ((listed.present() || summary["crc32"].present()) && !IsUnchangedSummary(summary_file.content))
    audit.Add(fmt::format("{} is not as the run wrote it", kSummaryFile));
  if (listed.present()) CheckListedFiles(folder, listed, source, audit);
  const bool oversubscribed = summary["allow_oversubscription"].Flag(false);
  const std::string allocate = summary["allocate"].Text("nodes");
  const Rules rules{.nodes = summary["nodes"].Number(1, UINT32_MAX),
                    .shared = oversubscribed || allocate == "shares",
                    .grace_seconds = summary["kill_grace_seconds"].Number(0, limits::kSeconds, 0),
                    .quotes_ids = listed.present(),
                    // Moving a time between clocks rounds it, and a spreadsheet does so far more.
                    .time_error = audit.resaved.empty() ? 1e-13 : 1e-9,
                    .launch_delay = summary["launch_delay"].Number(0, limits::kSeconds, 0),
                    .warm_start = WarmStartOf(summary)};
  RETURN_IF_ERROR(findings.status());

  const auto open = [&](const char* name) { return source.Read(folder + "/" + name, ""); };
  const auto read_rows = [&](const char* name) -> absl::StatusOr<std::vector<ResultRow>> {
    ASSIGN_OR_RETURN(const InputFile file, open(name));
    if (!listed.present() && EndsAmidRow(file))
      audit.Add(fmt::format("{} is cut short amid a row", name));
    return ReadResultRows(file);
  };
  const absl::StatusOr<std::vector<ResultRow>> jobs = read_rows(kJobsFile);
  absl::StatusOr<std::vector<ResultRow>> periods = read_rows(kAllocationsFile);
  // A configuration may give one of ElastiSim's files the name of a table, so the list cannot tell.
  const bool has_resources = summary["core_utilization"].present() || allocate == "shares";
  const absl::StatusOr<ResourceRows> resources =
      has_resources ? ReadResourceRows(open, allocate != "cores",
                                       summary["suspensions"].NumberIfAny().value_or(0) > 0)
                    : ResourceRows{};
  for (const absl::Status& status : {jobs.status(), periods.status(), resources.status()}) {
    if (status.ok()) continue;
    // Damage that has been found says more than the error that it causes.
    if (audit.violations > 0) return audit;
    return status;
  }
  audit.jobs = jobs->size();
  audit.allocations = periods->size();
  Tables tables{*jobs, *periods, resources->suspensions};
  if (has_resources) {
    tables.uses = CheckResources(*resources,
                                 {.nodes = static_cast<uint32_t>(rules.nodes),
                                  .counts_cores = allocate == "cores",
                                  .oversubscribed = oversubscribed,
                                  .time_error = rules.time_error,
                                  .memory_error = audit.resaved.empty() ? 0 : 1e-5,
                                  .warm_start = rules.warm_start},
                                 audit);
  }
  CheckTotals(summary, tables, listed.present() && audit.resaved.empty(), audit);
  RETURN_IF_ERROR(findings.status());
  Auditor auditor(rules, *jobs, *periods, audit);
  for (const ResultRow& job : *jobs) auditor.CheckJob(job);
  for (const ResultRow& period : *periods) auditor.CheckAllocation(period);
  auditor.CheckCoverage(tables);
  auditor.CheckLaunches(tables);
  auditor.CheckOverlaps(*std::move(periods));
  return audit;
}

}  // namespace batchloop
