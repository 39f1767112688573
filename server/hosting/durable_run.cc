#include "server/hosting/durable_run.h"

#include "proto/wire/wire.h"
#include "server/hosting/log.h"
#include "server/store/format_1.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Clock = Monitor::Clock;

// A step that kills its worker every time is not tried for ever.
constexpr int kAttempts = 3;
constexpr std::chrono::seconds kRestBeforeSaving(5);
// After a crash, the clients that come back go first.
constexpr std::chrono::seconds kRestBeforeReplaying(60);
constexpr std::chrono::seconds kPauseAfterFailedSave(60);
// Saving takes at most about this part of a simulation's time.
constexpr int kTimeBetweenSavesOverCost = 20;

bool CanCopy(const v1::Scenario& scenario) { return scenario.engine() != v1::ENGINE_SIMGRID; }

auto PartsOf(Replica& replica, worker::Resolved which, Deadline deadline) {
  return [&replica, which, deadline](RecordSink write) {
    return replica.GetParts(which, deadline, write);
  };
}

StoredRun::Pointer StoreIn(const std::filesystem::path& folder, const std::string& id,
                           RecordFile::Access access = RecordFile::Access::kWrite) {
  if (folder.empty()) return nullptr;
  return std::make_unique<StoredRun>(folder, access,
                                     [id](std::string_view event, const std::string& details) {
                                       LogError(event, {{"simulation", id}, {"details", details}});
                                     });
}

}  // namespace

DurableRun::DurableRun(SharedState& shared, Identity identity, StoredRun::Pointer store)
    : shared_(shared),
      identity_(std::move(identity)),
      tenant_(std::make_shared<Tenant>(shared.AccountOf(identity_.owner), store != nullptr)),
      store_(std::move(store)) {}

stored::Start DurableRun::StartOf(const v1::Scenario& scenario,
                                  const v1::SimulationInfo& info) const {
  stored::Start start;
  *start.mutable_scenario() = scenario;
  start.set_steering_key(identity_.steering_key);
  start.set_start_time(info.start_time());
  start.set_num_jobs(info.num_jobs());
  start.set_num_nodes(info.machine().num_nodes());
  start.set_owner(identity_.owner);
  start.set_created(identity_.created);
  return start;
}

stored::Status DurableRun::StatusWith(const stored::Start& start) const {
  stored::Status status;
  *status.mutable_start() = start;
  status.mutable_start()->set_steering_key(identity_.steering_key);
  status.mutable_start()->set_owner(identity_.owner);
  status.mutable_start()->set_created(identity_.created);
  status.set_shared(identity_.shared);
  status.set_temporary(identity_.temporary);
  return status;
}

absl::Status DurableRun::BeginScratchJournal(const stored::Start& start) {
  ASSIGN_OR_RETURN(RecordFile::Pointer file, RecordFile::CreateTemporary(kJournalFile));
  ASSIGN_OR_RETURN(
      scratch_journal_,
      Journal::Begin(std::move(file), start, PartsOf(*replica_, worker::EPISODE, NoDeadline)));
  return absl::OkStatus();
}

absl::StatusOr<DurableRun::Pointer> DurableRun::Create(
    SharedState& shared, const Identity& identity, std::shared_ptr<Upload> upload,
    const v1::Scenario& scenario, Deadline deadline, v1::SimulationInfo& info) {
  auto run = std::make_unique<DurableRun>(shared, identity, StoreIn(identity.folder, identity.id));
  run->upload_ = std::move(upload);
  ASSIGN_OR_RETURN(run->replica_, run->OpenReplica(scenario, nullptr, deadline, info));
  const stored::Start start = run->StartOf(scenario, info);
  if (run->store_) {
    RETURN_IF_ERROR(run->store_->Create(run->StatusWith(start), *run->upload_,
                                        PartsOf(*run->replica_, worker::SCENARIO, deadline),
                                        PartsOf(*run->replica_, worker::EPISODE, deadline)));
  } else if (!CanCopy(scenario)) {
    RETURN_IF_ERROR(run->BeginScratchJournal(start));
  }
  run->List(start);
  return run;
}

