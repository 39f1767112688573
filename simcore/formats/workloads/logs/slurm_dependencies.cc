#include "simcore/formats/workloads/logs/slurm_dependencies.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Two arrays, of which one waits for the other, need a link for each pair of their tasks.
constexpr size_t kMaxLinks = 20'000'000;

// The ids whose end the job waits for. Returns false if it waits for anything else too, such as
// another's start, or for only one of several.
bool ReadIds(const std::string& list, const std::string& own_id, std::vector<std::string>& ids) {
  if (list.find('?') != std::string::npos) return false;
  bool whole = true;
  for (const auto item :
       absl::StrSplit(absl::AsciiStrToLower(list), absl::ByAnyChar(", "), absl::SkipEmpty())) {
    std::vector<std::string> words = absl::StrSplit(item, ':');
    if (absl::ascii_isdigit(item.front())) words.insert(words.begin(), "afterany");
    const std::string& kind = words.front();
    if (kind != "afterok" && kind != "afterany" && kind != "afternotok" && kind != "aftercorr" &&
        kind != "afterburstbuffer") {
      whole = false;
      continue;
    }
    const size_t task = kind == "aftercorr" ? own_id.find('_') : std::string::npos;
    for (size_t i = 1; i < words.size(); ++i) {
      // squeue writes such as "7_*(unfulfilled)".
      std::string id = words[i].substr(0, std::min(words[i].find('('), words[i].find("_*")));
      ids.push_back(task != std::string::npos ? id + own_id.substr(task) : std::move(id));
    }
  }
  return whole;
}

}  // namespace

void SlurmDependencies::Note(const Job& job, std::string_view raw_id, std::string list) {
  if (!list.empty()) lists_[job.position] = std::move(list);
  if (!raw_id.empty() && raw_id != job.request.id) raw_ids_.emplace_back(raw_id, job.position);
}

absl::Status SlurmDependencies::Link(Workload& workload, Findings& findings) const {
  if (lists_.empty()) return absl::OkStatus();
  std::vector<Job>& jobs = workload.jobs;
  // The places in `jobs` of all that a name stands for, in rising order.
  absl::flat_hash_map<std::string_view, std::vector<uint32_t>> named;
  std::vector<uint32_t> place_of(jobs.size());
  for (uint32_t place = 0; place < jobs.size(); ++place) {
    const std::string_view id = jobs[place].request.id;
    place_of[jobs[place].position] = place;
    named[id].push_back(place);
    if (const size_t task = id.find('_'); task != std::string_view::npos)
      named[id.substr(0, task)].push_back(place);
  }
  absl::flat_hash_map<std::string_view, std::string_view> ids;  // by raw id
  for (const auto& [raw_id, position] : raw_ids_) ids[raw_id] = jobs[place_of[position]].request.id;

  size_t links_left = kMaxLinks;
  std::vector<const Job*> incomplete;
  for (uint32_t place = 0; place < jobs.size(); ++place) {
    const auto list = lists_.find(jobs[place].position);
    if (list == lists_.end()) continue;
    JobRequest& request = jobs[place].request;
    std::vector<std::string> names;
    bool whole = ReadIds(list->second, request.id, names);
    for (const std::string& name : names) {
      const auto id = named.contains(name) ? ids.end() : ids.find(name);
      const auto others = named.find(id != ids.end() ? id->second : name);
      if (others != named.end() && others->second.size() > links_left) {
        return PastLimit(workload.file + ": its dependencies are",
                         "{} pairs of jobs; --columns unused=SubmitLine leaves them to Eligible",
                         kMaxLinks);
      }
      links_left -= others != named.end() ? others->second.size() : 0;
      // A link only to earlier jobs leads into no cycle, even if the log uses an id again. If the
      // job has started before one of them ended, somebody has lifted the dependency.
      const auto came_first = [&](uint32_t other) {
        return other < place &&
               (jobs[place].recorded_wait < 0 ||
                RecordedEnd(jobs[other]) <= RecordedEnd(jobs[place]) - jobs[place].run_time + 1);
      };
      if (others == named.end() || !std::ranges::all_of(others->second, came_first)) {
        whole = false;
        continue;
      }
      for (const uint32_t other : others->second)
        request.dependencies.push_back(jobs[other].request.id);
    }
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
