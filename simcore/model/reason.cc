#include "simcore/model/reason.h"

#include <absl/strings/cord.h>

#include <algorithm>
#include <string>

#include "simcore/model/ids.h"

namespace batchloop {

namespace {

constexpr const char* kPayloadType = "batchloop/reason";

constexpr std::string_view kNames[] = {
    "unknown_job",   "job_state",   "job_type",     "size",       "bad_nodes",  "busy_nodes",
    "offline_nodes", "bad_links",   "busy_ports",   "dependency", "hardware",   "formula",
    "step_number",   "other_model", "steering_key", "owner",      "other_user", "limit",
    "busy_cores",    "busy_memory", "busy_gpus",    "bad_shares", "reserved",   "bad_reservation"};
static_assert(std::size(kNames) == Raw(Reason::kBadReservation) + 1);

}  // namespace

std::string_view NameOf(Reason reason) { return kNames[Raw(reason)]; }

std::optional<Reason> ReasonNamed(std::string_view name) {
  const auto* const found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames)) return std::nullopt;
  return static_cast<Reason>(found - std::begin(kNames));
}

absl::Status WithReason(std::optional<Reason> reason, absl::Status status) {
  if (!status.ok() && reason && !ReasonOf(status))
    status.SetPayload(kPayloadType, absl::Cord(std::string(NameOf(*reason))));
  return status;
}

std::optional<Reason> ReasonOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kPayloadType);
  return payload ? ReasonNamed(std::string(*payload)) : std::nullopt;
}

}  // namespace batchloop
