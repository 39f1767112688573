#include "server/service/access.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>
#include <pwd.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "proto/wire/credentials.h"
#include "server/service/peer_user.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Its time does not tell how much of a guess is right.
bool Matches(std::string_view guess, const std::string& secret) {
  size_t difference = guess.size() ^ secret.size();
  for (size_t i = 0; i < guess.size(); ++i)
    difference |= static_cast<unsigned char>(guess[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

std::string OwnUserName() {
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? user->pw_name : std::to_string(geteuid());
}

}  // namespace

absl::StatusOr<Access> Access::For(const Address& address, const AccessOptions& options,
                                   const Account& whole) {
  const bool tls = !options.certificate_file.empty();
  if (tls == options.key_file.empty())
    return BadInput("expected --tls-cert and --tls-key together");
  if (!address.IsLocal() && !options.insecure && (!tls || options.token_file.empty())) {
    return BadInput(
        "{} is reachable from other machines; expected --tls-cert, --tls-key and --token-file, or "
        "--insecure",
        address.ToString());
  }
  Access access;
  if (!options.token_file.empty()) {
    ASSIGN_OR_RETURN(access.tokens_, ReadTokens(options.token_file, whole));
  }
  access.address_ = address;
  access.own_user_only_ = access.tokens_.empty() && !options.insecure;
  access.without_token_ = {.name = access.own_user_only_ ? OwnUserName() : "",
                           .administrator = true,
                           .limits = whole.limits};
  access.credentials_ = grpc::InsecureServerCredentials();
  if (tls) {
    grpc::SslServerCredentialsOptions ssl;
    auto& pair = ssl.pem_key_cert_pairs.emplace_back();
    ASSIGN_OR_RETURN(pair.private_key, ReadPemFile("--tls-key", options.key_file));
    ASSIGN_OR_RETURN(pair.cert_chain, ReadPemFile("--tls-cert", options.certificate_file));
    access.credentials_ = grpc::SslServerCredentials(ssl);
  }
  return access;
}

absl::Status Access::CheckUser(const grpc::ServerContext& call) const {
  if (!own_user_only_ || !address_.socket_path.empty()) return absl::OkStatus();
  const absl::StatusOr<uid_t> user =
      UserOfPeer(call.peer(), {.host = address_.host, .port = static_cast<uint16_t>(port_)});
  if (user.ok() && *user == geteuid()) return absl::OkStatus();
  const std::string why = user.ok() ? "" : fmt::format(" ({})", MessageOf(user.status()));
  return WithReason(
      Reason::kOtherUser,
      absl::PermissionDeniedError(fmt::format(
          "this server admits only the user who runs it{}. Start one of your own, or ask "
          "for this one to be given a --token-file",
          why)));
}

absl::StatusOr<const Account*> Access::Check(const grpc::ServerContext& call) const {
  RETURN_IF_ERROR(CheckUser(call));
  if (tokens_.empty()) return &without_token_;
  constexpr std::string_view kScheme = "bearer ";
  const auto header = call.client_metadata().find(kAuthorizationKey);
  const std::string value = header != call.client_metadata().end()
                                ? std::string(header->second.data(), header->second.size())
                                : "";
  if (absl::StartsWithIgnoreCase(value, std::string(kScheme))) {
    for (const Token& token : tokens_) {
      if (Matches(std::string_view(value).substr(kScheme.size()), token.secret))
        return &token.account;
    }
  }
  return absl::UnauthenticatedError(
      "expected a token of this server, from --token-file or as \"authorization: Bearer TOKEN\"");
}

}  // namespace batchloop