absl::StatusOr<DurableRun::Pointer> DurableRun::Fork(const Identity& identity, Deadline deadline) {
  auto fork =
      std::make_unique<DurableRun>(shared_, identity, StoreIn(identity.folder, identity.id));
  fork->scenario_ = scenario_;
  if (CanCopy(scenario_)) {
    RETURN_IF_ERROR(With(deadline, [&](Replica& replica) {
      ASSIGN_OR_RETURN(fork->replica_, replica.Copy(fork->tenant_, deadline));
      return absl::OkStatus();
    }));
  }
  RETURN_IF_ERROR(problem_);
  RETURN_IF_ERROR(FindUpload());
  fork->upload_ = upload_;
  if (fork->store_) {
    RETURN_IF_ERROR(
        fork->store_->CreateAsCopy(fork->StatusWith(store_->status().start()), *store_));
  } else if (!CanCopy(scenario_)) {
    ASSIGN_OR_RETURN(const Journal* journal, OpenJournal());
    ASSIGN_OR_RETURN(fork->scratch_journal_, journal->TemporaryCopy());
  }
  Monitor::Figures figures = monitor_.figures();
  figures.listing.set_simulation_id(identity.id);
  figures.listing.set_journaled(fork->store_ != nullptr);
  figures.listing.set_owner(WireText(identity.owner));
  figures.listing.set_created(identity.created);
  fork->monitor_.Begin(figures.listing, figures.tally);
  fork->monitor_.SetCapacity(figures.capacity);
  return fork;
}

DurableRun::Pointer DurableRun::Restore(SharedState& shared, const std::string& id,
                                        const std::filesystem::path& folder,
                                        RecordFile::Access access) {
  StoredRun::Pointer store = StoreIn(folder, id, access);
  const absl::Status opened = store->Open();
  const stored::Status& status = store->status();
  Identity identity{.id = id,
                    .steering_key = status.start().steering_key(),
                    .folder = folder,
                    .owner = status.start().owner(),
                    .created = status.start().created(),
                    .shared = status.shared(),
                    .temporary = status.temporary()};
  if (identity.created == 0) identity.created = store->folder().Modified(kInputsFile);
  auto run = std::make_unique<DurableRun>(shared, std::move(identity), std::move(store));
  run->ListStored();
  run->NoteProblem(opened).IgnoreError();
  return run;
}

void DurableRun::List(const stored::Start& start, const stored::Step* last_step) {
  scenario_ = start.scenario();
  v1::SimulationListing listing;
  listing.set_simulation_id(identity_.id);
  *listing.mutable_scenario() = scenario_;
  listing.set_time(start.start_time());
  listing.set_status(v1::RUN_STATUS_RUNNING);
  listing.mutable_counts()->set_free_nodes(start.num_nodes());
  listing.set_journaled(store_ != nullptr);
  listing.set_owner(WireText(identity_.owner));
  listing.set_created(identity_.created);
  listing.set_num_jobs(start.num_jobs());
  if (last_step != nullptr) {
    listing.set_step(last_step->number());
    listing.set_time(last_step->time());
    listing.set_status(last_step->status());
    *listing.mutable_counts() = last_step->counts();
  }
  monitor_.Begin(listing);
}

void DurableRun::ListStored() {
  const stored::Status& status = store_->status();
  List(status.start(), status.has_last_step() ? &status.last_step() : nullptr);
}

absl::Status DurableRun::NoteProblem(absl::Status status) {
  if (!problem_.ok() || !(absl::IsDataLoss(status) || absl::IsFailedPrecondition(status)))
    return status;
  problem_ = status;
  monitor_.SetProblem(status);
  LogError("simulation_unusable", {{"simulation", identity_.id}, {"cause", MessageOf(status)}});
  return status;
}

