#pragma once

#include <string>

#include "clients/bridges/common/bridge.h"

namespace batchloop {

// Runs the simulation to its end under an ElastiSim scheduler at a ZeroMQ address.
absl::Status RunElastiSimScheduler(const std::string& url, const BridgeContext& context);

}  // namespace batchloop
