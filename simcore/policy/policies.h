#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "simcore/model/scheduler.h"

namespace batchloop {

struct PolicyEntry {
  std::string_view name;
  std::string_view description;
  std::unique_ptr<Scheduler> (*make)();
};

std::span<const PolicyEntry> BuiltInPolicies();

// Null if there is no such policy.
std::unique_ptr<Scheduler> MakePolicyOrNull(std::string_view name);

// Each is in a file of its own.
std::unique_ptr<Scheduler> MakeFcfs();
std::unique_ptr<Scheduler> MakeFcfsGrow();
std::unique_ptr<Scheduler> MakeEasy();

}  // namespace batchloop
