#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/hosting/deadline.h"
#include "server/hosting/fair_mutex.h"
#include "server/hosting/tenant.h"
#include "server/worker/channel.h"
#include "server/worker/worker.pb.h"

namespace batchloop {

// The server's end of one worker. Thread-safe; calls run one at a time.
class WorkerProcess {
 public:
  using FileHandler = absl::FunctionRef<void(v1::FileChunk&)>;

  // Runs `program worker MAX_BYTES`. If the worker dies, `losses` goes up by one.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Spawn(const std::string& program,
                                                              uint64_t max_bytes,
                                                              std::atomic<uint64_t>& losses);

  WorkerProcess(pid_t pid, int socket, std::atomic<uint64_t>& losses)
      : pid_(pid), losses_(losses), channel_(socket) {}
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  // Returns the worker's error, or UNAVAILABLE if it has ended. The deadline applies only while the
  // call waits for the lock, since a worker cannot be interrupted. If the tenant is deleted during
  // the call, the worker is killed as soon as that loses no other simulation.
  absl::Status Call(
      const worker::Request& request, worker::Reply& reply, const Tenant& tenant, Deadline deadline,
      FileHandler on_file = [](v1::FileChunk& /*none*/) {});

  // Call these when the worker begins and ceases to hold a simulation. Neither waits for a call.
  void Admit(const Tenant& tenant);
  void Evict(const Tenant& tenant, uint64_t simulation);

  // Kills the worker at once. A call under way fails with `cause`, if that is an error.
  void Kill(absl::Status cause = {});

  // Whether it is busy for a simulation that has been deleted.
  bool stuck() const { return stuck_; }
  // Unlike ended(), this asks the system, and so notices a death between calls.
  bool alive();
  bool ended() const { return ended_; }
  pid_t pid() const { return pid_; }
  uint64_t ResidentBytes() const { return Memory().resident_bytes; }
  // The resident memory without the program and its libraries, which all workers share.
  uint64_t PrivateBytes() const;

 private:
  struct MemoryUse {
    uint64_t resident_bytes = 0;
    uint64_t shared_bytes = 0;
  };

  MemoryUse Memory() const;
  // Notes that the process has ended, and returns how, for a message.
  std::string NoteEnd();
  absl::Status Ended(bool during_call);
  // The caller holds the lock.
  void CloseEvicted();

  const pid_t pid_;  // stays ours until the destructor, which alone reaps it
  std::atomic<bool> ended_ = false;
  std::atomic<uint64_t>& losses_;
  std::atomic<bool> stuck_ = false;
  std::atomic<size_t> unjournaled_ = 0;  // simulations that would be lost with it
  std::mutex mutex_;                     // Guards `evicted_` and `cause_`.
  std::vector<uint64_t> evicted_;
  absl::Status cause_;
  FairMutex fair_mutex_;
  Channel channel_;
};

}  // namespace batchloop
