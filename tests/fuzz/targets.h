#pragma once

#include <map>
#include <string>
#include <string_view>

namespace batchloop {

// Returns whether the input was accepted. It must never crash, hang or use memory without bound.
using FuzzTarget = bool (*)(std::string_view input);

// By name. tests/fuzz/seeds has a folder of good inputs for each.
const std::map<std::string, FuzzTarget>& FuzzTargets();

}  // namespace batchloop
