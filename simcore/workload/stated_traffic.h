#pragma once

#include "simcore/model/workload.h"

namespace batchloop {

// Gives each job with an application the attribute "traffic", unless it has it: the pattern that
// moves the most bytes. A scheduler that lays out links cannot see the application.
void StateTraffic(Workload& workload);

}  // namespace batchloop
