#include "tests/support/process.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

namespace batchloop {

namespace {

Words ServeCommand(const Words& flags, const TempDir& folder) {
  const bool placed = std::find(flags.begin(), flags.end(), "--listen") != flags.end();
  return Words{BATCHLOOP_BIN, "serve"} + flags +
         (placed ? Words{} : Words{"--listen", "unix:" + folder / "socket"});
}

}  // namespace

Process::Process(const Words& command, const std::string& input) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, files_.Write("in", input).c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, files_.Write("out", "").c_str(),
                                   O_WRONLY | O_APPEND, 0);
  posix_spawn_file_actions_addopen(&actions, 2, files_.Write("err", "").c_str(),
                                   O_WRONLY | O_APPEND, 0);
  Words words = command;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int error = posix_spawnp(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot run " + command[0]);
}

Process::~Process() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::running() const {
  siginfo_t end{};
  return pid_ != 0 && waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         end.si_pid == 0;
}

Outcome Process::Wait() {
  if (pid_ == 0) throw std::logic_error("the process has been waited for");
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          ReadWholeFile(files_ / "out"), err()};
}

Outcome Process::Stop(int signal) {
  if (pid_ != 0) kill(pid_, signal);
  return Wait();
}

Outcome RunCommand(const Words& command, const std::string& input) {
  return Process(command, input).Wait();
}

Outcome RunBatchloop(const Words& arguments) {
  return RunCommand(Words{BATCHLOOP_BIN} + arguments);
}

bool HasTool(const std::string& program) {
  const bool found = RunCommand({"sh", "-c", R"(command -v "$0")", program}).status == 0;
  if (!found && std::getenv("BATCHLOOP_REQUIRE_TOOLS") != nullptr) {
    ADD_FAILURE() << program << " is not on PATH";
  }
  return found;
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

ServerProcess::ServerProcess(const Words& flags) : process_(ServeCommand(flags, folder_)) {
  Eventually([this] { return !Logged("listening", "address").empty() || !process_.running(); });
  if (!process_.running()) throw std::runtime_error("the server has ended: " + process_.err());
  address_ = Logged("listening", "address").at(0);
}

Words ServerProcess::Logged(const std::string& event, const std::string& key) const {
  Words values;
  for (const auto line : absl::StrSplit(process_.err(), '\n')) {
    const auto entry = nlohmann::json::parse(line.begin(), line.end(), nullptr, false);
    if (entry.is_object() && entry.at("event") == event) values.push_back(entry.at(key));
  }
  return values;
}

}  // namespace batchloop