absl::StatusOr<const Journal*> DurableRun::OpenJournal() {
  if (!store_) return scratch_journal_.get();
  absl::StatusOr<const Journal*> journal = store_->OpenJournal();
  RETURN_IF_ERROR(NoteProblem(journal.status()));
  // It may have gone back after a power failure, or not have been readable at the start.
  if (!replica_ && problem_.ok() &&
      store_->status().last_step().number() != monitor_.listing().step())
    ListStored();
  return journal;
}

absl::Status DurableRun::FindUpload() {
  if (upload_) return absl::OkStatus();
  if (!store_) return Deleted();
  ASSIGN_OR_RETURN(RecordFile::Pointer file,
                   store_->folder().OpenFile(kInputsFile, RecordFile::Access::kRead));
  v1::Scenario scenario;
  ASSIGN_OR_RETURN(upload_, shared_.uploads.Read(std::move(file), scenario));
  // With the journal's start and the status lost, only the window and the seed are unknown.
  if (!store_->status().start().has_scenario()) scenario_ = std::move(scenario);
  return absl::OkStatus();
}

absl::StatusOr<Replica::Pointer> DurableRun::OpenReplica(const v1::Scenario& scenario,
                                                         const Journal* journal, Deadline deadline,
                                                         v1::SimulationInfo& info) {
  for (int attempt = 1;; ++attempt) {
    auto replica = Replica::Open(shared_, tenant_, *upload_, scenario, journal, deadline, info);
    if (replica.ok()) monitor_.SetCapacity(Capacity::Of(info));
    if (!absl::IsUnavailable(replica.status()) || attempt == kAttempts) return replica;
  }
}

absl::Status DurableRun::Revive(Deadline deadline) {
  if (tenant_->deleted) return Deleted();
  if (replica_) return absl::OkStatus();
  RETURN_IF_ERROR(problem_);
  absl::Status status = GoOnWithReplay(deadline);
  // The release that stored it accepted all of it.
  if (absl::IsInvalidArgument(status)) status = OtherModel(MessageOf(status));
  status = NoteProblem(status);
  const bool interrupted =
      !status.ok() && problem_.ok() && replay_ && replay_->replica()->loss().ok();
  if (!interrupted) replay_.reset();
  if (status.ok()) MigrateIfOld(deadline);
  return status;
}

absl::Status DurableRun::GoOnWithReplay(Deadline deadline) {
  ASSIGN_OR_RETURN(const Journal* journal, OpenJournal());
  if (!replay_) {
    RETURN_IF_ERROR(FindUpload());
    v1::SimulationInfo info;
    ASSIGN_OR_RETURN(Replica::Pointer replica, OpenReplica(scenario_, journal, deadline, info));
    if (journal == nullptr) {  // then it has taken no step
      replica_ = std::move(replica);
      return absl::OkStatus();
    }
    replay_.emplace(std::move(replica), std::move(info), *journal);
    ++shared_.replays;
    LogInfo("replay_started", {{"simulation", identity_.id}});
  }
  RETURN_IF_ERROR(replay_->Run(*journal, monitor_, deadline));
  replica_ = std::move(replay_->replica());
  may_be_unsaved_ = true;
  return absl::OkStatus();
}

// A failure costs nothing: it is tried again after the next replay.
void DurableRun::MigrateIfOld(Deadline deadline) {
  if (!store_ || !upload_->format_1() || !store_->folder().writable()) return;
  const absl::Status status =
      MigrateFormat1(*store_, *upload_, PartsOf(*replica_, worker::SCENARIO, deadline),
                     PartsOf(*replica_, worker::EPISODE, deadline));
  if (!status.ok())
    LogError("migration_failed", {{"simulation", identity_.id}, {"cause", MessageOf(status)}});
}

void DurableRun::DropIfLost() {
  if (!replica_ || replica_->loss().ok()) return;
  if (!store_ && !scratch_journal_ && replica_->step() > 0 && !tenant_->deleted) {
    NoteProblem(absl::DataLossError(
                    fmt::format("the simulation has no journal and is lost, but can be reset: {}",
                                MessageOf(replica_->loss()))))
        .IgnoreError();
  }
  replica_.reset();
}

