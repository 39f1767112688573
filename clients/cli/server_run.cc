#include "clients/cli/server_run.h"

#include "clients/cli/interrupts.h"
#include "clients/cli/terminal.h"
#include "proto/wire/credentials.h"
#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// `batchloop simulations VERB ID`, with the flags that reach the same server, to paste into a
// shell.
std::string CommandFor(const char* verb, const std::string& id, const RunOptions& options,
                       std::string flags = "") {
  flags += " --server " + ShellWord(options.server);
  if (options.client.tls) flags += " --tls";
  if (!options.client.authority_file.empty())
    flags += " --tls-ca " + ShellWord(options.client.authority_file);
  if (!options.token_file.empty()) flags += " --token-file " + ShellWord(options.token_file);
  // Such an id would pass for a flag.
  if (id.starts_with('-')) return fmt::format("batchloop simulations {}{} -- {}", verb, flags, id);
  return fmt::format("batchloop simulations {} {}{}", verb, id, flags);
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Create(const Client& client,
                                                         const RunOptions& options,
                                                         const Bundle& files) {
  auto simulation = client.Create(options.scenario, files,
                                  {.id = options.keep, .temporary = options.keep.empty()});
  if (!absl::IsAlreadyExists(simulation.status())) return simulation;
  return WithLine(simulation.status(),
                  "Choose another id, or go on with it by --resume " + options.keep);
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Resume(const Client& client,
                                                         const RunOptions& options) {
  const std::string& id = options.resume;
  if (!options.keep.empty() && options.keep != id)
    return BadInput("--keep: expected the id that --resume has, or none");
  ASSIGN_OR_RETURN(const Listing stored, client.Describe(id));
  if (options.scenario != ScenarioSpec{}) {
    v1::Scenario begun_with;
    ToWire(stored.scenario, begun_with);
    if (options.scenario != stored.scenario) {
      return BadInput("--resume: expected no flags of a scenario, or those that {} has: {}", id,
                      begun_with.ShortDebugString());
    }
    fmt::print(stderr, "batchloop: {} goes on with its inputs as they were when it began\n", id);
  }
  if (stored.temporary) RETURN_IF_ERROR(client.Keep(id));
  auto simulation = stored.problem.ok() ? client.Resume(id) : stored.problem;
  if (!absl::IsDataLoss(simulation.status()) && !absl::IsFailedPrecondition(simulation.status()))
    return simulation;
  return WithLine(simulation.status(),
                  fmt::format("If it has stored results, `{}` gives them",
                              CommandFor("results", id, options, " --out DIR")));
}

}  // namespace

absl::StatusOr<Client> ConnectTo(const std::string& address, ClientOptions options,
                                 const std::string& token_file) {
  if (!token_file.empty()) {
    ASSIGN_OR_RETURN(options.token, ReadTokenFile(token_file));
  }
  options.stop_retrying = IsInterrupted;
  return Client::Connect(address, options);
}

absl::Status RunOnServer(const RunOptions& options, const std::optional<Bundle>& files,
                         absl::FunctionRef<absl::Status(Simulation&)> run) {
  ASSIGN_OR_RETURN(const Client client,
                   ConnectTo(options.server, options.client, options.token_file));
  ASSIGN_OR_RETURN(const auto simulation, options.resume.empty() ? Create(client, options, *files)
                                                                 : Resume(client, options));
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
    PrintRow("On the server", fmt::format("until `{}`", CommandFor("delete", id, options)));
  if (absl::IsCancelled(status) && !temporary)
    return WithLine(status, "The server keeps the simulation. To go on, " + how_to_go_on);
  return status;
}

}  // namespace batchloop
