#pragma once

#include <cstdint>
#include <vector>

#include "simcore/slurm_model/job.h"
#include "simcore/slurm_model/selection.h"
#include "simcore/slurm_model/standings.h"

namespace batchloop::slurm_model {

// What the running and suspended jobs hold, and until when.
class Occupancy {
 public:
  // When a job is planned to end. Of those that end at once, Slurm takes the oldest away first, and
  // may look for room before it has taken all.
  struct Turn {
    double time = 0;
    JobIndex job{};

    auto operator<=>(const Turn&) const = default;
  };

  struct Tenant {
    Turn end;
    Job* job = nullptr;
    Room held;
  };

  struct Opening {
    double time = kNever;
    Offers nodes;
  };

  explicit Occupancy(const Site& site);

  // The job's seats and its end must not change between these two.
  void Add(Job& job);
  void Remove(const Job& job);

  bool empty() const { return ends_.empty(); }
  const Room& free(uint32_t node) const { return free_[node]; }
  const std::vector<Tenant>& tenants(uint32_t node) const { return tenants_[node]; }
  // Takes out the nodes that other users keep to themselves, or that the job would not share.
  void KeepOpenToUser(const Job& job, const Choice& choice, NodeBits& nodes) const;
  // Whether that leaves the job other nodes than it leaves to most.
  bool IsSpecialToUser(const Job& job, const Choice& choice) const {
    return job.exclusive_user || owners_.contains(choice.standing->user_number);
  }

  // These return a list that lasts until the next call.
  const Offers& OffersNow(const Demand& demand, const NodeBits& nodes);
  // With the room of all jobs that the demand may preempt.
  const Offers& OffersByPreemption(const Demand& demand, const NodeBits& nodes, double now);

  // When and where Slurm expects the demand to fit among `nodes`, if no other job starts.
  Opening FindOpening(const Demand& demand, const NodeBits& nodes, double now, Selector& selector);

 private:
  struct End {
    Turn turn;
    const Job* job = nullptr;
    uint32_t first_node = 0;
    bool has_more_nodes = false;
  };

  Room RoomAt(const Demand& demand, uint32_t node, Turn turn, double now) const;
  Turn ReadyTurn(const Demand& demand, uint32_t node, double now) const;
  Turn EndOfBatch(const NodeBits& nodes, double limit, Turn last_end) const;
  void NoteChange(uint32_t node);

  const Site& site_;
  std::vector<Room> free_;
  std::vector<std::vector<Tenant>> tenants_;  // by node, in the order of their ends
  std::vector<End> ends_;                     // in order
  NodeBits with_free_cores_;
  NodeBits owned_;                                  // by a user, for a job that is exclusive_user
  absl::flat_hash_map<uint32_t, uint32_t> owners_;  // the number of such jobs, by user
  // Kept so that they need no new memory.
  Offers offers_;
  std::vector<std::pair<uint32_t, Turn>> ready_;
  std::vector<Turn> ready_turns_;
};

}  // namespace batchloop::slurm_model
