#pragma once

#include <span>

#include "simcore/formats/platforms/platform_hosts.h"

namespace batchloop {

// Batsim needs a master host, which runs no jobs. A platform need not mark it, since Batsim's flag
// -m can name it; a cluster cannot even call it master_host, but only master_host0 or the like.

// The one host with such a name, if the platform marks no master, has other nodes, and says nothing
// of this host's role. Otherwise null.
const HostTag* FindUnmarkedMaster(std::span<const HostTag> hosts);

// Gives that host the role master, with a warning. Where there is none, it warns of a node whose
// name suggests a master.
void MarkMaster(std::span<const HostTag> hosts, TagWarner warn);

}  // namespace batchloop
