#pragma once

#include <atomic>
#include <cstdint>

#include "server/hosting/worker_pool.h"
#include "server/store/state_folder.h"
#include "server/store/upload.h"
#include "simcore/model/limits.h"

namespace batchloop {

// What the simulations of a server share. It must outlive them.
struct Host {
  WorkerPool pool;
  Limits limits;
  std::unique_ptr<StateFolder> state;  // null if nothing is kept
  UploadCache uploads;
  std::atomic<uint64_t> replays = 0;
};

}  // namespace batchloop
