#include "simcore/base/slot_pool.h"

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

TEST(SlotPool, UsesAFreedSlotAgainWithAFreshValue) {
  SlotPool<int> pool;
  for (const int value : {10, 11, 12}) pool[pool.Add()] = value;
  pool.Remove(1);
  const SlotPool<int> copy = pool;

  EXPECT_EQ(pool.Add(), 1);
  EXPECT_EQ(pool[1], 0);
  EXPECT_EQ(pool.Add(), 3);
  std::vector<int> copied;
  copy.ForEach([&copied](int value) { copied.push_back(value); });
  EXPECT_THAT(copied, ElementsAre(10, 12));
}

}  // namespace
}  // namespace batchloop
