#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "simcore/model/simulation.h"

namespace batchloop {

// Checks a property with RapidCheck from a fixed seed. `property` draws its values with Pick, and
// states what must hold with Require.
void CheckProperty(int cases, const std::function<void()>& property);
// From `least` to `most`, both included.
uint32_t Pick(uint32_t least, uint32_t most);
void Require(bool holds, const std::string& what);

template <typename Value>
Value PickFrom(const std::vector<Value>& values) {
  return values[Pick(0, values.size() - 1)];
}

// Jobs of all types and tasks, for up to `nodes` nodes of the test platform.
std::string RandomJobList(uint32_t nodes);
// A decision about the present jobs, which may well break a rule.
Decision RandomDecision(const SimulationState& state, uint32_t nodes);

// The decisions of a step: such as those, and submissions, delays, subscriptions and nonsense.
std::vector<Decision> RandomStep(const SimulationState& state, uint32_t nodes);

}  // namespace batchloop
