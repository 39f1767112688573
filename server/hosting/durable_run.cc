#include "server/hosting/durable_run.h"

#include "server/hosting/log.h"
#include "server/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// A step that kills its worker every time is not tried for ever.
constexpr int kAttempts = 3;

stored::Start StartOf(const v1::Scenario& scenario, const std::string& key,
                      const v1::SimulationInfo& info) {
  stored::Start start;
  *start.mutable_scenario() = scenario;
  start.set_steering_key(key);
  start.set_start_time(info.start_time());
  start.set_num_jobs(info.num_jobs());
  start.set_num_nodes(info.machine().num_nodes());
  return start;
}

bool CanCopy(const v1::Scenario& scenario) { return scenario.engine() != v1::ENGINE_SIMGRID; }

// Nothing while jobs remain.
std::optional<uint64_t> JobsIfFinished(v1::RunStatus status, const v1::Counts& counts) {
  if (status != v1::RUN_STATUS_FINISHED) return std::nullopt;
  return counts.completed() + counts.killed() + counts.rejected() + counts.failed();
}

}  // namespace

absl::StatusOr<DurableRun::Pointer> DurableRun::Create(Host& host, const Identity& identity,
                                                       std::shared_ptr<Upload> upload,
                                                       const v1::Scenario& scenario,
                                                       Patience patience,
                                                       v1::SimulationInfo& info) {
  auto run = std::make_unique<DurableRun>(host, identity);
  run->upload_ = std::move(upload);
  ASSIGN_OR_RETURN(run->replica_, run->OpenReplica(scenario, patience, info));
  const stored::Start start = StartOf(scenario, identity.steering_key, info);
  // What cannot be copied is forked by replay, and needs its steps for that.
  if (run->durable() || !CanCopy(scenario)) {
    ASSIGN_OR_RETURN(run->journal_, Journal::Create(identity.folder, *run->upload_, start));
  }
  run->List(start);
  return run;
}

absl::StatusOr<DurableRun::Pointer> DurableRun::Fork(const Identity& identity, Patience patience) {
  auto fork = std::make_unique<DurableRun>(host_, identity);
  fork->scenario_ = scenario_;
  if (CanCopy(scenario_)) {
    RETURN_IF_ERROR(With(patience, [&](Replica& replica) {
      ASSIGN_OR_RETURN(fork->replica_, replica.Copy(patience));
      return absl::OkStatus();
    }));
  }
  RETURN_IF_ERROR(problem_);
  RETURN_IF_ERROR(FindUpload());
  fork->upload_ = upload_;
  if (fork->durable() || !CanCopy(scenario_)) {
    ASSIGN_OR_RETURN(fork->journal_,
                     journal_->Fork(identity.folder, *upload_, identity.steering_key));
  }
  Monitor::Figures figures = monitor_.figures();
  figures.listing.set_simulation_id(identity.id);
  figures.listing.set_journaled(fork->durable());
  fork->monitor_.Begin(figures.listing, figures.tally);
  return fork;
}

DurableRun::Pointer DurableRun::Restore(Host& host, const std::string& id,
                                        const std::filesystem::path& folder,
                                        RecordFile::Access access) {
  Journal::Ending ending;
  absl::StatusOr<Journal::Pointer> journal = Journal::Open(folder, access, ending);
  auto run = std::make_unique<DurableRun>(host, Identity{id, ending.start.steering_key(), folder});
  run->List(ending.start);
  if (!journal.ok()) {
    run->SetProblem(journal.status());
    return run;
  }
  run->journal_ = *std::move(journal);
  if (ending.torn_bytes > 0) {
    LogError("torn_record_dropped",
             {{"simulation", id}, {"bytes", std::to_string(ending.torn_bytes)}});
  }
  if (const std::optional<stored::Step>& step = ending.last_step) {
    v1::SimulationListing listing = run->monitor_.listing();
    listing.set_step(step->number());
    listing.set_time(step->time());
    listing.set_status(step->status());
    *listing.mutable_counts() = step->counts();
    run->monitor_.Begin(listing);
  }
  return run;
}

