#include <random>

#include "simcore/local/local_simulation.h"
#include "tests/support/process.h"
#include "tests/support/shared_nodes_run.h"

namespace batchloop {
namespace {

using testing::EndsWith;

Results RunToEnd(Simulation& simulation, const std::vector<Decision>& decisions) {
  for (StepReply reply = Step(simulation, decisions); reply.status == RunStatus::kRunning;)
    reply = Step(simulation);
  return ResultsOf(simulation);
}

TEST(ResourceResults, CountEachResourceOnSharedNodes) {
  const Summary summary = RunOnSharedNodes().summary;
  EXPECT_EQ(summary.makespan, 120);
  EXPECT_DOUBLE_EQ(summary.utilization, (50 + 25 + 20 + 20) / (3 * 120.0));
  EXPECT_DOUBLE_EQ(*summary.core_utilization, (400 + 400 + 200 + 40) / (32 * 120.0));
  EXPECT_DOUBLE_EQ(*summary.memory_utilization,
                   (512 * 120 + 1024 * 50 + 320 * 40 + 256 * 20) / (4096 * 120.0));
  EXPECT_DOUBLE_EQ(*summary.gpu_utilization, 50 / (4 * 120.0));
  EXPECT_EQ(summary.suspensions, 1);
  EXPECT_DOUBLE_EQ(summary.mean_waiting_time, 10 / 4.0);
  EXPECT_DOUBLE_EQ(summary.mean_bounded_slowdown, (1.2 + 1 + 1 + 1.5) / 4);
}

TEST(ResourceResults, ListTheMachineTheSharesAndTheSuspensions) {
  const Results results = RunOnSharedNodes();
  EXPECT_EQ(results.files.at(kMachineFile),
            R"(name,resources,cores,memory,gpus,gpu_type,features,partitions
a,0,8,1073741824,0,,"ib,old","main,debug"
b,1,8,1073741824,0,,"ib,new",main
g,2,16,2147483648,4,a100,new,main
)");
  EXPECT_EQ(
      results.files.at(kSharesFile),
      R"(job_id,starting_time,finish_time,allocated_resources,cores,memory,gpus,allocation_index
cpu,0,10,0,4,536870912,0,0
gpu,0,50,2,8,1073741824,1,1
wide,0,40,1,3,201326592,0,2
wide,0,40,2,2,134217728,0,2
alone,10,30,0,2,268435456,0,3
cpu,30,120,0,4,536870912,0,4
)");
  EXPECT_THAT(results.files.at(kSuspensionsFile), EndsWith("\ncpu,10,30,0,536870912,0,0\n"));
  EXPECT_THAT(Column(results.Table(kAllocationsFile), "whole_nodes"), ElementsAre(0, 0, 0, 1, 0));

  const std::vector<Row> jobs = results.Table();
  for (const auto& [column, value] : std::map<std::string, double>{{"waiting_time", 0},
                                                                   {"execution_time", 100},
                                                                   {"suspended_time", 20},
                                                                   {"turnaround_time", 120},
                                                                   {"stretch", 1.2},
                                                                   {"suspensions", 1},
                                                                   {"requested_cores", 4}}) {
    EXPECT_EQ(jobs[0][column], value) << column;
  }
  EXPECT_EQ(jobs[0].Text("qos"), "'=low");
  EXPECT_EQ(jobs[2]["allocated_memory"], 320 * kMebibyte);
  EXPECT_EQ(jobs[4]["cancellation_time"], 10);
  EXPECT_EQ(jobs[4].Text("waiting_time"), "");
}

TEST(ResourceResults, ShowThatOneGpuJobsInTurnUseAQuarterOfFourGpus) {
  const TempDir folder;
  const std::vector<std::string> jobs(4, Holds("a", 0, 1, 60, R"("num_gpus_per_node": 1)"));
  const Outcome run = RunBatchloop({"run", "--workload", folder.Write("jobs", JobList(jobs)),
                                    "--nodes=1", "--gpus=4", "--out", folder / "out"});
  EXPECT_THAT(run.out, HasSubstr("Utilization       100.0%\n  of cores        100.0%\n"
                                 "  of GPUs         25.0%\n"));
  EXPECT_EQ(RunBatchloop({"check", folder / "out"}).status, 0);
}

TEST(ResourceResults, AreAbsentWhereNoJobNamesAResource) {
  TestScenario scenario = OnFlatMachine(2, JobList({Holds("a", 0, 1, 10)}));
  scenario.spec.machine = {.cores = 4, .gpus = 2};
  const Results results = RunPolicy(scenario);
  EXPECT_THAT(results.files, SizeIs(4));
  EXPECT_THAT(results.files.at(kJobsFile), HasSubstr(",rewirings\n"));
  for (const char* key : {"core_utilization", "suspensions", "allocate"})
    EXPECT_THAT(results.files.at(kSummaryFile), Not(HasSubstr(key)));
}

TEST(ResourceResults, LastUntilAJobIsKilledWhileSuspended) {
  const auto simulation = Must(OnFlatMachine(1, JobList({Holds("a", 0, 1, 100)})).Open());
  Step(*simulation);
  Step(*simulation, {Start(0, 0, 0)}, 10);
  Step(*simulation, {SuspendJob{JobIndex{0}}, WakeAt{40}});
  EXPECT_THAT(Violations(ResultsOf(*simulation)), IsEmpty());
  const Results results = RunToEnd(*simulation, {KillJob{JobIndex{0}}});
  EXPECT_EQ(results.summary.makespan, 40);
  EXPECT_EQ(results.summary.utilization, 0.25);
  EXPECT_EQ(results.Table().at(0)["execution_time"], 10);
  EXPECT_THAT(Violations(results), IsEmpty());
}

TEST(ResourceResults, SplitCoresOverWholeNodesInTheOrderOfTheRanks) {
  const auto simulation =
      Must(OnThreeUnequalNodes(JobList({Holds("a", 0, 2, 10, R"("num_cores": 3)")})).Open());
  Step(*simulation);
  const Results results = RunToEnd(*simulation, {StartJob{JobIndex{0}, {{2, 3}, {0, 1}}}});
  EXPECT_THAT(results.files.at(kSharesFile), EndsWith("a,0,10,2,2,0,0,0\na,0,10,0,1,0,0,0\n"));
}

TEST(ResourceResults, ListAllJobsOfASharedNodeInElastiSimsTable) {
  const std::string half = R"("num_cores": 4)";
  TestScenario scenario =
      OnThreeUnequalNodes(JobList({Holds("1", 0, 1, 10, half), Holds("2", 0, 1, 20, half)}));
  const auto simulation = Must(scenario.Configure(R"("node_utilization": "nodes.csv")").Open());
  Step(*simulation);
  const Results results = RunToEnd(
      *simulation, {StartOnShares(0, 0, 0, {{1, {4}}}), StartOnShares(1, 0, 0, {{1, {4}}})});
  EXPECT_THAT(results.files.at("nodes.csv"),
              EndsWith("0,a,allocated,1;2,none\n10,a,allocated,2,none\n20,a,free,none,none\n"));
}

TEST(ResourceResults, RefuseToShareANameWithAFileOfTheConfiguration) {
  TestScenario scenario = OnThreeUnequalNodes(JobList({Holds("1", 0, 1, 10)}));
  Results sink;
  const auto simulation = Must(scenario.Configure(R"("job_statistics": "shares.csv")").Open());
  EXPECT_THAT(MessageOf(simulation->WriteResults(sink).status()),
              HasSubstr("shares.csv: this run has a result of that name"));
}

TEST(Utilization, CountsAnOversubscribedNodeOnce) {
  TestScenario scenario =
      OnFlatMachine(4, JobList({Holds("a", 0, 3, 10), Holds("b", 0, 3, 20), Holds("c", 0, 3, 20)}));
  scenario.spec.allow_oversubscription = true;
  const auto simulation = Must(scenario.Open());
  Step(*simulation);
  const Results results = RunToEnd(*simulation, {Start(0, 0, 2), Start(1, 1, 3), Start(2, 1, 3)});
  EXPECT_EQ(results.summary.utilization, 70 / 80.0);
  EXPECT_THAT(Violations(results), IsEmpty());
}

TEST(Utilization, EqualsASumOverEachSecondAndNodeUnderRandomOversubscription) {
  constexpr uint32_t kCores[] = {8, 8, 16};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same runs each time.
  const auto below = [&random](uint32_t end) { return static_cast<uint32_t>(random() % end); };
  for (int round = 0; round < 20; ++round) {
    std::vector<std::string> jobs;
    std::vector<Decision> starts;
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> cores_by_node_and_second;
    for (uint32_t job = 0; job < 6; ++job) {
      const uint32_t first = below(3);
      const uint32_t size = 1 + below(3 - first);
      const uint32_t cores = 1 + below(8);
      const uint32_t seconds = 1 + below(9);
      jobs.push_back(
          Holds("a", 0, size, seconds,
                fmt::format(R"("num_cores": {}, "memory_per_node": "400M")", cores * size)));
      starts.emplace_back(Start(job, first, first + size - 1));
      for (uint32_t cell = 0; cell < size * seconds; ++cell)
        cores_by_node_and_second[{first + cell % size, cell / size}] += cores;
    }
    TestScenario scenario = OnThreeUnequalNodes(JobList(jobs));
    scenario.spec.machine.allocate = Allocate::kNodes;
    scenario.spec.allow_oversubscription = true;
    const auto simulation = Must(scenario.Open());
    Step(*simulation);
    const Results results = RunToEnd(*simulation, starts);
    double core_seconds = 0;
    for (const auto& [cell, cores] : cores_by_node_and_second)
      core_seconds += std::min(cores, kCores[cell.first]);
    EXPECT_NEAR(*results.summary.core_utilization, core_seconds / 32 / results.summary.makespan,
                1e-12);
    EXPECT_NEAR(dynamic_cast<LocalSimulation&>(*simulation).Utilization(),
                results.summary.utilization, 1e-12);
    EXPECT_THAT(Violations(results), IsEmpty());
  }
}

}  // namespace
}  // namespace batchloop
