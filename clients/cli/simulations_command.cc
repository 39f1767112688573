#include "clients/cli/simulations_command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <chrono>

#include "clients/cli/server_run.h"
#include "clients/cli/small_commands.h"
#include "clients/cli/terminal.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Row = std::array<std::string, 7>;

std::string DescribeBytes(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1000;
  const char* prefix = "kMGTPE";
  while (size >= 999.5) {
    size /= 1000;
    ++prefix;
  }
  return fmt::format("{:.3g} {}B", size, *prefix);
}

const char* StateOf(const Listing& listing) {
  if (!listing.problem.ok()) return absl::IsDataLoss(listing.problem) ? "damaged" : "frozen";
  if (listing.status == RunStatus::kRunning) return "running";
  return listing.status == RunStatus::kFinished ? "finished" : "stalled";
}

Row RowOf(const Listing& listing) {
  const int64_t now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  const Counts& counts = listing.counts;
  // A scheduler may have submitted more than the workload has.
  const uint64_t jobs = std::max(listing.num_jobs, counts.ended() + counts.queued + counts.running);
  // A server of release 0.1.0 tells no more.
  if (listing.created == 0)
    return {listing.id, "-", "-", StateOf(listing), fmt::format("{} jobs", counts.ended()),
            "-",        ""};
  return {
      listing.id,
      listing.owner.empty() ? "-" : listing.owner,
      DescribeDuration(static_cast<double>(std::max<int64_t>(0, now - listing.created))),
      StateOf(listing),
      fmt::format("{} of {} jobs", counts.ended(), jobs),
      listing.journaled ? DescribeBytes(listing.stored_bytes) : "in memory",
      fmt::format("{}{}", listing.temporary ? "temporary " : "", listing.shared ? "shared" : "")};
}

void PrintTable(const std::vector<Row>& rows) {
  std::array<size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

// One id that is wrong does not keep the others from their turn.
absl::Status ForEachId(const SimulationsCommand& command, const char* done,
                       absl::FunctionRef<absl::Status(const Client&, const std::string&)> act) {
  ASSIGN_OR_RETURN(const Client client,
                   ConnectTo(command.server, command.client, command.token_file));
  std::vector<std::string> unknown;
  for (const std::string& id : command.ids) {
    const absl::Status status = act(client, id);
    if (status.ok()) fmt::print("{} {}\n", done, id);
    if (!absl::IsNotFound(status) && ReasonOf(status) != Reason::kOwner) RETURN_IF_ERROR(status);
    if (!status.ok()) unknown.push_back(MessageOf(status));
  }
  return unknown.empty() ? absl::OkStatus() : BadInput("{}", fmt::join(unknown, "; "));
}

}  // namespace

absl::Status ListSimulations(const SimulationsCommand& command) {
  ASSIGN_OR_RETURN(const Client client,
                   ConnectTo(command.server, command.client, command.token_file));
  ASSIGN_OR_RETURN(const std::vector<Listing> listings, client.DescribeAll());
  std::vector<Row> rows = {{"ID", "OWNER", "AGE", "STATE", "PROGRESS", "SIZE", "NOTES"}};
  for (const Listing& listing : listings) rows.push_back(RowOf(listing));
  PrintTable(rows);
  for (const Listing& listing : listings) {
    if (!listing.problem.ok()) fmt::print("\n{}: {}\n", listing.id, MessageOf(listing.problem));
  }
  return absl::OkStatus();
}

absl::Status FetchResults(const SimulationsCommand& command) {
  ASSIGN_OR_RETURN(const auto results, ResultDirectory::Open(command.out));
  ASSIGN_OR_RETURN(const Client client,
                   ConnectTo(command.server, command.client, command.token_file));
  ASSIGN_OR_RETURN(const Summary summary, client.WriteResults(command.ids.front(), *results));
  return PublishStoredResults(*results, summary, command.out);
}

absl::Status DeleteSimulations(const SimulationsCommand& command) {
  return ForEachId(command, "Deleted",
                   [](const Client& client, const std::string& id) { return client.Delete(id); });
}

absl::Status ShareSimulations(const SimulationsCommand& command) {
  return ForEachId(command, "Shared", [](const Client& client, const std::string& id) {
    return client.Share(id, true);
  });
}

absl::Status UnshareSimulations(const SimulationsCommand& command) {
  return ForEachId(command, "Unshared", [](const Client& client, const std::string& id) {
    return client.Share(id, false);
  });
}

}  // namespace batchloop
