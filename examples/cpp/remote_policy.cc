// Replays a log on a server under EASY backfilling. usage: remote_policy ADDRESS LOG

#include <cstdio>

#include "clients/cpp/client.h"
#include "simcore/model/status.h"
#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"

namespace {

absl::Status Replay(const std::string& address, const std::string& log) {
  ASSIGN_OR_RETURN(const auto client, batchloop::Client::Connect(address));
  ASSIGN_OR_RETURN(const auto simulation, client.Create({.workload = log}));
  ASSIGN_OR_RETURN(const auto policy, batchloop::MakePolicy("easy"));
  uint64_t completed = 0;
  RETURN_IF_ERROR(Drive(*simulation, *policy, [&completed](const batchloop::StepReply& reply) {
    completed = reply.counts.completed;
    return absl::OkStatus();
  }));
  fmt::print("{} jobs have completed\n", completed);
  return client.Delete(simulation->id());
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 3 ? Replay(argv[1], argv[2]) : absl::InvalidArgumentError("expected ADDRESS LOG");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
