#pragma once

#include "simcore/model/workload.h"
#include "simcore/workload/site.h"

namespace batchloop {

// Rigid jobs, by the model of Lublin and Feitelson (JPDC 63(11), 2003) for all kinds of jobs
// together.
Workload GenerateLublin(uint32_t count, const Site& site, uint64_t seed);

// Malleable jobs that train a model on GPUs, exchange gradients, and write a checkpoint each epoch.
// The site must have GPUs.
Workload GenerateDeepLearning(uint32_t count, const Site& site, uint64_t seed);

}  // namespace batchloop
