#include "simcore/base/digits.h"

#include <string>

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

std::string Written(uint64_t number) {
  std::array<char, 20> buffer{};
  return {buffer.data(), WriteDigits(number, buffer.data())};
}

TEST(WriteDigits, AgreesWithTheStandardLibrary) {
  for (uint64_t number = 0; number < 120'000; ++number)
    ASSERT_EQ(Written(number), std::to_string(number));
  for (uint64_t power = 10; power <= UINT64_MAX / 10; power *= 10) {
    for (const uint64_t number : {power - 1, power, power + 1, power / 7 * 9})
      EXPECT_EQ(Written(number), std::to_string(number));
  }
  EXPECT_EQ(Written(UINT64_MAX), "18446744073709551615");
}

}  // namespace
}  // namespace batchloop
