#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {

inline constexpr const char* kWithAccounts =
    "AccountingStorageType=accounting_storage/slurmdbd\n"
    "AccountingStorageEnforce=associations,limits,qos\n";

// A job that holds cores of one node, or with `more`, of several.
inline std::string OnCores(const std::string& id, double submit_time, uint32_t cores,
                           double seconds, const std::string& more = "") {
  return fmt::format(
      R"({{"id": "{}", "type": "rigid", "submit_time": {}, "num_cores": {}, "run_time": {},
          "walltime": {}{}{}}})",
      id, submit_time, cores, seconds, seconds, more.empty() ? "" : ", ", more);
}

// So many nodes n1, n2 and so on, each with 4 cores and 4,000 MB, in one partition.
inline std::string EqualNodes(uint32_t count) {
  return fmt::format(
      "NodeName=n[1-{}] CPUs=4 RealMemory=4000\nDefMemPerCPU=100\n"
      "PartitionName=all Nodes=ALL Default=YES\n",
      count);
}

inline TestScenario OnSite(const std::string& conf, const std::vector<std::string>& jobs,
                           const std::string& accounts = "") {
  TestScenario scenario;
  scenario.files = {{scenario.spec.platform = "slurm.conf", conf},
                    {scenario.spec.workload = "jobs", JobList(jobs)}};
  if (!accounts.empty()) scenario.files[scenario.spec.slurm_accounts = "accounts"] = accounts;
  scenario.spec.machine.allocate = Allocate::kShares;
  scenario.spec.shaping.for_slurm = true;
  return scenario;
}

// A run under slurm-model, which has passed `batchloop check`.
struct ModelRun {
  explicit ModelRun(const TestScenario& scenario, const std::string& parameters = "") {
    const auto simulation = Must(scenario.Open());
    const auto policy = Must(MakePolicy("slurm-model:" + parameters));
    Must(Drive(*simulation, *policy));
    warnings = fmt::format("{}", fmt::join(policy->TakeWarnings(), "\n"));
    results = ResultsOf(*simulation);
    EXPECT_THAT(Violations(results), testing::IsEmpty());
  }

  // Such as "a@0 b@60 c:rejected".
  std::string Starts() const { return Describe("starting_time"); }
  std::string Nodes() const { return Describe("allocated_resources"); }

  std::string Describe(const std::string& column) const {
    std::vector<std::string> words;
    for (const Row& job : results.Table()) {
      words.push_back(job.Text("job_id") + (job.Text("final_state") == "REJECTED"
                                                ? ":rejected"
                                                : "@" + job.Text(column)));
    }
    return fmt::format("{}", fmt::join(words, " "));
  }

  std::string warnings;
  Results results;
};

}  // namespace batchloop
