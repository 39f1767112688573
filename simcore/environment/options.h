#pragma once

#include <cstdint>
#include <string>

namespace batchloop {

enum class Objective : uint8_t { kSlowdown, kWait, kUtilization, kEnergy };

// As in proto/batchloop/v1/environment.proto.
struct EnvironmentOptions {
  uint32_t members = 1;
  uint32_t queue_slots = 128;
  uint32_t size_levels = 0;
  bool hold = false;
  bool backfill = false;
  Objective objective = Objective::kSlowdown;
  bool final_reward = false;
  std::string parameters;
  bool shows_resources = false;  // The scenario decides this, when the environment is opened.

  bool holds() const { return hold || backfill; }
  uint32_t actions_per_slot() const { return size_levels > 0 ? size_levels : 1; }
  uint32_t wait_action() const { return queue_slots * actions_per_slot(); }
  uint32_t num_actions() const { return wait_action() + 1; }
  uint32_t num_features() const { return (size_levels > 0 ? 12 : 8) + (shows_resources ? 7 : 0); }
};

}  // namespace batchloop
