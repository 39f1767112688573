#include "server/hosting/simulation_table.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <random>

#include "server/hosting/log.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kLongestName = 64;
constexpr size_t kRememberedExpiries = 10'000;
constexpr const char* kHowToMakeRoom = "; see `batchloop simulations list` and `delete`";

bool IsValidId(const std::string& id) {
  return id.size() <= kLongestName && std::all_of(id.begin(), id.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_';
         });
}

// Random, so that a client of an earlier server cannot reach another's simulation by mistake.
std::string NewName() {
  thread_local std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

absl::StatusOr<std::string> ChooseKey(const std::string& wish) {
  if (wish.size() > kLongestName)
    return BadInput("steering_key: expected up to {} characters", kLongestName);
  return wish.empty() ? NewName() : wish;
}

bool Owns(const Account& caller, const std::string& owner) {
  return caller.administrator || caller.name == owner;
}

bool MayRead(const Account& caller, const HostedSimulation& simulation) {
  return Owns(caller, simulation.owner()) || simulation.shared();
}

template <typename Request>
DurableRun::Identity IdentityOf(const Account& caller, const std::string& id,
                                const Request& request) {
  return {.id = id,
          .steering_key = request.steering_key(),
          .owner = caller.name,
          .created = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()),
          .temporary = request.temporary(),
          .kept = !id.empty() && !request.temporary() && !request.no_journal()};
}

}  // namespace

SimulationTable::SimulationTable(SharedState& shared, const Options& options)
    : shared_(shared), options_(options) {
  if (!shared.state) return;
  for (const std::string& id : shared.state->ids()) {
    if (!IsValidId(id)) continue;
    simulations_[id] = std::make_shared<HostedSimulation>(
        DurableRun::Restore(shared, id, shared.state->FolderOf(id), RecordFile::Access::kWrite));
    ++counts_[simulations_[id]->owner()];
    LogInfo("simulation_restored", {{"simulation", id}});
  }
}

absl::Status SimulationTable::CheckStoredBytes(const Account& caller) const {
  if (caller.max_stored_bytes == UINT64_MAX) return absl::OkStatus();
  uint64_t bytes = 0;
  for (const Pointer& simulation : All())
    bytes += simulation->owner() == caller.name ? simulation->StoredBytes() : 0;
  if (bytes < caller.max_stored_bytes) return absl::OkStatus();
  return PastLimit("your simulations are", "{} bytes (max-stored-bytes in the token file){}",
                   caller.max_stored_bytes, kHowToMakeRoom);
}

absl::Status SimulationTable::Add(const Account& caller, DurableRun::Identity& identity,
                                  bool durable, Maker make) {
  std::string& id = identity.id;
  if (id.empty()) id = NewName();
  if (!IsValidId(id)) {
    return BadInput("simulation_id: expected up to {} letters, digits, '-' and '_', found {}",
                    kLongestName, Quoted(id));
  }
  ASSIGN_OR_RETURN(identity.steering_key, ChooseKey(identity.steering_key));
  if (durable) identity.folder = shared_.state->FolderOf(id);
  if (durable) RETURN_IF_ERROR(CheckStoredBytes(caller));

  std::unique_lock lock(mutex_);
  if (simulations_.contains(id))
    return absl::AlreadyExistsError("there is a simulation " + Quoted(id) + " already");
  if (simulations_.size() >= options_.max_simulations) {
    return PastLimit("one more is", "{} simulations (--max-simulations){}",
                     options_.max_simulations, kHowToMakeRoom);
  }
  size_t& count = counts_[caller.name];
  if (count >= caller.max_simulations) {
    return PastLimit("one more is", "{} simulations (max-simulations in the token file){}",
                     caller.max_simulations, kHowToMakeRoom);
  }
  ++count;
  const auto entry = simulations_.try_emplace(id).first;
  lock.unlock();
  absl::StatusOr<DurableRun::Pointer> run = make(identity);
  lock.lock();
  if (!run.ok()) {
    simulations_.erase(entry);
    --count;
    return run.status();
  }
  entry->second = std::make_shared<HostedSimulation>(*std::move(run));
  std::erase_if(expired_, [&id](const Expiry& expiry) { return expiry.id == id; });
  return absl::OkStatus();
}

absl::Status SimulationTable::Create(const Account& caller, const v1::CreateSimulationRequest& head,
                                     std::string inputs, Deadline deadline,
                                     v1::CreateSimulationResponse& response) {
  DurableRun::Identity identity = IdentityOf(caller, head.simulation_id(), head);
  const bool durable = shared_.state && !head.no_journal();
  RETURN_IF_ERROR(Add(caller, identity, durable, [&](const DurableRun::Identity& chosen) {
    return DurableRun::Create(shared_, chosen, shared_.uploads.Intern(std::move(inputs)),
                              head.scenario(), deadline, *response.mutable_info());
  }));
  response.set_simulation_id(identity.id);
  response.set_steering_key(identity.steering_key);
  response.set_journaled(durable);
  LogInfo("simulation_created", {{"simulation", identity.id}, {"owner", caller.name}});
  return absl::OkStatus();
}

