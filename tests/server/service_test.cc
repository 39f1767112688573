#include "tests/support/service.h"

#include <csignal>

#include "clients/cpp/client.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/random.h"

namespace batchloop {
namespace {

class Service : public ::testing::Test {
 protected:
  static TestScenario TwoJobs() { return OnFlatMachine(4, SwfLog({{0, 10, 2}, {5, 10, 4}})); }

  std::unique_ptr<RemoteSimulation> Create(const TestScenario& scenario) {
    return Must(client_.Create(scenario.spec, scenario.files));
  }

  ServerProcess server_{{"--metrics", "127.0.0.1:0"}};
  Client client_ = Must(Client::Connect(server_.address()));
  RawClient raw_{server_.address()};
};

constexpr const char* kStartFirst =
    "simulation_id: 'a' step: 2 decisions { start { nodes { count: 2 } } }";

TEST_F(Service, RepeatingTheLastStepReturnsTheSameReply) {
  Must(raw_.Create(TwoJobs(), "simulation_id: 'a'"));
  Must(raw_.Step("simulation_id: 'a' step: 1"));
  const v1::StepResponse first = Must(raw_.Step(kStartFirst));
  EXPECT_EQ(first.time(), 5);
  EXPECT_EQ(Must(raw_.Step(kStartFirst)).DebugString(), first.DebugString());
  EXPECT_FAILS(raw_.Step("simulation_id: 'a' step: 2"), kFailedPrecondition, "other content");
  EXPECT_FAILS(raw_.Step("simulation_id: 'a' step: 4"), kFailedPrecondition, "expected step 3");
}

TEST_F(Service, ARefusedStepLeavesItsNumberFree) {
  Must(raw_.Create(TwoJobs(), "simulation_id: 'a'"));
  Must(raw_.Step("simulation_id: 'a' step: 1"));
  EXPECT_BAD_INPUT(raw_.Step("simulation_id: 'a' step: 2 decisions {}"), "decision 0");
  EXPECT_BAD_INPUT(raw_.Step("simulation_id: 'a' step: 2 decisions { start { nodes { first: "
                             "4294967295 count: 2 } } }"),
                   "decision 0");
  EXPECT_OK(raw_.Step(kStartFirst));
}

TEST_F(Service, ListsAndDeletesSimulations) {
  Must(raw_.Create(TwoJobs(), "simulation_id: 'b'"));
  Must(raw_.Create(TwoJobs(), "simulation_id: 'a'"));
  EXPECT_FAILS(raw_.Create(TwoJobs(), "simulation_id: 'a'"), kAlreadyExists, "\"a\"");
  EXPECT_BAD_INPUT(raw_.Create(TwoJobs(), "simulation_id: '../a'"), "simulation_id");
  EXPECT_THAT(Must(client_.List()), ElementsAre("a", "b"));
  Must(client_.Delete("a"));
  EXPECT_THAT(Must(client_.List()), ElementsAre("b"));
  EXPECT_FAILS(client_.Attach("a"), kNotFound, "\"a\"");
}

TEST_F(Service, AnswersExactlyAsALocalSimulationDoes) {
  CheckProperty(25, [this] {
    const TestScenario scenario = OnTestPlatform(RandomJobList(16));
    const auto local = Must(scenario.Open());
    const auto remote = Create(scenario);
    Require(remote->info() == local->info(), "info");
    for (int step = 0; step < 40; ++step) {
      const SimulationState state = Must(local->GetState());
      Require(Must(remote->GetState()) == state, "state");
      const std::vector<Decision> decisions = {RandomDecision(state, 16)};
      StepReply here;
      StepReply there;
      Require(local->Step(decisions, kNever, here) == remote->Step(decisions, kNever, there),
              "status");
      Require(here == there, Describe(here) + " against " + Describe(there));
    }
    Require(ResultsOf(*remote).files == ResultsOf(*local).files, "files");
    Require(ResultsOf(*remote).summary == ResultsOf(*local).summary, "summary");
  });
}

TEST_F(Service, MovesFilesLargerThanAMessage) {
  const TestScenario scenario =
      OnFlatMachine(100000, SwfLog(std::vector<LogJob>(100000, {0, 10, 1})));
  ASSERT_GT(scenario.files.at("workload").size(), 4U << 20);
  const Results results = RunPolicy(*Create(scenario));
  EXPECT_EQ(results.summary.completed, 100000U);
  EXPECT_GT(results.files.at(kJobsFile).size(), 4U << 20);
}

TEST_F(Service, OpensNoPathThatAClientNames) {
  const TempDir folder;
  const std::string log = folder.Write("log", SwfLog({{0, 1, 1}}));
  EXPECT_BAD_INPUT(client_.Create({.nodes = 1, .workload = log}, {}), "among those uploaded");
}

TEST_F(Service, OutlivesAPlatformOnWhichSimGridAborts) {
  const auto bystander = Create(TwoJobs());
  TestScenario bad = OnTestPlatform(JobList({}));
  bad.files["platform.xml"] =
      "<platform version='4.1'><zone id='z' routing='Full'>"
      "<host id='a' speed='1f'/><host id='a' speed='1f'/></zone></platform>";
  EXPECT_BAD_INPUT(client_.Create(bad.spec, bad.files), "platform.xml");
  EXPECT_EQ(RunPolicy(*bystander).summary.completed, 2U);
}

TEST_F(Service, ExportsMetricsThatGoWithTheirSimulation) {
  const std::string address = server_.Logged("listening", "metrics").at(0);
  Must(raw_.Create(TwoJobs(), "simulation_id: 'a'"));
  Must(raw_.Step("simulation_id: 'a' step: 1"));
  Must(raw_.Step(kStartFirst));
  const std::string page = HttpGet(address, "/metrics");
  for (const char* line : {"batchloop_build_info{", "batchloop_simulations 1\n",
                           "batchloop_virtual_time_seconds{simulation=\"a\"} 5\n",
                           "batchloop_jobs{simulation=\"a\",state=\"queued\"} 1\n",
                           "batchloop_nodes{simulation=\"a\",state=\"allocated\"} 2\n",
                           "batchloop_decisions_total{simulation=\"a\",kind=\"start\"} 1\n"}) {
    EXPECT_THAT(page, HasSubstr(line));
  }
  Must(client_.Delete("a"));
  EXPECT_THAT(HttpGet(address, "/metrics"),
              AllOf(HasSubstr("batchloop_simulations 0\n"), Not(HasSubstr("simulation=\"a\""))));
}

TEST_F(Service, KeepsItsSocketFromASecondServer) {
  EXPECT_THAT(RunBatchloop({"serve", "--listen", server_.address()}).err,
              HasSubstr("another server"));
  EXPECT_OK(client_.List());
  EXPECT_EQ(server_.process().Stop(SIGTERM).status, 0);
}

TEST(Protocol, TheExchangeInTheManualRunsAsShown) {
  if (!HasTool("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  const ServerProcess server({"--listen", "127.0.0.1:0"});
  const Outcome outcome =
      RunCommand({"python3", SourcePath("tests/support/run_transcript.py"),
                  SourcePath("docs/protocol.md"), "SERVER=" + server.address()});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

}  // namespace
}  // namespace batchloop
