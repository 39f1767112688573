#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/hosting/turns.h"
#include "server/worker/channel.h"
#include "server/worker/worker.pb.h"

namespace batchloop {

// The server's end of one worker. Thread-safe; calls take turns.
class WorkerProcess {
 public:
  using FileHandler = absl::FunctionRef<void(v1::FileChunk&)>;

  // Runs `program worker MOST_BYTES`. If the worker dies, `losses` goes up by one.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Spawn(const std::string& program,
                                                              uint64_t most_bytes,
                                                              std::atomic<uint64_t>& losses);

  WorkerProcess(pid_t pid, int socket, std::atomic<uint64_t>& losses)
      : pid_(pid), losses_(losses), channel_(socket) {}
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  // Returns the worker's error, or UNAVAILABLE if it has ended.
  // Patience counts only until the call has its turn.
  absl::Status Call(const worker::Request& request, worker::Reply& reply, Patience patience);
  absl::Status Call(const worker::Request& request, worker::Reply& reply, Patience patience,
                    FileHandler on_file);

  // Does not wait for a call to end.
  void Kill();

  // Also notices an end between calls.
  bool alive();
  bool ended() const { return ended_; }
  pid_t pid() const { return pid_; }
  uint64_t ResidentBytes() const;

 private:
  // Returns how it has ended.
  std::string NoteEnd();

  const pid_t pid_;  // stays ours until the destructor, which alone reaps it
  std::atomic<bool> ended_ = false;
  std::atomic<uint64_t>& losses_;
  Turns turns_;
  Channel channel_;
};

}  // namespace batchloop