void DurableRun::List(const stored::Start& start) {
  scenario_ = start.scenario();
  v1::SimulationListing listing;
  listing.set_simulation_id(identity_.id);
  *listing.mutable_scenario() = scenario_;
  listing.set_time(start.start_time());
  listing.set_status(v1::RUN_STATUS_RUNNING);
  listing.mutable_counts()->set_free_nodes(start.num_nodes());
  listing.set_journaled(durable());
  monitor_.Begin(listing);
}

void DurableRun::SetProblem(const absl::Status& problem) {
  problem_ = problem;
  monitor_.SetProblem(problem);
  LogError("simulation_unusable", {{"simulation", identity_.id}, {"cause", MessageOf(problem)}});
}

absl::Status DurableRun::FindUpload() {
  if (upload_) return absl::OkStatus();
  if (!journal_) return problem_;
  ASSIGN_OR_RETURN(upload_, host_.uploads.Read(journal_->inputs_path()));
  return absl::OkStatus();
}

absl::StatusOr<Replica::Pointer> DurableRun::OpenReplica(const v1::Scenario& scenario,
                                                         Patience patience,
                                                         v1::SimulationInfo& info) {
  RETURN_IF_ERROR(FindUpload());
  for (int attempt = 1;; ++attempt) {
    auto replica = Replica::Open(host_, *upload_, scenario, patience, info);
    if (!absl::IsUnavailable(replica.status()) || attempt == kAttempts) return replica;
  }
}

absl::Status DurableRun::Revive(Patience patience) {
  if (replica_) return absl::OkStatus();
  RETURN_IF_ERROR(problem_);
  if (!replay_) {
    v1::SimulationInfo info;
    ASSIGN_OR_RETURN(Replica::Pointer replica, OpenReplica(scenario_, patience, info));
    if (!journal_) {  // then it has taken no step
      replica_ = std::move(replica);
      return absl::OkStatus();
    }
    replay_.emplace(std::move(replica), std::move(info), *journal_);
    ++host_.replays;
    LogInfo("replay_started", {{"simulation", identity_.id}});
  }
  absl::Status status = replay_->Run(*journal_, monitor_, patience);
  if (status.ok()) replica_ = std::move(replay_->replica());
  if (absl::IsDataLoss(status)) SetProblem(status);
  const bool interrupted = !status.ok() && problem_.ok() && replay_->replica()->loss().ok();
  if (!interrupted) replay_.reset();
  return status;
}

void DurableRun::DropIfLost() {
  if (!replica_ || replica_->loss().ok()) return;
  if (!journal_ && replica_->step() > 0) {
    SetProblem(absl::DataLossError(
        fmt::format("the simulation has no journal and is lost, but can be reset: {}",
                    MessageOf(replica_->loss()))));
  }
  replica_.reset();
}

absl::Status DurableRun::With(Patience patience, absl::FunctionRef<absl::Status(Replica&)> use) {
  for (int attempt = 1;; ++attempt) {
    absl::Status status = Revive(patience);
    if (status.ok()) status = use(*replica_);
    DropIfLost();
    if (!absl::IsUnavailable(status) || attempt == kAttempts) return status;
  }
}

absl::Status DurableRun::RecordStep() {
  if (!journal_) return absl::OkStatus();
  const worker::Stepped& last = replica_->last();
  stored::Entry entry;
  stored::Step& step = *entry.mutable_step();
  step.set_request(replica_->last_request());
  Describe(last.response(), step);
  if (last.has_paused_at()) step.set_paused_at(last.paused_at());
  if (absl::Status status = journal_->Append(entry); !status.ok()) {
    LogError("journal_failed", {{"simulation", identity_.id}, {"cause", MessageOf(status)}});
    replica_.reset();
    return status;
  }
  // Submissions can make a run finish again and again. Doubling keeps the writing linear.
  const std::optional<uint64_t> jobs = JobsIfFinished(step.status(), step.counts());
  if (jobs && *jobs > 0 && *jobs >= 2 * stored_jobs_) StoreResults();
  return absl::OkStatus();
}

