#include "clients/cli/server_run.h"

#include "clients/cli/terminal.h"
#include "server/wire/credentials.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Begin(const Client& client,
                                                        const RunOptions& options,
                                                        const std::optional<Bundle>& files) {
  if (options.resume.empty()) {
    const CreateOptions create{.id = options.keep, .temporary = options.keep.empty()};
    return files ? client.Create(options.scenario, *files, create)
                 : client.Create(options.scenario, create);
  }
  if (!options.keep.empty() && options.keep != options.resume)
    return BadInput("--keep: expected the id that --resume has, or none");
  ASSIGN_OR_RETURN(const Listing stored, client.Describe(options.resume));
  if (options.scenario != ScenarioSpec{} && options.scenario != stored.scenario) {
    return BadInput("--resume: expected the flags of the scenario that {} was begun with, or none",
                    options.resume);
  }
  RETURN_IF_ERROR(client.Keep(options.resume));
  return client.Resume(options.resume);
}

}  // namespace

absl::StatusOr<Client> ConnectTo(const std::string& address, ClientOptions options,
                                 const std::string& token_file) {
  if (!token_file.empty()) {
    ASSIGN_OR_RETURN(options.token, ReadTokenFile(token_file));
  }
  return Client::Connect(address, options);
}

absl::Status RunOnServer(const RunOptions& options, const std::optional<Bundle>& files,
                         absl::FunctionRef<absl::Status(Simulation&)> run) {
  ASSIGN_OR_RETURN(const Client client,
                   ConnectTo(options.server, options.client, options.token_file));
  ASSIGN_OR_RETURN(const auto simulation, Begin(client, options, files));
  const std::string& id = simulation->id();
  const bool temporary = options.keep.empty() && options.resume.empty();
  const std::string how_to_go_on = fmt::format("repeat this command with --resume {}", id);
  absl::Status status = run(*simulation);

  if (absl::IsResourceExhausted(status) && !IsPastLimit(status)) {
    // The server goes by this even if it has no room to write it down.
    client.Keep(id).IgnoreError();
    return WithLine(status, fmt::format("The server keeps the simulation. When there is room "
                                          "again, {}",
                                          how_to_go_on));
  }
  if (absl::IsUnavailable(status) && simulation->journaled() && !client.Describe(id).ok()) {
    return WithLine(
        status, fmt::format("When the server is back, {}{}", how_to_go_on,
                            temporary ? ", before its --max-abandoned-seconds have passed" : ""));
  }
  if (temporary) client.Delete(id).IgnoreError();
  if (status.ok() && !temporary)
    PrintRow("On the server", fmt::format("{}, until `batchloop simulations delete {}`", id, id));
  return status;
}

}  // namespace batchloop
