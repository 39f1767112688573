#pragma once

#include <span>

#include "simcore/formats/platforms/platform_hosts.h"

namespace batchloop {

// Batsim needs a master host, which runs no jobs. A platform need not mark it, since Batsim's flag
// -m can name it; a cluster cannot even call it master_host, but only master_host0 or the like.

// Returns the only host with such a name, provided that the platform marks no master, has other
// nodes, and gives this host no role. Otherwise returns null.
const HostTag* FindUnmarkedMaster(std::span<const HostTag> hosts);

// Gives the host that FindUnmarkedMaster returns the role master, with a warning. If there is no
// such host, warns of a node whose name suggests a master.
void MarkMaster(std::span<const HostTag> hosts, TagWarner warn);

}  // namespace batchloop
