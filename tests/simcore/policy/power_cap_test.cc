// The option `power_cap`, and the readings of the meters.

#include "simcore/policy/drive.h"
#include "simcore/scheduling/decision_time.h"
#include "tests/simcore/policy/grid_scenarios.h"

namespace batchloop {
namespace {

// Each node draws 10 W when idle, and a busy one adds 100 W and 50 W for each GPU. `room` is what
// the cap leaves to jobs in each 100 s.
TestScenario Capped(uint32_t nodes, const std::vector<std::string>& jobs,
                    const std::vector<double>& room, bool repeats = true) {
  TestScenario scenario = OnFlatMachine(nodes, JobList(jobs));
  scenario.spec.machine.watts = "idle=10,busy=110";
  std::string& table = scenario.files[scenario.spec.power_cap = "cap"];
  table = "start,end,watts\n";
  for (size_t i = 0; i < room.size(); ++i)
    table += fmt::format("{},{},{}\n", 100 * i, 100 * (i + 1), room[i] + 10 * nodes);
  scenario.spec.grid_repeat = repeats;
  return scenario;
}

void AddGpus(TestScenario& scenario, uint32_t gpus) {
  scenario.spec.machine.gpus = gpus;
  scenario.spec.machine.watts += ",gpu_idle=0,gpu_busy=50";
}

std::vector<double> StartsUnderCap(const TestScenario& scenario,
                                   const std::string& policy = "easy") {
  const Results results = RunPolicy(scenario, policy);
  EXPECT_EQ(results.summary.seconds_over_power_cap, 0);
  return ColumnOf(results, "starting_time");
}

// On each node, or with the pattern "total", on all together.
std::string Works(double seconds, const std::string& pattern = "uniform") {
  return fmt::format(R"({{"type": "cpu", "flops": {}e12, "computation_pattern": "{}"}})", seconds,
                     pattern);
}

TEST(PowerCap, AJobDoesNotStartIfItWouldBreakALowerCapToCome) {
  const std::vector<std::string> jobs = {Exact("long", 0, 4, 150), Exact("short", 0, 4, 100)};
  const TestScenario scenario = Capped(4, jobs, {400, 100, 400, 400}, false);
  EXPECT_THAT(StartsUnderCap(scenario), ElementsAre(200, 0));
  EXPECT_THAT(StartsUnderCap(scenario, "fcfs"), ElementsAre(200, 350));
}

TEST(PowerCap, BackfilledJobsDoNotTakeThePowerThatTheHeadWaitsFor) {
  const std::vector<std::string> jobs = {Exact("a", 0, 2, 100), Exact("head", 1, 4, 100),
                                         Exact("long", 2, 1, 500), Exact("short", 3, 1, 50)};
  TestScenario scenario = Capped(16, jobs, {400});
  for (const Allocate unit : {Allocate::kNodes, Allocate::kShares}) {
    scenario.spec.machine.allocate = unit;
    for (const char* policy : {"easy", "priority:backfill=yes", "malleable-easy"})
      EXPECT_THAT(StartsUnderCap(scenario, policy), ElementsAre(0, 100, 200, 3)) << policy;
  }
}

TEST(PowerCap, SharesAndGpusCountByWhatTheyHold) {
  TestScenario scenario = Capped(
      2,
      {Exact("a", 0, 1, 100, R"("num_cores": 2)"),
       Exact("b", 0, 1, 100, R"("num_cores": 1, "num_gpus_per_node": 1)"),
       Exact("c", 0, 1, 100, R"("num_cores": 1)"), Exact("d", 0, 1, 100, R"("num_cores": 1)")},
      {150});
  AddGpus(scenario, 4);
  scenario.spec.machine.cores = 4;
  scenario.spec.machine.allocate = Allocate::kShares;
  EXPECT_THAT(StartsUnderCap(scenario), ElementsAre(0, 0, 0, 100));
  EXPECT_EQ(RunPolicy(scenario).summary.peak_watts, 170);
}

TEST(PowerCap, AJobThatDrawsLittleLeavesRoomOnceItHasBeenWatched) {
  const TestScenario scenario =
      Capped(4, {Rigid(0, 2, Sleeps(5000)), Exact("b", 0, 2, 100)}, {200});
  EXPECT_THAT(StartsUnderCap(scenario), ElementsAre(0, 600));
  EXPECT_THAT(StartsUnderCap(scenario, "easy:power-watch=10"), ElementsAre(0, 10));
  EXPECT_THAT(StartsUnderCap(scenario, "easy:power-watch=1d"), ElementsAre(0, 5000));
}

TEST(PowerCap, IfADrawRisesTheNewestJobIsSuspendedAtTheNextReading) {
  const std::string rises = Rigid(0, 2, App(PhaseOf(Idle(1005) + "," + Works(500))));
  const Results results =
      RunPolicy(Capped(4, {rises, Exact("b", 0, 2, 1000)}, {200}), "easy:power-poll=10");
  EXPECT_EQ(results.summary.suspensions, 1U);
  EXPECT_NEAR(results.summary.seconds_over_power_cap.value(), 5, 1e-6);
  EXPECT_NEAR(results.summary.watts_over_power_cap.value(), 200, 1e-6);
  EXPECT_THAT(ColumnOf(results, "finish_time"), ElementsAre(1505, 2095));
}

TEST(PowerCap, AJobThatFitsBetweenNoTwoFallsIsSuspendedForEach) {
  for (const std::string& job : {Exact("a", 0, 4, 250), Holds("a", 0, 4, 250)}) {
    const Results results = RunPolicy(Capped(4, {job}, {400, 100}), "easy");
    EXPECT_EQ(results.summary.suspensions, 2U);
    EXPECT_EQ(results.summary.makespan, 450);
    EXPECT_EQ(results.summary.seconds_over_power_cap, 0);
  }
}

TEST(PowerCap, NoJobWaitsForTheEndOfALongTable) {
  std::vector<double> room;
  for (int i = 0; i < 20; ++i) room.insert(room.end(), {400, 100});
  EXPECT_THAT(StartsUnderCap(Capped(4, {Exact("a", 0, 4, 250)}, room, false)), ElementsAre(0));
}

TEST(PowerCap, AJobThatItNeverLeavesRoomForIsRejectedWithAWarning) {
  const auto simulation =
      Must(Capped(4, {Exact("big", 0, 4, 10), Exact("b", 0, 3, 10)}, {300}).Open());
  const auto policy = Must(MakePolicy("fcfs"));
  ASSERT_TRUE(Drive(*simulation, *policy).ok());
  EXPECT_EQ(ResultsOf(*simulation).summary.rejected, 1U);
  EXPECT_THAT(policy->TakeWarnings(), ElementsAre(HasSubstr("big, can add 400 W")));
}

TEST(PowerCap, AnUrgentJobPreemptsForPower) {
  const TestScenario scenario =
      Capped(8, {Exact("a", 0, 4, 500), Exact("urgent", 10, 2, 50, R"("priority": 1)")}, {400});
  EXPECT_THAT(StartsUnderCap(scenario, "priority:preempt=suspend"), ElementsAre(0, 10));
}

TEST(PowerCap, MalleableJobsShrinkForAJobThatLacksOnlyPower) {
  const std::string wide = Flexible("malleable", 0, {1, 8}, App(PhaseOf(Works(40, "total"), 100)));
  for (const char* policy : {"malleable-easy", "malleable-min"}) {
    EXPECT_THAT(StartsUnderCap(Capped(8, {wide, Exact("b", 15, 2, 50)}, {400}), policy),
                ElementsAre(0, 20))
        << policy;
  }
}

TEST(PowerCap, AConstantCapByDrawLetsAnyNodeBeUsed) {
  TestScenario scenario =
      OnFlatMachine(4, JobList({Rigid(0, 2, Sleeps(5000)), Exact("b", 0, 2, 100)}));
  scenario.spec.machine.watts = "idle=10,busy=110";
  EXPECT_THAT(ColumnOf(RunPolicy(scenario, "easy:power-cap=240"), "starting_time"),
              ElementsAre(0, 5000));
  EXPECT_THAT(ColumnOf(RunPolicy(scenario, "easy:power-cap=240,cap-by=draw"), "starting_time"),
              ElementsAre(0, 600));
}

TEST(PowerCap, OnEqualNodesAConstantCapIsAsGoodAsASmallerMachine) {
  TestScenario scenario = OnFlatMachine(16, BusyLog(300, 10));
  scenario.spec.machine.watts = "idle=10,busy=110";
  for (const std::string policy : {"fcfs:", "easy:", "sjf:backfill=yes,", "malleable-min:"}) {
    EXPECT_EQ(ColumnOf(RunPolicy(scenario, policy + "power-cap=1160,cap-by=draw"), "starting_time"),
              ColumnOf(RunPolicy(scenario, policy + "power-cap=1160"), "starting_time"))
        << policy;
  }
}

TEST(PowerCap, ASchedulerThatIgnoresItIsShownUpAndAPolicyThatCannotKeepItIsRefused) {
  const auto simulation = Must(Capped(4, {Exact("a", 0, 4, 250)}, {400, 100}).Open());
  EXPECT_THAT(Must(MakePolicy("las"))->Suits(simulation->info()).message(),
              HasSubstr("cannot keep"));
  EXPECT_FALSE(Step(*simulation).power_draw.has_value());
  const StepReply reply = Step(*simulation, {Start(0, 0, 3), Subscribe{{.power_draw = true}}}, 50);
  EXPECT_EQ(reply.power_draw, (PowerDraw{440, {{JobIndex{0}, 400, 400}}}));
  EXPECT_EQ(Step(*simulation, {}, 60).power_draw, (PowerDraw{440, {}}));
  Step(*simulation);
  const Summary summary = ResultsOf(*simulation).summary;
  EXPECT_EQ(summary.seconds_over_power_cap, 100);
  EXPECT_EQ(summary.watts_over_power_cap, 300);
}

TEST(PowerCap, TheMeterFollowsTheResizeOfAJobWithASpeedTable) {
  TestScenario scenario = OnFlatMachine(
      4,
      JobList(
          {Flexible(
               "malleable", 0, {1, 4},
               R"({"speed_table": [{"nodes": 1, "seconds": 400}, {"nodes": 4, "seconds": 100}]})"),
           Exact("b", 10, 3, 1000)}));
  scenario.spec.machine.watts = "idle=0,busy=100";
  scenario.spec.shaping.resize_cost = 0;
  EXPECT_EQ(RunPolicy(scenario, "malleable-min").summary.peak_watts, 400);
}

std::string RandomHungryJob(uint32_t id, double time, bool has_gpus) {
  const double seconds = 7 * Pick(1, 60);
  std::string more =
      PickFrom<std::string>({R"("walltime": 0)", fmt::format(R"("walltime": {})", 9 * seconds),
                             fmt::format(R"("estimate": {})", seconds), R"("estimate": 50)"});
  more += fmt::format(R"(, "priority": {})", Pick(0, 2));
  const uint32_t nodes = Pick(1, 6);
  if (Pick(0, 2) == 0) {
    return Flexible(PickFrom<std::string>({"moldable", "malleable", "malleable"}), time,
                    {nodes, Pick(nodes, 8)}, App(PhaseOf(Works(seconds, "total"), 5)), more);
  }
  if (has_gpus) more += fmt::format(R"(, "num_gpus_per_node": {})", Pick(0, 2));
  more += fmt::format(R"(, "num_cores": {})", nodes * Pick(1, 4));
  return Holds(fmt::format("job{}", id), time, nodes, seconds, more);
}

// No job here draws more later than it has at first, so the cap must hold at every moment.
TEST(PowerCap, NoSampleIsAboveItUnderAnyPolicy) {
  uint64_t suspensions = 0;
  int at_the_cap = 0;
  CheckProperty(25, [&] {
    const bool has_gpus = Pick(0, 1) == 0;
    std::vector<std::string> jobs;
    double time = 0;
    for (uint32_t id = Pick(3, 14); id > 0; --id, time += 11 * Pick(0, 9))
      jobs.push_back(RandomHungryJob(id, time, has_gpus));
    std::vector<double> room(Pick(2, 8));
    for (double& watts : room) watts = 100 * Pick(1, 10);
    TestScenario scenario = Capped(8, jobs, room);
    if (has_gpus) AddGpus(scenario, 2);
    scenario.spec.machine.cores = 4;
    scenario.spec.machine.allocate = PickFrom<Allocate>({Allocate::kNodes, Allocate::kShares});
    scenario.spec.sample_every = 25;
    if (Pick(0, 3) == 0) scenario.spec.failures = {.mtbf = 5000, .mttr = 50};
    if (Pick(0, 3) == 0) scenario.spec.launch_delay = 3;
    for (const PolicyEntry& entry : BuiltInPolicies()) {
      std::string policy = fmt::format("{}:power-watch=20", entry.name);
      if (!MakePolicy(policy).ok()) continue;  // It cannot keep to the cap.
      if (entry.parameters.starts_with("backfill") && Pick(0, 1) == 0) policy += ",backfill=yes";
      policy += PickFrom<std::string>({"", "", ",preempt=suspend", ",preempt=requeue"});
      const std::string story = fmt::format("{}\n{}\n{}", policy, scenario.files.at("cap"),
                                            scenario.files.at("workload"));
      const Results results = RunPolicy(scenario, policy);
      Require(results.summary.seconds_over_power_cap == 0, story);
      Require(results.summary.unfinished == 0 && Violations(results).empty(), story);
      for (const Row& sample : results.Table("usage.csv")) {
        const double cap = 80 + room[static_cast<size_t>(sample["time"] / 100) % room.size()];
        // A sample at a step of the cap may be of either side.
        if (std::fmod(sample["time"], 100) == 0) continue;
        Require(sample["watts"] <= cap + 1e-6, story);
        at_the_cap += sample["watts"] == cap ? 1 : 0;
      }
      suspensions += results.summary.suspensions;
    }
  });
  EXPECT_GT(suspensions, 100U);
  EXPECT_GT(at_the_cap, 100);
}

TEST(PowerCap, ASlowSchedulerActsInTimeForAFall) {
  const auto simulation = Must(Capped(4, {Holds("a", 0, 4, 250)}, {400, 100}).Open());
  ASSERT_TRUE(Drive(*simulation, *WithDecisionTime(Must(MakePolicy("easy")), 5)).ok());
  const Summary summary = ResultsOf(*simulation).summary;
  EXPECT_EQ(summary.completed, 1U);
  EXPECT_EQ(summary.seconds_over_power_cap, 0);
}

}  // namespace
}  // namespace batchloop
