#include "clients/bridges/common/child.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "simcore/base/descriptors.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr int kCannotRun = 127;
constexpr int kStopPolls = 1000;
constexpr int kStopPollMicroseconds = 5000;

std::vector<char*> PointersTo(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = const_cast<char*>(texts[i].c_str());
  return pointers;
}

// Between fork and exec, so it allocates nothing.
bool Prepare(const Command& command, const char* folder, const char* log, int socket,
             pid_t parent) {
  const int output =
      chdir(folder) == 0 ? open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600) : -1;
  if (output < 0 || setsid() < 0) return false;
  dup2(socket, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  CloseDescriptorsFrom(STDERR_FILENO + 1);
  if (command.one_core) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    sched_setaffinity(0, sizeof(cores), &cores);
  }
  if (command.never_root && geteuid() == 0 &&
      (setgroups(0, nullptr) != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0))
    return false;
  // A change of user would clear this.
  return prctl(PR_SET_PDEATHSIG, command.stop_signal) == 0 && getppid() == parent;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const Command& command,
                                                    const std::string& folder) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    return SystemError(errno, "cannot start {}", command.name);
  const std::vector<char*> words = PointersTo(command.words);
  const std::vector<char*> environment = PointersTo(command.environment);
  const std::string log = command.name + ".log";
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid == 0) {
    if (Prepare(command, folder.c_str(), log.c_str(), sockets[1], parent))
      execve(words[0], words.data(), environment.data());
    _exit(kCannotRun);
  }
  const int error = errno;
  close(sockets[1]);
  if (pid > 0) return std::make_unique<Child>(command, pid, sockets[0]);
  close(sockets[0]);
  return SystemError(error, "cannot start {}", command.name);
}

Child::~Child() {
  kill(pid_, command_.stop_signal != 0 ? command_.stop_signal : SIGKILL);
  for (int polls = 0; polls < kStopPolls && !ExitStatus(); ++polls) usleep(kStopPollMicroseconds);
  // Until the leader is reaped, no other group can have its id.
  kill(-pid_, SIGKILL);
  while (waitpid(-pid_, nullptr, 0) > 0 || errno == EINTR) {
  }
  close(socket_);
}

void Child::SendLine(std::string line) const {
  line += '\n';
  for (size_t done = 0; done < line.size();) {
    const ssize_t sent = send(socket_, &line[done], line.size() - done, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    done += std::max<ssize_t>(sent, 0);
  }
}

std::optional<std::string> Child::ReceiveLine(int milliseconds) {
  for (size_t searched = 0;;) {
    if (const size_t end = received_.find('\n', searched); end != std::string::npos) {
      std::string line = received_.substr(0, end);
      received_.erase(0, end + 1);
      return line;
    }
    searched = received_.size();
    pollfd input{socket_, POLLIN};
    if (poll(&input, 1, milliseconds) <= 0) return std::nullopt;
    std::array<char, 1 << 14> part;
    const ssize_t count = recv(socket_, part.data(), part.size(), 0);
    if (count <= 0) {
      usleep(kStopPollMicroseconds);  // It is about to end.
      return std::nullopt;
    }
    received_.append(part.data(), count);
  }
}

std::optional<int> Child::ExitStatus() const {
  siginfo_t end{};
  if (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0)
    return std::nullopt;
  return end.si_status + (end.si_code == CLD_EXITED ? 0 : 128);
}

}  // namespace batchloop
