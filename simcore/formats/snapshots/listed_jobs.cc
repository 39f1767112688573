#include "simcore/formats/snapshots/listed_jobs.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <numeric>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/accounting_log.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

std::string ArrayOf(const std::string& id) { return id.substr(0, id.find('_')); }

void FillGaps(ListedJob& job, const ListedJob& other) {
  JobAccount& account = job.account;
  const JobAccount& more = other.account;
  for (const auto time : {&JobAccount::submit, &JobAccount::eligible, &JobAccount::limit}) {
    if (!(account.*time)) account.*time = more.*time;
  }
  for (const auto text :
       {&JobAccount::user, &JobAccount::account, &JobAccount::partition, &JobAccount::qos,
        &JobAccount::constraint, &JobAccount::dependency, &JobAccount::gpu_type}) {
    if ((account.*text).empty()) account.*text = more.*text;
  }
  for (const auto count : {&LoggedSize::cpus, &LoggedSize::hosts, &LoggedSize::gpus}) {
    if (account.size.*count == 0) account.size.*count = more.size.*count;
  }
  if (!account.memory) account.memory = more.memory;
  if (account.attributes.empty()) account.attributes = more.attributes;
  if (job.node_list.empty()) job.node_list = other.node_list;
  if (job.cpus_by_node.empty()) job.cpus_by_node = other.cpus_by_node;
  job.is_held |= other.is_held && job.stage == JobStage::kPending;
  job.states_limit |= other.states_limit;
}

// Works out what each job is doing at one moment, and makes workloads of them.
class Moment {
 public:
  Moment(double now, const ScenarioSpec& options, RecordValues& values, Snapshot& snapshot)
      : now_(now),
        options_(options),
        values_(values),
        snapshot_(snapshot),
        live_log_(snapshot.file, false, values.findings(), options.shaping.for_slurm) {}

  absl::Status Sort(std::vector<ListedJob> jobs) {
    Findings unwanted(values_.findings().limits());  // Only their usage counts.
    AccountingLog past(snapshot_.file, false, unwanted);
    for (ListedJob& job : jobs) {
      JobAccount& account = job.account;
      if (job.stage == JobStage::kEnded && !(account.end > now_)) {
        if (account.submit) ended_.emplace(account.id, *account.submit);
        if (account.start) RETURN_IF_ERROR(past.Add(std::move(account)));
      } else if (account.submit > now_) {
        Skip("it is submitted after the snapshot");
      } else if (job.stage != JobStage::kEnded || account.start) {
        RETURN_IF_ERROR(KeepTasks(std::move(job)));
      }
    }
    snapshot_.past = std::move(past).Finish().value_or(Workload{});
    return absl::OkStatus();
  }

  absl::Status Finish(const absl::flat_hash_map<std::string, double>& run_times) {
    size_t added = 0;
    for (ListedJob& job : live_) {
      if (job.account.submit && ended_.contains(std::pair(job.account.id, *job.account.submit)))
        continue;
      if (IsHeld(job)) {
        Skip("it is held, cannot run as it is, or waits for a job that is so or has failed");
        continue;
      }
      const auto known = run_times.find(NameInLog(job.account.id));
      RETURN_IF_ERROR(
          Log(job, known != run_times.end() ? std::optional(known->second) : std::nullopt));
      ++added;
    }
    Workload skipped = std::exchange(snapshot_.jobs, {{.file = snapshot_.file}});
    if (added > 0) {
      ASSIGN_OR_RETURN(snapshot_.jobs, std::move(live_log_).Finish());
    }
    for (SkippedRows& rows : skipped.skipped) {
      values_.findings().Warn(fmt::format("{}: skipped {}", snapshot_.file, Describe(rows)));
      snapshot_.jobs.skipped.push_back(std::move(rows));
    }
    for (Job& job : snapshot_.jobs.jobs) Complete(job);
    KeepArraysToTheirLimits();
    return absl::OkStatus();
  }

 private:
  // Only Slurm runs the parts of a heterogeneous job, such as "80+1", as jobs of their own.
  std::string NameInLog(const std::string& id) const {
    return options_.shaping.for_slurm ? id : id.substr(0, id.find('+'));
  }

