#include "clients/cpp/client.h"
#include "server/hosting/allowance.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"
#include "tests/support/service.h"

namespace batchloop {
namespace {

absl::Status Create(const Client& client, const TestScenario& scenario) {
  return client.Create(scenario.spec, scenario.files).status();
}

TestScenario WithTask(const std::string& task) {
  return OnFlatMachine(1, JobList({Rigid(0, 1, App(PhaseOf(task)))}));
}

TEST(Limits, EachIsNamedWhenItIsPassed) {
  const ServerProcess server({"--max-input-bytes", "20000", "--max-nodes", "8", "--max-jobs", "3",
                              "--max-nesting", "4", "--max-formula-depth", "2", "--max-simulations",
                              "2"});
  const Client client = Must(Client::Connect(server.address()));
  const std::string padded = std::string(30'000, '\n') + BusyLog(1, 1);
  EXPECT_FAILS(Create(client, OnFlatMachine(1, padded)), kResourceExhausted,
               "upload is past the limit of 20000 bytes (--max-input-bytes)");
  EXPECT_FAILS(Create(client, OnFlatMachine(1, RunCommand({"gzip"}, padded).out)),
               kResourceExhausted, "unzipped (--max-input-bytes)");
  EXPECT_FAILS(Create(client, OnFlatMachine(9, BusyLog(1, 1))), kResourceExhausted, "--max-nodes");
  EXPECT_FAILS(Create(client, OnTestPlatform(BusyLog(1, 1))), kResourceExhausted, "--max-nodes");
  EXPECT_FAILS(Create(client, OnFlatMachine(1, BusyLog(4, 1))), kResourceExhausted, "--max-jobs");
  EXPECT_FAILS(Create(client, OnFlatMachine(1, JobList(Words(4, Rigid(0, 1, Sleeps(1)))))),
               kResourceExhausted, "--max-jobs");
  std::string nested = Idle(1);
  for (int depth = 0; depth < 5; ++depth)
    nested = fmt::format(R"({{"type": "sequence", "tasks": [{}]}})", nested);
  EXPECT_FAILS(Create(client, WithTask(nested)), kResourceExhausted, "--max-nesting");
  EXPECT_FAILS(
      Create(client,
             WithTask(R"j({"type": "idle", "delay": "(((num_nodes)))", "pattern": "uniform"})j")),
      kResourceExhausted, "--max-formula-depth");

  const TestScenario largest = OnFlatMachine(8, BusyLog(3, 8));
  const auto simulation = Must(client.Create(largest.spec, largest.files));
  EXPECT_FAILS(TryStep(*simulation, {SubmitJob{{.nodes = {1, 1}}}}), kResourceExhausted,
               "--max-jobs");
  EXPECT_OK(Create(client, largest));
  EXPECT_FAILS(Create(client, largest), kResourceExhausted, "--max-simulations");
  EXPECT_FAILS(simulation->Fork(), kResourceExhausted, "--max-simulations");
}

TEST(Limits, WorkersAreCounted) {
  const ServerProcess server({"--max-workers", "1"});
  const Client client = Must(Client::Connect(server.address()));
  EXPECT_OK(Create(client, OnTestPlatform(BusyLog(1, 1))));
  EXPECT_OK(Create(client, OnTestPlatform(BusyLog(1, 1))));
  EXPECT_FAILS(Create(client, OnFlatMachine(1, BusyLog(1, 1))), kResourceExhausted,
               "--max-workers");
}

TEST(Limits, ASimulationTooLargeForItsWorkerLeavesTheOthersWhole) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a sanitizer needs all the address space";
#endif
  const ServerProcess server({"--max-worker-bytes", "100000000", "--max-workers", "1"});
  const Client client = Must(Client::Connect(server.address()));
  const TestScenario small = OnFlatMachine(8, BusyLog(20, 8));
  const auto bystander = Must(client.Create(small.spec, small.files));
  EXPECT_FAILS(Create(client, OnFlatMachine(8, BusyLog(400'000, 8))), kResourceExhausted,
               "--max-worker-bytes");
  EXPECT_EQ(RunPolicy(*bystander).summary.completed, 20U);
  EXPECT_THAT(server.Logged("worker_lost", "pid"), IsEmpty());
}

TEST(Limits, AllWorkersTogetherStayWithinTheirMemory) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a sanitizer has memory of its own";
#endif
  const ServerProcess server({"--max-memory-bytes", "150000000"});
  const Client client = Must(Client::Connect(server.address()));
  const TestScenario small = OnTestPlatform(BusyLog(20, 8));
  const auto bystander = Must(client.Create(small.spec, small.files));
  const ScenarioSpec large{.nodes = 64,
                           .shaping = {.generate = Generator::kLublin, .jobs = 5'000'000}};
  EXPECT_FAILS(client.Create(large, Bundle()), kResourceExhausted, "--max-memory-bytes");
  EXPECT_EQ(RunPolicy(*bystander).summary.completed, 20U);
}

TEST(Limits, TheAllowanceIsTheLeastOfAllControlGroups) {
  const TempDir root;
  const auto write = [&root](const std::string& name, const std::string& content) {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    root.Write(name, content);
  };
  write("proc/self/cgroup", "0::/pod/server\n");
  write("sys/fs/cgroup/pod/server/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/pod/server/memory.max", "max\n");
  EXPECT_EQ(ReadAllowance(root.path()).cores, std::stoul(RunCommand({"nproc"}).out));
  EXPECT_EQ(ReadAllowance(root.path()).memory_bytes, std::nullopt);
  write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  write("sys/fs/cgroup/pod/memory.max", "8589934592\n");
  write("sys/fs/cgroup/memory.max", "9000000000\n");
  EXPECT_EQ(ReadAllowance(root.path()).cores, 1U);
  EXPECT_EQ(ReadAllowance(root.path()).memory_bytes, 8589934592U);

  // Version 1, in a container that sees its own group as the top one.
  std::filesystem::remove_all(root / "sys");
  write("proc/self/cgroup", "4:memory:/docker/1f2e\n3:cpu,cpuacct:/docker/1f2e\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(ReadAllowance(root.path()).memory_bytes, std::nullopt);
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(ReadAllowance(root.path()).cores, 1U);
  EXPECT_EQ(ReadAllowance(root.path()).memory_bytes, 1000000U);
}

TEST(Limits, AnIdleSimulationGoes) {
  const ServerProcess server({"--max-idle-seconds", "1"});
  const TestScenario scenario = OnFlatMachine(1, BusyLog(1, 1));
  const auto simulation =
      Must(Must(Client::Connect(server.address())).Create(scenario.spec, scenario.files));
  ASSERT_TRUE(
      Eventually([&] { return !server.Logged("simulation_expired", "simulation").empty(); }));
  EXPECT_FAILS(TryStep(*simulation, {}), kResourceExhausted, "--max-idle-seconds");
}

TEST(Limits, AnInstantThatWouldNeverEndIsRefused) {
  const std::string application =
      App(PhaseOf(R"({"type": "idle", "delay": 0, "pattern": "uniform"})", 1e12,
                  R"("evolving_request": "num_nodes + 0 * phase_iteration")"));
  const auto simulation =
      Must(OnFlatMachine(2, JobList({Flexible("evolving", 0, {1, 2}, application)})).Open());
  Step(*simulation);
  EXPECT_FAILS(TryStep(*simulation, {Start(0, 0, 0)}), kResourceExhausted,
               "operations at one instant");
}

TEST(Limits, TheCommandExitsAsForBadInput) {
  const TempDir folder;
  const Outcome outcome =
      RunBatchloop({"run", "--nodes", "1", "--workload", folder.Write("log", BusyLog(2, 1)),
                    "--max-jobs", "1", "--out", folder / "out"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("--max-jobs"));
}

}  // namespace
}  // namespace batchloop
