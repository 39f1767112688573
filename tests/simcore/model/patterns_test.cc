#include "simcore/model/patterns.h"

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

TEST(Patterns, SpreadsAddUpToTheAmount) {
  for (const Spread spread :
       {Spread::kAllRanks, Spread::kRootOnly, Spread::kEvenRanks, Spread::kOddRanks}) {
    double sum = 0;
    for (uint32_t rank = 0; rank < 7; ++rank) sum += ShareOf(spread, 84, Rank{rank}, 7);
    EXPECT_DOUBLE_EQ(sum, 84);
  }
}

double TotalOf(TrafficPattern pattern, uint32_t ranks) {
  const PairBytes pairs = PairBytesOf(pattern, 120, ranks);
  double total = 0;
  for (uint32_t from = 0; from < ranks; ++from) {
    double sent = 0;
    for (uint32_t to = 0; to < ranks; ++to) sent += pairs.Between(Rank{from}, Rank{to}, ranks);
    EXPECT_DOUBLE_EQ(sent, pairs.SentBy(Rank{from}, ranks));
    total += sent;
  }
  return total;
}

TEST(Patterns, TrafficMovesTheBytesAskedFor) {
  for (const uint32_t ranks : {2, 3, 6}) {
    for (const TrafficPattern pattern :
         {TrafficPattern::kAllToAll, TrafficPattern::kMasterWorker, TrafficPattern::kRing,
          TrafficPattern::kRingClockwise, TrafficPattern::kRingCounterClockwise}) {
      EXPECT_DOUBLE_EQ(TotalOf(pattern, ranks), 120);
    }
    EXPECT_DOUBLE_EQ(TotalOf(TrafficPattern::kGather, ranks), 120 - 120.0 / ranks);
  }
  EXPECT_EQ(TotalOf(TrafficPattern::kAllToAll, 1), 0);
}

}  // namespace
}  // namespace batchloop
