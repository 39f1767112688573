#include <fmt/format.h>

#include <map>

#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

std::map<std::string, std::string> TimesByJob(const Results& results, double ending_after) {
  std::map<std::string, std::string> times;
  for (const Row& job : results.Table()) {
    if (job["finish_time"] > ending_after)
      times[job.Text("job_id")] = job.Text("starting_time") + " " + job.Text("finish_time");
  }
  return times;
}

// These two policies decide by nothing but the running jobs and the queue.
TEST(WarmStart, AWindowOfARunsOwnLogGoesOnAsThatRunDid) {
  CheckProperty(80, [] {
    std::vector<LogJob> jobs;
    for (uint32_t count = Pick(3, 30), now = 1; count > 0; --count, now += Pick(1, 10)) {
      const double seconds = Pick(1, 40);
      jobs.push_back({1.0 * now, seconds, Pick(1, 8), seconds + Pick(0, 20)});
    }
    const auto policy = PickFrom<std::string>({"fcfs", "easy"});
    const Results whole = RunPolicy(OnFlatMachine(8, SwfLog(jobs)), policy);
    TestScenario window = OnFlatMachine(8, whole.files.at(kJobsFile));
    window.spec.shaping.warm = true;
    window.spec.shaping.from_seconds = jobs[Pick(1, jobs.size() - 1)].submit_time - 1;
    const double from = 1 + window.spec.shaping.from_seconds;
    const Results warm = RunPolicy(window, policy);
    Require(Violations(warm).empty() && TimesByJob(warm, from) == TimesByJob(whole, from),
            fmt::format("{} from {}\n{}", policy, from, SwfLog(jobs)));
  });
}

std::string RandomSnapshot() {
  std::string table =
      "JOBID|USER|ST|SUBMIT_TIME|START_TIME|TIME_LIMIT|NODES|CPUS|RESERVATION|NODELIST\n";
  for (uint32_t id = Pick(1, 14); id > 0; --id) {
    const uint32_t first = Pick(0, 5);
    const uint32_t nodes = Pick(1, std::min(3U, 6 - first));
    const bool runs = Pick(0, 1) == 1;
    const uint32_t submitted = Pick(0, 500);
    table += fmt::format(
        "{}|u{}|{}|{}|{}|{}|{}|{}|{}|{}\n", id, Pick(0, 2), runs ? "R" : "PD", submitted,
        runs ? std::to_string(submitted + Pick(0, 500)) : "", Pick(1, 40), nodes,
        Pick(nodes, 4 * nodes), !runs && Pick(0, 5) == 0 ? "r" : "",
        runs && Pick(0, 3) > 0 ? fmt::format("node[{}-{}]", first, first + nodes - 1) : "");
  }
  return table;
}

TEST(WarmStart, EveryPolicyTakesOverAnySnapshotAndPassesTheCheck) {
  CheckProperty(60, [] {
    TestScenario scenario = OnFlatMachine(6, SwfLog({{1100, 50, 3, 60}, {1500, 500, 8, 600}}));
    scenario.spec.snapshot = {"jobs.txt", "nodes.txt", "reservations.txt"};
    scenario.spec.snapshot_at = "1000";
    scenario.spec.launch_delay = 5.0 * Pick(0, 1);
    scenario.spec.machine = {
        .cores = 4,
        .allocate = PickFrom<Allocate>({Allocate::kNodes, Allocate::kCores, Allocate::kShares})};
    scenario.spec.failures = {
        .mtbf = 20000.0 * Pick(0, 1), .mttr = 20, .checkpoint_every = 100.0 * Pick(0, 1)};
    const std::string& jobs = scenario.files["jobs.txt"] = RandomSnapshot();
    scenario.files["nodes.txt"] = fmt::format("NODELIST STATE\nnode{} {}\n", Pick(0, 5),
                                              PickFrom<std::string>({"idle", "down", "drng"}));
    scenario.files["reservations.txt"] =
        fmt::format("ReservationName=r StartTime={} EndTime={} Nodes=node[0-{}]\n", Pick(500, 2000),
                    Pick(2001, 4000), Pick(0, 5));
    const auto preempt = PickFrom<std::string>({"", ":preempt=suspend", ":preempt=requeue"});
    for (const PolicyEntry& entry : BuiltInPolicies()) {
      if (entry.name == "grap" || entry.name == "slurm-model")
        continue;  // They need other machines.
      const std::string policy = std::string(entry.name) + preempt;
      const std::string inputs =
          fmt::format("{}\n{}{}{}", policy, jobs, scenario.files["nodes.txt"],
                      scenario.files["reservations.txt"]);
      const auto simulation = Must(scenario.Open());
      const absl::Status status = Drive(*simulation, *Must(MakePolicy(policy)));
      Require(status.ok(), status.ToString() + "\n" + inputs);
      const std::vector<std::string> violations = Violations(ResultsOf(*simulation));
      Require(violations.empty(), (violations.empty() ? "" : violations.front()) + "\n" + inputs);
    }
  });
}

}  // namespace
}  // namespace batchloop
