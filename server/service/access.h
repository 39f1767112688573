#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "proto/wire/address.h"
#include "server/service/token_file.h"

namespace grpc {
class ServerContext;
class ServerCredentials;
}  // namespace grpc

namespace batchloop {

struct AccessOptions {
  std::string certificate_file;
  std::string key_file;
  std::string token_file;
  bool insecure = false;  // anybody may connect without TLS or without a token
};

// Who may call the server.
class Access {
 public:
  // Refuses to leave `address` open to other machines by mistake. `whole` has the limits of the
  // whole server.
  static absl::StatusOr<Access> For(const Address& address, const AccessOptions& options,
                                    const Account& whole = {});

  const std::shared_ptr<grpc::ServerCredentials>& credentials() const { return credentials_; }
  const std::vector<Token>& tokens() const { return tokens_; }
  // Whether only the user who runs the server may call. On a unix socket, that is up to the mode of
  // its file.
  bool own_user_only() const { return own_user_only_; }
  // Where gRPC must store the port that the server has bound. It does so before the first call.
  int* port() { return &port_; }

  // Returns the caller's account, or why the caller is not admitted.
  absl::StatusOr<const Account*> Check(const grpc::ServerContext& call) const;

 private:
  absl::Status CheckUser(const grpc::ServerContext& call) const;

  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::vector<Token> tokens_;  // empty if none is needed
  Account without_token_;
  bool own_user_only_ = false;
  Address address_;
  int port_ = 0;
};

}  // namespace batchloop
