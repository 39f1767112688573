#pragma once

#include <absl/status/statusor.h>

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "server/hosting/worker.h"
#include "server/store/upload.h"

namespace batchloop {

// Hands out workers by the machine that they hold. Thread-safe.
class WorkerPool {
 public:
  // The worker is in use until the last copy of this is gone. It must not outlive the pool.
  using Lease = std::shared_ptr<Worker>;

  struct Options {
    std::string program = "/proc/self/exe";
    // The most workers over which the simulations of one machine are spread.
    size_t workers_per_machine = 1;
    size_t max_workers = 256;
    uint64_t worker_bytes = 0;  // The most memory for each worker; 0 for no limit.
    bool embedded = false;      // If true, only what needs SimGrid gets a process of its own.
  };

  struct Listing {
    size_t slot = 0;  // the lowest number that was free when it started
    pid_t pid = 0;
    uint64_t resident_bytes = 0;
  };

  explicit WorkerPool(Options options) : options_(std::move(options)) {}

  // A worker that has loaded `machine`, or none yet. Others of that account may use it too.
  absl::StatusOr<Lease> Share(const MachineKey& machine, const Account& account);
  // A worker for reading a client's files, which the server never parses itself. It holds no
  // simulation, so none is lost if a file makes it crash. If the limits allow no more workers, it
  // is one that holds simulations of the same account.
  absl::StatusOr<Lease> ShareReader(const Account& account);
  // A new worker for the simgrid engine, which nobody else will ever get.
  absl::StatusOr<Lease> Dedicate(const Account& account);

  // If all workers together have more memory than `bytes`, ends idle ones, and then the largest
  // that has grown since the last call.
  void KeepWithin(uint64_t bytes);

  // Ends the calls under way, and lets no worker start again.
  void KillAll();

  std::vector<Listing> List();
  // The number of workers that have died. Each is replaced when it is next needed.
  uint64_t losses() const { return losses_; }

 private:
  struct Entry {
    std::unique_ptr<Worker> worker;
    std::string machine;
    std::string owner;
    bool dedicated = false;
    size_t slot = 0;
    size_t leases = 0;
    uint64_t private_bytes = 0;  // As measured by the last call of KeepWithin().
  };
  using Entries = std::list<Entry>;

  absl::StatusOr<Lease> Spawn(const MachineKey& machine, const Account& account, bool dedicated);
  size_t InUseBy(const Account& account) const;
  Lease LeaseOf(Entries::iterator entry);
  void Return(Entries::iterator entry);

  const Options options_;
  std::atomic<uint64_t> losses_ = 0;
  std::mutex mutex_;
  Entries entries_;  // The worker whose lease was returned last comes first.
  bool closed_ = false;
};

}  // namespace batchloop