absl::Status DurableRun::With(Deadline deadline, absl::FunctionRef<absl::Status(Replica&)> use) {
  for (int attempt = 1;; ++attempt) {
    absl::Status status = Revive(deadline);
    if (status.ok()) status = use(*replica_);
    DropIfLost();
    if (!absl::IsUnavailable(status) || attempt == kAttempts) return status;
  }
}

absl::Status DurableRun::RecordStep() {
  if (!store_ && !scratch_journal_) return absl::OkStatus();
  const worker::Stepped& last = replica_->last();
  stored::Entry entry;
  stored::Step& step = *entry.mutable_step();
  step.set_request(replica_->last_request());
  Describe(last.response(), step);
  if (last.has_paused_at()) step.set_paused_at(last.paused_at());
  if (absl::Status status = store_ ? store_->Append(entry) : scratch_journal_->Append(entry);
      !status.ok()) {
    LogError("journal_failed", {{"simulation", identity_.id}, {"cause", MessageOf(status)}});
    replica_.reset();
    return status;
  }
  may_be_unsaved_ = true;
  // Submissions can make a run finish again and again. Doubling keeps the writing linear.
  const std::optional<uint64_t> jobs = JobsIfFinished(step);
  if (jobs && *jobs > 0 && *jobs >= 2 * stored_jobs_) Save();
  return absl::OkStatus();
}

absl::Status DurableRun::StoreResults(Deadline deadline) {
  const std::optional<uint64_t> finished = JobsIfFinished(store_->status().last_step());
  // Nobody comes back for the first half of a temporary run.
  if (!replica_ || replica_->step() == 0 || (identity_.temporary && !finished))
    return absl::OkStatus();
  if (!store_->CurrentResults()) {
    v1::GetStateResponse state;
    RETURN_IF_ERROR(replica_->GetState(deadline, state));
    RETURN_IF_ERROR(store_->StoreResults(std::move(state), [&](ResultFile::Visitor visit) {
      return replica_->GetResults(false, deadline, visit);
    }));
  }
  stored_jobs_ = finished.value_or(stored_jobs_);
  return absl::OkStatus();
}

// A failure costs nothing but a later replay.
void DurableRun::Save(Deadline deadline) {
  if (!store_ || !may_be_unsaved_ || tenant_->deleted) return;
  const Clock::time_point start = Clock::now();
  absl::Status status = store_->Sync();
  if (status.ok()) status = StoreResults(deadline);
  may_be_unsaved_ = !status.ok() || !replica_;
  const Clock::time_point end = Clock::now();
  next_save_ = end + (status.ok() ? (end - start) * kTimeBetweenSavesOverCost
                                  : Clock::duration(kPauseAfterFailedSave));
  if (!status.ok())
    LogError("not_saved", {{"simulation", identity_.id}, {"cause", MessageOf(status)}});
}

bool DurableRun::SaveIfDue(Clock::time_point now) {
  const Clock::duration rest = replica_ ? kRestBeforeSaving : kRestBeforeReplaying;
  if (!store_ || !may_be_unsaved_ || now < next_save_ || now - monitor_.last_used() < rest)
    return false;
  const auto deadline = [end = Clock::now() + std::chrono::seconds(1)] {
    return Clock::now() < end ? absl::OkStatus()
                              : absl::DeadlineExceededError("its worker is busy");
  };
  if (!replica_) return ReplayAndSave(deadline);
  Save(deadline);
  return false;
}

bool DurableRun::ReplayAndSave(Deadline deadline) {
  if (!identity_.temporary && store_->status().has_last_step() &&
      !store_->SeemsToHaveCurrentResults()) {
    const absl::Status status = Revive(deadline);
    if (absl::IsDeadlineExceeded(status) && replay_) return true;
    if (status.ok()) Save(deadline);
    Close();
  }
  // Trying again is left to whoever uses it next.
  may_be_unsaved_ = false;
  return false;
}

