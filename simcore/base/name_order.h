#pragma once

#include <string_view>

namespace batchloop {

// Compares runs of digits by their value, so that "n2" comes before "n10".
bool NaturalLess(std::string_view a, std::string_view b);

}  // namespace batchloop
