#include "server/service/peer_user.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::Status NoConnection() { return absl::NotFoundError("the connection is not open"); }

std::string WithoutBrackets(const std::string& host) {
  return absl::StrReplaceAll(host, {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
}

// The connection as the peer's own socket sees it.
bool Describe(const std::string& peer, const Address& server, inet_diag_req_v2& wanted) {
  constexpr size_t kSchemeLength = 5;  // "ipv4:"
  const bool version_6 = peer.starts_with("ipv6:");
  const size_t colon = peer.rfind(':');
  uint32_t port = 0;
  if ((!version_6 && !peer.starts_with("ipv4:")) ||
      !absl::SimpleAtoi(peer.substr(colon + 1), &port)) {
    return false;
  }
  const std::string from = WithoutBrackets(peer.substr(kSchemeLength, colon - kSchemeLength));
  const char* loopback = version_6 ? "::1" : "127.0.0.1";
  const std::string to = server.host == "localhost" ? loopback : WithoutBrackets(server.host);
  wanted.sdiag_family = version_6 ? AF_INET6 : AF_INET;
  wanted.sdiag_protocol = IPPROTO_TCP;
  wanted.id.idiag_sport = htons(port);
  wanted.id.idiag_dport = htons(server.port);
  wanted.id.idiag_cookie[0] = wanted.id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
  return inet_pton(wanted.sdiag_family, from.c_str(), wanted.id.idiag_src) == 1 &&
         inet_pton(wanted.sdiag_family, to.c_str(), wanted.id.idiag_dst) == 1;
}

}  // namespace

absl::StatusOr<uid_t> UserOfPeer(const std::string& peer, const Address& server) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 wanted;
  } request{.header = {.nlmsg_len = sizeof(request),
                       .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                       .nlmsg_flags = NLM_F_REQUEST}};
  if (!Describe(peer, server, request.wanted)) return NoConnection();
  struct {
    nlmsghdr header;
    inet_diag_msg found;
  } reply{};
  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  const absl::Cleanup close_socket = [kernel] { close(kernel); };
  if (kernel < 0 || send(kernel, &request, sizeof(request), 0) < 0 ||
      recv(kernel, &reply, sizeof(reply), 0) < 0) {
    return SystemError(errno, "cannot ask the kernel who is calling");
  }
  // A socket that has been closed passes for root's.
  if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
      reply.found.idiag_state != TCP_ESTABLISHED || reply.found.idiag_inode == 0) {
    return NoConnection();
  }
  return reply.found.idiag_uid;
}

}  // namespace batchloop
