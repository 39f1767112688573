#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace batchloop {

// The ids in a `dependencies` cell: blanks part them, unless they are in quotes.
std::vector<std::string> ReadDependencies(std::string_view cell);

enum class Standing : uint8_t { kHasEnded, kEndsLater, kNoSuchJob };

// Release 0.1.0 quoted none, so its cells can be read in several ways. This takes the reading with
// the fewest ids that no job has, and of those the one with the fewest that end too late. No id has
// more than `max_words`.
std::vector<std::string> GuessDependencies(std::string_view cell, size_t max_words,
                                           absl::FunctionRef<Standing(const std::string&)> judge);

}  // namespace batchloop
