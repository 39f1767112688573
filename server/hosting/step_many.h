#pragma once

#include "server/hosting/deadline.h"
#include "server/hosting/simulation_table.h"

namespace batchloop {

// Takes a step, and puts its reply or its error into `result`.
absl::Status StepOne(const SimulationTable& table, const Account& caller,
                     const v1::StepRequest& request, Deadline deadline,
                     v1::StepStreamResponse& result);

// Simulations in different workers step at the same time, so several threads may call `deadline`.
void StepMany(const SimulationTable& table, const Account& caller,
              const v1::StepManyRequest& request, Deadline deadline,
              v1::StepManyResponse& response);

}  // namespace batchloop
