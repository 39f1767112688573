#include "simcore/base/digits.h"

namespace batchloop {

constexpr DigitTable kDigitTable = [] {
  DigitTable table{};
  char* out = table.data();
  for (size_t number = 0; number < kFourDigitNumbers; ++number) {
    for (size_t unit = 1000; unit > 0; unit /= 10)
      *out++ = static_cast<char>('0' + number / unit % 10);
  }
  return table;
}();

}  // namespace batchloop
