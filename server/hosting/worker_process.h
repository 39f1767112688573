#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/worker/channel.h"
#include "server/worker/worker.pb.h"

namespace batchloop {

// The server's end of one worker. Thread-safe; calls take turns.
class WorkerProcess {
 public:
  using FileHandler = absl::FunctionRef<void(const v1::FileChunk&)>;

  // Runs `program worker`.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Spawn(const std::string& program);

  WorkerProcess(pid_t pid, int socket) : pid_(pid), channel_(socket) {}
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  // Returns the worker's error, or UNAVAILABLE if it has ended.
  absl::Status Call(const worker::Request& request, worker::Reply& reply);
  absl::Status Call(const worker::Request& request, worker::Reply& reply, FileHandler on_file);

  // Does not wait for a call to end.
  void Kill();

  // Also notices an end between calls.
  bool alive();
  pid_t pid() const { return pid_; }

 private:
  std::string DescribeEnd();

  const pid_t pid_;  // stays ours until the destructor, which alone reaps it
  std::atomic<bool> ended_ = false;
  std::mutex mutex_;
  Channel channel_;
};

}  // namespace batchloop
