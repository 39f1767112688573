#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace batchloop {

// A large run prints 10^8 ids and times, so digits are looked up, four at a time.
inline constexpr size_t kFourDigitNumbers = 10'000;
// With leading zeros. A copy of four bytes may begin at any digit, so there is one entry more.
using DigitTable = std::array<char, 4 * (kFourDigitNumbers + 1)>;
extern const DigitTable kDigitTable;

// Writes a number in decimal, and returns its end. It may overwrite four bytes for a shorter one.
inline char* WriteDigits(uint64_t number, char* out) {
  const char* const table = kDigitTable.data();
  if (number >= kFourDigitNumbers) {
    out = WriteDigits(number / kFourDigitNumbers, out);
    std::memcpy(out, table + 4 * (number % kFourDigitNumbers), 4);
    return out + 4;
  }
  const int zeros = (number < 1000 ? 1 : 0) + (number < 100 ? 1 : 0) + (number < 10 ? 1 : 0);
  std::memcpy(out, table + 4 * number + zeros, 4);
  return out + 4 - zeros;
}

}  // namespace batchloop
