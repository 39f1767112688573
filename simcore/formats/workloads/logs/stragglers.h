#pragma once

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/workload.h"

namespace batchloop {

// An export of a period also has the jobs that were submitted long before it and ended in it. A
// replay then begins with the first of those, on a machine that stays nearly empty.
void WarnOfStragglers(const Workload& workload, Findings& findings);

}  // namespace batchloop