  void Skip(std::string_view reason) { CountSkippedRow(reason, 0, snapshot_.jobs); }

  absl::Status KeepTasks(ListedJob job) {
    const uint32_t max_jobs = values_.findings().limits().jobs;
    const absl::StatusOr<ArrayTasks> tasks = TasksIn(job.account.id, max_jobs - live_.size());
    RETURN_IF_ERROR(WithContext(snapshot_.file, tasks.status()));
    if (tasks->at_once > 0) at_once_[ArrayOf(job.account.id)] = tasks->at_once;
    if (tasks->ids.front() != job.account.id) job.raw_id.clear();  // It is that of them all.
    for (const std::string& id : tasks->ids) {
      job.account.id = id;
      if (job.is_held) held_.insert({id, ArrayOf(id)});
      const auto [place, added] = places_.try_emplace(id, live_.size());
      if (added) {
        live_.push_back(job);
        continue;
      }
      // The file that was written later knows more.
      ListedJob other = job;
      ListedJob& kept = live_[place->second];
      if (other.stage > kept.stage) std::swap(other, kept);
      FillGaps(kept, other);
    }
    return live_.size() < max_jobs ? absl::OkStatus()
                                   : PastLimit("the snapshot is", "{} jobs (--max-jobs)", max_jobs);
  }

  bool IsHeld(const ListedJob& job) {
    const std::vector<std::string> words =
        absl::StrSplit(job.account.dependency, absl::ByAnyChar(":,(*"));
    const auto is_held = [this](const std::string& id) {
      return held_.contains(id.ends_with('_') ? ArrayOf(id) : id);
    };
    if (!job.is_held && (job.stage != JobStage::kPending || std::ranges::none_of(words, is_held)))
      return false;
    held_.insert({job.account.id, ArrayOf(job.account.id)});
    return true;
  }

  // It goes into the log as a job that has ended. One whose run time nobody knows takes none.
  absl::Status Log(ListedJob& job, std::optional<double> run_time) {
    JobAccount& account = job.account;
    const std::string id = NameInLog(account.id);
    const double so_far = account.run_time.value_or(0);
    if (job.stage == JobStage::kEnded && !run_time)
      run_time = account.run_time.value_or(account.end.value_or(0) - account.start.value_or(0));
    if (job.stage == JobStage::kRunning && !account.start)
      account.start = std::max(0.0, now_ - so_far);
    if (job.stage == JobStage::kSuspended) {
      account.remarks.emplace_back(
          "a suspended job waits in the queue with the time that it has left");
      account.start.reset();
      if (account.limit) account.limit = std::max(1.0, *account.limit - so_far);
      if (run_time) run_time = std::max(0.0, *run_time - so_far);
    } else if (account.start && *account.start <= now_) {
      starts_[id] = *account.start;
      account.dependency.clear();
      NotePlace(id, job);
    }
    if (account.size.cpus + account.size.hosts + account.size.gpus == 0)
      return BadInput("{}: job {}: expected its number of nodes or of CPUs", snapshot_.file,
                      Quoted(id));
    if (job.waits_for_limit && options_.slurm_accounts.empty())
      account.remarks.emplace_back(
          "a job waits for a limit of its QOS or account, which needs --slurm-accounts");
    snapshot_.states_reservations |= job.states_reservation;
    if (!run_time) {
      snapshot_.open_ended.insert(id);
      snapshot_.states_limits &= job.states_limit;
    }
    account.submit = std::min(account.submit.value_or(now_), account.start.value_or(kNever));
    account.run_time = run_time.value_or(0);
    account.limit = account.limit > 0 ? account.limit : kNever;
    account.raw_id = job.raw_id;
    return live_log_.Add(std::move(account));
  }

