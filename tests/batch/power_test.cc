#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "simcore/formats/outage_reader.h"
#include "simcore/policy/policies.h"
#include "tests/support/random.h"
#include "tests/support/remote.h"

namespace batchloop {
namespace {

// State 1 has half the speed. State 2 is a sleep, 10 s away and 50 s back.
std::string Platform(const std::string& key = "wattage_per_state", int cores = 1) {
  return fmt::format(R"(<platform version="4.1">
    <cluster id="c" prefix="n" suffix="" radical="0-3" speed="1Gf,0.5Gf,1e-9f,0.1f,0.02f" core="{}" bw="1GBps" lat="0s">
      <prop id="{}" value="100:120:200,80:90:130,10:10:10,110:110:110,150:150:150"/>
      <prop id="sleep_pstates" value="2:3:4"/>
    </cluster></platform>)",
                     cores, key);
}

std::string Computes(double submit_time, uint32_t nodes, double seconds,
                     const std::string& more = "") {
  return Rigid(
      submit_time, nodes,
      App(PhaseOf(fmt::format(
          R"({{"type": "cpu", "flops": {}e9, "computation_pattern": "uniform"}})", seconds))),
      more);
}

class Power : public ::testing::Test, public AnyPlatform {};

TEST_F(Power, ReplayingBatsimsDecisionsGivesItsTimesAndEnergy) {
  const std::string folder = SourcePath("tests/data/batsim/11_energy_dvfs_sleep/");
  for (const EngineKind engine : {EngineKind::kFast, EngineKind::kSimGrid}) {
    const auto simulation = Open(OnPlatform(ReadWholeFile(folder + "platform.xml"),
                                            ReadWholeFile(folder + "workload.json"), engine));
    std::istringstream lines(ReadWholeFile(folder + "protocol.jsonl"));
    StepReply reply = Step(*simulation);
    for (std::string line; std::getline(lines, line);) {
      const nlohmann::json message =
          nlohmann::json::parse(line).value("scheduler", nlohmann::json::object());
      for (const auto& event : message.value("events", nlohmann::json::array())) {
        const double time = event["timestamp"];
        while (reply.time < time && reply.status != RunStatus::kFinished)
          reply = Step(*simulation, {}, time);
        const auto& data = event["data"];
        const auto nodes = [&data](const char* key) {
          return ReadNodeSet(data[key].get<std::string>()).value().Lowest(4);
        };
        if (event["type"] == "EXECUTE_JOB") {
          const uint32_t job = std::stoul(data["job_id"].get<std::string>().substr(3)) - 1;
          reply = Step(*simulation, {StartJob{JobIndex{job}, nodes("alloc")}}, reply.time);
        } else if (event["type"] == "SET_RESOURCE_STATE") {
          const uint32_t state = std::stoul(data["state"].get<std::string>());
          reply = Step(*simulation, {SetPowerState{nodes("resources"), state}}, reply.time);
        }
      }
    }
    while (reply.status == RunStatus::kRunning) reply = Step(*simulation);
    const Results results = ResultsOf(*simulation);
    for (const Row& wanted : ParseCsv(ReadWholeFile(folder + "out_jobs.csv"))) {
      const Row found = results.Table().at(static_cast<size_t>(wanted["job_id"]) - 1);
      for (const char* column : {"starting_time", "finish_time", "consumed_energy"})
        EXPECT_NEAR(found[column], wanted[column], 1e-4) << column;
    }
    EXPECT_NEAR(results.summary.energy_joules.value_or(0), 83580, 1e-3);
  }
}

TEST_F(Power, AJobTakesTheSameTimeAfterItsNodeHasSlept) {
  const Results results =
      Simulate(OnPlatform(Platform(), JobList({Computes(0, 4, 10), Computes(1000, 4, 10)})),
               "fcfs:idle-shutdown=30");
  EXPECT_THAT(Column(results.Table(), "starting_time"), ElementsAre(0, 1050));
  EXPECT_THAT(Column(results.Table(), "execution_time"), ElementsAre(10, 10));
  EXPECT_NEAR(results.summary.energy_joules.value_or(0),
              4 * (20 * 200 + 30 * 100 + 10 * 110 + 950 * 10 + 50 * 150), 1e-6);
}

TEST_F(Power, IsSampled) {
  TestScenario scenario = OnPlatform(Platform(), JobList({Computes(0, 3, 10), Computes(0, 1, 20)}));
  scenario.spec.sample_seconds = 6;
  EXPECT_THAT(Column(Simulate(scenario).Table(kUsageFile), "watts"),
              ElementsAre(800, 800, 500, 500));
}

TEST_F(Power, AChangeOfFrequencySlowsARunningJob) {
  for (const EngineKind engine : {EngineKind::kFast, EngineKind::kSimGrid}) {
    const auto simulation = Open(OnPlatform(Platform(), JobList({Computes(0, 1, 10)}), engine));
    Step(*simulation);
    Step(*simulation, {Start(0, 0, 0)}, 4);
    EXPECT_NEAR(Step(*simulation, {SetPowerState{Nodes(0, 0), 1}}).time, 16, 1e-9);
    EXPECT_NEAR(ResultsOf(*simulation).Table().at(0)["consumed_energy"], 4 * 200 + 12 * 130, 1e-6);
  }
}

TEST_F(Power, RefusesToStartOnSleepersOrToPutAJobToSleep) {
  const auto simulation =
      Open(OnPlatform(Platform(), JobList({Computes(0, 1, 99), Computes(0, 1, 1)})));
  Step(*simulation);
  EXPECT_EQ(Describe(Step(*simulation, {Start(0, 0, 0), SetPowerState{Nodes(1, 3), 2}})),
            "10: 1-3 in state 2");
  EXPECT_BAD_INPUT(TryStep(*simulation, {Start(1, 1, 1)}), "asleep");
  EXPECT_BAD_INPUT(TryStep(*simulation, {SetPowerState{Nodes(0, 0), 2}}), "no job has held");
  EXPECT_BAD_INPUT(TryStep(*simulation, {SetPowerState{Nodes(1, 1), 3}}), "no power state 3");
}

TEST_F(Power, JobsAndIdleNodesAddUpToTheTotalAlsoForKilledJobsOnSharedHosts) {
  TestScenario scenario =
      OnPlatform(Platform("wattage_per_state", 2),
                 JobList({Computes(0, 1, 100, R"("walltime": 10)"), Computes(0, 1, 20)}));
  scenario.spec.allow_oversubscription = true;
  const auto simulation = Open(scenario);
  Step(*simulation);
  Step(*simulation, {Start(0, 0, 0), Start(1, 0, 0)});
  Step(*simulation);
  const Results results = ResultsOf(*simulation);
  EXPECT_THAT(Column(results.Table(), "consumed_energy"), ElementsAre(1000, 1000 + 1600));
  EXPECT_EQ(results.summary.idle_energy_joules, 3 * 20 * 100);
  EXPECT_EQ(results.summary.energy_joules, 3600 + 6000);
}

TEST_F(Power, TheOlderPropertyStillLoads) {
  EXPECT_EQ(Simulate(OnPlatform(Platform("watt_per_state"), JobList({Computes(0, 4, 1)})))
                .summary.energy_joules,
            800);
}

TEST_F(Power, ACapAndShutdownGoWithEveryPolicy) {
  TestScenario scenario = OnPlatform(Platform("wattage_per_state", 2), BusyLog(40, 4));
  scenario.spec.machine.by_core = true;
  scenario.spec.shaping.malleable = 0.5;
  EXPECT_GT(Simulate(scenario).summary.peak_watts, 750);
  for (const PolicyEntry& policy : BuiltInPolicies()) {
    // This platform has no file system, and no links to rewire.
    if (policy.name == "io-aware" || policy.name == "grap") continue;
    const Results results =
        Simulate(scenario, fmt::format("{}:power-cap=750,idle-shutdown=5", policy.name));
    EXPECT_LE(results.summary.peak_watts, 750) << policy.name;
    EXPECT_EQ(results.summary.completed, 40U) << policy.name;
    EXPECT_THAT(Violations(results), IsEmpty());
  }
}

}  // namespace
}  // namespace batchloop
