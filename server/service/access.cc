#include "server/service/access.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#include "server/wire/credentials.h"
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

}  // namespace

absl::StatusOr<Access> Access::For(const Address& address, const AccessOptions& options) {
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
    ASSIGN_OR_RETURN(access.token_, ReadTokenFile(options.token_file));
  }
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

absl::Status Access::Check(const grpc::ServerContext& call) const {
  if (token_.empty()) return absl::OkStatus();
  constexpr std::string_view kScheme = "bearer ";
  const auto header = call.client_metadata().find(kAuthorizationKey);
  if (header != call.client_metadata().end()) {
    const std::string value(header->second.data(), header->second.size());
    if (absl::StartsWithIgnoreCase(value, std::string(kScheme)) &&
        Matches(value.substr(kScheme.size()), token_))
      return absl::OkStatus();
  }
  return absl::UnauthenticatedError(
      "expected the server's token, as \"authorization: Bearer TOKEN\"");
}

}  // namespace batchloop
