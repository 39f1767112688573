#include "clients/cli/small_commands.h"

#include "clients/cli/interrupts.h"
#include "clients/cli/terminal.h"
#include "server/hosting/log.h"
#include "server/hosting/replay.h"
#include "server/hosting/replay_folder.h"
#include "simcore/audit/audit.h"
#include "simcore/model/status.h"
#include "simcore/output/destination.h"
#include "simcore/policy/policies.h"

namespace batchloop {

absl::Status PublishStoredResults(ResultDirectory& results, const Summary& summary,
                                  const std::string& out) {
  IgnoreInterrupts();
  std::string folder = out;
  if (summary.unfinished > 0 && results.HasWholeResults()) {
    ASSIGN_OR_RETURN(folder, results.CommitAsPartial());
  } else {
    RETURN_IF_ERROR(results.Commit());
  }
  PrintSummary(summary, results.summary_text(), folder, results.names());
  return absl::OkStatus();
}

absl::Status RunReplay(const ReplayOptions& options) {
  SilenceLog();
  ASSIGN_OR_RETURN(const auto results, ResultDirectory::Open(options.out));
  ASSIGN_OR_RETURN(const Replayed replayed, ReplayFolder(options.journal, *results));
  if (replayed.obstacle.ok())
    fmt::print("The replay matches all {} steps of the journal.\n", replayed.steps);
  RETURN_IF_ERROR(PublishStoredResults(*results, replayed.summary, options.out));
  absl::Status unchecked =
      WithContext("these are the stored results, which no replay has checked", replayed.obstacle);
  if (!IsOtherModel(unchecked)) return unchecked;
  PrintWarnings({MessageOf(unchecked)});
  return absl::OkStatus();
}

absl::Status RunCheck(const std::string& folder) {
  if (!IsTaken(folder + "/summary.json") && IsTaken(folder + "/partial/summary.json"))
    return BadInput("{0}: it has no whole results; the partial ones are in {0}/partial", folder);
  DiskSource source(nullptr, {.input_bytes = UINT64_MAX});
  ASSIGN_OR_RETURN(const Audit audit, AuditResults(folder, source));
  for (const std::string& example : audit.examples) fmt::print("{}\n", example);
  for (const std::string& name : audit.resaved)
    fmt::print("{} is not as the run wrote it, and may have been saved by a spreadsheet.\n", name);
  if (audit.partial) PrintPartialNote(audit.unfinished, audit.jobs + audit.unfinished);
  if (audit.violations > 0)
    return absl::FailedPreconditionError(
        fmt::format("{}: {} violations", folder, audit.violations));
  fmt::print("No violation in {} jobs and {} allocations.\n", audit.jobs, audit.allocations);
  return absl::OkStatus();
}

absl::Status ListPolicies() {
  for (const PolicyEntry& policy : BuiltInPolicies()) {
    fmt::print("{:<19}{}{}\n", policy.name, policy.description,
               policy.parameters.empty() ? "" : fmt::format(" [{}]", policy.parameters));
  }
  fmt::print(R"(
Parameters follow a colon: --policy sjf:backfill=yes,placement=contiguous. All policies take these:
  placement=RULE         choose a job's nodes: lowest (the default), contiguous, fewest-switches, best-fit,
                         least-fragmenting or random
  preempt=MODE           take the room of jobs with a lower priority: no (the default), suspend or requeue
  idle-shutdown=SECONDS  put a node to sleep when it has been idle for this long
  power-cap=WATTS        use only as many nodes as can run at full load within this power
  power-state=N          run jobs with their nodes in this power state

With --carbon or --price:
  defer=TIME             hold a job back for at most this long, until its cleanest or cheapest start;
                         not for slurm-model
  shrink=TIME            keep a malleable job small in dirty or dear hours, until it has lost this long;
                         for the malleable-* policies and equipartition
  aim=SERIES             follow carbon or price; by default carbon, if it is given
  least-saving=SHARE     defer or shrink only to save at least this much; by default 5%

All but conservative, las, grap and slurm-model keep to --power-cap by what the jobs draw:
  cap-by=draw            keep to power-cap=WATTS in that way too
  power-watch=TIME       count a job at its peak so far once it has run this long; by default 10m
  power-poll=TIME        read the meters this often while that could break the cap; by default 1m
)");
  return absl::OkStatus();
}

}  // namespace batchloop
