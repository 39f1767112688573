#include "server/hosting/simulation_table.h"

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "server/hosting/log.h"
#include "simcore/formats/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

constexpr size_t kLongestId = 64;

bool IsValidId(const std::string& id) {
  return id.size() <= kLongestId && std::all_of(id.begin(), id.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_';
         });
}

// Random, so that a client of an earlier server cannot reach another's simulation by mistake.
std::string NewId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

absl::Status NotFound(const std::string& id) {
  return absl::NotFoundError("there is no simulation " + Quoted(id));
}

}  // namespace

absl::Status SimulationTable::Create(std::string id, const Upload& upload,
                                     v1::CreateSimulationResponse& response) {
  if (id.empty()) id = NewId();
  if (!IsValidId(id)) {
    return BadInput("simulation_id: expected up to {} letters, digits, '-' and '_', found {}",
                    kLongestId, Quoted(id));
  }
  std::unique_lock lock(mutex_);
  if (!simulations_.try_emplace(id).second) {
    return absl::AlreadyExistsError("there is a simulation " + Quoted(id) + " already");
  }
  lock.unlock();
  auto simulation = HostedSimulation::Open(id, upload, pool_, *response.mutable_info());
  lock.lock();
  if (!simulation.ok()) {
    simulations_.erase(id);
    return simulation.status();
  }
  simulations_[id] = *std::move(simulation);
  response.set_simulation_id(id);
  LogInfo("simulation_created", {{"simulation", id}});
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<HostedSimulation>> SimulationTable::Find(
    const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto entry = simulations_.find(id);
  if (entry == simulations_.end() || !entry->second) return NotFound(id);
  return entry->second;
}

absl::Status SimulationTable::Delete(const std::string& id) {
  std::shared_ptr<HostedSimulation> deleted;  // closed after the lock is given up
  const std::lock_guard lock(mutex_);
  const auto entry = simulations_.find(id);
  if (entry == simulations_.end() || !entry->second) return NotFound(id);
  deleted = std::move(entry->second);
  simulations_.erase(entry);
  LogInfo("simulation_deleted", {{"simulation", id}});
  return absl::OkStatus();
}

std::vector<std::shared_ptr<HostedSimulation>> SimulationTable::All() const {
  std::vector<std::shared_ptr<HostedSimulation>> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, simulation] : simulations_) {
    if (simulation) all.push_back(simulation);
  }
  return all;
}

}  // namespace batchloop
