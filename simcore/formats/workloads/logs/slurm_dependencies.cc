#include "simcore/formats/workloads/logs/slurm_dependencies.h"

#include <fmt/format.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/model/sbatch_terms.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Two arrays, of which one waits for the other, need a link for each pair of their tasks.
constexpr size_t kMaxLinks = 20'000'000;

// Whether the jobs have ended in another way than the term asks for. If the log shows that the job
// ran all the same, somebody has changed the term.
bool Forbids(const DependencyTerm& term, std::span<const uint32_t> others,
             const std::vector<Job>& jobs) {
  const bool all_succeeded = std::ranges::all_of(
      others, [&jobs](uint32_t other) { return jobs[other].ending == Ending::kSuccess; });
  using enum DependencyTerm::Kind;
  return all_succeeded ? term.kind == kAfterNotOk
                       : term.kind == kAfterOk || term.kind == kAfterCorr;
}

// Finds the jobs that a term of a dependency names.
class Linker {
 public:
  Linker(Workload& workload, std::span<const std::pair<std::string, uint32_t>> raw_ids)
      : jobs_(workload.jobs), file_(workload.file) {
    std::vector<uint32_t> place_of(jobs_.size());
    for (uint32_t place = 0; place < jobs_.size(); ++place) {
      const std::string_view id = jobs_[place].request.id;
      place_of[jobs_[place].position] = place;
      named_[id].push_back(place);
      if (const size_t mark = id.find_first_of("_+"); mark != std::string_view::npos)
        named_[id.substr(0, mark)].push_back(place);
    }
    for (const auto& [raw_id, position] : raw_ids)
      ids_[raw_id] = jobs_[place_of[position]].request.id;
  }

  // Gives the term the id that the workload has for its job. Returns the jobs that it is about, or
  // none if the job at `place` cannot have waited for them.
  absl::StatusOr<std::span<const uint32_t>> Resolve(uint32_t place, DependencyTerm& term) {
    const Job& job = jobs_[place];
    if (const auto id = ids_.find(term.job); id != ids_.end() && !named_.contains(term.job))
      term.job = id->second;
    const size_t task = job.request.id.find('_');
    const bool pairs = term.kind == DependencyTerm::Kind::kAfterCorr && task != std::string::npos;
    const auto others = named_.find(pairs ? term.job + job.request.id.substr(task) : term.job);
    if (others == named_.end()) return std::span<const uint32_t>();
    if (others->second.size() > links_left_) {
      return PastLimit(file_ + ": its dependencies are",
                       "{} pairs of jobs; --columns unused=SubmitLine leaves them to Eligible",
                       kMaxLinks);
    }
    links_left_ -= others->second.size();
    // A link only to earlier jobs leads into no cycle, even if the log uses an id again. If the job
    // has started before one of them ended, somebody has lifted the dependency.
    const auto came_first = [&](uint32_t other) {
      return other < place && (job.recorded_wait < 0 || !term.awaits_end() ||
                               RecordedEnd(jobs_[other]) <= RecordedEnd(job) - job.run_time + 1);
    };
    return std::ranges::all_of(others->second, came_first)
               ? std::span<const uint32_t>(others->second)
               : std::span<const uint32_t>();
  }

 private:
  const std::vector<Job>& jobs_;
  const std::string& file_;
  // The places in `jobs_` of all that a name stands for, in rising order.
  absl::flat_hash_map<std::string_view, std::vector<uint32_t>> named_;
  absl::flat_hash_map<std::string_view, std::string_view> ids_;  // by raw id
  size_t links_left_ = kMaxLinks;
};

}  // namespace

void SlurmDependencies::Note(const Job& job, std::string_view raw_id, std::string list) {
  if (!list.empty()) lists_[job.position] = std::move(list);
  if (!raw_id.empty() && raw_id != job.request.id) raw_ids_.emplace_back(raw_id, job.position);
}

absl::Status SlurmDependencies::Link(Workload& workload, bool for_slurm, Findings& findings) const {
  if (lists_.empty()) return absl::OkStatus();
  std::vector<Job>& jobs = workload.jobs;
  Linker linker(workload, raw_ids_);
  std::vector<const Job*> incomplete;
  for (uint32_t place = 0; place < jobs.size(); ++place) {
    const auto list = lists_.find(jobs[place].position);
    if (list == lists_.end()) continue;
    JobRequest& request = jobs[place].request;
    DependencyList asked = ReadDependencies(list->second);
    DependencyList known{.needs_one = asked.needs_one};
    bool needs_slurm = false;
    bool tells_more = asked.needs_one;  // than the ids of the jobs that must end first
    for (DependencyTerm& term : asked.terms) {
      ASSIGN_OR_RETURN(const std::span<const uint32_t> others, linker.Resolve(place, term));
      if (others.empty() && term.kind != DependencyTerm::Kind::kSingleton) continue;
      if (jobs[place].recorded_wait >= 0 && Forbids(term, others, jobs))
        term.kind = DependencyTerm::Kind::kAfterAny;
      known.terms.push_back(term);
      tells_more |= term.kind != DependencyTerm::Kind::kAfterAny;
      if (asked.needs_one || !term.awaits_end()) {
        needs_slurm = true;
        continue;
      }
      for (const uint32_t other : others) request.dependencies.push_back(jobs[other].request.id);
    }
    const bool all_known = asked.is_whole && known.terms.size() == asked.terms.size();
    const bool whole = all_known && (for_slurm || !needs_slurm);
    // Where one term will do, that may be the unknown one.
    if (tells_more && (all_known || !asked.needs_one))
      request.attributes.emplace_back("dependency", ToString(known));
    std::ranges::sort(request.dependencies);
    request.dependencies.erase(
        std::unique(request.dependencies.begin(), request.dependencies.end()),
        request.dependencies.end());
    if (!whole) incomplete.push_back(&jobs[place]);
  }
  if (incomplete.empty()) return absl::OkStatus();
  findings.Warn(
      fmt::format("{}: {} jobs have a dependency other than a wait for the end of an earlier job "
                  "of the log, such as {} of job {}; only their time of eligibility stands for it",
                  workload.file, incomplete.size(), Quoted(lists_.at(incomplete.front()->position)),
                  Quoted(incomplete.front()->request.id)));
  return absl::OkStatus();
}

}  // namespace batchloop
