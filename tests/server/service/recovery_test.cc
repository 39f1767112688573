#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "clients/cpp/client.h"
#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"
#include "tests/support/service.h"

namespace batchloop {
namespace {

bool IsRunning(const std::string& pid) {
  std::string status;
  std::getline(std::ifstream("/proc/" + pid + "/stat"), status);
  return !status.empty() && status.find(") Z ") == std::string::npos;
}

class Recovery : public ::testing::Test {
 protected:
  void StartServer() { server_.emplace(Words{"--listen", address_, "--state", folder_ / "state"}); }

  void KillServer() {
    const Words workers = server_->Logged("worker_started", "pid");
    server_->process().Stop(SIGKILL);
    EXPECT_TRUE(
        Eventually([&] { return std::none_of(workers.begin(), workers.end(), IsRunning); }));
  }

  // Kills a worker or the server during `kills` steps, at a moment that varies too.
  Results RunWithKills(const TestScenario& scenario, const std::string& policy, size_t kills) {
    uint64_t steps = 0;
    const auto unbroken = Must(client_.Create(scenario.spec, scenario.files));
    Must(Drive(*unbroken, *Must(MakePolicy(policy)), [&steps](const StepReply&) {
      ++steps;
      return absl::OkStatus();
    }));
    std::mt19937 random(2026);  // NOLINT(bugprone-random-generator-seed)
    std::set<uint64_t> points;
    while (points.size() < kills) points.insert(1 + random() % steps);

    const auto simulation = Must(client_.Create(scenario.spec, scenario.files));
    std::jthread killer;
    uint64_t step = 0;
    Must(Drive(*simulation, *Must(MakePolicy(policy)), [&](const StepReply&) {
      if (killer.joinable()) killer.join();
      if (!points.contains(++step)) return absl::OkStatus();
      Must(simulation
               ->GetState());  // so that it has a worker, if the last kill came after the reply
      const std::chrono::microseconds delay(random() % 100);
      const bool server = random() % 2 == 0;
      const pid_t victim = server ? server_->process().pid()
                                  : std::stoi(server_->Logged("worker_started", "pid").back());
      killer = std::jthread([=, this] {
        std::this_thread::sleep_for(delay);
        if (server) {
          KillServer();
          StartServer();
        } else {
          kill(victim, SIGKILL);
        }
      });
      return absl::OkStatus();
    }));
    Results results = ResultsOf(*simulation);
    EXPECT_EQ(results.files, ResultsOf(*unbroken).files);
    return results;
  }

