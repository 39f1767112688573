#include "simcore/engine/memory_sharing.h"

#include <algorithm>

namespace batchloop {

void MemorySharing::Start(Socket socket, const MemorySpec& memory, const Access& access,
                          double now) {
  const double bound = access.flop_seconds > 0 ? access.bytes / access.flop_seconds : kNever;
  Continue(socket, memory, access.node, {access.waiter, access.bytes, bound, access.flop_seconds},
           now);
}

void MemorySharing::Continue(Socket socket, const MemorySpec& memory, ResourceId node,
                             const Unfinished& rest, double now) {
  const auto [entry, added] = index_.try_emplace({socket.host, socket.index}, buses_.size());
  if (added) buses_.push_back({&memory});
  buses_[entry->second].streams.push_back({rest.waiter, node, rest.bytes,
                                           std::min(rest.bound, memory.core_bandwidth),
                                           now + rest.flop_seconds});
  Share(entry->second, now);
}

std::vector<MemorySharing::Unfinished> MemorySharing::Interrupt(JobIndex job, double now) {
  std::vector<Unfinished> rest;
  for (uint32_t index = 0; index < buses_.size(); ++index) {
    const double elapsed = now - buses_[index].since;
    const size_t taken = std::erase_if(buses_[index].streams, [&](const Stream& stream) {
      if (stream.waiter.job != job) return false;
      rest.push_back({stream.waiter, std::max(0.0, stream.remaining - stream.rate * elapsed),
                      stream.bound, std::max(0.0, stream.flops_end - now)});
      return true;
    });
    if (taken > 0) Share(index, now);
  }
  return rest;
}

template <typename Predicate>
void MemorySharing::EndStreams(uint32_t index, double now, std::vector<Completion>& completions,
                               Predicate ends) {
  const size_t ended = std::erase_if(buses_[index].streams, [&](const Stream& stream) {
    if (!ends(stream)) return false;
    completions.push_back({stream.waiter});
    return true;
  });
  if (ended > 0) Share(index, now);
}

void MemorySharing::HandleDue(double now, std::vector<Completion>& completions) {
  EndStreams(agenda_.begin()->second, now, completions,
             [now](const Stream& stream) { return stream.end <= now * kSameTime; });
}

void MemorySharing::Finish(JobIndex job, double until, double now,
                           std::vector<Completion>& completions) {
  for (uint32_t index = 0; index < buses_.size(); ++index) {
    EndStreams(index, now, completions, [&](const Stream& stream) {
      return stream.waiter.job == job && stream.end <= until;
    });
  }
}

void MemorySharing::AddLoad(double time, Load& load) const {
  for (const auto& [due, index] : agenda_) {
    for (const Stream& stream : buses_[index].streams) {
      if (time >= stream.flops_end) ++load.busy_cores[Raw(stream.node)];
    }
  }
}

void MemorySharing::AddBusyCores(double time, BusyCoresOfJobs& busy) const {
  for (const auto& [due, index] : agenda_) {
    for (const Stream& stream : buses_[index].streams) {
      if (time >= stream.flops_end) ++busy[{stream.waiter.job, stream.node}];
    }
  }
}

void MemorySharing::Share(uint32_t index, double now) {
  Bus& bus = buses_[index];
  agenda_.erase({std::exchange(bus.due, kNever), index});
  const double elapsed = now - std::exchange(bus.since, now);
  if (bus.streams.empty()) return;

  // What those with a low bound leave goes to the others.
  const double bandwidth = bus.memory->OfSocket(bus.streams.size());
  double part = bandwidth / static_cast<double>(bus.streams.size());
  while (true) {
    double left = bandwidth;
    double wanting = 0;
    for (const Stream& stream : bus.streams) {
      if (stream.bound <= part) {
        left -= stream.bound;
      } else {
        ++wanting;
      }
    }
    if (wanting == 0 || left / wanting <= part) break;
    part = left / wanting;
  }

  for (Stream& stream : bus.streams) {
    stream.remaining = std::max(0.0, stream.remaining - stream.rate * elapsed);
    const double rate = std::min(stream.bound, part);
    if (std::exchange(stream.rate, rate) != rate) stream.end = now + stream.remaining / rate;
    bus.due = std::min(bus.due, stream.end);
  }
  if (bus.due != kNever) agenda_.insert({bus.due, index});
}

}  // namespace batchloop