absl::Status SimulationTable::Fork(const Account& caller, const v1::ForkSimulationRequest& request,
                                   Deadline deadline, v1::ForkSimulationResponse& response) {
  ASSIGN_OR_RETURN(const Pointer parent, Find(caller, request.simulation_id(), Right::kRead));
  DurableRun::Identity identity = IdentityOf(caller, request.fork_id(), request);
  const bool durable = parent->durable() && !request.no_journal();
  RETURN_IF_ERROR(Add(caller, identity, durable, [&](const DurableRun::Identity& chosen) {
    absl::StatusOr<DurableRun::Pointer> fork = parent->Fork(chosen, deadline);
    if (fork.ok()) response.set_step((*fork)->monitor().listing().step());
    return fork;
  }));
  response.set_simulation_id(identity.id);
  response.set_steering_key(identity.steering_key);
  response.set_journaled(durable);
  LogInfo("simulation_forked", {{"simulation", identity.id}, {"parent", request.simulation_id()}});
  return absl::OkStatus();
}

absl::Status SimulationTable::TakeOver(const Account& caller, const v1::TakeOverRequest& request,
                                       Deadline deadline, v1::TakeOverResponse& response) {
  ASSIGN_OR_RETURN(const Pointer simulation, Find(caller, request.simulation_id(), Right::kChange));
  ASSIGN_OR_RETURN(*response.mutable_steering_key(), ChooseKey(request.steering_key()));
  response.set_journaled(simulation->durable());
  return simulation->TakeOver(response.steering_key(), deadline);
}

absl::Status SimulationTable::NotFound(const Account& caller, const std::string& id) const {
  for (const Expiry& expiry : expired_) {
    if (expiry.id == id && Owns(caller, expiry.owner)) return expiry.farewell;
  }
  return absl::NotFoundError("there is no simulation " + Quoted(id));
}

absl::StatusOr<SimulationTable::Pointer> SimulationTable::Find(const Account& caller,
                                                               const std::string& id,
                                                               Right right) const {
  const std::lock_guard lock(mutex_);
  const auto entry = simulations_.find(id);
  if (entry == simulations_.end() || !entry->second || !MayRead(caller, *entry->second))
    return NotFound(caller, id);
  if (right == Right::kRead || Owns(caller, entry->second->owner())) return entry->second;
  return WithReason(
      Reason::kOwner,
      absl::PermissionDeniedError(
          fmt::format("the simulation {} is another's; you may read it and fork it", Quoted(id))));
}

absl::Status SimulationTable::Delete(const Account& caller, const std::string& id) {
  ASSIGN_OR_RETURN(const Pointer simulation, Find(caller, id, Right::kChange));
  RETURN_IF_ERROR(Remove(simulation, absl::OkStatus()));
  LogInfo("simulation_deleted", {{"simulation", id}, {"by", caller.name}});
  return absl::OkStatus();
}

absl::Status SimulationTable::Remove(const Pointer& simulation, const absl::Status& farewell) {
  std::unique_lock lock(mutex_);
  const auto entry = simulations_.find(simulation->id());
  if (entry == simulations_.end() || entry->second != simulation) return Deleted();
  entry->second = nullptr;
  if (!farewell.ok()) expired_.push_back({simulation->id(), simulation->owner(), farewell});
  if (expired_.size() > kRememberedExpiries) expired_.pop_front();
  lock.unlock();
  absl::Status status = simulation->Delete();
  lock.lock();
  if (!status.ok()) {
    entry->second = simulation;  // so that deleting can be tried again
    return status;
  }
  simulations_.erase(entry);
  --counts_[simulation->owner()];
  return absl::OkStatus();
}

void SimulationTable::Renew(const Account& caller, const v1::RenewSimulationsRequest& request,
                            v1::RenewSimulationsResponse& response) const {
  response.set_lease_seconds(static_cast<double>(options_.lease.count()));
  for (const std::string& id : request.simulation_ids()) {
    const std::lock_guard lock(mutex_);
    const auto entry = simulations_.find(id);
    if (entry != simulations_.end() && entry->second && Owns(caller, entry->second->owner()))
      entry->second->Renew();
  }
}

std::vector<SimulationTable::Pointer> SimulationTable::ReadableBy(const Account& caller) const {
  std::vector<Pointer> readable = All();
  std::erase_if(readable, [&](const Pointer& simulation) { return !MayRead(caller, *simulation); });
  return readable;
}

std::vector<SimulationTable::Pointer> SimulationTable::All() const {
  std::vector<Pointer> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, simulation] : simulations_) {
    if (simulation) all.push_back(simulation);
  }
  return all;
}

void SimulationTable::Expire(Monitor::Clock::time_point now) {
  for (const Pointer& simulation : All()) {
    const Monitor& monitor = simulation->monitor();
    const bool abandoned = simulation->temporary() && now - monitor.last_seen() > options_.lease;
    const bool idle = now - monitor.last_used() > options_.longest_idle;
    if ((!abandoned && !idle) || simulation->busy()) continue;
    if (!abandoned && simulation->durable()) simulation->Unload();
    if (!abandoned && (simulation->durable() || simulation->kept())) continue;
    const std::string gone =
        fmt::format("the simulation {} has been deleted: it was", Quoted(simulation->id()));
    const absl::Status farewell =
        abandoned
            ? absl::NotFoundError(fmt::format(
                  "{} temporary, and its client was gone for {} s (--max-abandoned-seconds)", gone,
                  options_.lease.count()))
            : PastLimit(gone + " idle", "{} s (--max-idle-seconds)", options_.longest_idle.count());
    if (Remove(simulation, farewell).ok())
      LogInfo("simulation_expired", {{"simulation", simulation->id()}});
  }
}

}  // namespace batchloop
