#pragma once

#include <unistd.h>

#include "server/hosting/worker.h"
#include "server/worker/request_handler.h"

namespace batchloop {

// A worker that runs on its caller's thread. It must get nothing that needs SimGrid, which would
// take over the process's signals, and abort it on a bad platform.
class EmbeddedWorker final : public Worker {
 public:
  EmbeddedWorker();

  // A call under way runs to its end.
  void Kill(absl::Status /*cause*/) override { ended_ = true; }
  bool stuck() const override { return false; }
  bool alive() override { return !ended_; }
  bool ended() const override { return ended_; }
  pid_t pid() const override { return pid_; }
  // Its memory cannot be told from the rest of the process's.
  MemoryUse Memory() const override { return {}; }

 private:
  absl::Status Exchange(const worker::Request& request, worker::Reply& reply, const Tenant& tenant,
                        FileHandler on_file) override;
  void Close(uint64_t simulation) override { handler_.Drop(simulation); }

  const pid_t pid_ = getpid();
  std::atomic<bool> ended_ = false;
  const FileHandler* on_file_ = nullptr;  // of the call under way
  RequestHandler handler_;
};

}  // namespace batchloop
