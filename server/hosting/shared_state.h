#pragma once

#include <atomic>
#include <cstdint>
#include <map>

#include "server/hosting/worker_pool.h"
#include "server/store/state_folder.h"
#include "server/store/upload.h"
#include "simcore/base/limits.h"

namespace batchloop {

// What the simulations of a server share. It must outlive them.
struct SharedState {
  WorkerPool pool;
  Limits limits;
  std::unique_ptr<StateFolder> state;  // null if nothing is kept
  UploadCache uploads;
  std::atomic<uint64_t> replays = 0;
  std::map<std::string, Account> accounts;  // By name, from the token file.

  // An unknown name gets the server's limits: a stored simulation's owner may have lost its token.
  Account AccountOf(const std::string& name) const {
    const auto known = accounts.find(name);
    return known != accounts.end() ? known->second : Account{.name = name, .limits = limits};
  }
};

}  // namespace batchloop
