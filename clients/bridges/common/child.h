#pragma once

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace batchloop {

struct Command {
  std::string name;  // for messages; its output goes to NAME.log
  std::vector<std::string> words;
  std::vector<std::string> environment;  // NAME=VALUE; it inherits nothing else
  bool one_core = false;
  bool never_root = false;
  int stop_signal = SIGKILL;  // also if this process dies; 0 to leave it running then
};

// The user and group that stand in for root.
inline constexpr uid_t kNobody = 65534;

// A process in a group of its own. Its standard input is a socket, on which it also answers.
class Child {
 public:
  static absl::StatusOr<std::unique_ptr<Child>> Start(const Command& command,
                                                      const std::string& folder);

  Child(Command command, pid_t pid, int socket)
      : command_(std::move(command)), pid_(pid), socket_(socket) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // Ends the whole group.
  ~Child();

  const std::string& name() const { return command_.name; }

  // To a child that has ended, it sends nothing.
  void SendLine(std::string line) const;
  // Waits up to `milliseconds`.
  std::optional<std::string> ReceiveLine(int milliseconds);

  // As a shell gives it; nothing while it runs.
  std::optional<int> ExitStatus() const;

 private:
  Command command_;
  pid_t pid_;
  int socket_;
  std::string received_;
};

}  // namespace batchloop
