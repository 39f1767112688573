#pragma once

#include <cstdint>
#include <memory>

#include "clients/cpp/client.h"

namespace batchloop {

// A scheduler has state of its own, which it can only get back by living through the same steps.
// The result takes the `steps` that `real` has behind it on `stand_in`, a copy that has been reset,
// and changes over to `real` at the last one.
std::unique_ptr<RemoteSimulation> MakeResumedSimulation(Client client,
                                                        std::unique_ptr<RemoteSimulation> real,
                                                        std::unique_ptr<RemoteSimulation> stand_in,
                                                        uint64_t steps);

}  // namespace batchloop
