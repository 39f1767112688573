#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace batchloop {

// The resource ids from `begin` up to, but without, `end`.
struct NodeRange {
  uint32_t begin = 0;
  uint32_t end = 0;

  uint32_t size() const { return end - begin; }
  bool operator==(const NodeRange&) const = default;
};

using NodeRanges = absl::InlinedVector<NodeRange, 2>;

// Resource ids in the order of the ranks that run on them. It may name an id twice; the check of
// decisions refuses such a list.
class NodeList {
 public:
  NodeList() = default;
  NodeList(std::initializer_list<NodeRange> ranges);

  void Append(NodeRange range);
  void Append(const NodeList& other);
  // The first `count` ids, or all if there are fewer.
  NodeList Prefix(uint64_t count) const;

  std::span<const NodeRange> ranges() const { return {ranges_.data(), ranges_.size()}; }
  uint64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool operator==(const NodeList& other) const;

 private:
  friend class NodeSet;
  static NodeList FirstOf(std::span<const NodeRange> ranges, uint64_t count, bool rising);

  NodeRanges ranges_;
  uint64_t size_ = 0;
  bool rising_ = true;  // known to be, so that a set needs no sorting
};

// A set of resource ids as sorted ranges that do not touch. Costs follow the number of ranges.
class NodeSet {
 public:
  NodeSet() = default;
  explicit NodeSet(NodeRange range);
  explicit NodeSet(const NodeList& list);
  // In any order; they may overlap.
  explicit NodeSet(std::span<const NodeRange> ranges);

  void Add(const NodeSet& other);
  void Remove(const NodeSet& other);
  NodeSet Without(const NodeSet& other) const;
  NodeSet Intersection(const NodeSet& other) const;
  bool Contains(const NodeSet& other) const;
  bool Overlaps(const NodeSet& other) const;
  // The `count` lowest ids in rising order, or all if there are fewer.
  NodeList Lowest(uint64_t count) const;

  std::span<const NodeRange> ranges() const { return {ranges_.data(), ranges_.size()}; }
  uint32_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool operator==(const NodeSet&) const = default;

 private:
  void SortAndMerge();
  // The ranges that overlap or touch the span of `other`, which is not empty.
  std::span<const NodeRange> Near(const NodeSet& other) const;
  void Replace(std::span<const NodeRange> old, std::span<const NodeRange> replacement);

  NodeRanges ranges_;
  uint32_t size_ = 0;
};

struct NodeMoves {
  NodeSet lost;
  NodeSet gained;
};

// The ranks that both lists begin with cost next to nothing, and a resize changes few others. If
// `after` names one of those again, that counts as a gain.
NodeMoves MovesBetween(const NodeList& before, const NodeList& after);

// `nodes` is a NodeList or a NodeSet.
template <typename Nodes, typename Visitor>
void ForEachNode(const Nodes& nodes, Visitor visit) {
  for (const NodeRange range : nodes.ranges()) {
    for (uint32_t node = range.begin; node < range.end; ++node) visit(node);
  }
}

// The blocks of `size` ids, counted from 0, that have any of `nodes`.
std::vector<uint32_t> BlocksTouching(const NodeSet& nodes, uint32_t size);

// Batsim's notation, such as "0-3 7".
std::string ToString(std::span<const NodeRange> ranges);
// The same into a buffer, which has room for kRangeChars for each range. Returns the end.
inline constexpr size_t kRangeChars = 22;
char* WriteRanges(std::span<const NodeRange> ranges, char* out);

}  // namespace batchloop
