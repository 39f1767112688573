#pragma once

namespace batchloop {

// Properties by which the platform's reader asks for a router in a <cluster> that SimGrid gives
// none: its name, and the cluster's number of hosts. Stored platforms have them, so they keep these
// names.
inline constexpr const char* kAddedRouterProperty = "batchloop/router";
inline constexpr const char* kHostsBeforeRouterProperty = "batchloop/hosts_before_router";

}  // namespace batchloop
