#include "server/hosting/worker_pool.h"

#include <algorithm>
#include <set>

#include "server/hosting/embedded_worker.h"
#include "server/hosting/log.h"
#include "server/hosting/worker_process.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

// A worker that stays spares the next simulation the loading of its machine.
constexpr size_t kIdleWorkers = 4;

}  // namespace

absl::StatusOr<WorkerPool::Lease> WorkerPool::Share(const MachineKey& machine,
                                                    const Account& account) {
  const std::lock_guard lock(mutex_);
  auto least_used = entries_.end();
  size_t workers = 0;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->dedicated || entry->machine != machine.name || entry->owner != account.name ||
        !entry->worker->alive() || entry->worker->stuck())
      continue;
    if (workers++ == 0 || entry->leases < least_used->leases) least_used = entry;
  }
  if (workers > 0 &&
      (least_used->leases == 0 || workers >= options_.workers_per_machine ||
       entries_.size() >= options_.max_workers || InUseBy(account) >= account.max_workers)) {
    return LeaseOf(least_used);
  }
  return Spawn(machine, account, false);
}

absl::StatusOr<WorkerPool::Lease> WorkerPool::ShareReader(const Account& account) {
  absl::StatusOr<Lease> reader = Share({.name = "reader"}, account);
  if (!IsPastLimit(reader.status())) return reader;
  const std::lock_guard lock(mutex_);
  const auto own = std::find_if(entries_.begin(), entries_.end(), [&account](const Entry& entry) {
    return !entry.dedicated && entry.owner == account.name && entry.worker->alive() &&
           !entry.worker->stuck();
  });
  if (own == entries_.end()) return reader;
  return LeaseOf(own);
}

absl::StatusOr<WorkerPool::Lease> WorkerPool::Dedicate(const Account& account) {
  const std::lock_guard lock(mutex_);
  return Spawn({.needs_simgrid = true}, account, true);
}

size_t WorkerPool::InUseBy(const Account& account) const {
  return std::count_if(entries_.begin(), entries_.end(), [&account](const Entry& entry) {
    return entry.owner == account.name && entry.leases > 0 && !entry.worker->ended();
  });
}

absl::StatusOr<WorkerPool::Lease> WorkerPool::Spawn(const MachineKey& machine,
                                                    const Account& account, bool dedicated) {
  if (closed_) return absl::UnavailableError("the server is shutting down");
  if (InUseBy(account) >= account.max_workers) {
    return PastLimit("one more is", "{} worker processes (max-workers in the token file)",
                     account.max_workers);
  }
  std::set<size_t> slots;
  for (const Entry& entry : entries_) {
    if (entry.worker->alive()) slots.insert(entry.slot);
  }
  if (slots.size() >= options_.max_workers) {
    const auto idle = std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) {
      return entry.leases == 0 && !entry.worker->ended();
    });
    if (idle == entries_.end())
      return PastLimit("one more is", "{} worker processes (--max-workers)", options_.max_workers);
    slots.erase(idle->slot);
    entries_.erase(idle);
  }
  size_t slot = 0;
  while (slots.contains(slot)) ++slot;
  std::unique_ptr<Worker> started;
  if (options_.embedded && !machine.needs_simgrid) {
    started = std::make_unique<EmbeddedWorker>();
  } else {
    ASSIGN_OR_RETURN(started,
                     WorkerProcess::Spawn(options_.program, options_.worker_bytes, losses_));
  }
  entries_.push_front({std::move(started), machine.name, account.name, dedicated, slot});
  return LeaseOf(entries_.begin());
}

WorkerPool::Lease WorkerPool::LeaseOf(Entries::iterator entry) {
  ++entry->leases;
  return {entry->worker.get(), [this, entry](Worker* /*worker*/) { Return(entry); }};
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
        (other->dedicated || !other->worker->alive() || ++idle > kIdleWorkers)) {
      retired.splice(retired.end(), entries_, other);
    }
  }
}

std::vector<WorkerPool::Listing> WorkerPool::List() {
  const std::lock_guard lock(mutex_);
  std::vector<Listing> workers;
  for (const Entry& entry : entries_) {
    if (entry.worker->alive())
      workers.push_back({entry.slot, entry.worker->pid(), entry.worker->Memory().resident_bytes});
  }
  return workers;
}

void WorkerPool::KeepWithin(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  uint64_t total = 0;
  Entry* culprit = nullptr;
  for (Entry& entry : entries_) {
    const uint64_t now = entry.worker->ended() ? 0 : entry.worker->Memory().private_bytes;
    total += now;
    const bool grown = now > std::exchange(entry.private_bytes, now);
    if (grown && entry.leases > 0 && (culprit == nullptr || now > culprit->private_bytes))
      culprit = &entry;
  }
  for (const Entry& entry : entries_) {
    if (total <= bytes || entry.leases > 0) continue;
    entry.worker->Kill({});
    total -= entry.private_bytes;
  }
  if (total <= bytes || culprit == nullptr) return;
  LogError("worker_ended_for_memory", {{"pid", std::to_string(culprit->worker->pid())}});
  culprit->worker->Kill(
      PastLimit("all workers together are", "{} bytes of memory (--max-memory-bytes)", bytes));
}

void WorkerPool::KillAll() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const Entry& entry : entries_) entry.worker->Kill({});
}

}  // namespace batchloop
