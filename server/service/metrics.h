#pragma once

#include <cstddef>
#include <memory>

#include "server/hosting/simulation_table.h"
#include "server/service/call_figures.h"

namespace prometheus {
class Collectable;
}

namespace batchloop {

// Reads the figures at each scrape, so that a simulation's series disappear with it. Only the
// `max_labelled` simulations that were used last have series of their own.
std::shared_ptr<prometheus::Collectable> MakeCollector(SharedState& shared,
                                                       const SimulationTable& table,
                                                       const CallFigures& calls,
                                                       size_t max_labelled);

}  // namespace batchloop
