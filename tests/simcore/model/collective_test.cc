#include "simcore/model/collective.h"

#include <fmt/format.h>

#include <set>

#include "simcore/model/ids.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

// For each rank, those whose data can have reached it.
std::vector<std::set<uint32_t>> Heard(const Collective& collective) {
  std::vector<std::set<uint32_t>> heard(collective.ranks);
  for (uint32_t rank = 0; rank < collective.ranks; ++rank) heard[rank] = {rank};
  ForEachRound(collective, UINT32_MAX, [&](const Round& round) {
    for (int repeat = 0; repeat < round.repeats; ++repeat) {
      const auto before = heard;
      std::set<uint32_t> senders;
      std::set<uint32_t> receivers;
      for (const Messages& part : round.messages) {
        for (uint32_t i = 0; i < part.count; ++i) {
          EXPECT_TRUE(senders.insert(part.from + i).second && receivers.insert(part.to + i).second);
          EXPECT_NE(part.from, part.to);
          heard.at(part.to + i)
              .insert(before.at(part.from + i).begin(), before.at(part.from + i).end());
        }
      }
      EXPECT_EQ(round.two_way, senders == receivers);
    }
  });
  return heard;
}

TEST(CollectiveRounds, BringTheDataWhereItIsNeededForAnyNumberOfRanks) {
  for (size_t index = 0; index < std::size(kOperationNames); ++index) {
    const auto operation = static_cast<Operation>(index);
    for (const Algorithm algorithm : AlgorithmsFor(operation)) {
      for (uint32_t ranks = 2; ranks <= 19; ++ranks) {
        SCOPED_TRACE(fmt::format("{} {} {}", kOperationNames[index],
                                 kAlgorithmNames[Raw(algorithm)], ranks));
        const auto heard = Heard({operation, algorithm, ranks, 1e6});
        for (uint32_t rank = 0; rank < (operation == Operation::kReduce ? 1 : ranks); ++rank) {
          EXPECT_TRUE(operation == Operation::kBroadcast ? heard[rank].contains(0)
                                                         : heard[rank].size() == ranks);
        }
      }
    }
  }
}

}  // namespace
}  // namespace batchloop
