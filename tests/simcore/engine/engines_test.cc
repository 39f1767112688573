#include <fmt/format.h>

#include <cmath>

#include "tests/support/matchers.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

// The test platform: 100 Gf nodes with two 1 Tf GPUs, 10 GB/s links and an 8 GB/s file system.
class BothEngines : public ::testing::TestWithParam<EngineKind> {
 protected:
  static double Seconds(uint32_t nodes, const std::string& tasks, const std::string& more = "") {
    return RunPolicy(
               OnTestPlatform(JobList({Rigid(0, nodes, App(PhaseOf(tasks)), more)}), GetParam()))
        .summary.makespan;
  }
};

constexpr const char* kCompute =
    R"({"type": "cpu", "flops": 1e12, "computation_pattern": "uniform"})";
constexpr const char* kWrite = R"({"type": "pfs_write", "bytes": 8e10, "pattern": "all_ranks"})";

TEST_P(BothEngines, TimeLoneTasksByTheirBottleneck) {
  EXPECT_NEAR(Seconds(4, kCompute), 10, 1e-7);
  EXPECT_NEAR(Seconds(4, kWrite), 10, 1e-7);
  EXPECT_NEAR(Seconds(4, R"({"type": "bb_read", "bytes": 8e10, "pattern": "all_ranks"})"), 5, 1e-7);
  EXPECT_NEAR(Seconds(4, R"({"type": "cpu", "bytes": 4e11, "communication_pattern": "gather"})"),
              30, 1e-7);
  EXPECT_NEAR(Seconds(2, R"({"type": "gpu", "flops": 8e12, "computation_pattern": "uniform"})",
                      R"("num_gpus_per_node": 2)"),
              4, 1e-7);
}

TEST_P(BothEngines, MoveTheBytesOfMasterWorkerOnce) {
  EXPECT_NEAR(
      Seconds(5, R"({"type": "cpu", "bytes": 2e11, "communication_pattern": "master_worker"})"), 10,
      1e-7);
}

TEST_P(BothEngines, OverlapAsynchronousWrites) {
  const std::string write =
      R"({"type": "pfs_write", "bytes": 12e10, "pattern": "all_ranks", "async": true},)";
  EXPECT_NEAR(Seconds(4, write + kCompute), 15, 1e-7);
}

TEST_P(BothEngines, GiveAKilledJobsShareToTheOthers) {
  const std::string writer = App(PhaseOf(kWrite));
  const auto jobs =
      RunPolicy(
          OnTestPlatform(JobList({Rigid(0, 1, writer), Rigid(0, 1, writer, R"("walltime": 4)")}),
                         GetParam()))
          .Table();
  EXPECT_THAT(Column(jobs, "finish_time"), ElementsAre(DoubleNear(12, 1e-7), 4));
}

TEST_P(BothEngines, ShareAnOversubscribedNode) {
  const std::string job = Rigid(0, 1, App(PhaseOf(kCompute)));
  TestScenario scenario = OnTestPlatform(JobList({job, job}), GetParam());
  const auto simulation = Must(scenario.Configure(R"("allow_oversubscription": true)").Open());
  Step(*simulation);
  const StepReply reply = Step(*simulation, {Start(0, 3, 3), Start(1, 3, 3)});
  EXPECT_NEAR(reply.time, 20, 1e-7);
  EXPECT_EQ(reply.status, RunStatus::kFinished);
}

INSTANTIATE_TEST_SUITE_P(, BothEngines, ::testing::Values(EngineKind::kFast, EngineKind::kSimGrid),
                         [](const auto& test) {
                           return test.param == EngineKind::kFast ? "fast" : "simgrid";
                         });

struct Writers {
  std::string jobs;
  double bytes = 0;
};

// Jobs that all fit at once, and meet on the file system's link alone.
Writers RandomWriters(bool always_writing) {
  Writers writers;
  std::vector<std::string> jobs;
  for (uint32_t count = Pick(1, 4); count > 0; --count) {
    const double bytes = Pick(1, 99) * 1e9;
    const uint32_t iterations = Pick(1, 4);
    std::string tasks =
        fmt::format(R"({{"type": "pfs_write", "bytes": {}, "pattern": "{}"}})", bytes,
                    PickFrom<std::string>({"all_ranks", "root_only", "even_ranks"}));
    if (!always_writing) tasks += "," + PickFrom<std::string>({Idle(Pick(1, 9) / 3.0), kCompute});
    jobs.push_back(
        Rigid(always_writing ? 0 : Pick(0, 20), Pick(1, 4), App(PhaseOf(tasks, iterations))));
    writers.bytes += bytes * iterations;
  }
  writers.jobs = JobList(jobs);
  return writers;
}

TEST(FastEngine, EqualsSimGridAtASingleBottleneck) {
  CheckProperty(150, [] {
    const std::string jobs = RandomWriters(false).jobs;
    const auto fast = Column(RunPolicy(OnTestPlatform(jobs)).Table(), "finish_time");
    const auto reference =
        Column(RunPolicy(OnTestPlatform(jobs, EngineKind::kSimGrid)).Table(), "finish_time");
    for (size_t job = 0; job < reference.size(); ++job) {
      Require(std::abs(fast.at(job) - reference[job]) < 1e-7 * reference[job], jobs);
    }
  });
}

TEST(FastEngine, ConservesWork) {
  CheckProperty(200, [] {
    const Writers writers = RandomWriters(true);
    const double seconds = RunPolicy(OnTestPlatform(writers.jobs)).summary.makespan;
    Require(std::abs(seconds * 8e9 / writers.bytes - 1) < 1e-12, writers.jobs);
  });
}

TEST(FastEngine, KeepsMicrosecondsAtEpochTimes) {
  const Results results = RunPolicy(OnFlatMachine(1, JobList({Rigid(1.7e9, 1, Sleeps(1e-6, 3))})));
  EXPECT_NEAR(results.Table().at(0)["execution_time"], 3e-6, 1e-18);
}

TEST(FastEngine, SkipsIterationsThatNobodyWatches) {
  const auto jobs = JobList({Flexible("malleable", 0, {1, 100000}, App(PhaseOf(kCompute, 1e12)))});
  EXPECT_EQ(RunPolicy(OnFlatMachine(100000, jobs)).summary.makespan, 1e12);
}

}  // namespace
}  // namespace batchloop
