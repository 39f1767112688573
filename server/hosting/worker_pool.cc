#include "server/hosting/worker_pool.h"

#include <algorithm>
#include <set>

#include "simcore/model/status.h"

namespace batchloop {
namespace {

// A worker that stays spares the next simulation the loading of its machine.
constexpr size_t kIdleWorkers = 4;

}  // namespace

absl::StatusOr<WorkerPool::Lease> WorkerPool::Share(const std::string& machine) {
  const std::lock_guard lock(mutex_);
  auto least_used = entries_.end();
  size_t workers = 0;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->dedicated || entry->machine != machine || !entry->process->alive()) continue;
    if (workers++ == 0 || entry->leases < least_used->leases) least_used = entry;
  }
  if (workers > 0 && (least_used->leases == 0 || workers >= options_.workers_per_machine ||
                      entries_.size() >= options_.most_workers)) {
    return LeaseOf(least_used);
  }
  return Spawn(machine, false);
}

absl::StatusOr<WorkerPool::Lease> WorkerPool::Dedicate() {
  const std::lock_guard lock(mutex_);
  return Spawn("", true);
}

absl::StatusOr<WorkerPool::Lease> WorkerPool::Spawn(const std::string& machine, bool dedicated) {
  if (closed_) return absl::UnavailableError("the server is shutting down");
  std::set<size_t> slots;
  for (const Entry& entry : entries_) {
    if (entry.process->alive()) slots.insert(entry.slot);
  }
  if (slots.size() >= options_.most_workers) {
    const auto idle = std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) {
      return entry.leases == 0 && !entry.process->ended();
    });
    if (idle == entries_.end())
      return PastLimit("one more is", "{} worker processes (--max-workers)", options_.most_workers);
    slots.erase(idle->slot);
    entries_.erase(idle);
  }
  size_t slot = 0;
  while (slots.contains(slot)) ++slot;
  ASSIGN_OR_RETURN(std::unique_ptr<WorkerProcess> process,
                   WorkerProcess::Spawn(options_.program, options_.worker_bytes, losses_));
  entries_.push_front({std::move(process), machine, dedicated, slot});
  return LeaseOf(entries_.begin());
}

WorkerPool::Lease WorkerPool::LeaseOf(Entries::iterator entry) {
  ++entry->leases;
  return {entry->process.get(), [this, entry](WorkerProcess* /*process*/) { Return(entry); }};
}

void WorkerPool::Return(Entries::iterator entry) {
  Entries retired;  // reaped after the lock is given up
  const std::lock_guard lock(mutex_);
  --entry->leases;
  entries_.splice(entries_.begin(), entries_, entry);
  size_t idle = 0;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto other = next++;
    if (other->leases == 0 &&
        (other->dedicated || !other->process->alive() || ++idle > kIdleWorkers)) {
      retired.splice(retired.end(), entries_, other);
    }
  }
}

std::vector<WorkerPool::Listing> WorkerPool::List() {
  const std::lock_guard lock(mutex_);
  std::vector<Listing> workers;
  for (const Entry& entry : entries_) {
    if (entry.process->alive())
      workers.push_back({entry.slot, entry.process->pid(), entry.process->ResidentBytes()});
  }
  return workers;
}

void WorkerPool::KillAll() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const Entry& entry : entries_) entry.process->Kill();
}

}  // namespace batchloop
