#include "server/service/upkeep.h"

#include <condition_variable>

namespace batchloop {

namespace {

using Clock = Monitor::Clock;

constexpr std::chrono::milliseconds kSimulationsInterval(500);
constexpr std::chrono::milliseconds kMemoryInterval(25);
// A round that comes so late means that the server itself stood still.
constexpr std::chrono::seconds kStandstill(5);

// Returns false once the thread is to stop.
bool Sleep(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&stop] { return stop.stop_requested(); });
}

void TendSimulations(const std::stop_token& stop, SimulationTable& table) {
  for (Clock::time_point last = Clock::now(); Sleep(stop, kSimulationsInterval);) {
    const Clock::time_point now = Clock::now();
    const bool renewals_were_missed = now - std::exchange(last, now) > kStandstill;
    for (const auto& simulation : table.All()) {
      if (renewals_were_missed) simulation->Renew();
      while (!stop.stop_requested() && simulation->SaveIfDue(now)) {
      }
    }
    table.Expire(now);
  }
}

}  // namespace

Upkeep::Upkeep(SimulationTable& table, WorkerPool& pool, std::optional<uint64_t> memory_bytes)
    : simulations_(TendSimulations, std::ref(table)) {
  if (!memory_bytes) return;
  memory_ = std::jthread([&pool, bytes = *memory_bytes](const std::stop_token& stop) {
    while (Sleep(stop, kMemoryInterval)) pool.KeepWithin(bytes);
  });
}

}  // namespace batchloop
