#include "server/hosting/simulation_table.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <random>

#include "server/hosting/log.h"
#include "simcore/formats/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kLongestName = 64;
constexpr size_t kRememberedExpiries = 10'000;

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

}  // namespace

SimulationTable::SimulationTable(Host& host, const Options& options)
    : host_(host), options_(options) {
  if (!host.state) return;
  for (const std::string& id : host.state->ids()) {
    if (!IsValidId(id)) continue;
    simulations_[id] = std::make_shared<HostedSimulation>(
        DurableRun::Restore(host, id, host.state->FolderOf(id), RecordFile::Access::kWrite));
    LogInfo("simulation_restored", {{"simulation", id}});
  }
}

absl::Status SimulationTable::Add(DurableRun::Identity& identity, bool durable, Maker make) {
  std::string& id = identity.id;
  if (id.empty()) id = NewName();
  if (!IsValidId(id)) {
    return BadInput("simulation_id: expected up to {} letters, digits, '-' and '_', found {}",
                    kLongestName, Quoted(id));
  }
  ASSIGN_OR_RETURN(identity.steering_key, ChooseKey(identity.steering_key));
  if (durable) identity.folder = host_.state->FolderOf(id);

  std::unique_lock lock(mutex_);
  if (simulations_.contains(id))
    return absl::AlreadyExistsError("there is a simulation " + Quoted(id) + " already");
  if (simulations_.size() >= options_.most_simulations) {
    return PastLimit("one more is", "{} simulations (--max-simulations)",
                     options_.most_simulations);
  }
  const auto entry = simulations_.try_emplace(id).first;
  lock.unlock();
  absl::StatusOr<DurableRun::Pointer> run = make(identity);
  lock.lock();
  if (!run.ok()) {
    simulations_.erase(entry);
    return run.status();
  }
  entry->second = std::make_shared<HostedSimulation>(*std::move(run));
  std::erase(expired_, id);
  return absl::OkStatus();
}

absl::Status SimulationTable::Create(const v1::CreateSimulationRequest& head, std::string inputs,
                                     Patience patience, v1::CreateSimulationResponse& response) {
  DurableRun::Identity identity{head.simulation_id(), head.steering_key()};
  const bool durable = host_.state && !head.no_journal();
  RETURN_IF_ERROR(Add(identity, durable, [&](const DurableRun::Identity& chosen) {
    return DurableRun::Create(host_, chosen, host_.uploads.Intern(std::move(inputs)),
                              head.scenario(), patience, *response.mutable_info());
  }));
  response.set_simulation_id(identity.id);
  response.set_steering_key(identity.steering_key);
  response.set_journaled(durable);
  LogInfo("simulation_created", {{"simulation", identity.id}});
  return absl::OkStatus();
}

absl::Status SimulationTable::Fork(const v1::ForkSimulationRequest& request, Patience patience,
                                   v1::ForkSimulationResponse& response) {
  ASSIGN_OR_RETURN(const Pointer parent, Find(request.simulation_id()));
  DurableRun::Identity identity{request.fork_id(), request.steering_key()};
  const bool durable = parent->durable() && !request.no_journal();
  RETURN_IF_ERROR(Add(identity, durable, [&](const DurableRun::Identity& chosen) {
    absl::StatusOr<DurableRun::Pointer> fork = parent->Fork(chosen, patience);
    if (fork.ok()) response.set_step((*fork)->monitor().listing().step());
    return fork;
  }));
  response.set_simulation_id(identity.id);
  response.set_steering_key(identity.steering_key);
  response.set_journaled(durable);
  LogInfo("simulation_forked", {{"simulation", identity.id}, {"parent", request.simulation_id()}});
  return absl::OkStatus();
}

absl::Status SimulationTable::TakeOver(const v1::TakeOverRequest& request, Patience patience,
                                       v1::TakeOverResponse& response) {
  ASSIGN_OR_RETURN(const Pointer simulation, Find(request.simulation_id()));
  ASSIGN_OR_RETURN(*response.mutable_steering_key(), ChooseKey(request.steering_key()));
  response.set_journaled(simulation->durable());
  return simulation->TakeOver(response.steering_key(), patience);
}

absl::Status SimulationTable::NotFound(const std::string& id) const {
  if (std::find(expired_.begin(), expired_.end(), id) != expired_.end()) {
    return PastLimit(fmt::format("the simulation {} has been deleted: it was idle", Quoted(id)),
                     "{} s (--max-idle-seconds)", options_.longest_idle.count());
  }
  return absl::NotFoundError("there is no simulation " + Quoted(id));
}

absl::StatusOr<SimulationTable::Pointer> SimulationTable::Find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto entry = simulations_.find(id);
  if (entry == simulations_.end() || !entry->second) return NotFound(id);
  return entry->second;
}

absl::Status SimulationTable::Delete(const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto entry = simulations_.find(id);
  if (entry == simulations_.end() || !entry->second) return NotFound(id);
  const Pointer simulation = std::exchange(entry->second, nullptr);
  lock.unlock();
  simulation->Retire();
  absl::Status status = simulation->durable() ? host_.state->Remove(id) : absl::OkStatus();
  lock.lock();
  if (!status.ok()) {
    entry->second = simulation;  // so that deleting can be tried again
    return status;
  }
  simulations_.erase(entry);
  lock.unlock();
  LogInfo("simulation_deleted", {{"simulation", id}});
  return absl::OkStatus();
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
    if (now - simulation->monitor().last_used() <= options_.longest_idle || simulation->busy())
      continue;
    if (simulation->durable()) {
      simulation->Unload();
      continue;
    }
    const std::string id = simulation->monitor().listing().simulation_id();
    {
      const std::lock_guard lock(mutex_);
      const auto entry = simulations_.find(id);
      if (entry == simulations_.end() || entry->second != simulation) continue;
      simulations_.erase(entry);
      expired_.push_back(id);
      if (expired_.size() > kRememberedExpiries) expired_.pop_front();
    }
    simulation->Retire();
    LogInfo("simulation_expired", {{"simulation", id}});
  }
}

}  // namespace batchloop
