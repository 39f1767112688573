#include "simcore/policy/policies.h"

#include <algorithm>
#include <numeric>

#include "simcore/policy/drive.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

std::vector<double> Starts(const std::string& policy, uint32_t nodes,
                           const std::vector<LogJob>& jobs) {
  return Column(RunPolicy(OnFlatMachine(nodes, SwfLog(jobs)), policy).Table(), "starting_time");
}

TEST(Fcfs, LetsNoJobOvertake) {
  EXPECT_THAT(Starts("fcfs", 4, {{0, 10, 3}, {1, 10, 2}, {2, 1, 1}}), ElementsAre(0, 10, 10));
}

TEST(Fcfs, RejectsAJobThatCanNeverFit) {
  const Results results = RunPolicy(OnFlatMachine(4, SwfLog({{0, 10, 5}, {1, 10, 4}})));
  EXPECT_EQ(results.Table().at(0).Text("final_state"), "REJECTED");
  EXPECT_EQ(results.summary.completed, 1U);
}

TEST(FcfsGrow, GrowsAJobIntoFreeNodes) {
  const auto jobs =
      JobList({Rigid(0, 3, Sleeps(15)), Flexible("malleable", 0, {1, 3}, Sleeps(10, 3))});
  const auto periods = RunPolicy(OnFlatMachine(4, jobs), "fcfs-grow").Table(kAllocationsFile);
  ASSERT_THAT(periods, SizeIs(3));
  EXPECT_EQ(periods[2]["starting_time"], 20);
  EXPECT_EQ(periods[2].Text("allocated_resources"), "0-1 3");
}

TEST(Easy, BackfillsWithoutDelayingTheHead) {
  // The third ends in time, the fourth takes the spare node, and the fifth finds none left.
  EXPECT_THAT(Starts("easy", 8, {{0, 10, 4}, {1, 10, 7}, {2, 8, 2}, {3, 50, 1}, {4, 50, 1}}),
              ElementsAre(0, 10, 2, 3, 20));
}

double Submission(const LogJob& job) { return job.submit_time; }

// EASY as its definition reads, one second at a time, on a queue in the order of `key`.
std::vector<double> ObviousEasy(int64_t nodes, const std::vector<LogJob>& jobs,
                                double (*key)(const LogJob&)) {
  std::vector<size_t> order(jobs.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return key(jobs[a]) < key(jobs[b]); });
  std::vector<double> starts(jobs.size(), kNever);
  const auto free_at = [&](double now, double then) {
    int64_t free = nodes;
    for (size_t i = 0; i < jobs.size(); ++i) {
      const bool runs = starts[i] <= now && now < starts[i] + jobs[i].run_time;
      if (runs && starts[i] + jobs[i].request > then) free -= jobs[i].size;
    }
    return free;
  };
  for (double now = 0; std::count(starts.begin(), starts.end(), kNever) > 0; ++now) {
    if (std::none_of(order.begin(), order.end(), [&](size_t i) {
          return jobs[i].submit_time == now || starts[i] + jobs[i].run_time == now;
        }))
      continue;
    double shadow = kNever;
    int64_t spare = 0;
    for (const size_t i : order) {
      if (starts[i] != kNever || jobs[i].submit_time > now) continue;
      if (jobs[i].size > free_at(now, now)) {
        if (shadow != kNever) continue;
        for (shadow = now; free_at(now, shadow) < jobs[i].size;) ++shadow;
        spare = free_at(now, shadow) - jobs[i].size;
      } else if (now + jobs[i].request <= shadow) {
        starts[i] = now;
      } else if (jobs[i].size <= spare) {
        spare -= jobs[i].size;
        starts[i] = now;
      }
    }
  }
  return starts;
}

std::vector<LogJob> RandomLog() {
  std::vector<LogJob> jobs(Pick(1, 25));
  double time = 0;
  for (LogJob& job : jobs) {
    job = {time += Pick(0, 4), 1.0 * Pick(1, 20), Pick(1, 8)};
    job.request = job.run_time + Pick(0, 15);
  }
  return jobs;
}

TEST(Easy, EqualsASlowObviousVersion) {
  CheckProperty(300, [] {
    const std::vector<LogJob> jobs = RandomLog();
    Require(Starts("easy", 8, jobs) == ObviousEasy(8, jobs, Submission), SwfLog(jobs));
  });
}

