#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "simcore/model/job.h"

namespace batchloop {

// The variables that a job's formulas see at one size. A runtime argument hides a job's argument of
// the same name, and that hides a built-in variable.
struct FormulaScope {
  const Job& job;
  const Named<double>& runtime_arguments;
  uint32_t num_nodes = 0;
  uint32_t gpus_per_node = 0;
  std::optional<uint64_t> phase_iteration;  // for an evolving request alone

  uint64_t num_ranks() const { return uint64_t{num_nodes} * job.ranks_per_node(); }
  // Empty if nothing has that name.
  std::optional<double> Lookup(std::string_view name) const;
  // Not a number if the formula uses an unknown name.
  double Evaluate(const Formula& formula) const;
};

// The names of the built-in variables.
std::vector<std::string_view> BuiltInVariables(bool in_evolving_request);

}  // namespace batchloop
