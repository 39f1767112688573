#pragma once

namespace batchloop::keepalive {

// During a call, a client pings a server that has been silent so long, and gives it up if no answer
// comes in time. The server takes pings at any rate. The Python package has the same numbers.
inline constexpr int kClientPingMs = 10'000;
inline constexpr int kClientTimeoutMs = 20'000;

// The server is far more patient, since a client may stand in a debugger or be suspended.
inline constexpr int kServerPingMs = 5 * 60'000;
inline constexpr int kServerTimeoutMs = 10 * 60'000;

}  // namespace batchloop::keepalive
