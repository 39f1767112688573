#pragma once

#include <memory>

#include "simcore/model/scheduler.h"

namespace batchloop {

// The same scheduler, but each time that it decides anything, that takes `seconds` of virtual time.
std::unique_ptr<Scheduler> WithDecisionTime(std::unique_ptr<Scheduler> scheduler, double seconds);

}  // namespace batchloop
