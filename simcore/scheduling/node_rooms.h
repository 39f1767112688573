#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "simcore/model/machine_info.h"
#include "simcore/scheduling/node_log.h"

namespace batchloop {

// What a job takes on each of its nodes.
struct Claim {
  NodeShare share;
  bool whole = true;  // It takes all cores and GPUs, and of `share` only the memory counts.
};

inline bool HasNode(const NodeSet& nodes, uint32_t node) {
  const auto range = std::partition_point(nodes.ranges().begin(), nodes.ranges().end(),
                                          [node](NodeRange other) { return other.end <= node; });
  return range != nodes.ranges().end() && range->begin <= node;
}

// The cores, GPUs and memory that are promised to jobs on each node, and the room that is left. It
// knows nothing of outages.
class NodeRooms {
 public:
  struct Holding {
    double end = kNever;  // as planned
    JobIndex job{};
    NodeShare share;
  };

  NodeRooms() = default;
  explicit NodeRooms(const MachineInfo& machine);

  uint32_t size() const { return static_cast<uint32_t>(rooms_.size()); }
  const NodeShare& capacity(uint32_t node) const { return capacities_[node]; }
  const NodeShare& room(uint32_t node) const { return rooms_[node]; }
  // In the order of their ends.
  std::span<const Holding> holdings(uint32_t node) const { return holdings_[node]; }
  double first_end(uint32_t node) const { return first_ends_[node]; }
  uint32_t nodes_with_free_cores() const { return nodes_with_free_cores_; }
  // The nodes whose holdings have changed, and the part of those whose room may have grown.
  const NodeLog& changed() const { return changed_; }
  const NodeLog& eased() const { return eased_; }

  NodeShare Need(const Claim& claim, uint32_t node) const {
    return claim.whole ? NodeShare{capacity(node).cores, capacity(node).gpus, claim.share.memory}
                       : claim.share;
  }
  bool Fits(const Claim& claim, uint32_t node) const {
    return room(node).Covers(Need(claim, node));
  }
  NodeShare HeldBy(JobIndex job, uint32_t node) const;
  bool OthersComputeOn(uint32_t node, JobIndex job) const;

  // Calls `visit(node)` for those of `among` where the claim fits, from the lowest on, until it
  // returns false.
  template <typename Visitor>
  void ForEachFitting(const NodeSet& among, const Claim& claim, Visitor visit) const;

  void Hold(uint32_t node, const Holding& holding);
  void Release(uint32_t node, JobIndex job);
  // The nodes have come into service, or left it.
  void Touch(const NodeSet& nodes);
  // Makes the search for such shares fast.
  void Index(const NodeShare& share);

 private:
  // A bit for each node: whether it has `amount` of one resource free. A search looks at 64 nodes
  // at once. A tree of maxima would not do: one node's free cores and another's free memory would
  // pass for room.
  struct Level {
    uint64_t amount = 0;
    std::vector<uint64_t> bits;
  };

  static constexpr size_t kResources = 3;
  static std::array<uint64_t, kResources> AmountsOf(const NodeShare& share) {
    return {share.cores, share.gpus, share.memory};
  }

  const uint64_t* BitsFor(size_t resource, uint64_t amount) const;
  void SetRoom(uint32_t node, const NodeShare& room);

  std::vector<NodeShare> capacities_;
  std::vector<NodeShare> rooms_;
  std::vector<std::vector<Holding>> holdings_;
  std::vector<double> first_ends_;  // Apart from the holdings, for a fast look at all nodes.
  std::array<std::vector<Level>, kResources> levels_;  // Each rises, from an amount of 0.
  uint32_t nodes_with_free_cores_ = 0;
  NodeLog changed_;
  NodeLog eased_;
};

template <typename Visitor>
void NodeRooms::ForEachFitting(const NodeSet& among, const Claim& claim, Visitor visit) const {
  const uint64_t* cores = BitsFor(0, claim.share.cores);
  const uint64_t* gpus = BitsFor(1, claim.share.gpus);
  const uint64_t* memory = BitsFor(2, claim.share.memory);
  for (const NodeRange range : among.ranges()) {
    uint64_t in_range = ~uint64_t{0} << range.begin % 64;
    for (uint32_t word = range.begin / 64; word * 64 < range.end; ++word, in_range = ~uint64_t{0}) {
      for (uint64_t bits = cores[word] & gpus[word] & memory[word] & in_range; bits != 0;
           bits &= bits - 1) {
        const uint32_t node = word * 64 + std::countr_zero(bits);
        if (node >= range.end) break;
        if (Fits(claim, node) && !visit(node)) return;
      }
    }
  }
}

}  // namespace batchloop
