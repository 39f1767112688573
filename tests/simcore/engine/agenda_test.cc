#include "simcore/engine/fast/agenda.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/random.h"

namespace batchloop {
namespace {

TEST(Agenda, EqualsASortedListUnderRandomChanges) {
  CheckProperty(20, [] {
    Agenda agenda;
    std::vector<double> dues(50, kNever);
    for (int change = 0; change < 300; ++change) {
      const uint32_t slot = Pick(0, dues.size() - 1);
      dues[slot] = Pick(0, 2) == 0 ? kNever : Pick(0, 19);
      agenda.Set(slot, dues[slot]);

      std::vector<std::pair<double, uint32_t>> expected;
      for (uint32_t i = 0; i < dues.size(); ++i) {
        if (dues[i] <= 10) expected.emplace_back(dues[i], i);
      }
      std::sort(expected.begin(), expected.end());
      std::vector<std::pair<double, uint32_t>> found;
      for (const Agenda::Entry entry : agenda.DueBy(10)) found.emplace_back(entry.due, entry.slot);
      Require(found == expected, "those due by 10");
      Require(agenda.First().due == *std::min_element(dues.begin(), dues.end()), "the first");
    }
  });
}

}  // namespace
}  // namespace batchloop
