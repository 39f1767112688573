#include "simcore/model/node_set.h"

#include <fmt/format.h>

#include <algorithm>

namespace batchloop {

namespace {

using Scratch = absl::InlinedVector<NodeRange, 128>;

// Appends a range that begins no earlier than the last one.
template <typename Ranges>
void Extend(Ranges& ranges, NodeRange range) {
  if (!ranges.empty() && range.begin <= ranges.back().end) {
    ranges.back().end = std::max(ranges.back().end, range.end);
  } else {
    ranges.push_back(range);
  }
}

uint32_t Count(std::span<const NodeRange> ranges) {
  uint32_t count = 0;
  for (NodeRange range : ranges) count += range.size();
  return count;
}

NodeList FirstOf(std::span<const NodeRange> ranges, uint64_t count) {
  NodeList list;
  for (NodeRange range : ranges) {
    if (list.size() == count) break;
    const auto taken = static_cast<uint32_t>(std::min<uint64_t>(range.size(), count - list.size()));
    list.Append(NodeRange{range.begin, range.begin + taken});
  }
  return list;
}

// Calls `visit` with each range that the two have in common.
template <typename Visitor>
void ForEachCommon(std::span<const NodeRange> left, std::span<const NodeRange> right,
                   Visitor visit) {
  auto a = left.begin();
  auto b = right.begin();
  while (a != left.end() && b != right.end()) {
    const NodeRange common{std::max(a->begin, b->begin), std::min(a->end, b->end)};
    if (common.begin < common.end) visit(common);
    if (a->end < b->end) {
      ++a;
    } else {
      ++b;
    }
  }
}

}  // namespace

NodeList::NodeList(std::initializer_list<NodeRange> ranges) {
  for (NodeRange range : ranges) Append(range);
}

void NodeList::Append(NodeRange range) {
  if (range.end <= range.begin) return;
  size_ += range.size();
  if (!ranges_.empty() && ranges_.back().end == range.begin) {
    ranges_.back().end = range.end;
  } else {
    ranges_.push_back(range);
  }
}

void NodeList::Append(const NodeList& other) {
  for (NodeRange range : other.ranges_) Append(range);
}

NodeList NodeList::Prefix(uint64_t count) const { return FirstOf(ranges(), count); }

NodeSet::NodeSet(NodeRange range) : NodeSet(NodeList{range}) {}

NodeSet::NodeSet(const NodeList& list) : ranges_(list.ranges().begin(), list.ranges().end()) {
  const auto disordered = [](NodeRange a, NodeRange b) { return b.begin <= a.end; };
  if (std::adjacent_find(ranges_.begin(), ranges_.end(), disordered) != ranges_.end()) {
    NodeRanges sorted;
    sorted.swap(ranges_);
    std::sort(sorted.begin(), sorted.end(),
              [](NodeRange a, NodeRange b) { return a.begin < b.begin; });
    for (NodeRange range : sorted) Extend(ranges_, range);
  }
  size_ = Count(ranges());
}

std::span<const NodeRange> NodeSet::Near(const NodeSet& other) const {
  const uint32_t low = other.ranges_.front().begin;
  const uint32_t high = other.ranges_.back().end;
  const auto* first = std::partition_point(ranges_.begin(), ranges_.end(),
                                           [low](NodeRange range) { return range.end < low; });
  const auto* last = std::partition_point(first, ranges_.end(),
                                          [high](NodeRange range) { return range.begin <= high; });
  return {first, last};
}

void NodeSet::Replace(std::span<const NodeRange> old, std::span<const NodeRange> replacement) {
  size_ = size_ - Count(old) + Count(replacement);
  const size_t at = old.data() - ranges_.data();
  const size_t old_total = ranges_.size();
  const size_t new_total = old_total - old.size() + replacement.size();
  if (new_total > old_total) {
    ranges_.resize(new_total);
    std::copy_backward(ranges_.begin() + at + old.size(), ranges_.begin() + old_total,
                       ranges_.end());
  } else if (new_total < old_total) {
    std::copy(ranges_.begin() + at + old.size(), ranges_.end(),
              ranges_.begin() + at + replacement.size());
    ranges_.resize(new_total);
  }
  std::copy(replacement.begin(), replacement.end(), ranges_.begin() + at);
}

void NodeSet::Add(const NodeSet& other) {
  if (other.empty()) return;
  const std::span<const NodeRange> near = Near(other);
  Scratch merged;
  auto mine = near.begin();
  for (NodeRange added : other.ranges_) {
    for (; mine != near.end() && mine->begin < added.begin; ++mine) Extend(merged, *mine);
    Extend(merged, added);
  }
  for (; mine != near.end(); ++mine) Extend(merged, *mine);
  Replace(near, {merged.data(), merged.size()});
}

void NodeSet::Remove(const NodeSet& other) {
  if (other.empty() || empty()) return;
  const std::span<const NodeRange> near = Near(other);
  Scratch kept;
  const auto* cut = other.ranges_.begin();
  for (NodeRange range : near) {
    for (; cut != other.ranges_.end() && cut->begin < range.end; ++cut) {
      if (cut->begin > range.begin) kept.push_back({range.begin, cut->begin});
      range.begin = std::max(range.begin, cut->end);
      if (cut->end > range.end) break;  // it may reach into the next range too
    }
    if (range.begin < range.end) kept.push_back(range);
  }
  Replace(near, {kept.data(), kept.size()});
}

NodeSet NodeSet::Without(const NodeSet& other) const {
  NodeSet rest = *this;
  rest.Remove(other);
  return rest;
}

NodeSet NodeSet::Intersection(const NodeSet& other) const {
  NodeSet common;
  if (other.empty()) return common;
  ForEachCommon(Near(other), other.ranges(), [&common](NodeRange range) {
    common.ranges_.push_back(range);
    common.size_ += range.size();
  });
  return common;
}

bool NodeSet::Contains(const NodeSet& other) const {
  if (other.empty()) return true;
  uint32_t common = 0;
  ForEachCommon(Near(other), other.ranges(),
                [&common](NodeRange range) { common += range.size(); });
  return common == other.size_;
}

bool NodeSet::Overlaps(const NodeSet& other) const {
  return !empty() && !Intersection(other).empty();
}

NodeList NodeSet::Lowest(uint64_t count) const { return FirstOf(ranges(), count); }

std::vector<uint32_t> BlocksTouching(const NodeSet& nodes, uint32_t size) {
  std::vector<uint32_t> blocks;
  for (const NodeRange range : nodes.ranges()) {
    const uint32_t unseen = blocks.empty() ? 0 : blocks.back() + 1;
    for (uint32_t block = std::max(unseen, range.begin / size); block <= (range.end - 1) / size;
         ++block)
      blocks.push_back(block);
  }
  return blocks;
}

std::string ToString(std::span<const NodeRange> ranges) {
  std::string text;
  const auto append = [&text](uint32_t id) {
    const fmt::format_int digits(id);
    text.append(digits.data(), digits.size());
  };
  for (NodeRange range : ranges) {
    if (!text.empty()) text += ' ';
    append(range.begin);
    if (range.size() > 1) {
      text += '-';
      append(range.end - 1);
    }
  }
  return text;
}

}  // namespace batchloop
