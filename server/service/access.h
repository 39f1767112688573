#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "server/wire/address.h"

namespace grpc {
class ServerContext;
class ServerCredentials;
}  // namespace grpc

namespace batchloop {

struct AccessOptions {
  std::string certificate_file;
  std::string key_file;
  std::string token_file;
  bool insecure = false;  // other machines may connect without TLS or without a token
};

// Who may call the server.
class Access {
 public:
  // Refuses to leave `address` open to other machines by mistake.
  static absl::StatusOr<Access> For(const Address& address, const AccessOptions& options);

  const std::shared_ptr<grpc::ServerCredentials>& credentials() const { return credentials_; }
  absl::Status Check(const grpc::ServerContext& call) const;

 private:
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::string token_;  // empty if none is needed
};

}  // namespace batchloop
