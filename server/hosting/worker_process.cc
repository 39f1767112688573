#include "server/hosting/worker_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>

#include "server/hosting/log.h"
#include "server/worker/worker.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::StatusOr<std::unique_ptr<Worker>> WorkerProcess::Spawn(const std::string& program,
                                                             uint64_t max_bytes,
                                                             std::atomic<uint64_t>& losses) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    return SystemError(errno, "cannot start a worker");
  }
  // How often a long call looks whether it is still wanted.
  const timeval timeout{.tv_usec = 100'000};
  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, sockets[1], kWorkerSocket);
  // In a group of its own, a worker survives Ctrl-C until the server has finished with it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);

  std::string name = "batchloop";
  std::string command = "worker";
  std::string limit = std::to_string(max_bytes);
  const std::array<char*, 4> arguments = {name.data(), command.data(), limit.data(), nullptr};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(sockets[1]);
  if (error != 0) {
    close(sockets[0]);
    return SystemError(error, "cannot start a worker from {}", program);
  }
  LogInfo("worker_started", {{"pid", std::to_string(pid)}});
  return std::make_unique<WorkerProcess>(pid, sockets[0], losses);
}

WorkerProcess::~WorkerProcess() {
  Kill({});
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void WorkerProcess::Kill(absl::Status cause) {
  const std::lock_guard lock(cause_mutex_);
  cause_.Update(std::move(cause));
  ended_ = true;
  kill(pid_, SIGKILL);
}

bool WorkerProcess::alive() {
  siginfo_t end{};
  if (!ended_ && (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0))
    NoteEnd();
  return !ended_;
}

WorkerProcess::MemoryUse WorkerProcess::Memory() const {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  uint64_t shared_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid_)) >> mapped_pages >> resident_pages >>
      shared_pages;
  const uint64_t page_bytes = sysconf(_SC_PAGESIZE);
  return {resident_pages * page_bytes,
          (resident_pages - std::min(resident_pages, shared_pages)) * page_bytes};
}

std::string WorkerProcess::NoteEnd() {
  kill(pid_, SIGKILL);  // in case it has only sent nonsense
  siginfo_t end{};
  while (waitid(P_PID, pid_, &end, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
  }
  std::string cause =
      fmt::format("{} {}", end.si_code == CLD_EXITED ? "status" : "signal", end.si_status);
  if (!ended_.exchange(true)) {
    ++losses_;
    LogError("worker_lost", {{"pid", std::to_string(pid_)}, {"cause", cause}});
  }
  return cause;
}

absl::Status WorkerProcess::Ended(bool during_call) {
  const std::string how = NoteEnd();
  const std::lock_guard lock(cause_mutex_);
  if (cause_.ok())
    return absl::UnavailableError("the simulation's worker process has ended with " + how);
  if (during_call) return cause_;
  return absl::UnavailableError("the simulation's worker process was ended: " + MessageOf(cause_));
}

void WorkerProcess::Close(uint64_t simulation) {
  worker::Request request;
  request.set_simulation(simulation);
  request.mutable_close();
  worker::Reply reply;
  if (!ended_ && !(channel_.Send(request) && channel_.Receive(reply))) NoteEnd();
}

absl::Status WorkerProcess::Exchange(const worker::Request& request, worker::Reply& reply,
                                     const Tenant& tenant, FileHandler on_file) {
  if (ended_) return Ended(false);
  const auto give_up_if_deleted = [&] {
    stuck_ = tenant.deleted.load();
    if (stuck_ && unjournaled() <= (tenant.journaled ? 0 : 1)) Kill({});
  };
  // A worker that refuses a request part way still tells why.
  channel_.Send(request);
  bool connected = channel_.Receive(reply, give_up_if_deleted);
  for (; connected && reply.has_file(); connected = channel_.Receive(reply, give_up_if_deleted))
    on_file(*reply.mutable_file());
  stuck_ = false;
  if (!connected) return Ended(true);
  if (reply.has_fatal()) NoteEnd();
  return absl::OkStatus();
}

}  // namespace batchloop
