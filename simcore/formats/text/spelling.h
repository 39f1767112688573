#pragma once

#include <span>
#include <string>
#include <string_view>

namespace batchloop {

bool EqualIgnoringCase(std::string_view a, std::string_view b);

// The one of `known` that takes the fewest edits to reach from `word`, or contains it; empty if
// there is none.
std::string_view Nearest(std::string_view word, std::span<const std::string_view> known);

// `text` in quotes for a message: cut short if long, with control characters escaped.
std::string Quoted(std::string_view text);

}  // namespace batchloop
