#pragma once

#include <cstdint>

namespace batchloop {

// The descriptor of the socket to the server.
inline constexpr int kWorkerSocket = 3;

// Answers the server's requests until it closes the socket. A request that needs more than
// `max_bytes` of memory in all is refused; 0 is no limit.
[[noreturn]] void RunWorker(uint64_t max_bytes);

}  // namespace batchloop
