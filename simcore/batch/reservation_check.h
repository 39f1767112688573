#pragma once

#include <span>

#include "absl/status/status.h"
#include "simcore/batch/claims.h"

namespace batchloop {

// Whether a new reservation, whose nodes exist, may join those of `book` at the time `now` of the
// input. `claimants` are all jobs that have a promise.
absl::Status CheckReservation(const Machine& machine, const ReservationBook& book,
                              const AdvanceReservation& reservation,
                              std::span<const Claimant> claimants, double now);

}  // namespace batchloop
