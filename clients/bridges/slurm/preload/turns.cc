#include "clients/bridges/slurm/preload/turns.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "clients/bridges/slurm/preload/real.h"

namespace batchloop::turns {
namespace {

// Slurm takes shorter sleeps to let other threads on, often amid a call that the bridge waits for.
constexpr int64_t kShortestSleep = kSecond / 10;
// So many in one instant are a wait for time to pass.
constexpr int kMaxShortSleeps = 100;

struct Thread {
  std::atomic<uint32_t> has_turn = 0;
  pthread_t id{};
  void* (*start)(void*) = nullptr;
  void* argument = nullptr;
  // The bridge waits for its answer, and so lets no time pass.
  bool serves_call = false;
  // While it waits:
  const void* key = nullptr;
  int64_t deadline = kForever;
  std::span<pollfd> descriptors;
  bool timed_out = false;
  int64_t short_sleeps_at = 0;
  int short_sleeps = 0;
};

// Only the thread whose turn it is touches this.
struct State {
  int64_t now = 0;
  int64_t released = 0;  // timers up to here may fire
  int64_t limit = 0;
  bool asked = false;  // the bridge waits for an answer
  bool acted = false;
  bool has_worked = false;  // since the descriptors were last found idle
  int64_t told = 0;         // if not 0, what the clock tells in place of `now`
  bool alone = false;       // in a copy of the process that has only one of the threads
  std::deque<Thread*> ready;
  std::vector<Thread*> waiting;  // in the order in which they began to
  std::vector<Thread*> alive;
  std::vector<pollfd> polled;
  pthread_key_t end_of_thread{};
};

State* state = nullptr;
__attribute__((tls_model("initial-exec"))) thread_local Thread* self = nullptr;

Thread* StopWaiting(Thread* thread, bool timed_out) {
  std::erase(state->waiting, thread);
  thread->timed_out = timed_out;
  return thread;
}

Thread* FirstTimer() {
  const auto first =
      std::min_element(state->waiting.begin(), state->waiting.end(),
                       [](const Thread* a, const Thread* b) { return a->deadline < b->deadline; });
  return first != state->waiting.end() ? *first : nullptr;
}

void ReadLimit() {
  char line[32] = {};
  if (read(STDIN_FILENO, line, sizeof(line) - 1) <= 0) _exit(0);
  if (std::strncmp(line, "told ", 5) == 0) {
    state->told = std::strtoll(line + 5, nullptr, 10);
    dprintf(STDIN_FILENO, "[]\n");
    return;
  }
  state->limit = std::max<int64_t>(state->now, std::strtoll(line, nullptr, 10));
  state->released = state->now;
  state->asked = true;
}

// The first thread with a ready descriptor. Between the bridge's lines, it waits for one or for a
// line.
Thread* Poll() {
  std::vector<pollfd>& polled = state->polled;
  polled.clear();
  for (const Thread* thread : state->waiting)
    polled.insert(polled.end(), thread->descriptors.begin(), thread->descriptors.end());
  if (!state->asked) polled.push_back({STDIN_FILENO, POLLIN, 0});
  if (REAL(poll)(polled.data(), polled.size(), state->asked ? 0 : -1) <= 0) return nullptr;
  const pollfd* result = polled.data();
  for (Thread* thread : state->waiting) {
    for (size_t i = 0; i < thread->descriptors.size(); ++i) {
      if ((result++)->revents != 0) return StopWaiting(thread, false);
    }
  }
  ReadLimit();
  return nullptr;
}

Thread* Choose() {
  while (state->ready.empty()) {
    Thread* timer = FirstTimer();
    const int64_t due = timer != nullptr ? timer->deadline : kForever;
    if (due <= state->released) return StopWaiting(timer, true);
    const bool asked = state->asked;
    // While the bridge waits, only Slurm's own work makes a descriptor ready. The main thread does
    // none in nine of its ten naps a second.
    if (!asked || state->has_worked) {
      state->has_worked = true;
      if (Thread* reader = Poll()) return reader;
    }
    if (!asked) continue;
    state->has_worked = false;
    if (!state->acted && due < state->limit) {
      state->now = state->released = due;
      return StopWaiting(timer, true);
    }
    if (!state->acted) state->now = state->limit;
    dprintf(STDIN_FILENO, "[%" PRId64 ",%s]\n", state->now, state->acted ? "true" : "false");
    state->asked = state->acted = false;
  }
  Thread* first = state->ready.front();
  state->ready.pop_front();
  return first;
}

void GiveTurn(Thread* thread) {
  thread->has_turn = 1;
  syscall(SYS_futex, &thread->has_turn, FUTEX_WAKE_PRIVATE, 1);
}

void AwaitTurn() {
  while (self->has_turn.exchange(0) == 0)
    syscall(SYS_futex, &self->has_turn, FUTEX_WAIT_PRIVATE, 0, nullptr);
}

void PassTurn() {
  if (state->alone) _exit(EXIT_SUCCESS);
  const int error = errno;
  if (Thread* next = Choose(); next != self) {
    GiveTurn(next);
    AwaitTurn();
  }
  errno = error;
}

void* Begin(void* thread) {
  self = static_cast<Thread*>(thread);
  pthread_setspecific(state->end_of_thread, self);
  AwaitTurn();
  return self->start(self->argument);
}

void End(void* /*thread*/) {
  std::erase(state->alive, self);
  Wake(self, true);
  delete std::exchange(self, nullptr);
  GiveTurn(Choose());
}

void LeaveAfterFork() {
  self = nullptr;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

__attribute__((constructor)) void SetUp() {
  const char* start = std::getenv("BATCHLOOP_CLOCK_START");
  if (start == nullptr) return;
  state = new State;
  state->now = state->released = std::strtoll(start, nullptr, 10);
  unsetenv("BATCHLOOP_CLOCK_START");
  // Its children, such as slurmscriptd, keep only the first library, which knows the users.
  const char* preloaded = std::getenv("LD_PRELOAD");
  setenv("LD_PRELOAD", std::string(preloaded, std::strcspn(preloaded, ":")).c_str(), 1);
  // A woken thread then leaves the core to the one that is about to wait.
  const sched_param batch{};
  sched_setscheduler(0, SCHED_BATCH, &batch);
  pthread_key_create(&state->end_of_thread, End);
  pthread_atfork(nullptr, nullptr, LeaveAfterFork);
  self = new Thread;
}

}  // namespace

bool Active() { return self != nullptr; }

int64_t Now() { return state->told != 0 ? state->told : state->now; }

void NoteWork() { state->has_worked = true; }

bool Wait(const void* key, int64_t deadline, std::span<pollfd> descriptors) {
  // A thread that has reckoned from the time that it was told would otherwise spin.
  if (state->told != 0 && deadline <= state->now) deadline = state->now + 1;
  if (deadline <= state->now) {
    Sleep(0);
    return false;
  }
  self->key = key;
  self->deadline = deadline;
  self->descriptors = descriptors;
  state->waiting.push_back(self);
  PassTurn();
  return !self->timed_out;
}

void Wake(const void* key, bool all) {
  for (size_t i = 0; i < state->waiting.size();) {
    if (state->waiting[i]->key != key) {
      ++i;
      continue;
    }
    state->ready.push_back(StopWaiting(state->waiting[i], false));
    if (!all) return;
  }
}

void Sleep(int64_t nanoseconds) {
  if (std::exchange(self->short_sleeps_at, state->now) != state->now) self->short_sleeps = 0;
  if ((nanoseconds < kShortestSleep || self->serves_call) &&
      ++self->short_sleeps <= kMaxShortSleeps) {
    state->ready.push_back(self);
    PassTurn();
  } else {
    Wait(nullptr, state->now + std::max<int64_t>(nanoseconds, kSecond / 1000));
  }
}

int Create(pthread_t* id, const pthread_attr_t* attributes, void* (*start)(void*), void* argument) {
  if (state->alone) _exit(EXIT_FAILURE);
  // The thread that listens starts one for each connection.
  auto* thread =
      new Thread{.start = start, .argument = argument, .serves_call = !self->descriptors.empty()};
  if (const int error = REAL(pthread_create)(id, attributes, Begin, thread); error != 0) {
    delete thread;
    return error;
  }
  thread->id = *id;
  state->alive.push_back(thread);
  state->ready.push_back(thread);
  return 0;
}

void AwaitEnd(pthread_t id) {
  const auto thread =
      std::find_if(state->alive.begin(), state->alive.end(),
                   [id](const Thread* other) { return pthread_equal(other->id, id) != 0; });
  if (thread != state->alive.end()) Wait(*thread);
}

// For adapter/nodes.c.
REPLACES void BatchloopNoteAction() { state->acted = true; }

// For adapter/backfill.c. Like fork(), but the copy keeps the virtual clock and writes no log.
// It exits with success as soon as its one thread would wait.
REPLACES pid_t BatchloopForkAlone() {
  Thread* const caller = self;
  const pid_t copy = fork();
  if (copy != 0) return copy;
  self = caller;
  state->alone = true;
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(descriptor);
  return 0;
}

}  // namespace batchloop::turns
