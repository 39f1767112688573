#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "simcore/formats/text/node_text.h"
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
  scenario.spec.sample_every = 6;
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

// Each host has four cores, and draws 100 W when idle, and 120 W + 20 W for each busy core.
TestScenario ByCore(const std::string& workload) {
  TestScenario scenario = OnPlatform(Platform("wattage_per_state", 4), workload);
  scenario.spec.machine.allocate = Allocate::kCores;
  return scenario;
}

TEST_F(Power, TheFirstBusyCoreBringsItsHostToEpsilon) {
  const std::string folder = SourcePath("tests/data/cases/logs/");
  TestScenario scenario =
      OnPlatform(ReadWholeFile(folder + "watts.xml"), ReadWholeFile(folder + "one_core.json"));
  for (const bool by_core : {false, true}) {
    scenario.spec.machine.allocate = by_core ? Allocate::kCores : Allocate::kNodes;
    const Summary summary = Simulate(scenario).summary;
    EXPECT_EQ(summary.energy_joules, 18500);
    EXPECT_EQ(summary.peak_watts, 185);
    EXPECT_EQ(summary.idle_energy_joules, by_core ? 3 * 25 * 100 : 0);
  }
}

TEST_F(Power, TheBusyCoresOfAHostPayForItsEpsilonInEqualParts) {
  // The second job has three cores of the first host, all of the second, and one of the third.
  // A core costs its 25 W of idle power and 20 W of load, and a host 20 W more.
  for (const std::string& workload :
       {JobList({Computes(0, 1, 30), Computes(0, 8, 10)}), SwfLog({{0, 30, 1}, {0, 10, 8}})}) {
    TestScenario scenario = ByCore(workload);
    scenario.spec.sample_every = 8;
    const Results results = Simulate(scenario);
    EXPECT_THAT(Column(results.Table(), "consumed_energy"),
                ElementsAre(10 * (45 + 5) + 20 * (45 + 20), 10 * (8 * 45 + 15 + 20 + 20)));
    EXPECT_EQ(results.summary.energy_joules, 10 * (200 + 200 + 140 + 100) + 20 * (140 + 300));
    EXPECT_EQ(results.summary.idle_energy_joules, 25 * (10 * 7 + 20 * 15));
    EXPECT_EQ(results.summary.peak_watts, 640);
    EXPECT_THAT(Column(results.Table(kUsageFile), "watts"), ElementsAre(640, 640, 440, 440));
  }
}

TEST_F(Power, ACoreThatWaitsPaysNoPartOfEpsilon) {
  const Results results = Simulate(ByCore(JobList({Computes(0, 1, 10), Rigid(0, 2, Sleeps(20))})));
  EXPECT_THAT(Column(results.Table(), "consumed_energy"), ElementsAre(10 * 65, 20 * 2 * 25));
  EXPECT_EQ(results.summary.energy_joules, 10 * 440 + 10 * 400);
}

TEST_F(Power, CoresUnderPartialLoadBringTheirHostToEpsilon) {
  // The link stretches one second of computing to ten, on one core of each of two hosts.
  const auto simulation = Open(ByCore(JobList({Rigid(0, 2, App(PhaseOf(R"({
      "type": "cpu", "flops": 1e9, "computation_pattern": "uniform", "coupled": true,
      "bytes": 2e10, "communication_pattern": "gather"})")))})));
  Step(*simulation);
  EXPECT_NEAR(Step(*simulation, {Start(0, 3, 4)}).time, 10, 1e-9);
  EXPECT_NEAR(ResultsOf(*simulation).summary.energy_joules.value_or(0), 10 * (2 * 122 + 200), 1e-6);
}

TEST_F(Power, JobsThatShareACoreShareEpsilonInTheHostsState) {
  TestScenario scenario = ByCore(JobList({Computes(0, 1, 5), Computes(0, 1, 5)}));
  EXPECT_EQ(Simulate(scenario, "fcfs:power-state=1").summary.energy_joules, 10 * (110 + 3 * 80));

  scenario.spec.allow_oversubscription = true;
  const auto simulation = Open(scenario);
  Step(*simulation);
  Step(*simulation, {Start(0, 0, 0), Start(1, 0, 0)});
  const Results results = ResultsOf(*simulation);
  EXPECT_THAT(Column(results.Table(), "consumed_energy"), ElementsAre(325, 325));
  EXPECT_EQ(results.summary.energy_joules, 10 * 440);
}

// SimGrid's formula for each host, second by second, for jobs that start and end on whole seconds.
double JoulesByHost(const Results& results) {
  double joules = 0;
  const std::vector<Row> jobs = results.Table();
  for (int second = 0; second < results.summary.makespan; ++second) {
    for (uint32_t host = 0; host < 4; ++host) {
      const NodeSet cores(NodeRange{4 * host, 4 * host + 4});
      uint32_t busy = 0;
      for (const Row& job : jobs) {
        if (job["starting_time"] <= second && second < job["finish_time"])
          busy += ReadNodeSet(job.Text("allocated_resources")).value().Intersection(cores).size();
      }
      joules += busy > 0 ? 120 + (200 - 120) * busy / 4.0 : 100;
    }
  }
  return joules;
}

TEST_F(Power, ScatteredCoresDrawWhatTheirHostsWould) {
  CheckProperty(20, [this] {
    std::vector<LogJob> jobs(Pick(1, 8));
    for (LogJob& job : jobs) job = {0, 1.0 * Pick(1, 9), Pick(1, 11)};
    const Results results = Simulate(ByCore(SwfLog(jobs)), "easy:placement=random");
    Require(std::abs(results.summary.energy_joules.value_or(0) - JoulesByHost(results)) < 1e-6,
            SwfLog(jobs));
  });
}

TEST_F(Power, TheOlderPropertyStillLoads) {
  EXPECT_EQ(Simulate(OnPlatform(Platform("watt_per_state"), JobList({Computes(0, 4, 1)})))
                .summary.energy_joules,
            800);
}

TEST_F(Power, ACapCountsTheEpsilonOfAPartlyUsedHost) {
  const TestScenario scenario = ByCore(SwfLog(std::vector<LogJob>(16, {0, 10, 1})));
  for (const auto& [cap, peak] : {std::pair(440, 440), {455, 440}, {530, 500}, {575, 560}}) {
    EXPECT_EQ(Simulate(scenario, fmt::format("fcfs:power-cap={}", cap)).summary.peak_watts, peak);
  }
}

TEST_F(Power, ACapAndShutdownGoWithEveryPolicy) {
  TestScenario scenario = OnPlatform(Platform("wattage_per_state", 2), BusyLog(40, 4));
  scenario.spec.machine.allocate = Allocate::kCores;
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
