#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstdint>
#include <string>

#include "simcore/base/limits.h"

namespace batchloop {

// A user of the server, with the limits on that user. The server's own limits apply as well.
struct Account {
  std::string name;
  bool administrator = false;  // If true, may do anything with everybody's simulations.
  Limits limits;
  uint64_t max_simulations = UINT64_MAX;
  uint64_t max_workers = UINT64_MAX;
  uint64_t max_stored_bytes = UINT64_MAX;
};

// What a worker needs to know of a simulation that it holds.
struct Tenant {
  Tenant(Account owner, bool has_journal) : account(std::move(owner)), journaled(has_journal) {}

  const Account account;
  const bool journaled;  // If true, the simulation survives the loss of its worker.
  std::atomic<bool> deleted = false;
};

inline absl::Status Deleted() { return absl::NotFoundError("the simulation has been deleted"); }

}  // namespace batchloop
