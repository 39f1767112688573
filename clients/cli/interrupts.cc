#include "clients/cli/interrupts.h"

#include <atomic>
#include <chrono>
#include <csignal>

namespace batchloop {

namespace {

using Clock = std::chrono::steady_clock;

// Atomic, because any of gRPC's threads may take the signal.
std::atomic<bool> interrupted = false;
std::atomic<bool> second_ends_process = true;
std::atomic<Clock::rep> first_interrupt_ticks = 0;

void OnInterrupt(int signal) {
  // `timeout` and the like send one request twice: to the process, and to its group.
  constexpr std::chrono::milliseconds kSameRequest(100);
  const Clock::rep now = Clock::now().time_since_epoch().count();
  Clock::rep first = 0;
  interrupted = true;
  if (first_interrupt_ticks.compare_exchange_strong(first, now)) return;
  if (Clock::duration(now - first) < kSameRequest || !second_ends_process) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void Handle(bool ends_process) {
  second_ends_process = ends_process;
  struct sigaction action {};
  action.sa_handler = OnInterrupt;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

void CatchInterrupts() { Handle(true); }
void IgnoreInterrupts() { Handle(false); }

bool IsInterrupted() { return interrupted; }

absl::Status CheckInterrupt() {
  return IsInterrupted() ? absl::CancelledError("interrupted") : absl::OkStatus();
}

}  // namespace batchloop
