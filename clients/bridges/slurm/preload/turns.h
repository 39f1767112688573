#pragma once

#include <poll.h>
#include <pthread.h>

#include <cstdint>
#include <limits>
#include <span>

// The threads of slurmctld run one at a time, in a fixed order, on a clock that stands still while
// any of them runs. That makes a run repeatable, and tells when Slurm has finished thinking.
//
// The bridge moves the clock through standard input. To a line with a time, in nanoseconds, the
// answer is a line "[NOW,ACTED]" once all threads wait: at that time, or at the first instant at
// which Slurm has acted on a job. Timers for the time asked for are left to the next line.
//
// A line "told TIME" makes the clock tell that time, while timers keep the true one, until the line
// "told 0". The answer to both is "[]".
namespace batchloop::turns {

inline constexpr int64_t kForever = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kSecond = 1'000'000'000;

// Whether the calling thread takes turns. None does before the library is set up, or after a fork.
// All else here is only for those that do.
bool Active();

int64_t Now();  // as the clock tells it

// Gives up the turn until Wake(key), the deadline or a ready descriptor. Returns false at the
// deadline.
bool Wait(const void* key, int64_t deadline = kForever, std::span<pollfd> descriptors = {});
void Wake(const void* key, bool all);
void Sleep(int64_t nanoseconds);
// The thread has taken a lock, as it does for all but sleeping on.
void NoteWork();

int Create(pthread_t* id, const pthread_attr_t* attributes, void* (*start)(void*), void* argument);
void AwaitEnd(pthread_t id);

}  // namespace batchloop::turns
