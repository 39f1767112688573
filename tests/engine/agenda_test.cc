#include "simcore/engine/fast/agenda.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace batchloop {
namespace {

TEST(Agenda, EqualsASortedListUnderRandomChanges) {
  std::mt19937 random(1);
  Agenda agenda;
  std::vector<double> dues(50, kNever);
  for (int change = 0; change < 5000; ++change) {
    const uint32_t slot = random() % dues.size();
    dues[slot] = random() % 3 == 0 ? kNever : static_cast<double>(random() % 20);
    agenda.Set(slot, dues[slot]);

    std::vector<std::pair<double, uint32_t>> expected;
    for (uint32_t i = 0; i < dues.size(); ++i) {
      if (dues[i] <= 10) expected.emplace_back(dues[i], i);
    }
    std::sort(expected.begin(), expected.end());
    std::vector<std::pair<double, uint32_t>> found;
    for (const Agenda::Entry entry : agenda.DueBy(10)) found.emplace_back(entry.due, entry.slot);
    ASSERT_EQ(found, expected);
    ASSERT_EQ(agenda.First().due, *std::min_element(dues.begin(), dues.end()));
  }
}

}  // namespace
}  // namespace batchloop