std::optional<ResultFile> DurableRun::StoredResults() {
  if (!store_) return std::nullopt;
  // Damage to the journal hides no results, but it is to be told.
  if (problem_.ok()) OpenJournal().status().IgnoreError();
  return store_->CurrentResults();
}

absl::Status DurableRun::GetState(Deadline deadline, v1::GetStateResponse& state) {
  absl::Status status =
      With(deadline, [&](Replica& replica) { return replica.GetState(deadline, state); });
  const std::optional<ResultFile> told = IsOtherModel(status) ? StoredResults() : std::nullopt;
  if (!told || !told->head().has_state()) return status;
  state = told->head().state();
  return absl::OkStatus();
}

absl::StatusOr<ResultFile> DurableRun::GetResults(Deadline deadline) {
  absl::StatusOr<ResultFile> file;
  RETURN_IF_ERROR(With(deadline, [&](Replica& replica) {
    file = ResultFile::Spool(
        [&](ResultFile::Visitor visit) { return replica.GetResults(false, deadline, visit); });
    return file.status();
  }));
  return file;
}

absl::Status DurableRun::Reset(const v1::ResetSimulationRequest& request, Deadline deadline,
                               v1::SimulationInfo& info) {
  replay_.reset();
  RETURN_IF_ERROR(NoteProblem(FindUpload()));
  v1::Scenario scenario = scenario_;
  if (request.has_window()) *scenario.mutable_window() = request.window();
  if (request.has_seed()) scenario.set_seed(request.seed());
  if (replica_ && CanCopy(scenario)) {
    const absl::Status status = replica_->Reset(scenario, deadline, info);
    DropIfLost();
    if (replica_) RETURN_IF_ERROR(status);
  }
  if (!replica_ || !CanCopy(scenario)) {
    const bool same_jobs = problem_.ok() && EpisodeOf(scenario) == EpisodeOf(scenario_);
    const Journal* journal = same_jobs ? OpenJournal().value_or(nullptr) : nullptr;
    ASSIGN_OR_RETURN(replica_, OpenReplica(scenario, journal, deadline, info));
  }
  if (identity_.steering_key.empty()) identity_.steering_key = request.steering_key();
  const stored::Start start = StartOf(scenario, info);
  absl::Status status;
  if (store_) status = store_->Restart(start, PartsOf(*replica_, worker::EPISODE, deadline));
  if (scratch_journal_) status = BeginScratchJournal(start);
  if (!status.ok()) {
    replica_.reset();
    return status;
  }
  stored_jobs_ = 0;
  problem_ = absl::OkStatus();
  List(start);
  MigrateIfOld(deadline);
  return absl::OkStatus();
}

absl::Status DurableRun::SetSteeringKey(const std::string& key) {
  const std::string before = std::exchange(identity_.steering_key, key);
  absl::Status status = SetFlags(identity_.shared, identity_.temporary);
  if (!status.ok()) identity_.steering_key = before;
  return status;
}

absl::Status DurableRun::SetFlags(bool shared, bool temporary) {
  identity_.shared = shared;
  identity_.temporary = temporary;
  may_be_unsaved_ = true;
  return store_ ? store_->Update(StatusWith({})) : absl::OkStatus();
}

absl::Status DurableRun::Delete() {
  if (store_) RETURN_IF_ERROR(store_->folder().Remove());
  tenant_->deleted = true;
  return absl::OkStatus();
}

void DurableRun::Close() {
  replay_.reset();
  replica_.reset();
  scratch_journal_.reset();
  upload_.reset();
  if (store_) store_->CloseFiles();
}

void DurableRun::Unload() {
  const bool loaded = upload_ != nullptr;
  if (loaded) Save();
  Close();
  if (loaded) LogInfo("simulation_unloaded", {{"simulation", identity_.id}});
}

}  // namespace batchloop
