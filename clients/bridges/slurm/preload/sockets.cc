// Slurm's programs talk TCP and, here, trust each other. So their ports become unix sockets in the
// private folder, out of reach of other users, other runs and the site's real Slurm.

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <optional>

#include "clients/bridges/slurm/preload/ports.h"
#include "clients/bridges/slurm/preload/real.h"

namespace {

// Makes `descriptor` a unix socket, if `address` has one of Slurm's ports. The folder is the
// working one, which also keeps the path short.
std::optional<sockaddr_un> Divert(int descriptor, const sockaddr* address) {
  if (address->sa_family != AF_INET) return std::nullopt;
  const int port = ntohs(reinterpret_cast<const sockaddr_in*>(address)->sin_port);
  if (port != batchloop::kControllerPort && port != batchloop::kNodePort &&
      port != batchloop::kAccountingPort)
    return std::nullopt;
  const int replacement = socket(AF_UNIX, SOCK_STREAM, 0);
  fcntl(replacement, F_SETFL, fcntl(descriptor, F_GETFL));
  dup3(replacement, descriptor, O_CLOEXEC);
  close(replacement);
  sockaddr_un local{AF_UNIX, {}};
  std::snprintf(local.sun_path, sizeof(local.sun_path), "port-%d", port);
  return local;
}

int WithAddress(int (*call)(int, const sockaddr*, socklen_t), int descriptor,
                const sockaddr* address, socklen_t size) {
  const std::optional<sockaddr_un> local = Divert(descriptor, address);
  return local ? call(descriptor, reinterpret_cast<const sockaddr*>(&*local), sizeof(*local))
               : call(descriptor, address, size);
}

// Slurm expects an Internet address of whatever `call` asks about.
template <typename Call>
int AsLoopback(sockaddr* address, socklen_t* size, Call call) {
  const socklen_t room = address != nullptr ? *size : 0;
  const int result = call();
  if (result < 0 || room < sizeof(sockaddr_in) || address->sa_family != AF_UNIX) return result;
  const sockaddr_in loopback{AF_INET, htons(1), {htonl(INADDR_LOOPBACK)}, {}};
  std::memcpy(address, &loopback, *size = sizeof(loopback));
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.

REPLACES int bind(int descriptor, const sockaddr* address, socklen_t size) noexcept {
  return WithAddress(REAL(bind), descriptor, address, size);
}

REPLACES int connect(int descriptor, const sockaddr* address, socklen_t size) {
  return WithAddress(REAL(connect), descriptor, address, size);
}

REPLACES int accept4(int descriptor, sockaddr* address, socklen_t* size, int flags) {
  return AsLoopback(address, size, [&] { return REAL(accept4)(descriptor, address, size, flags); });
}

REPLACES int getpeername(int descriptor, sockaddr* address, socklen_t* size) noexcept {
  return AsLoopback(address, size, [&] { return REAL(getpeername)(descriptor, address, size); });
}

// TCP reports no hang-up while there is something to read, and slurmdbd aborts on that pair.
REPLACES int poll(pollfd* descriptors, nfds_t count, int timeout) {
  const int ready = REAL(poll)(descriptors, count, timeout);
  for (nfds_t i = 0; ready > 0 && i < count; ++i) {
    if ((descriptors[i].revents & POLLIN) != 0) descriptors[i].revents &= ~POLLHUP;
  }
  return ready;
}

// With AI_ADDRCONFIG, a machine that has only loopback cannot resolve 127.0.0.1.
REPLACES int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                         addrinfo** result) {
  addrinfo relaxed = hints != nullptr ? *hints : addrinfo{};
  relaxed.ai_flags &= ~AI_ADDRCONFIG;
  return REAL(getaddrinfo)(host, service, &relaxed, result);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
