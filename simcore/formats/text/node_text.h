#pragma once

#include <optional>
#include <string_view>

#include "simcore/model/node_set.h"

namespace batchloop {

// Reads Batsim's notation, such as "0-3 7"; commas may stand for the spaces.
std::optional<NodeSet> ReadNodeSet(std::string_view text);

}  // namespace batchloop
