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
  bool one_core = false;                 // If true, the child is pinned to one core.
  bool never_root = false;               // If true and we are root, the child runs as kNobody.
  // The signal that stops the child, which it also gets if we die. With 0, it outlives us.
  int stop_signal = SIGKILL;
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
  // Ends the child's whole process group.
  ~Child();

  const std::string& name() const { return command_.name; }

  // Does nothing if the child has ended.
  void SendLine(std::string line) const;
  // Returns nothing if no whole line arrives within `milliseconds`.
  std::optional<std::string> ReceiveLine(int milliseconds);

  // The exit status in a shell's convention, or nothing while the child runs.
  std::optional<int> ExitStatus() const;

 private:
  Command command_;
  pid_t pid_;
  int socket_;
  std::string received_;
};

}  // namespace batchloop
