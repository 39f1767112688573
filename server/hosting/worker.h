#pragma once

#include <sys/types.h>

#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/hosting/deadline.h"
#include "server/hosting/fair_mutex.h"
#include "server/hosting/tenant.h"
#include "server/worker/worker.pb.h"

namespace batchloop {

// What holds simulations for a server: a WorkerProcess or an EmbeddedWorker. Thread-safe; calls run
// one at a time.
class Worker {
 public:
  using FileHandler = absl::FunctionRef<void(v1::FileChunk&)>;

  struct MemoryUse {
    uint64_t resident_bytes = 0;
    uint64_t private_bytes = 0;  // without the program and its libraries, which all workers share
  };

  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;

  // Returns the worker's error, or UNAVAILABLE if it has ended. The deadline applies only while the
  // call waits for its turn, since a worker cannot be interrupted.
  absl::Status Call(
      const worker::Request& request, worker::Reply& reply, const Tenant& tenant, Deadline deadline,
      FileHandler on_file = [](v1::FileChunk& /*none*/) {});

  // Call these when the worker begins and ceases to hold a simulation. Neither waits for a call.
  void Admit(const Tenant& tenant);
  void Evict(const Tenant& tenant, uint64_t simulation);

  // Ends the worker. A call under way fails with `cause`, if that is an error.
  virtual void Kill(absl::Status cause) = 0;

  // Whether it is busy for a simulation that has been deleted.
  virtual bool stuck() const = 0;
  // Unlike ended(), this asks the system, and so notices a death between calls.
  virtual bool alive() = 0;
  virtual bool ended() const = 0;
  virtual pid_t pid() const = 0;
  virtual MemoryUse Memory() const = 0;

 protected:
  // The number of simulations that would be lost with it.
  size_t unjournaled() const { return unjournaled_; }

 private:
  // Both are called by one thread at a time. Exchange() fails only if no reply has come.
  virtual absl::Status Exchange(const worker::Request& request, worker::Reply& reply,
                                const Tenant& tenant, FileHandler on_file) = 0;
  virtual void Close(uint64_t simulation) = 0;

  // The caller has the turn.
  void CloseEvicted();

  std::atomic<size_t> unjournaled_ = 0;
  std::mutex mutex_;  // Guards `evicted_`.
  std::vector<uint64_t> evicted_;
  FairMutex turn_;
};

}  // namespace batchloop
