#pragma once

#include <string>

#include "absl/status/status.h"
#include "simcore/machine/machine.h"
#include "simcore/model/job.h"

namespace batchloop {

// A task names storage by a label. That is the name of a host, unless `hosts` has another for it.

absl::Status CheckStorage(const Job& job, const Machine& machine,
                          const Named<std::string>& hosts = {});

// A copy of a job with an application, whose labels are the names of hosts.
Job WithStorage(Job job, const Named<std::string>& hosts);

}  // namespace batchloop
