#include "simcore/model/node_set.h"

#include <bitset>

#include "tests/support/matchers.h"
#include "tests/support/random.h"

namespace batchloop {
namespace {

using Bits = std::bitset<64>;

Bits BitsOf(std::span<const NodeRange> ranges) {
  Bits bits;
  for (const NodeRange range : ranges) {
    for (uint32_t id = range.begin; id < range.end; ++id) bits.set(id);
  }
  return bits;
}

NodeSet SetOf(const Bits& bits) {
  NodeList list;
  for (uint32_t id = 0; id < bits.size(); ++id) {
    if (bits[id]) list.Append(NodeRange{id, id + 1});
  }
  return NodeSet(list);
}

NodeList RandomList() {
  NodeList list;
  for (uint32_t count = Pick(0, 8); count > 0; --count) {
    const uint32_t begin = Pick(0, 55);
    list.Append(NodeRange{begin, begin + Pick(0, 8)});
  }
  return list;
}

TEST(NodeSet, AgreesWithABitset) {
  CheckProperty(1000, [] {
    const NodeList left = RandomList();
    const NodeList right = RandomList();
    const Bits a = BitsOf(left.ranges());
    const Bits b = BitsOf(right.ranges());
    NodeSet both(left);
    both.Add(NodeSet(right));
    Require(both == SetOf(a | b) && both.size() == (a | b).count(), "Add");
    Require(NodeSet(left).Without(NodeSet(right)) == SetOf(a & ~b), "Without");
    Require(NodeSet(left).Intersection(NodeSet(right)) == SetOf(a & b), "Intersection");
    Require(NodeSet(left).Contains(NodeSet(right)) == ((a & b) == b), "Contains");
    Require(NodeSet(left).Overlaps(NodeSet(right)) == (a & b).any(), "Overlaps");
  });
}

NodeList DistinctNodes(Bits& used, uint32_t tries) {
  NodeList list;
  for (; tries > 0; --tries) {
    const uint32_t id = Pick(0, 63);
    if (!used[id]) list.Append(NodeRange{id, id + 1});
    used.set(id);
  }
  return list;
}

TEST(NodeList, TellsWhatAResizeLosesAndGains) {
  CheckProperty(1000, [] {
    Bits used;
    const NodeList before = DistinctNodes(used, Pick(0, 80));
    NodeList after = before.Prefix(Pick(0, 64));
    used = BitsOf(after.ranges());
    after.Append(DistinctNodes(used, Pick(0, 8)));
    const NodeMoves moves = MovesBetween(before, after);
    Require(moves.lost == SetOf(BitsOf(before.ranges()) & ~used), "lost");
    Require(moves.gained == SetOf(used & ~BitsOf(before.ranges())), "gained");
  });
}

TEST(NodeSet, GivesItsLowestIds) {
  const NodeSet set(NodeList{{7, 9}, {0, 2}, {4, 5}});
  EXPECT_EQ(ToString(set.Lowest(4).ranges()), "0-1 4 7");
  EXPECT_EQ(set.Lowest(99).size(), 5U);
}

TEST(NodeList, KeepsTheOrderOfRanks) {
  EXPECT_EQ(ToString(NodeList({{8, 10}, {0, 3}}).Prefix(3).ranges()), "8-9 0");
}

}  // namespace
}  // namespace batchloop
