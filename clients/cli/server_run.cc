#include "clients/cli/server_run.h"

#include "server/wire/credentials.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status RunOnServer(const RunOptions& options, const std::optional<Bundle>& files,
                         absl::FunctionRef<absl::Status(Simulation&)> run) {
  ClientOptions client_options = options.client;
  if (!options.token_file.empty()) {
    ASSIGN_OR_RETURN(client_options.token, ReadTokenFile(options.token_file));
  }
  ASSIGN_OR_RETURN(const Client client, Client::Connect(options.server, client_options));
  const CreateOptions create{.id = options.keep};
  ASSIGN_OR_RETURN(const auto simulation, files ? client.Create(options.scenario, *files, create)
                                                : client.Create(options.scenario, create));
  absl::Status status = run(*simulation);
  if (options.keep.empty()) client.Delete(simulation->id()).IgnoreError();
  return status;
}

}  // namespace batchloop
