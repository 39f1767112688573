#include "simcore/model/node_set.h"

#include <absl/container/fixed_array.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "simcore/base/digits.h"

namespace batchloop {

namespace {

using Scratch = absl::FixedArray<NodeRange, 256>;

// Joins the ranges that touch or overlap. They come in the order of their beginnings.
class Merger {
 public:
  explicit Merger(NodeRange* out) : begin_(out), end_(out) {}

  void Add(NodeRange range) {
    if (end_ != begin_ && range.begin <= end_[-1].end) {
      end_[-1].end = std::max(end_[-1].end, range.end);
    } else {
      *end_++ = range;
    }
  }
  std::span<const NodeRange> merged() const { return {begin_, end_}; }

 private:
  NodeRange* begin_;
  NodeRange* end_;
};

bool SameRanges(std::span<const NodeRange> left, std::span<const NodeRange> right) {
  return left.size() == right.size() &&
         std::memcmp(left.data(), right.data(), left.size_bytes()) == 0;
}

uint32_t Count(std::span<const NodeRange> ranges) {
  uint32_t count = 0;
  for (NodeRange range : ranges) count += range.size();
  return count;
}

// The first range for which `before` is false. Guessing the way at each halving would cost more
// than the search, so it has no branch.
template <typename Predicate>
const NodeRange* Search(std::span<const NodeRange> ranges, Predicate before) {
  const NodeRange* first = ranges.data();
  if (ranges.empty()) return first;
  for (size_t size = ranges.size(); size > 1; size -= size / 2)
    first += size / 2 * static_cast<size_t>(before(first[size / 2 - 1]));
  return first + static_cast<size_t>(before(*first));
}

// Calls `visit` with each range that the two have in common. It skips through the longer.
template <typename Visitor>
void ForEachCommon(std::span<const NodeRange> longer, std::span<const NodeRange> shorter,
                   Visitor visit) {
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  const bool sparse = longer.size() > 4 * shorter.size();
  const NodeRange* at = longer.data();
  const NodeRange* const end = at + longer.size();
  for (const NodeRange range : shorter) {
    const auto before = [range](NodeRange other) { return other.end <= range.begin; };
    at = sparse ? Search({at, end}, before) : std::find_if_not(at, end, before);
    for (const NodeRange* other = at; other != end && other->begin < range.end; ++other)
      visit(NodeRange{std::max(other->begin, range.begin), std::min(other->end, range.end)});
  }
}

uint32_t CountCommon(std::span<const NodeRange> left, std::span<const NodeRange> right) {
  uint32_t count = 0;
  ForEachCommon(left, right, [&count](NodeRange range) { count += range.size(); });
  return count;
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
    rising_ &= ranges_.empty() || ranges_.back().end < range.begin;
    ranges_.push_back(range);
  }
}

void NodeList::Append(const NodeList& other) {
  for (NodeRange range : other.ranges_) Append(range);
}

NodeList NodeList::FirstOf(std::span<const NodeRange> ranges, uint64_t count, bool rising) {
  NodeList list;
  size_t used = 0;
  while (used < ranges.size() && list.size_ < count) list.size_ += ranges[used++].size();
  list.ranges_.assign(ranges.data(), ranges.data() + used);
  if (list.size_ > count) list.ranges_.back().end -= std::exchange(list.size_, count) - count;
  list.rising_ = rising;
  return list;
}

NodeList NodeList::Prefix(uint64_t count) const { return FirstOf(ranges(), count, rising_); }

bool NodeList::operator==(const NodeList& other) const {
  return SameRanges(ranges(), other.ranges());
}

NodeSet::NodeSet(NodeRange range) : NodeSet(NodeList{range}) {}

NodeSet::NodeSet(const NodeList& list) : ranges_(list.ranges_), size_(list.size_) {
  if (!list.rising_) SortAndMerge();
}

NodeSet::NodeSet(std::span<const NodeRange> ranges)
    : ranges_(ranges.data(), ranges.data() + ranges.size()) {
  SortAndMerge();
}

void NodeSet::SortAndMerge() {
  std::sort(ranges_.begin(), ranges_.end(),
            [](NodeRange a, NodeRange b) { return a.begin < b.begin; });
  Merger merger(ranges_.data());
  for (const NodeRange range : ranges_) merger.Add(range);
  size_ = Count(merger.merged());
  ranges_.resize(merger.merged().size());
}

std::span<const NodeRange> NodeSet::Near(const NodeSet& other) const {
  const uint32_t low = other.ranges_.front().begin;
  const uint32_t high = other.ranges_.back().end;
  const NodeRange* first = Search(ranges(), [low](NodeRange range) { return range.end < low; });
  return {first,
          Search({first, ranges_.end()}, [high](NodeRange range) { return range.begin <= high; })};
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
  if (empty()) {
    *this = other;
    return;
  }
  const std::span<const NodeRange> near = Near(other);
  Scratch scratch(near.size() + other.ranges_.size());
  Merger merger(scratch.data());
  auto mine = near.begin();
  for (NodeRange added : other.ranges_) {
    for (; mine != near.end() && mine->begin < added.begin; ++mine) merger.Add(*mine);
    merger.Add(added);
  }
  for (; mine != near.end(); ++mine) merger.Add(*mine);
  Replace(near, merger.merged());
}

void NodeSet::Remove(const NodeSet& other) {
  if (other.empty() || empty()) return;
  const std::span<const NodeRange> near = Near(other);
  if (near.empty()) return;
  Scratch scratch(near.size() + other.ranges_.size());
  NodeRange* kept = scratch.data();
  const std::span<const NodeRange> cuts = other.ranges();
  auto cut = cuts.begin();
  for (NodeRange range : near) {
    for (; cut != cuts.end() && cut->begin < range.end; ++cut) {
      if (cut->begin > range.begin) *kept++ = {range.begin, cut->begin};
      range.begin = std::max(range.begin, cut->end);
      if (cut->end > range.end) break;  // it may reach into the next range too
    }
    if (range.begin < range.end) *kept++ = range;
  }
  Replace(near, {scratch.data(), kept});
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
  return other.empty() || CountCommon(Near(other), other.ranges()) == other.size_;
}

bool NodeSet::Overlaps(const NodeSet& other) const {
  return !empty() && CountCommon(ranges(), other.ranges()) > 0;
}

NodeList NodeSet::Lowest(uint64_t count) const { return NodeList::FirstOf(ranges(), count, true); }

NodeMoves MovesBetween(const NodeList& before, const NodeList& after) {
  if (before.empty()) return {{}, NodeSet(after)};
  const std::span<const NodeRange> old = before.ranges();
  const std::span<const NodeRange> now = after.ranges();
  constexpr size_t kBlock = 16;
  const size_t shorter = std::min(old.size(), now.size());
  size_t same = 0;
  while (same + kBlock <= shorter &&
         SameRanges(old.subspan(same, kBlock), now.subspan(same, kBlock)))
    same += kBlock;
  while (same < shorter && old[same] == now[same]) ++same;
  NodeMoves moves{NodeSet(old.subspan(same)), NodeSet(now.subspan(same))};
  if (moves.lost.empty() || moves.gained.empty()) return moves;
  return {moves.lost.Without(moves.gained), moves.gained.Without(moves.lost)};
}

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

char* WriteRanges(std::span<const NodeRange> ranges, char* out) {
  for (const NodeRange range : ranges) {
    out = WriteDigits(range.begin, out);
    if (range.size() > 1) {
      *out++ = '-';
      out = WriteDigits(range.end - 1, out);
    }
    *out++ = ' ';
  }
  return ranges.empty() ? out : out - 1;
}

std::string ToString(std::span<const NodeRange> ranges) {
  std::string text(ranges.size() * kRangeChars, ' ');
  text.resize(WriteRanges(ranges, text.data()) - text.data());
  return text;
}

}  // namespace batchloop
