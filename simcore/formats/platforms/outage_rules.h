#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "simcore/model/node_set.h"

// What holds for a file of outages in either format.

namespace batchloop {

inline constexpr size_t kMaxOutages = 100'000;
// Of all series together, since the simulator stops at each.
inline constexpr size_t kMaxOccurrences = 10'000'000;

// Reads host ids such as "0-3 7". Returns nothing unless the text has at least one, and a machine
// of `num_hosts` hosts has them all.
std::optional<NodeSet> ReadHostIds(std::string_view text, uint32_t num_hosts);
// What ReadHostIds takes, to follow "expected" in a message.
std::string ExpectedHostIds(uint32_t num_hosts);

}  // namespace batchloop
