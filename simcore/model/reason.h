#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace batchloop {

// Why a call has failed, where its status code does not say enough. Programs branch on this and
// never on the text of a message. docs/protocol.md explains each.
enum class Reason : uint8_t {
  kUnknownJob,
  kJobState,
  kJobType,
  kSize,
  kBadNodes,
  kBusyNodes,
  kOfflineNodes,
  kBadLinks,
  kBusyPorts,
  kDependency,
  kHardware,
  kFormula,
  kStepNumber,
  kOtherModel,
  kSteeringKey,
  kOwner,
  kOtherUser,
  kLimit,
  kBusyCores,
  kBusyMemory,
  kBusyGpus,
  kBadShares,
  kReserved,
  kBadReservation,
};

// The word that stands for a reason in the protocol and in metrics.
std::string_view NameOf(Reason reason);
// Nothing for a word that this release does not know.
std::optional<Reason> ReasonNamed(std::string_view name);

// The same failure, with this reason unless it has one. The first reason stays, because the code
// that was closest to the fault gave it. An OK status stays OK.
absl::Status WithReason(std::optional<Reason> reason, absl::Status status);
std::optional<Reason> ReasonOf(const absl::Status& status);

}  // namespace batchloop
