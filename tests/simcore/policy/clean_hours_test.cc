// The parameters `defer` and `shrink`.

#include "simcore/policy/drive.h"
#include "tests/simcore/policy/grid_scenarios.h"

namespace batchloop {
namespace {

std::vector<double> CleanAtFour() {
  return {500, 500, 400, 500, 100, 200, 500, 500, 500, 500, 500, 500};
}

std::vector<double> StartHours(const TestScenario& scenario, const std::string& policy) {
  std::vector<double> starts = ColumnOf(RunPolicy(scenario, policy), "starting_time");
  for (double& start : starts) start /= kHour;
  return starts;
}

TestScenario Dirty(uint32_t nodes, const std::vector<std::string>& jobs, double idle_watts = 0) {
  return WithCarbon(OnFlatMachine(nodes, JobList(jobs)), CleanAtFour(), idle_watts);
}

std::vector<double> RandomGrams() {
  std::vector<double> grams(Pick(3, 30));
  for (double& value : grams) value = 50 * Pick(1, 10);
  return grams;
}

TEST(Defer, AJobStartsInTheCleanestHourWithinTheBound) {
  const TestScenario scenario = Dirty(4, {Exact("a", 0, 1, kHour)});
  EXPECT_THAT(StartHours(scenario, "easy:defer=6h"), ElementsAre(4));
  EXPECT_THAT(StartHours(scenario, "easy:defer=4h"), ElementsAre(4));
  EXPECT_THAT(StartHours(scenario, "easy:defer=3h"), ElementsAre(2));
  EXPECT_THAT(StartHours(scenario, "easy:defer=3h,least-saving=25%"), ElementsAre(0));
  EXPECT_THAT(StartHours(scenario, "easy:defer=0"), ElementsAre(0));
  EXPECT_EQ(RunPolicy(scenario, "easy:defer=6h").summary.carbon_grams, 10);
}

TEST(Defer, TheAimChoosesBetweenCarbonAndPrices) {
  TestScenario scenario = Dirty(4, {Exact("a", 0, 1, kHour)});
  scenario.files[scenario.spec.price = "price"] =
      SeriesTable({0.1, -0.2, -0.1, 0.1, 0.1, 0.1, 0.1});
  scenario.spec.price_column = ":EUR/kWh";
  EXPECT_THAT(StartHours(scenario, "fcfs:defer=6h"), ElementsAre(4));
  EXPECT_THAT(StartHours(scenario, "fcfs:defer=6h,aim=price"), ElementsAre(1));
  scenario.spec.carbon.clear();
  EXPECT_THAT(StartHours(scenario, "fcfs:defer=6h"), ElementsAre(1));
}

TEST(Defer, JobsThatDoNotFitInTheCleanestHourTakeTheNextBest) {
  const std::vector<std::string> jobs = {Exact("a", 0, 4, kHour), Exact("b", 0, 4, kHour),
                                         Exact("c", 0, 4, kHour), Exact("d", 0, 4, kHour)};
  EXPECT_THAT(StartHours(Dirty(4, jobs), "easy:defer=6h"), ElementsAre(4, 5, 2, 0));
}

TEST(Defer, SharesCountAsPartsOfANode) {
  std::vector<std::string> jobs;
  for (const char* id : {"a", "b", "c"})
    jobs.push_back(Exact(id, 0, 1, kHour, R"("num_cores": 4)"));
  TestScenario scenario = Dirty(1, jobs);
  scenario.spec.machine.cores = 8;
  scenario.spec.machine.allocate = Allocate::kShares;
  EXPECT_THAT(StartHours(scenario, "easy:defer=6h"), ElementsAre(4, 4, 5));
}

TEST(Defer, AJobThatCannotWaitSendsTheDeferredOnesAheadOfIt) {
  const std::vector<std::string> jobs = {Exact("a", 0, 4, kHour),
                                         Exact("b", kHour, 4, 400 * kHour)};
  EXPECT_THAT(StartHours(Dirty(4, jobs), "easy:defer=4h"), ElementsAre(1, 2));
}

TEST(Defer, TheBoundHoldsForAChainOfJobsAsAWhole) {
  const std::vector<std::string> jobs = {Exact("a", 0, 1, 2 * kHour),
                                         Exact("b", 0, 1, kHour, R"("dependencies": ["a"])")};
  EXPECT_THAT(StartHours(Dirty(4, jobs), "easy:defer=12h"), ElementsAre(4, 6));
}

TEST(Defer, NoJobIsDeferredIntoMaintenance) {
  TestScenario scenario = Dirty(4, {Exact("a", 0, 1, kHour)});
  scenario.files[scenario.spec.failures.outages = "outages"] =
      "start,end,nodes,kind\n14400,36000,all,maintenance\n";
  EXPECT_THAT(StartHours(scenario, "easy:defer=6h"), ElementsAre(2));
}

TEST(Defer, RunTimesAreGuessedFromTheJobsThatHaveEnded) {
  // By its walltime, the second job would run through a whole cycle wherever it started.
  const std::string walltime = R"("walltime": 43200)";
  EXPECT_THAT(StartHours(Dirty(4, {Holds("a", 0, 1, kHour, walltime),
                                   Holds("b", kHour, 1, kHour, walltime)}),
                         "easy:defer=6h"),
              ElementsAre(0, 4));
  EXPECT_THAT(StartHours(Dirty(4, {Holds("a", 0, 1, kHour)}), "easy:defer=6h"), ElementsAre(4));
}

TEST(Defer, TheRunGrowsOnlyIfThatSavesMoreThanTheIdleMachineDraws) {
  const std::string job = Exact("a", 0, 1, kHour);
  EXPECT_THAT(StartHours(Dirty(4, {job}, 1), "easy:defer=6h"), ElementsAre(4));
  EXPECT_THAT(StartHours(Dirty(4, {job, Exact("b", 0, 1, 12 * kHour)}, 50), "easy:defer=6h"),
              ElementsAre(4, 0));

  const auto simulation = Must(Dirty(4, {job}, 50).Open());
  const auto policy = Must(MakePolicy("easy:defer=6h"));
  ASSERT_TRUE(Drive(*simulation, *policy).ok());
  EXPECT_EQ(ResultsOf(*simulation).summary.mean_waiting_time, 0);
  EXPECT_THAT(policy->TakeWarnings(), ElementsAre(HasSubstr("the idle machine")));
}

TEST(Defer, WhatCannotBeHonouredIsRefused) {
  for (const char* policy : {"slurm-model:defer=1h", "easy:shrink=1h", "fcfs-grow:shrink=1h",
                             "easy:aim=price", "easy:defer=-1", "easy:cap-by=draw"}) {
    EXPECT_FALSE(MakePolicy(policy).ok()) << policy;
  }
  const auto simulation = Must(Dirty(4, {Exact("a", 0, 1, kHour)}).Open());
  EXPECT_THAT(Must(MakePolicy("easy:defer=1h,aim=price"))->Suits(simulation->info()).message(),
              HasSubstr("expected --price"));
  EXPECT_THAT(Must(MakePolicy("easy:power-poll=1h"))->Suits(simulation->info()).message(),
              HasSubstr("expected --power-cap"));
}

std::vector<std::string> RandomDeferrableJobs(uint32_t most_nodes, uint32_t count) {
  std::vector<std::string> jobs;
  double time = 0;
  for (uint32_t i = 0; i < count; ++i, time += 613 * Pick(0, 9)) {
    const double seconds = 97 * Pick(1, 150);
    std::string more = PickFrom<std::string>(
        {R"("walltime": 0)", fmt::format(R"("walltime": {})", seconds),
         fmt::format(R"("walltime": {})", 3 * seconds), R"("estimate": 3000)"});
    if (i > 0 && Pick(0, 5) == 0)
      more += fmt::format(R"(, "dependencies": ["{}"])", Pick(0, i - 1));
    jobs.push_back(Holds(std::to_string(i), time, Pick(1, most_nodes), seconds, more));
  }
  return jobs;
}

TEST(Defer, WhereNodesAreEnoughNoPolicyAddsMoreThanTheBoundToAnyStart) {
  int deferred = 0;
  CheckProperty(25, [&deferred] {
    const TestScenario scenario =
        WithCarbon(OnFlatMachine(64, JobList(RandomDeferrableJobs(4, Pick(1, 16)))), RandomGrams(),
                   Pick(0, 1));
    const double bound = 700 * Pick(1, 60);
    const std::vector<double> plain = ColumnOf(RunPolicy(scenario), "starting_time");
    for (const PolicyEntry& entry : BuiltInPolicies()) {
      if (entry.name == "slurm-model" || entry.name == "grap") continue;
      const std::string policy = fmt::format("{}:defer={}", entry.name, bound);
      const std::vector<double> starts = ColumnOf(RunPolicy(scenario, policy), "starting_time");
      for (size_t i = 0; i < starts.size(); ++i) {
        Require(starts[i] >= plain[i] && starts[i] <= plain[i] + bound + 1e-6,
                fmt::format("{}: job {} of {}", policy, i, scenario.files.at("workload")));
        deferred += starts[i] > plain[i] ? 1 : 0;
      }
    }
  });
  EXPECT_GT(deferred, 500);
}

// Under fcfs, a job that is in the queue lets no later one start.
TEST(Defer, OnABusyMachineEachJobHasItsPlaceInTheQueueByTheBound) {
  int overtaken = 0;
  CheckProperty(150, [&overtaken] {
    const TestScenario scenario =
        WithCarbon(OnFlatMachine(6, JobList(RandomDeferrableJobs(6, 20))), RandomGrams());
    const double bound = 700 * Pick(1, 60);
    const Results results = RunPolicy(scenario, fmt::format("fcfs:defer={}", bound));
    Require(results.summary.completed == 20 && Violations(results).empty(), "all jobs run");
    const std::vector<Row> jobs = results.Table();
    const std::string& workload = scenario.files.at("workload");
    for (size_t i = 0; i < jobs.size(); ++i) {
      const size_t text = workload.find(fmt::format(R"("id": "{}")", i));
      if (workload.substr(text, workload.find('}', text) - text).find("dependencies") !=
          std::string::npos)
        continue;
      for (size_t later = i + 1; later < jobs.size(); ++later) {
        if (jobs[later]["starting_time"] >= jobs[i]["starting_time"]) continue;
        ++overtaken;
        Require(jobs[later]["starting_time"] < jobs[i]["submission_time"] + bound, workload);
      }
    }
  });
  EXPECT_GT(overtaken, 100);
}

TEST(Defer, WithExactEstimatesAndRoomForAllItNeverAddsGrams) {
  int saved = 0;
  CheckProperty(150, [&saved] {
    std::vector<std::string> jobs;
    for (uint32_t count = Pick(1, 8); count > 0; --count)
      jobs.push_back(Exact(std::to_string(count), 0, Pick(1, 2), 900 * Pick(1, 20)));
    const TestScenario scenario =
        WithCarbon(OnFlatMachine(16, JobList(jobs)), RandomGrams(), PickFrom<double>({0, 2, 50}));
    const double plain = RunPolicy(scenario).summary.carbon_grams.value();
    const double grams = RunPolicy(scenario, fmt::format("easy:defer={}h", Pick(1, 23)))
                             .summary.carbon_grams.value();
    Require(grams <= plain * (1 + 1e-9), scenario.files.at("workload"));
    saved += grams < 0.99 * plain ? 1 : 0;
  });
  EXPECT_GT(saved, 30);
}

// It takes `minutes` on one node, and scales perfectly, with a scheduling point for each of them.
std::string Scalable(double submit_time, CountRange nodes, double minutes) {
  return Flexible(
      "malleable", submit_time, nodes,
      App(PhaseOf(R"({"type": "cpu", "flops": 60e12, "computation_pattern": "total"})", minutes)));
}

TEST(Shrink, AJobIsSmallInDirtyHoursUntilItHasLostTheBound) {
  const TestScenario scenario = WithCarbon(OnFlatMachine(4, JobList({Scalable(0, {1, 4}, 960)})),
                                           {900, 900, 100, 100, 100, 100, 100, 100});
  const double plain = RunPolicy(scenario, "malleable-easy").summary.makespan;
  ASSERT_NEAR(plain, 4 * kHour, 1e-3);
  for (const std::string name : {"malleable-easy", "malleable-pref", "equipartition"}) {
    const Results brief = RunPolicy(scenario, name + ":shrink=45m");
    EXPECT_NEAR(brief.summary.makespan - plain, 45 * 60, 46) << name;
    // Two hours on one node, and then the other 14 node-hours on four.
    const Results whole = RunPolicy(scenario, name + ":shrink=10h");
    EXPECT_NEAR(whole.summary.makespan, 5.5 * kHour, 46) << name;
    EXPECT_NEAR(whole.summary.carbon_grams.value(), 0.2 * 900 + 1.4 * 100, 2) << name;
  }
}

TEST(Shrink, WhereNodesAreEnoughNoJobLosesMoreThanTheBoundAndOneIteration) {
  int shrunk = 0;
  CheckProperty(20, [&shrunk] {
    std::vector<std::string> jobs;
    for (uint32_t count = Pick(1, 4); count > 0; --count)
      jobs.push_back(Scalable(1000.0 * jobs.size(), {Pick(1, 2), Pick(3, 8)}, Pick(300, 3000)));
    TestScenario scenario = WithCarbon(OnFlatMachine(32, JobList(jobs)), RandomGrams());
    scenario.spec.shaping.resize_cost = PickFrom<double>({0, 30});
    const double bound = 500 * Pick(1, 12);
    for (const PolicyEntry& entry : BuiltInPolicies()) {
      if (!entry.name.starts_with("malleable") && entry.name != "equipartition") continue;
      const std::string policy = fmt::format("{}:shrink={}", entry.name, bound);
      const auto plain = ColumnOf(RunPolicy(scenario, std::string(entry.name)), "finish_time");
      const auto ends = ColumnOf(RunPolicy(scenario, policy), "finish_time");
      for (size_t i = 0; i < ends.size(); ++i) {
        Require(ends[i] <= plain[i] + bound + 60,
                fmt::format("{}: job {} ends at {}, not {}", policy, i, ends[i], plain[i]));
        shrunk += ends[i] > plain[i] + bound / 2 ? 1 : 0;
      }
    }
  });
  EXPECT_GT(shrunk, 30);
}

}  // namespace
}  // namespace batchloop
