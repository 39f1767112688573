#pragma once

#include <concepts>
#include <type_traits>

namespace batchloop {

// How many parts of `size` it takes to hold `amount`.
template <std::unsigned_integral Amount, std::unsigned_integral Size>
constexpr std::common_type_t<Amount, Size> DivideUp(Amount amount, Size size) {
  return amount / size + (amount % size > 0 ? 1 : 0);
}

}  // namespace batchloop