  const TestScenario log_ = OnFlatMachine(8, BusyLog(60, 8));
  TempDir folder_;
  const std::string address_ = "unix:" + folder_ / "socket";
  std::optional<ServerProcess> server_{std::in_place,
                                       Words{"--listen", address_, "--state", folder_ / "state"}};
  Client client_ = Must(Client::Connect(address_));
};

TestScenario MalleableWriters(EngineKind engine) {
  const std::string application = App(PhaseOf(
      R"({"type": "cpu", "flops": 8e12, "computation_pattern": "uniform"}, {"type": "pfs_write", "bytes": 3e11, "pattern": "uniform"})",
      6));
  std::vector<std::string> jobs;
  jobs.reserve(40);
  for (uint32_t i = 0; i < 40; ++i)
    jobs.push_back(Flexible("malleable", i * 25, {1 + i % 3, 4 + i % 9}, application));
  return OnTestPlatform(JobList(jobs), engine);
}

TEST_F(Recovery, FiftyKillsChangeNoResult) {
  const TestScenario scenario = MalleableWriters(EngineKind::kFast);
  const Results results = RunWithKills(scenario, "fcfs-grow", 50);
  EXPECT_GT(results.summary.reconfigurations, 0U);
  EXPECT_EQ(results.files, RunPolicy(scenario, "fcfs-grow").files);
}

TEST_F(Recovery, KillsChangeNoResultOnTheSimGridEngine) {
  EXPECT_EQ(RunWithKills(MalleableWriters(EngineKind::kSimGrid), "fcfs-grow", 8).summary.completed,
            40U);
}

TEST_F(Recovery, FinishedResultsNeedNoReplayAndReplayGivesThemAgain) {
  const auto simulation = Must(client_.Create(log_.spec, log_.files, {.id = "a"}));
  const Results results = RunPolicy(*simulation, "easy");
  KillServer();
  StartServer();
  EXPECT_EQ(ResultsOf(*simulation).files, results.files);
  EXPECT_THAT(server_->Logged("worker_started", "pid"), IsEmpty());

  const Outcome replay =
      RunBatchloop({"replay", folder_ / "state/simulations/a", "--out", folder_ / "out"});
  EXPECT_EQ(replay.status, 0) << replay.err;
  for (const auto& [name, content] : results.files)
    EXPECT_EQ(ReadWholeFile(folder_ / ("out/" + name)), content);
  EXPECT_EQ(RunBatchloop({"replay", folder_ / "state", "--out", folder_ / "out"}).status, 2);
}

TEST_F(Recovery, ADamagedJournalIsReportedAndLeftAsItIsUntilAReset) {
  const auto simulation = Must(client_.Create(log_.spec, log_.files, {.id = "a"}));
  const Results results = RunPolicy(*simulation);
  KillServer();
  std::string journal = ReadWholeFile(folder_ / "state/simulations/a/journal");
  journal[journal.size() / 2] ^= 1;
  folder_.Write("state/simulations/a/journal", journal);
  StartServer();
  EXPECT_FAILS(simulation->GetState(), kDataLoss, "damaged");
  EXPECT_EQ(ResultsOf(*simulation).files, results.files);
  EXPECT_EQ(ReadWholeFile(folder_ / "state/simulations/a/journal"), journal);
  EXPECT_OK(simulation->Reset({}));
  EXPECT_EQ(RunPolicy(*simulation).files, results.files);
  EXPECT_OK(client_.Delete("a"));
}

TEST_F(Recovery, SigtermPausesAnEndlessStepAndLeavesNoWorker) {
  const TestScenario scenario = EndlessScenario();
  const auto simulation = Must(Must(Client::Connect(address_, {.retry_seconds = 0}))
                                   .Create(scenario.spec, scenario.files, {.id = "a"}));
  Step(*simulation);
  const std::string worker = server_->Logged("worker_started", "pid").at(0);
  clockid_t cpu_clock = 0;
  ASSERT_EQ(clock_getcpuclockid(std::stoi(worker), &cpu_clock), 0);
  const auto seconds_run = [&] {
    timespec used{};
    clock_gettime(cpu_clock, &used);
    return static_cast<double>(used.tv_sec) + (1e-9 * static_cast<double>(used.tv_nsec));
  };
  const double before = seconds_run();
  std::jthread stopper([&] {
    // Nothing but the endless step keeps it busy for so long.
    EXPECT_TRUE(Eventually([&] { return seconds_run() > before + 0.05; }));
    EXPECT_EQ(server_->process().Stop(SIGTERM).status, 0);
  });
  EXPECT_FAILS(TryStep(*simulation, {Start(0, 0, 0), Start(1, 1, 1)}), kUnavailable, "");
  stopper.join();
  EXPECT_FALSE(IsRunning(worker));
  StartServer();
  EXPECT_TRUE(Eventually([&] { return client_.List().ok(); }));
  EXPECT_EQ(Must(RawClient(address_).Call(&Rpc::ListSimulations, "")).simulations(0).step(), 2U);
}

// A limit on the size of files fails a write part way, as a full disk does.
TEST_F(Recovery, AFullDiskRefusesAStepAndLosesNothing) {
  const auto set_room = [this](const std::string& bytes) {
    ASSERT_EQ(RunCommand({"prlimit", "--pid", std::to_string(server_->process().pid()),
                          "--fsize=" + bytes + ":"})
                  .status,
              0);
  };
  const auto simulation = Must(client_.Create(log_.spec, log_.files, {.id = "a"}));
  for (int step = 0; step < 40; ++step) Step(*simulation);
  const SimulationState before = Must(simulation->GetState());
  const std::string journal = ReadWholeFile(folder_ / "state/simulations/a/journal");
  set_room(std::to_string(journal.size() + 5));
  EXPECT_FAILS(TryStep(*simulation, {Start(0, 0, 0)}), kResourceExhausted, "cannot write");
  EXPECT_FAILS(client_.Create(log_.spec, {{"workload", BusyLog(500, 8)}}), kResourceExhausted,
               "cannot write");
  EXPECT_EQ(ReadWholeFile(folder_ / "state/simulations/a/journal"), journal);
  EXPECT_THAT(NamesIn(folder_ / "state/simulations"), ElementsAre("a"));
  EXPECT_EQ(Must(simulation->GetState()), before);
  set_room("unlimited");
  EXPECT_OK(TryStep(*simulation, {Start(0, 0, 0)}));
}

TEST_F(Recovery, OneServerHasTheStateAtATime) {
  EXPECT_THAT(RunBatchloop({"serve", "--listen", address_ + "2", "--state", folder_ / "state"}).err,
              HasSubstr("another server keeps its state"));
}

}  // namespace
}  // namespace batchloop
