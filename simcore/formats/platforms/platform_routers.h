#pragma once

#include <set>
#include <span>
#include <string>

#include "simcore/formats/platforms/platform_hosts.h"

namespace batchloop {

// Up to version 3.27, SimGrid gave every <cluster> a router, as the gateway to other zones. Since
// then a torus, a fat tree or a dragonfly has none. Where a route names such a router, this asks
// for it (see added_router.h), with a warning. Returns the ids of those clusters.
std::set<std::string> AddMissingRouters(pugi::xml_node root, std::span<const HostTag> hosts,
                                        TagWarner warn);

}  // namespace batchloop
