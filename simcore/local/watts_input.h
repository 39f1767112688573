#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/machine/machine.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// The machine of `hosts`, with the power that the option `watts` gives its nodes.
absl::StatusOr<std::shared_ptr<const Machine>> WithWatts(const Machine& hosts,
                                                         std::string_view watts);

// Of watts that most likely do not mean what the user thinks. It comes before the workload is
// fitted to the machine.
void WarnOfOddWatts(const Machine& hosts, const Scenario& scenario,
                    std::vector<std::string>& warnings);

}  // namespace batchloop