TEST(Sjf, WithBackfillingEqualsASlowObviousVersion) {
  CheckProperty(300, [] {
    const std::vector<LogJob> jobs = RandomLog();
    Require(Starts("sjf:backfill=yes", 8, jobs) ==
                ObviousEasy(8, jobs, [](const LogJob& job) { return job.request; }),
            SwfLog(jobs));
  });
}

// A table of the nodes in use at each second, in which jobs move up whenever one ends.
std::vector<double> ObviousConservative(int64_t nodes, const std::vector<LogJob>& jobs) {
  std::vector<int64_t> used(2000);
  std::vector<double> starts(jobs.size(), kNever);
  const auto book = [&](size_t job, int64_t sign) {
    for (int second = 0; second < jobs[job].request; ++second)
      used.at(static_cast<size_t>(starts[job] + second)) += sign * jobs[job].size;
  };
  const auto place = [&](size_t job, double from) {
    const auto fits = [&](double start) {
      const auto first = used.begin() + static_cast<ptrdiff_t>(start);
      return *std::max_element(first, first + static_cast<ptrdiff_t>(jobs[job].request)) +
                 jobs[job].size <=
             nodes;
    };
    for (starts[job] = from; !fits(starts[job]);) ++starts[job];
    book(job, 1);
  };
  for (int now = 0; now < 1000; ++now) {
    bool ended = false;
    for (size_t job = 0; job < jobs.size(); ++job) {
      if (starts[job] + jobs[job].run_time != now) continue;
      book(job, -1);
      ended = true;
    }
    for (size_t job = 0; job < jobs.size() && jobs[job].submit_time <= now; ++job) {
      if (starts[job] != kNever) {
        if (!ended || starts[job] < now) continue;
        book(job, -1);
      }
      place(job, now);
    }
  }
  return starts;
}

TEST(Conservative, EqualsASlowObviousVersion) {
  CheckProperty(300, [] {
    const std::vector<LogJob> jobs = RandomLog();
    Require(Starts("conservative", 8, jobs) == ObviousConservative(8, jobs), SwfLog(jobs));
  });
}

TEST(QueueOrders, EachPicksByItsFormula) {
  // At time 100 one of these can start: the oldest, the narrowest but for one, or the shortest.
  const std::vector<LogJob> jobs = {
      {0, 100, 64}, {1, 90, 64}, {2, 40, 33}, {60, 15, 64}, {90, 5, 64}};
  const auto first = [&jobs](const std::string& policy) {
    const std::vector<double> starts = Starts(policy, 64, jobs);
    return std::find(starts.begin(), starts.end(), 100) - starts.begin();
  };
  EXPECT_EQ(first("sjf"), 4);
  EXPECT_EQ(first("wfp3"), 3);
  EXPECT_EQ(first("unicep"), 2);
  EXPECT_EQ(first("f1"), 1);
}

std::vector<double> StartsOf(const std::string& policy, uint32_t nodes,
                             const std::vector<std::string>& jobs) {
  return Column(RunPolicy(OnFlatMachine(nodes, JobList(jobs)), policy).Table(), "starting_time");
}

TEST(QueueOrders, ServeUsersAndPriorities) {
  const std::string heavy = R"("user": "heavy")";
  const std::string light = R"("user": "light", "priority": 1)";
  for (const char* policy : {"fair-share", "priority"})
    EXPECT_THAT(StartsOf(policy, 1,
                         {Holds("a", 0, 1, 10, heavy), Holds("b", 1, 1, 10, heavy),
                          Holds("c", 2, 1, 10, light)}),
                ElementsAre(0, 20, 10));
  EXPECT_THAT(StartsOf("drf", 2,
                       {Holds("a", 0, 1, 10, heavy), Holds("b", 0, 1, 10, heavy),
                        Holds("c", 0, 1, 10, light)}),
              ElementsAre(0, 10, 0));
}

