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
  uint32_t cores_of_share = 0;              // 0 on whole nodes
  std::optional<uint64_t> phase_iteration;  // for an evolving request alone

  // Those of its share, or on whole nodes the least that it names, or else one for each rank.
  uint32_t cores_per_node() const;
  // Whether the job has a rank on each of those cores.
  bool follows_cores() const;
  uint32_t ranks_per_node() const {
    return follows_cores() ? cores_per_node() : job.ranks_per_node();
  }
  uint64_t num_ranks() const { return uint64_t{num_nodes} * ranks_per_node(); }
  // Empty if nothing has that name.
  std::optional<double> Lookup(std::string_view name) const;
  // Not a number if the formula uses an unknown name.
  double Evaluate(const Formula& formula) const;
};

// The names of the built-in variables that neither a scheduler nor a text argument can redefine.
std::vector<std::string_view> BuiltInVariables(bool in_evolving_request);

// These are built in too, but give way to any argument of the same name.
inline constexpr std::string_view kCoreVariables[] = {"num_cores", "num_cores_per_node"};

}  // namespace batchloop
