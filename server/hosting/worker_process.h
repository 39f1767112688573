#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "server/hosting/worker.h"
#include "server/worker/channel.h"

namespace batchloop {

// The server's end of a worker that is a process of its own. If a simulation is deleted during a
// call for it, the process is killed as soon as that loses no other simulation.
class WorkerProcess final : public Worker {
 public:
  // Runs `program worker MAX_BYTES`. If the worker dies, `losses` goes up by one.
  static absl::StatusOr<std::unique_ptr<Worker>> Spawn(const std::string& program,
                                                       uint64_t max_bytes,
                                                       std::atomic<uint64_t>& losses);

  WorkerProcess(pid_t pid, int socket, std::atomic<uint64_t>& losses)
      : pid_(pid), losses_(losses), channel_(socket) {}
  ~WorkerProcess() override;

  void Kill(absl::Status cause) override;
  bool stuck() const override { return stuck_; }
  bool alive() override;
  bool ended() const override { return ended_; }
  pid_t pid() const override { return pid_; }
  MemoryUse Memory() const override;

 private:
  absl::Status Exchange(const worker::Request& request, worker::Reply& reply, const Tenant& tenant,
                        FileHandler on_file) override;
  void Close(uint64_t simulation) override;

  // Notes that the process has ended, and returns how, for a message.
  std::string NoteEnd();
  absl::Status Ended(bool during_call);

  const pid_t pid_;  // stays ours until the destructor, which alone reaps it
  std::atomic<bool> ended_ = false;
  std::atomic<uint64_t>& losses_;
  std::atomic<bool> stuck_ = false;
  std::mutex cause_mutex_;
  absl::Status cause_;
  Channel channel_;
};

}  // namespace batchloop
