#include "clients/bridges/common/resource_manager.h"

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

TEST(HostsTouching, ListsOnceEachHostThatHasOneOfTheCores) {
  const std::vector<NodeRange> hosts = {{0, 4}, {4, 8}, {8, 12}, {12, 16}};
  const std::vector<NodeRange> cores = {{0, 1}, {3, 5}, {12, 13}};
  EXPECT_THAT(HostsTouching(hosts, NodeSet(cores)), ElementsAre(0, 1, 3));
}

}  // namespace
}  // namespace batchloop