  void NotePlace(const std::string& id, ListedJob& job) {
    if (job.node_list.empty()) return;
    LoggedSize& size = job.account.size;
    const std::vector<std::string> nodes =
        values_.HostsIfAny(job.node_list).value_or(std::vector<std::string>());
    if (size.hosts == 0) size.hosts = static_cast<double>(nodes.size());
    if (nodes.empty() || static_cast<double>(nodes.size()) != size.hosts) {
      job.account.remarks.emplace_back(
          "a list of nodes is cut off, so the job is put on any that are free");
      return;
    }
    JobPlace& place = snapshot_.places[id];
    place.nodes.insert(place.nodes.end(), nodes.begin(), nodes.end());
    const std::vector<uint32_t>& cpus = job.cpus_by_node;
    if (cpus.size() == nodes.size() && std::accumulate(cpus.begin(), cpus.end(), 0.0) == size.cpus)
      place.cpus.insert(place.cpus.end(), cpus.begin(), cpus.end());
  }

  void Complete(Job& job) const {
    JobRequest& request = job.request;
    job.at_start = AtStart::kWaiting;
    if (const auto start = starts_.find(request.id); start != starts_.end()) {
      job.at_start = AtStart::kRunning;
      job.earlier_start = EarlierStart{start->second};
    }
  }

  // Where so many tasks may run at once, each waits for the one that is so many ahead of it. Slurm
  // and its model are told the limit instead.
  void KeepArraysToTheirLimits() {
    absl::flat_hash_map<std::string, std::vector<const Job*>> tasks;
    for (const AtStart stage : {AtStart::kRunning, AtStart::kWaiting}) {
      for (Job& job : snapshot_.jobs.jobs) {
        const auto at_once = at_once_.find(ArrayOf(job.request.id));
        if (job.at_start != stage || at_once == at_once_.end()) continue;
        if (options_.shaping.for_slurm) {
          job.request.attributes.emplace_back("array", fmt::format("%{}", at_once->second));
          continue;
        }
        std::vector<const Job*>& ahead = tasks[at_once->first];
        if (stage == AtStart::kWaiting && ahead.size() >= at_once->second)
          job.request.dependencies.push_back(ahead[ahead.size() - at_once->second]->request.id);
        ahead.push_back(&job);
      }
    }
  }

  double now_;
  const ScenarioSpec& options_;
  RecordValues& values_;
  Snapshot& snapshot_;
  AccountingLog live_log_;
  std::vector<ListedJob> live_;
  // By the ids of jobs, or of arrays:
  absl::flat_hash_map<std::string, size_t> places_;  // in `live_`
  absl::flat_hash_map<std::string, double> starts_;
  absl::flat_hash_map<std::string, uint32_t> at_once_;
  absl::flat_hash_set<std::string> held_;
  absl::flat_hash_set<std::pair<std::string, double>> ended_;  // with their submissions
};

}  // namespace

void ListedJobs::Add(const StateRecord& record) {
  if (record.Has({"runtime"}) &&
      !record.Has({"state", "st", "jobstate", "submit", "submittime", "start", "starttime"})) {
    if (const std::optional<double> seconds = record.Seconds({"runtime"}, 1, values_.findings()))
      run_times_[record.Text({"jobid"})] = *seconds;
    return;
  }
  const bool is_step = !record.is_json &&
                       record.Text({"jobid", "jobidraw"}).find('.') != std::string::npos &&
                       record.Text({"jobid"}).find("...") == std::string::npos;
  if (!is_step) jobs_.push_back(ReadJobRecord(record, values_));
}

std::optional<double> ListedJobs::LastMoment() const {
  std::optional<double> last;
  for (const ListedJob& job : jobs_) {
    const JobAccount& account = job.account;
    std::optional<double> reached = std::max({account.submit, account.start, account.end});
    if (reached && job.stage == JobStage::kRunning) *reached += account.run_time.value_or(0);
    last = std::max(last, reached);
  }
  return last;
}

double ListedJobs::LongestRun() const {
  double longest = 0;
  for (const ListedJob& job : jobs_) longest = std::max(longest, job.account.run_time.value_or(0));
  return longest;
}

absl::Status ListedJobs::SortInto(double now, const ScenarioSpec& options, Snapshot& snapshot) && {
  Moment moment(now, options, values_, snapshot);
  RETURN_IF_ERROR(moment.Sort(std::move(jobs_)));
  return moment.Finish(run_times_);
}

}  // namespace batchloop
