#pragma once

#include <cstdint>
#include <string>

namespace batchloop {

// What keeps a waiting job from running. simulator.proto explains each.
enum class WaitCause : uint8_t {
  kScheduler,
  kDependency,
  kStarting,
  kUnsuitableMachine,
  kOfflineNodes,
  kReservation,
  kNodes,
  kCores,
  kMemory,
  kGpus,
};

struct WaitReason {
  WaitCause cause = WaitCause::kScheduler;
  std::string text;  // a sentence for people, with the figures

  bool operator==(const WaitReason&) const = default;
};

}  // namespace batchloop
