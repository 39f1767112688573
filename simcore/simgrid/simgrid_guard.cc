#include "simcore/simgrid/simgrid_guard.h"

#include <absl/strings/ascii.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <simgrid/s4u/Engine.hpp>
#include <utility>
#include <vector>

#include "simcore/base/descriptors.h"
#include "simcore/base/out_of_memory.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Signal handlers and SimGrid's engine are both one for each process.
struct GuardState {
  std::function<void(const absl::Status&)> handler = [](const absl::Status& status) {
    fmt::print(stderr, "batchloop: error: {}\n", MessageOf(status));
    std::_Exit(absl::IsInvalidArgument(status) ? 2 : 1);
  };
  const FaultDescriber* describe = nullptr;  // set inside a guarded call
  int log = -1;
};

GuardState& State() {
  static auto* state = new GuardState;
  return *state;
}

// Many of SimGrid's messages have their advice, or a list, on further lines.
std::string InOneLine(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

std::string LastWords() {
  std::fflush(nullptr);
  struct stat log {};
  std::string text(fstat(State().log, &log) == 0 ? log.st_size : 0, '\0');
  const ssize_t size = pread(State().log, text.data(), text.size(), 0);
  text.resize(size > 0 ? size : 0);
  return text.empty() ? "SimGrid crashed on this platform" : InOneLine(text);
}

// SimGrid raises these itself, from our own call, so the handler may allocate.
void OnFatalSignal(int signal) {
  const bool out_of_memory = errno == ENOMEM;  // SimGrid aborts when malloc fails
  std::signal(signal, SIG_DFL);
  if (const FaultDescriber* describe = State().describe) {
    State().handler(out_of_memory ? OutOfMemoryError()
                                  : absl::InvalidArgumentError((*describe)(LastWords())));
  }
  std::raise(signal);
}

}  // namespace

void SetSimGridAbortHandler(std::function<void(const absl::Status&)> handler) {
  State().handler = std::move(handler);
}

absl::Status GuardSimGrid(FaultDescriber describe, absl::FunctionRef<void()> call) {
  const FaultDescriber* outer = std::exchange(State().describe, &describe);
  absl::Status status;
  errno = 0;
  try {
    call();
  } catch (const std::bad_alloc&) {
    State().describe = outer;
    throw;  // It is no fault of the platform.
  } catch (const std::exception& error) {
    status = absl::InvalidArgumentError(describe(InOneLine(error.what())));
  }
  State().describe = outer;
  return status;
}

void StartSimGrid() {
  OutOfMemoryError().IgnoreError();  // while there is room to make it
  State().log = CreateMemoryFile("simgrid-log");
  std::array<std::string, 7> words = {
      "batchloop",
      "--log=no_loc",
      "--log=root.thresh:error",
      "--log=root.fmt:%m%n",
      fmt::format("--log=root.app:file:/proc/self/fd/{}", State().log),
      "--cfg=host/model:ptask_L07",
      // At the default, an activity ends early whenever another event falls nearby.
      "--cfg=maxmin/precision:1e-12",
  };
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  int count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);

  struct sigaction on_interrupt {};
  sigaction(SIGINT, nullptr, &on_interrupt);
  // Never destroyed: that takes as long as loading, and a process gets only one.
  [[maybe_unused]] static auto* engine = new simgrid::s4u::Engine(&count, arguments.data());
  sigaction(SIGINT, &on_interrupt, nullptr);
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE}) std::signal(signal, OnFatalSignal);
}

}  // namespace batchloop