// A failure costs nothing but a later replay.
void DurableRun::StoreResults() {
  if (!durable() || !replica_) return;
  const v1::StepResponse& last = replica_->last().response();
  const std::optional<uint64_t> jobs = JobsIfFinished(last.status(), last.counts());
  if (!jobs || *jobs == stored_jobs_) return;
  absl::Status status = journal_->Sync();
  if (status.ok()) {
    status = ResultFile::Store(
        ResultsIn(identity_.folder), *jobs,
        [this](ResultFile::Visitor visit) { return replica_->GetResults(false, Forever, visit); });
  }
  if (status.ok()) {
    stored_jobs_ = *jobs;
  } else {
    LogError("results_not_stored", {{"simulation", identity_.id}, {"cause", MessageOf(status)}});
  }
}

std::optional<ResultFile> DurableRun::StoredResults() const {
  const v1::SimulationListing listing = monitor_.listing();
  const std::optional<uint64_t> jobs = JobsIfFinished(listing.status(), listing.counts());
  // Without a readable journal, whatever is there is the best that there is.
  if (!durable() || (!jobs && journal_)) return std::nullopt;
  absl::StatusOr<ResultFile> file = ResultFile::Open(ResultsIn(identity_.folder));
  if (!file.ok() || (jobs && file->jobs() != *jobs)) return std::nullopt;
  if (!file->ForEachPart([](const v1::GetResultsResponse& /*part*/) { return absl::OkStatus(); })
           .ok())
    return std::nullopt;
  return *std::move(file);
}

absl::StatusOr<ResultFile> DurableRun::GetResults(Patience patience) {
  absl::StatusOr<ResultFile> file;
  RETURN_IF_ERROR(With(patience, [&](Replica& replica) {
    file = ResultFile::Spool(
        [&](ResultFile::Visitor visit) { return replica.GetResults(false, patience, visit); });
    return file.status();
  }));
  return file;
}

absl::Status DurableRun::Reset(const v1::Scenario& scenario, Patience patience,
                               v1::SimulationInfo& info) {
  replay_.reset();
  if (replica_ && CanCopy(scenario)) {
    const absl::Status status = replica_->Reset(scenario, patience, info);
    DropIfLost();
    if (replica_) RETURN_IF_ERROR(status);
  }
  if (!replica_ || !CanCopy(scenario)) {
    ASSIGN_OR_RETURN(replica_, OpenReplica(scenario, patience, info));
  }
  const stored::Start start = StartOf(scenario, identity_.steering_key, info);
  stored_jobs_ = 0;
  if (absl::Status status = journal_ ? journal_->Restart(start) : absl::OkStatus(); !status.ok()) {
    replica_.reset();
    return status;
  }
  problem_ = absl::OkStatus();
  List(start);
  return absl::OkStatus();
}

absl::Status DurableRun::SetSteeringKey(const std::string& key) {
  stored::Entry entry;
  entry.set_steering_key(key);
  if (journal_) RETURN_IF_ERROR(journal_->Append(entry));
  identity_.steering_key = key;
  return absl::OkStatus();
}

void DurableRun::Save() {
  if (!journal_) return;
  if (replica_ && !StoredResults()) StoreResults();
  if (const absl::Status status = journal_->Sync(); !status.ok()) {
    LogError("journal_failed", {{"simulation", identity_.id}, {"cause", MessageOf(status)}});
  }
}

void DurableRun::Close() {
  replay_.reset();
  replica_.reset();
  journal_.reset();
  upload_.reset();
}

void DurableRun::Unload() {
  if (!upload_) return;
  Save();
  replay_.reset();
  replica_.reset();
  upload_.reset();
  LogInfo("simulation_unloaded", {{"simulation", identity_.id}});
}

}  // namespace batchloop