TEST(Malleable, EachPolicyDividesTheMachineItsOwnWay) {
  const auto sizes = [](const std::string& policy) {
    const std::string jobs =
        JobList({Flexible("malleable", 0, {1, 13}, Sleeps(10, 9), R"("num_nodes_pref": 2)"),
                 Flexible("malleable", 5, {3, 7}, Sleeps(10, 9), R"("num_nodes_pref": 7)")});
    std::vector<double> held(2);
    for (const Row& row : RunPolicy(OnFlatMachine(12, jobs), policy).Table(kAllocationsFile)) {
      if (row["starting_time"] <= 50 && row["finish_time"] > 50)
        held.at(static_cast<size_t>(row["job_id"])) = row["number_of_resources"];
    }
    return held;
  };
  EXPECT_THAT(sizes("malleable-min"), ElementsAre(9, 3));
  EXPECT_THAT(sizes("malleable-pref"), ElementsAre(5, 7));
  EXPECT_THAT(sizes("malleable-average"), ElementsAre(7, 5));
  EXPECT_THAT(sizes("equipartition"), ElementsAre(5, 7));
}

TEST(IoAware, HoldsJobsBackWhileTheFileSystemIsSaturated) {
  const std::vector<std::string> jobs = {
      Rigid(0, 10,
            App(PhaseOf(R"({"type": "pfs_write", "bytes": 2.5e12, "pattern": "all_ranks"}, )" +
                        Idle(100)))),
      Holds("late", 1, 1, 1)};
  EXPECT_THAT(StartsOf("easy", 12, jobs), ElementsAre(0, 1));
  EXPECT_THAT(StartsOf("io-aware", 12, jobs), ElementsAre(0, 31));
}

TEST(Placement, IsASeparateChoice) {
  // It leaves the nodes 0 and 2 to 7 free.
  TestScenario scenario =
      OnFlatMachine(2, JobList({Holds("a", 0, 1, 1), Holds("b", 0, 1, 9), Holds("c", 2, 4, 1)}));
  scenario.spec.machine = {.cores = 4, .allocate = Allocate::kCores};
  const auto nodes = [&scenario](const std::string& rule) {
    return RunPolicy(scenario, "easy:placement=" + rule).Table().at(2).Text("allocated_resources");
  };
  EXPECT_EQ(nodes("lowest"), "0 2-4");
  EXPECT_EQ(nodes("contiguous"), "2-5");
  EXPECT_EQ(nodes("fewest-switches"), "4-7");
  const std::string random = nodes("random");
  EXPECT_EQ(nodes("random"), random);
  scenario.spec.episode.seed = 1;
  EXPECT_NE(nodes("random"), random);
}

TEST(Parameters, AreChecked) {
  EXPECT_BAD_INPUT(MakePolicy("sjf:backfil=yes"), "backfill");
  EXPECT_BAD_INPUT(MakePolicy("conservative:depth=0"), "depth: expected a number");
  EXPECT_BAD_INPUT(MakePolicy("easy:placement=near"), "contiguous");
  EXPECT_THROW(RunPolicy(OnFlatMachine(1, BusyLog(1, 1)), "easy:idle-shutdown=5"),
               std::runtime_error);
}

TEST(EveryPolicy, EndsEveryJobAndPassesTheCheckAmidOutages) {
  CheckProperty(60, [] {
    TestScenario scenario = OnTestPlatform(RandomJobList(16));
    scenario.Configure(R"("pfs_read_links": ["pfs_link"], "pfs_write_links": ["pfs_link"])");
    scenario.spec.failures = {.outages = "outages", .mtbf = 5000.0 * Pick(0, 1), .mttr = 20};
    std::string& outages = scenario.files["outages"] = "start,end,nodes,kind\n";
    for (uint32_t count = Pick(0, 3); count > 0; --count) {
      const uint32_t start = Pick(0, 200);
      outages +=
          fmt::format("{},{},{}-{},{}\n", start, start + Pick(1, 100), Pick(0, 7), Pick(7, 15),
                      PickFrom<std::string>({"failure", "drain", "maintenance"}));
    }
    const auto placement = PickFrom<std::string>({"lowest", "contiguous", "random"});
    for (const PolicyEntry& entry : BuiltInPolicies()) {
      if (entry.name == "grap") continue;  // It needs a machine of its own; see grap_test.cc.
      const std::string policy = entry.name == "slurm-model"
                                     ? "slurm-model"
                                     : fmt::format("{}:placement={}", entry.name, placement);
      const auto simulation = Must(scenario.Open());
      const absl::Status status = Drive(*simulation, *Must(MakePolicy(policy)));
      Require(status.ok(), fmt::format("{}: {}\n{}", policy, status.ToString(), outages));
      Require(Violations(ResultsOf(*simulation)).empty(), policy);
    }
  });
}

}  // namespace
}  // namespace batchloop
