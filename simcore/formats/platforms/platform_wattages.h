#pragma once

#include <span>

#include "simcore/formats/platforms/platform_hosts.h"

namespace batchloop {

// SimGrid compares a host's numbers of speeds and of wattages only when it measures energy, so
// platforms are in use in which they differ. Such a node keeps only the power states that have
// both, with a warning. If it starts in a dropped state, no node keeps its wattages: a total
// without that node would be wrong.
void MatchSpeedsToWattages(std::span<const HostTag> hosts, TagWarner warn);

}  // namespace batchloop
