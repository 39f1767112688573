#include "clients/bridges/common/resource_manager.h"

#include "clients/bridges/common/hosts.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

TEST(PlainName, KeepsANameThatIsPlainAlready) {
  EXPECT_EQ(PlainName("alice.b-2", "user"), "alice.b-2");
  EXPECT_EQ(PlainName("17", "user"), "user17");
}

TEST(PlainName, ReplacesAnyOtherByOneOfItsOwn) {
  for (const char* name : {"O'Brien", "two words", "root"})
    EXPECT_THAT(PlainName(name, "user"), ::testing::MatchesRegex("user-[0-9a-f]{16}"));
  EXPECT_NE(PlainName("Alice", "user"), PlainName("ALICE", "user"));
}

TEST(PlainWord, KeepsCapitalsAndReplacesWhatAConfigurationWouldRead) {
  EXPECT_EQ(PlainWord("CPU-Gold_6.1", "feature"), "CPU-Gold_6.1");
  for (const char* word : {"a b", "a\nInclude x", "a,b", "a#", "a\"", "Default", ""})
    EXPECT_THAT(PlainWord(word, "feature"), ::testing::MatchesRegex("feature-[0-9a-f]{16}"));
  EXPECT_EQ(PlainWord("A B", "feature"), PlainWord("a b", "feature"));
}

TEST(SharesWithin, FollowsTheManagersSplit) {
  const HostRequest asked{.cores = 13, .gpus = 3, .gpus_per_host = 2, .memory_per_core = 10};
  const uint32_t granted[] = {1, 12};
  EXPECT_EQ(SharesWithin(asked, granted), (NodeShares{{1, {1, 2, 10}}, {1, {12, 1, 120}}}));
}

TEST(SharesWithin, CutsAGrantOfMoreCoresToTheTotal) {
  const uint32_t granted[] = {1, 16, 4, 9};
  for (uint32_t total = 4; total <= 30; ++total) {
    uint32_t host = 0;
    uint32_t sum = 0;
    for (const auto& [nodes, share] : SharesWithin({.cores = total}, granted)) {
      EXPECT_GE(share.cores, 1);
      for (const uint32_t end = host + nodes; host < end; ++host)
        EXPECT_LE(share.cores, granted[host]);
      sum += nodes * share.cores;
    }
    EXPECT_EQ(host, 4);
    EXPECT_EQ(sum, total);
  }
}

TEST(HostsTouching, ListsOnceEachHostThatHasOneOfTheCores) {
  const std::vector<NodeRange> hosts = {{0, 4}, {4, 8}, {8, 12}, {12, 16}};
  const std::vector<NodeRange> cores = {{0, 1}, {3, 5}, {12, 13}};
  EXPECT_THAT(HostsTouching(hosts, NodeSet(cores)), ElementsAre(0, 1, 3));
}

}  // namespace
}  // namespace batchloop
