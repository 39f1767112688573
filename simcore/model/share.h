#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "simcore/model/node_set.h"

namespace batchloop {

// An amount of each resource of one node: what it has, what is free, or what a job gets there.
struct NodeShare {
  uint32_t cores = 0;
  uint32_t gpus = 0;
  uint64_t memory = 0;  // bytes

  bool Covers(const NodeShare& other) const {
    return cores >= other.cores && gpus >= other.gpus && memory >= other.memory;
  }
  NodeShare& operator+=(const NodeShare& other) {
    cores += other.cores;
    gpus += other.gpus;
    memory += other.memory;
    return *this;
  }
  // No amount falls below 0.
  NodeShare& operator-=(const NodeShare& other) {
    cores -= std::min(cores, other.cores);
    gpus -= std::min(gpus, other.gpus);
    memory -= std::min(memory, other.memory);
    return *this;
  }
  friend NodeShare operator+(NodeShare a, const NodeShare& b) { return a += b; }
  friend NodeShare operator-(NodeShare a, const NodeShare& b) { return a -= b; }
  bool operator==(const NodeShare&) const = default;
};

// The capacity of a node that states no memory. It is more than its jobs can ask for together.
inline constexpr uint64_t kUnlimitedMemory = uint64_t{1} << 63;

// So many consecutive nodes of a list, with the same share of each.
struct ShareRun {
  uint32_t nodes = 0;
  NodeShare share;

  bool operator==(const ShareRun&) const = default;
};

// The shares of the nodes of a list, in its order.
using NodeShares = std::vector<ShareRun>;

// Calls `visit(NodeRange, const NodeShare&)` for each stretch of `nodes` that has one share. The
// runs must add up to the number of nodes.
template <typename Visitor>
void ForEachShare(const NodeList& nodes, const NodeShares& shares, Visitor visit) {
  auto run = shares.begin();
  uint32_t used = 0;
  for (NodeRange range : nodes.ranges()) {
    while (range.begin < range.end) {
      if (used == run->nodes) {
        ++run;
        used = 0;
        continue;
      }
      const uint32_t count = std::min(range.size(), run->nodes - used);
      visit(NodeRange{range.begin, range.begin + count}, run->share);
      range.begin += count;
      used += count;
    }
  }
}

// The most of each resource that any of the runs has.
NodeShare LargestOf(const NodeShares& shares);

// Such as "64G" or "1500M", in powers of 1,024, and exact.
std::string DescribeMemory(uint64_t bytes);
// Such as "8 cores, 1 GPU and 64G of memory". It leaves out what is 0.
std::string Describe(const NodeShare& share);

}  // namespace batchloop
