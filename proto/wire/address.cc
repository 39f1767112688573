#include "proto/wire/address.h"

#include <arpa/inet.h>
#include <sys/un.h>

#include "absl/strings/numbers.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  if (text.starts_with("unix:")) {
    const std::string path = text.substr(text.starts_with("unix:///") ? 7 : 5);
    if (path.empty() || path.size() >= sizeof(sockaddr_un::sun_path)) {
      return BadInput("{}: expected a socket path of 1 to {} bytes", text,
                      sizeof(sockaddr_un::sun_path) - 1);
    }
    return Address{.socket_path = path};
  }
  const size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  const bool plain_host =
      host.find_first_of(host.starts_with('[') ? "/, " : ":/, ") == std::string::npos;
  uint32_t port = 0;
  if (!plain_host || !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return BadInput("expected an address as unix:PATH or HOST:PORT, found \"{}\"", text);
  }
  return Address{.host = host.empty() ? "127.0.0.1" : host, .port = static_cast<uint16_t>(port)};
}

bool Address::IsLocal() const {
  in_addr ip{};
  return !socket_path.empty() || host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ip) == 1 && ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET);
}

std::string Address::ToString() const {
  return socket_path.empty() ? fmt::format("{}:{}", host, port) : "unix:" + socket_path;
}

}  // namespace batchloop
