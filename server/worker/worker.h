#pragma once

namespace batchloop {

// The descriptor on which a worker finds its socket to the server.
inline constexpr int kWorkerSocket = 3;

// The whole life of a worker process: it serves the requests of worker.proto, one at a time, and
// ends as soon as the server has gone, even in the middle of one.
[[noreturn]] void RunWorker();

}  // namespace batchloop
