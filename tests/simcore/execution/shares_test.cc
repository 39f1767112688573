#include <fmt/ranges.h>

#include <cmath>

#include "tests/simcore/execution/shared_nodes.h"
#include "tests/support/random.h"

namespace batchloop {
namespace {

class OnShares : public OnEachEngine {
 protected:
  // The ends of jobs that all start at once on the first node, with so many cores each.
  std::vector<double> Together(uint32_t cores, const std::vector<std::string>& tasks,
                               uint32_t gpus = 0) const {
    std::vector<std::string> jobs;
    Turn turn;
    for (const std::string& task : tasks) {
      turn.decisions.emplace_back(StartOnShare(jobs.size(), Nodes(0, 0), cores, gpus));
      jobs.push_back(OnCores(cores, task, gpus));
    }
    return Ends(jobs, {turn});
  }
};

TEST_P(OnShares, EachCoreHasARankThatNoNeighbourSlows) {
  EXPECT_THAT(Together(4, {TaskOf("cpu", "40e9", "total"), TaskOf("cpu", "30e9")}),
              AreNear({10, 30}));
}

TEST_P(OnShares, FourJobsWithOneGpuEachRunSideBySide) {
  EXPECT_THAT(Together(1, std::vector(4, TaskOf("gpu", "10e12")), 1), AreNear({10, 10, 10, 10}));
}

TEST_P(OnShares, RanksTakeTurnsOnTheJobsOwnGpusAlone) {
  EXPECT_THAT(Together(4, {TaskOf("gpu", "8e12", "total"), TaskOf("gpu", "1e12")}, 1),
              AreNear({8, 4}));
}

TEST_P(OnShares, NeighboursShareTheLinkAndTheDisk) {
  // Both have half until the smaller is done.
  EXPECT_THAT(Together(1, {TaskOf("pfs_write", "4e9"), TaskOf("pfs_write", "10e9")}),
              AreNear({8, 14}));
  EXPECT_THAT(Together(1, {TaskOf("bb_write", "4e9"), TaskOf("bb_write", "10e9")}),
              AreNear({4, 7}));
}

TEST_P(OnShares, SmallJobsSpreadOverTheSocketsAndShareTheirBandwidth) {
  EXPECT_THAT(Together(1, std::vector(3, TaskOf("memory", "50e9"))), AreNear({10, 5, 10}));
}

TEST_P(OnShares, ANeighbourThatComesLaterSlowsALoopOnJustTheirCommonNode) {
  // The second job has half of node 1's link from 2.5 s to 6.5 s, which costs the ring 2 s.
  const std::string ring = OnCores(1, TrafficOf("ring_clockwise", 2e9), 0, 2, 10);
  EXPECT_THAT(
      Ends({ring, OnCores(1, TaskOf("pfs_write", "2e9"))},
           {{0, {StartOnShare(0, Nodes(0, 1), 1)}}, {2.5, {StartOnShare(1, Nodes(1, 1), 1)}}}),
      AreNear({12, 6.5}));
}

TEST_P(OnShares, AMalleableJobGrowsInCoresAndGpusOnItsNode) {
  const std::string job = Flexible(
      "malleable", 0, {1, 1},
      App(PhaseOf(TaskOf("cpu", "16e9", "total") + "," + TaskOf("gpu", "4e12", "total"), 3),
          R"("on_reconfiguration": )" + PhaseOf(TaskOf("cpu", "num_cores * 1e8"))),
      R"("num_cores_per_node_min": 2, "num_cores_per_node_max": 8, "num_gpus_per_node_min": 1,
         "num_gpus_per_node_max": 4)");
  const auto resize = [](uint32_t cores, uint32_t gpus) {
    return ResizeJob{.nodes = Nodes(0, 0), .shares = {{1, {cores, gpus}}}};
  };
  EXPECT_THAT(
      Ends({job},
           {{0, {StartOnShare(0, Nodes(0, 0), 2, 1)}}, {1, {resize(8, 1)}}, {13, {resize(4, 4)}}}),
      AreNear({(8 + 4) + (0.8 + 2 + 4) + (0.4 + 4 + 1)}));
}

TEST_P(OnShares, AChangeOfFrequencySlowsEachRankAlike) {
  const std::string platform =
      EightCoreNodes(R"(<prop id="wattage_per_state" value="1:2,1:2"/>)", "1Gf,0.5Gf");
  EXPECT_THAT(
      Ends({OnCores(2, TaskOf("cpu", "10e9", "root_only")), OnCores(3, TaskOf("cpu", "6e9"))},
           {{0, {StartOnShare(0, Nodes(0, 0), 2), StartOnShare(1, Nodes(0, 0), 3)}},
            {4, {SetPowerState{Nodes(0, 0), 1}}}},
           platform),
      AreNear({16, 8}));
}

// A node draws 80 W when idle, and 120 W + 10 W for each busy core. A GPU draws 10 W or 110 W.
constexpr const char* kWatts = R"(<prop id="wattage_per_state" value="80:120:200"/>
    <prop id="wattage_off" value="5"/>
    <prop id="wattage_per_gpu" value="10:110"/>)";

TEST_P(OnShares, JobsPayForTheirCoresAndGpusAndTheRestIsIdle) {
  const std::vector<std::string> jobs = {
      OnCores(2, TaskOf("cpu", "10e9")), OnCores(1, TaskOf("gpu", "1e12") + "," + Idle(1), 1, 1, 5),
      Holds("log", 0, 1, 5, R"("num_cores_per_node": 2, "num_gpus_per_node": 2)")};
  const Results results =
      Play(*Open(ByShare(jobs, GetParam(), EightCoreNodes(kWatts))),
           {{0,
             {StartOnShare(0, Nodes(0, 0), 2), StartOnShare(1, Nodes(0, 0), 1, 1),
              StartOnShare(2, Nodes(0, 0), 2, 2)}}});
  // A busy core pays 20 W, and its part of the 40 W from idle to the slightest load.
  const std::vector<double> joules = {10 * 40 + 5 * 20 + 5 * 40, 10 * 10 + 5 * 110 + 5 * 10,
                                      5 * (40 + 20 + 220)};
  EXPECT_THAT(Column(results.Table(), "consumed_energy"), AreNear(joules));
  const double cpus = 5 * 160 + 5 * 140 + 3 * 10 * 80;
  const double gpus = 16 * 10 * 10 + (5 + 2 * 5) * 100;
  EXPECT_NEAR(results.summary.energy_joules.value_or(0), cpus + gpus, 1e-6);
  EXPECT_NEAR(results.summary.idle_energy_joules.value_or(0),
              cpus + gpus - joules[0] - joules[1] - joules[2], 1e-6);
}

TEST_P(OnShares, AJobOnWholeNodesPaysForAllTheirGpus) {
  const std::string job = Rigid(0, 2, App(PhaseOf(TaskOf("gpu", "2e12") + "," + Idle(3), 4)),
                                R"("num_gpus_per_node": 2)");
  const Results results = Simulate(OnPlatform(EightCoreNodes(kWatts), JobList({job}), GetParam()));
  EXPECT_THAT(Column(results.Table(), "consumed_energy"),
              AreNear({2 * (16 * (80 + 40) + 4 * 2 * 100)}));
}

TEST_P(OnShares, AShutdownSwitchesEachNodeOffOnceItsLastJobHasLeft) {
  TestScenario scenario =
      ByShare({OnCores(1, Idle(30)), OnCores(1, Idle(40)), OnCores(1, Idle(100))}, GetParam(),
              EightCoreNodes(kWatts));
  scenario.spec.failures.outages = "outages";
  scenario.files["outages"] = "start,end,nodes,kind\n20,70,0-1,shutdown\n";
  const Results results =
      Play(*Open(scenario), {{0,
                              {StartOnShare(0, Nodes(0, 0), 1), StartOnShare(1, Nodes(0, 0), 1),
                               StartOnShare(2, Nodes(3, 3), 1)}}});
  EXPECT_THAT(Column(results.Table(), "finish_time"), AreNear({30, 40, 100}));
  EXPECT_NEAR(results.summary.energy_joules.value_or(0), 400 * 120 - (30 + 50) * (120 - 5), 1e-6);
}

TEST_P(OnShares, SamplesAddUpTheJobsOfANode) {
  TestScenario scenario =
      ByShare({OnCores(3, TaskOf("cpu", "9e9")), OnCores(2, TaskOf("cpu", "9e9")),
               OnCores(2, TaskOf("gpu", "9e12"), 2), OnCores(1, TaskOf("gpu", "9e12"), 1)},
              GetParam());
  scenario.Configure(R"("sensing": true, "sensing_interval": 5, "cpu_utilization": "cpu.csv",
                        "gpu_utilization": "gpu.csv")");
  const Results results =
      Play(*Open(scenario),
           {{0,
             {StartOnShare(0, Nodes(0, 0), 3), StartOnShare(1, Nodes(0, 0), 2),
              StartOnShare(2, Nodes(0, 0), 2, 2), StartOnShare(3, Nodes(0, 0), 1, 1)}}});
  EXPECT_EQ(results.Table("cpu.csv").at(1)["n0"], 5);
  EXPECT_EQ(results.Table("gpu.csv").at(1)["n0"], 0.75);
}

INSTANTIATE_TEST_SUITE_P(, OnShares, ::testing::Values(EngineKind::kFast, EngineKind::kSimGrid),
                         OnEachEngine::NameOf);

class NamedCores : public ::testing::Test, public AnyPlatform {
 protected:
  static TestScenario OnWholeNodes(const std::string& application, const std::string& more) {
    return OnPlatform(EightCoreNodes(), JobList({Rigid(0, 2, application, more)}));
  }
  double Seconds(const std::string& application, const std::string& more) const {
    return Simulate(OnWholeNodes(application, more)).summary.makespan;
  }
};

TEST_F(NamedCores, GiveARankEachOnWholeNodesUnlessTheApplicationStatesItsRanks) {
  const std::string phase = PhaseOf(TaskOf("cpu", "24e9", "total"));
  EXPECT_EQ(Seconds(App(phase), ""), 12);
  EXPECT_EQ(Seconds(App(phase), R"("num_cores": 8)"), 3);
  EXPECT_EQ(Seconds(App(phase), R"("num_cores": 5)"), 4);
  EXPECT_EQ(Seconds(App(phase, R"("ranks_per_node": 1)"), R"("num_cores": 8)"), 12);
}

TEST_F(NamedCores, AreOneToANodeWhereCoresAreAllocated) {
  for (const char* cores : {R"("num_cores": 8)", R"("num_cores_per_node": 4)"}) {
    TestScenario scenario =
        OnWholeNodes(App(PhaseOf(TaskOf("cpu", "num_cores * 3e9", "total"))), cores);
    scenario.spec.machine.allocate = Allocate::kCores;
    EXPECT_EQ(Simulate(scenario).summary.makespan, 3) << cores;
  }
}

TEST_F(NamedCores, AreVariablesThatGiveWayToArguments) {
  const std::string application =
      App(PhaseOf(TaskOf("cpu", "(10 * num_cores + num_cores_per_node) * 1e9")));
  EXPECT_EQ(Seconds(application, ""), 21);
  EXPECT_EQ(Seconds(application, R"("num_cores_per_node": 3)"), 63);
  EXPECT_EQ(Seconds(application,
                    R"("arguments": {"num_cores": "num_nodes * 4", "num_cores_per_node": 5})"),
            85);
  const auto simulation = Open(OnWholeNodes(application, ""));
  Step(*simulation);
  EXPECT_EQ(Step(*simulation, {SetArguments{JobIndex{0}, {{"num_cores", 9}}}, Start(0, 0, 1)}).time,
            91);
}

TEST_F(NamedCores, ThatCannotHoldTheRanksAreRefusedBeforeTheRun) {
  EXPECT_BAD_INPUT(
      TryOpen(OnWholeNodes(App(PhaseOf(Idle(1)), R"("ranks_per_node": 4)"), R"("num_cores": 4)")),
      "ranks_per_node: expected at most 2, the job's cores on each node, found 4");
  EXPECT_BAD_INPUT(TryOpen(OnWholeNodes(
                       App(PhaseOf(R"({"type": "idle", "delay": [1, 2], "pattern": "vector"})")),
                       R"("num_cores": 4)")),
                   "expected 4 values for 2 nodes with a rank on each core, found 2");
}

// Jobs on the same two nodes, which load both alike and so meet at one bottleneck at a time. Some
// are suspended for a while, and may go on on the other two nodes.
struct Crowd {
  std::vector<std::string> jobs;
  std::vector<Turn> turns{1};
};

Crowd RandomCrowd() {
  Crowd all;
  for (uint32_t job = 0, count = Pick(2, 4); job < count; ++job) {
    std::vector<std::string> tasks(Pick(1, 3));
    for (std::string& task : tasks) {
      const double amount = Pick(1, 99) * 1.01e8;
      task = PickFrom<std::string>(
          {TaskOf("cpu", fmt::to_string(amount)), TaskOf("gpu", fmt::to_string(1e3 * amount)),
           TaskOf("memory", fmt::to_string(10 * amount)),
           TaskOf("bb_write", fmt::to_string(amount)), TaskOf("pfs_write", fmt::to_string(amount)),
           TrafficOf("ring", amount)});
    }
    // The last phase outlasts all turns, so that no decision comes after the job's end.
    const uint32_t cores = Pick(1, 2);
    all.jobs.push_back(Rigid(
        0, 2,
        App(PhaseOf(fmt::to_string(fmt::join(tasks, ",")), Pick(1, 4)) + "," + PhaseOf(Idle(20))),
        fmt::format(R"("num_cores_per_node": {}, "num_gpus_per_node": 1)", cores)));
    all.turns.front().decisions.emplace_back(StartOnShare(job, Nodes(0, 1), cores, 1));
    for (double time = 0; (time += Pick(1, 99) * 0.1371) < 15;) {
      all.turns.push_back({time, {SuspendJob{JobIndex{job}}}});
      time += Pick(0, 30) * 0.1713;
      all.turns.push_back(
          {time, {ResumeJob{JobIndex{job}, PickFrom<NodeList>({{}, Nodes(0, 1), Nodes(2, 3)})}}});
    }
  }
  std::stable_sort(all.turns.begin(), all.turns.end(),
                   [](const Turn& a, const Turn& b) { return a.time < b.time; });
  return all;
}

TEST(RandomNeighbours, GiveTheSameTimesAndEnergyOnBothEnginesAmidSuspensions) {
  const AnyPlatform server;
  CheckProperty(40, [&server] {
    const Crowd all = RandomCrowd();
    const std::string platform = EightCoreNodes(Pick(0, 1) == 1 ? kWatts : "");
    const auto run = [&](EngineKind engine) {
      return Play(*server.Open(ByShare(all.jobs, engine, platform)), all.turns).Table();
    };
    const std::vector<Row> fast = run(EngineKind::kFast);
    const std::vector<Row> reference = run(EngineKind::kSimGrid);
    for (size_t job = 0; job < all.jobs.size(); ++job) {
      for (const char* column : {"finish_time", "consumed_energy"}) {
        const double expected = reference.at(job)[column];
        Require(std::abs(fast.at(job)[column] - expected) <= 1e-6 * std::abs(expected),
                fmt::format("{} of job {}: {} and {}\n{}", column, job, fast[job][column], expected,
                            JobList(all.jobs)));
      }
    }
  });
}

}  // namespace
}  // namespace batchloop
