#pragma once

#include <vector>

#include "simcore/machine/machine.h"

namespace batchloop {

// The hosts, each with its resource ids: one, or its cores.
std::vector<NodeRange> HostsOf(const Machine& machine);

// The indices in `hosts` of those that `nodes` touch.
std::vector<uint32_t> HostsTouching(const std::vector<NodeRange>& hosts, const NodeSet& nodes);

// What a whole host of this kind has, also where cores are allocated. The memory is 0 if the
// machine does not state it.
NodeShare HardwareOf(const HostKind& kind);

// The most of each resource that any host has.
NodeShare LargestHostOf(const Machine& machine);

}  // namespace batchloop
