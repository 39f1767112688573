#include "simcore/policy/policies.h"

namespace batchloop {

std::span<const PolicyEntry> BuiltInPolicies() {
  static constexpr PolicyEntry kPolicies[] = {
      {"fcfs", "first come, first served", MakeFcfs},
      {"fcfs-grow", "fcfs, and malleable jobs grow into free nodes", MakeFcfsGrow},
      {"easy", "fcfs with EASY backfilling", MakeEasy},
  };
  return kPolicies;
}

std::unique_ptr<Scheduler> MakePolicyOrNull(std::string_view name) {
  for (const PolicyEntry& policy : BuiltInPolicies()) {
    if (policy.name == name) return policy.make();
  }
  return nullptr;
}

}  // namespace batchloop
