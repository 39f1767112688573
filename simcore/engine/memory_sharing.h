#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "simcore/engine/activity.h"
#include "simcore/engine/load.h"

namespace batchloop {

// Times the ranks that read and write memory. Those on one socket, of any job, get equal parts of
// its bandwidth, or less if they cannot use that much.
class MemorySharing {
 public:
  struct Access {
    Waiter waiter;
    ResourceId node{};
    double bytes = 0;
    double flop_seconds = 0;  // it is no faster than the flops that go with it
  };

  // What is left of an access.
  struct Unfinished {
    Waiter waiter;
    double bytes = 0;
    double bound = 0;  // on its bytes a second
    double flop_seconds = 0;
  };

  void Start(Socket socket, const MemorySpec& memory, const Access& access, double now);
  // Takes the job's accesses off their sockets.
  std::vector<Unfinished> Interrupt(JobIndex job, double now);
  void Continue(Socket socket, const MemorySpec& memory, ResourceId node, const Unfinished& rest,
                double now);
  double NextDue() const { return agenda_.empty() ? kNever : agenda_.begin()->first; }
  // Ends what is due on one socket.
  void HandleDue(double now, std::vector<Completion>& completions);
  // Ends those of the job's accesses that are due by `until`.
  void Finish(JobIndex job, double until, double now, std::vector<Completion>& completions);
  // A core that waits for memory is busy, also once its flops are done.
  void AddLoad(double time, Load& load) const;
  void AddBusyCores(double time, BusyCoresOfJobs& busy) const;

 private:
  struct Stream {
    Waiter waiter;
    ResourceId node{};
    double remaining = 0;
    double bound = 0;
    double flops_end = 0;
    double rate = 0;
    double end = kNever;
  };

  struct Bus {
    const MemorySpec* memory = nullptr;
    std::vector<Stream> streams;
    double since = 0;
    double due = kNever;
  };

  template <typename Predicate>
  void EndStreams(uint32_t index, double now, std::vector<Completion>& completions, Predicate ends);
  void Share(uint32_t index, double now);

  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> index_;
  std::vector<Bus> buses_;
  absl::btree_set<std::pair<double, uint32_t>> agenda_;
};

}  // namespace batchloop
