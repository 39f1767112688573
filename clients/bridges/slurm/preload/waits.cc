// The functions of the C library by which slurmctld tells the time or waits, in terms of turns.

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <ctime>
#include <string_view>

#include "clients/bridges/slurm/preload/real.h"
#include "clients/bridges/slurm/preload/turns.h"

namespace {

namespace turns = batchloop::turns;
using turns::kSecond;

int threads_behind_locks = 0;

int64_t Nanoseconds(const timespec& time) {
  return time.tv_sec < turns::kForever / kSecond ? time.tv_sec * kSecond + time.tv_nsec
                                                 : turns::kForever;
}

template <typename Lock>
int Acquire(Lock* lock, int (*try_lock)(Lock*)) {
  turns::NoteWork();
  int error = 0;
  while ((error = try_lock(lock)) == EBUSY) {
    ++threads_behind_locks;
    turns::Wait(lock);
    --threads_behind_locks;
  }
  return error;
}

int Released(const void* lock, int error) {
  if (turns::Active() && threads_behind_locks > 0) turns::Wake(lock, true);
  return error;
}

// Slurm takes such a lock for each step through a list. With one thread running at a time, a count
// in a spare word of the lock does the work of several atomic operations.
constexpr auto kWriter = ~0UL;
auto& HoldersOf(pthread_rwlock_t* lock) { return lock->__data.__pad2; }

int TryToRead(pthread_rwlock_t* lock) {
  if (HoldersOf(lock) == kWriter) return EBUSY;
  ++HoldersOf(lock);
  return 0;
}

int TryToWrite(pthread_rwlock_t* lock) {
  if (HoldersOf(lock) != 0) return EBUSY;
  HoldersOf(lock) = kWriter;
  return 0;
}

// These save the state, give jobs their index in the database, and talk to other clusters.
bool IsNeedless(std::string_view thread) {
  if (thread == "dbinx") return std::getenv("BATCHLOOP_KEEPS_RECORDS") == nullptr;
  return thread == "sstate" || thread.starts_with("fed_");
}

int AwaitSignal(pthread_cond_t* condition, pthread_mutex_t* mutex, int64_t deadline) {
  pthread_mutex_unlock(mutex);
  const bool signalled = turns::Wait(condition, deadline);
  pthread_mutex_lock(mutex);
  return signalled ? 0 : ETIMEDOUT;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.

REPLACES int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (!turns::Active()) return REAL(clock_gettime)(clock, time);
  *time = {turns::Now() / kSecond, turns::Now() % kSecond};
  return 0;
}

#if __GLIBC_PREREQ(2, 31)
using TimeZone = void;
#else
using TimeZone = struct timezone;
#endif

REPLACES int gettimeofday(timeval* time, TimeZone* /*zone*/) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  *time = {now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

REPLACES time_t time(time_t* result) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (result != nullptr) *result = now.tv_sec;
  return now.tv_sec;
}

REPLACES int nanosleep(const timespec* duration, timespec* left) {
  if (!turns::Active()) return REAL(nanosleep)(duration, left);
  turns::Sleep(Nanoseconds(*duration));
  return 0;
}

REPLACES int usleep(useconds_t microseconds) {
  const timespec duration{microseconds / 1'000'000, microseconds % 1'000'000 * 1000L};
  return nanosleep(&duration, nullptr);
}

REPLACES unsigned sleep(unsigned seconds) {
  const timespec duration{seconds, 0};
  nanosleep(&duration, nullptr);
  return 0;
}

REPLACES int pthread_create(pthread_t* id, const pthread_attr_t* attributes, void* (*start)(void*),
                            void* argument) noexcept {
  return (turns::Active() ? turns::Create : REAL(pthread_create))(id, attributes, start, argument);
}

REPLACES int pthread_join(pthread_t id, void** result) {
  if (turns::Active()) turns::AwaitEnd(id);
  return REAL(pthread_join)(id, result);
}

REPLACES int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return turns::Active() ? Acquire(mutex, pthread_mutex_trylock) : REAL(pthread_mutex_lock)(mutex);
}

REPLACES int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  return Released(mutex, REAL(pthread_mutex_unlock)(mutex));
}

REPLACES int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return turns::Active() ? Acquire(lock, TryToRead) : REAL(pthread_rwlock_rdlock)(lock);
}

REPLACES int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  return turns::Active() ? Acquire(lock, TryToWrite) : REAL(pthread_rwlock_wrlock)(lock);
}

REPLACES int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) noexcept {
  return turns::Active() ? TryToRead(lock) : REAL(pthread_rwlock_tryrdlock)(lock);
}

REPLACES int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) noexcept {
  return turns::Active() ? TryToWrite(lock) : REAL(pthread_rwlock_trywrlock)(lock);
}

REPLACES int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  if (HoldersOf(lock) == 0) return REAL(pthread_rwlock_unlock)(lock);
  HoldersOf(lock) = HoldersOf(lock) == kWriter ? 0 : HoldersOf(lock) - 1;
  return Released(lock, 0);
}

REPLACES int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return turns::Active() ? AwaitSignal(condition, mutex, turns::kForever)
                         : REAL(pthread_cond_wait)(condition, mutex);
}

REPLACES int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                    const timespec* deadline) {
  return turns::Active() ? AwaitSignal(condition, mutex, Nanoseconds(*deadline))
                         : REAL(pthread_cond_timedwait)(condition, mutex, deadline);
}

REPLACES int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  if (!turns::Active()) return REAL(pthread_cond_signal)(condition);
  turns::Wake(condition, false);
  return 0;
}

REPLACES int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  if (!turns::Active()) return REAL(pthread_cond_broadcast)(condition);
  turns::Wake(condition, true);
  return 0;
}

// A wait on one descriptor, with a timeout, is for another process's answer. It keeps the turn, so
// that the answer always comes at the same point. A wait on several is a loop that has nothing to
// do, and after its timeout would only wait again.
REPLACES int poll(pollfd* descriptors, nfds_t count, int timeout) {
  const bool is_idle = timeout < 0 || (timeout > 0 && count > 1);
  if (turns::Active() && is_idle) turns::Wait(nullptr, turns::kForever, {descriptors, count});
  return REAL(poll)(descriptors, count, timeout);
}

REPLACES int epoll_wait(int epoll, epoll_event* events, int most, int timeout) {
  pollfd descriptor{epoll, POLLIN, 0};
  if (turns::Active() && timeout < 0) turns::Wait(nullptr, turns::kForever, {&descriptor, 1});
  return REAL(epoll_wait)(epoll, events, most, timeout);
}

// Nothing signals this slurmctld but SIGKILL.
REPLACES int sigwait(const sigset_t* signals, int* received) {
  if (turns::Active()) turns::Wait(nullptr);
  return REAL(sigwait)(signals, received);
}

// Each of Slurm's threads begins by naming itself. One that no run needs gets no further.
REPLACES int prctl(int option, ...) noexcept {
  std::va_list list;
  va_start(list, option);
  void* const first = va_arg(list, void*);
  void* const second = va_arg(list, void*);
  void* const third = va_arg(list, void*);
  void* const fourth = va_arg(list, void*);
  va_end(list);
  if (option == PR_SET_NAME && turns::Active() && IsNeedless(static_cast<const char*>(first)))
    turns::Wait(nullptr);
  return REAL(prctl)(option, first, second, third, fourth);
}

// Its state is thrown away.
REPLACES int fsync(int /*descriptor*/) { return 0; }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
