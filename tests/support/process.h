#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace batchloop {

using Words = std::vector<std::string>;

inline Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

struct Outcome {
  int status = 0;  // 128 and the signal, if one ended it
  std::string out;
  std::string err;
};

// A child process, which is killed with this object.
class Process {
 public:
  explicit Process(const Words& command, const std::string& input = "");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running() const;
  std::string err() const { return ReadWholeFile(files_ / "err"); }
  Outcome Wait();
  Outcome Stop(int signal);

 private:
  TempDir files_;
  pid_t pid_ = 0;
};

Outcome RunCommand(const Words& command, const std::string& input = "");
Outcome RunBatchloop(const Words& arguments);

// Whether `program` is on PATH. Under BATCHLOOP_REQUIRE_TOOLS, its lack fails the test.
bool HasTool(const std::string& program);
// Polls `condition` for up to a minute.
bool Eventually(const std::function<bool()>& condition);

// `batchloop serve`, from the moment that it listens. By default that is on a socket of its own.
class ServerProcess {
 public:
  explicit ServerProcess(const Words& flags = {});

  const std::string& address() const { return address_; }
  Process& process() { return process_; }
  // The value of `key` in each line of the log that tells of `event`.
  Words Logged(const std::string& event, const std::string& key) const;

 private:
  TempDir folder_;
  Process process_;
  std::string address_;
};

}  // namespace batchloop
