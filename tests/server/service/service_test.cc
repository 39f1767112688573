#include "tests/support/service.h"

#include <csignal>

#include "clients/cpp/client.h"
#include "proto/wire/wire.h"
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

  ServerProcess server_;
  Client client_ = Must(Client::Connect(server_.address()));
  RawClient raw_{server_.address()};
};

constexpr const char* kStartFirst =
    "simulation_id: 'a' steering_key: 'k' step: 2 decisions { start { nodes { count: 2 } } }";

TEST_F(Service, RepeatingTheLastStepReturnsTheSameReply) {
  Must(raw_.Create(TwoJobs(), "simulation_id: 'a'"));
  Must(raw_.Step("simulation_id: 'a' steering_key: 'k' step: 1"));
  const v1::StepResponse first = Must(raw_.Step(kStartFirst));
  EXPECT_EQ(first.time(), 5);
  EXPECT_EQ(Must(raw_.Step(kStartFirst)).DebugString(), first.DebugString());
  EXPECT_FAILS(raw_.Step("simulation_id: 'a' steering_key: 'k' step: 2"), kFailedPrecondition,
               "other content");
  EXPECT_FAILS(raw_.Step("simulation_id: 'a' steering_key: 'k' step: 4"), kFailedPrecondition,
               "expected step 3");
}

TEST_F(Service, ARefusedStepLeavesItsNumberFree) {
  Must(raw_.Create(TwoJobs(), "simulation_id: 'a'"));
  Must(raw_.Step("simulation_id: 'a' steering_key: 'k' step: 1"));
  EXPECT_BAD_INPUT(raw_.Step("simulation_id: 'a' steering_key: 'k' step: 2 decisions {}"),
                   "decision 0");
  EXPECT_BAD_INPUT(
      raw_.Step("simulation_id: 'a' steering_key: 'k' step: 2 decisions { start { nodes { first: "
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
  EXPECT_BAD_INPUT(client_.Create({.nodes = 1, .workload = log}, Bundle()), "among those uploaded");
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

TEST_F(Service, SurvivesAStormOfDecisions) {
  uint64_t sent = 0;
  uint64_t accepted = 0;
  CheckProperty(200, [&] {
    const auto simulation = Create(OnTestPlatform(RandomJobList(16)));
    for (const uint64_t goal = sent + 500; sent < goal;) {
      const SimulationState before = Must(simulation->GetState());
      const std::vector<Decision> decisions = RandomStep(before, 16);
      const absl::Status status = TryStep(*simulation, decisions, before.time + 100);
      sent += decisions.size();
      accepted += status.ok() ? decisions.size() : 0;
      Require(status.ok() || absl::IsInvalidArgument(status), status.ToString());
      if (!status.ok())
        Require(Must(simulation->GetState()) == before, "a refusal changed the state");
    }
    StepReply reply = Step(*simulation, {Subscribe{}});
    for (int round = 0; round < 1000 && reply.status != RunStatus::kFinished; ++round) {
      const SimulationState state = Must(simulation->GetState());
      std::vector<Decision> kills;
      kills.reserve(state.jobs.size());
      for (const LiveJob& job : state.jobs) kills.emplace_back(KillJob{job.job});
      reply = Step(*simulation, kills);
    }
    Require(reply.status == RunStatus::kFinished && reply.counts.free_nodes == 16, "it is wedged");
    Must(client_.Delete(simulation->id()));
  });
  EXPECT_GE(sent, 100'000U);
  EXPECT_GT(accepted, sent / 10);
  EXPECT_THAT(server_.Logged("worker_lost", "pid"), IsEmpty());
}

TEST_F(Service, ResetsAndForksOnBothEngines) {
  for (const EngineKind engine : {EngineKind::kFast, EngineKind::kSimGrid}) {
    TestScenario scenario = OnFlatMachine(8, BusyLog(30, 8));
    scenario.spec.engine = engine;
    const auto parent = Create(scenario);
    Step(*parent);
    Step(*parent, {Start(0, 0, 0)});
    const SimulationState at_fork = Must(parent->GetState());
    const auto twin = Must(parent->Fork());
    const auto rebel = Must(parent->Fork());
    Step(*rebel, {KillJob{JobIndex{0}}, WakeAt{500}});
    EXPECT_EQ(Must(parent->GetState()), at_fork);
    EXPECT_EQ(Step(*twin), Step(*parent));
    EXPECT_EQ(ResultsOf(*twin).files, ResultsOf(*parent).files);

    const Episode episode{{10, 5}, 7};
    Must(parent->Reset(episode));
    scenario.spec.episode = episode;
    const Results again = RunPolicy(*parent);
    EXPECT_EQ(again.summary.completed, 5U);
    EXPECT_EQ(again.files, RunPolicy(*Create(scenario)).files);
    EXPECT_BAD_INPUT(parent->Reset({{30, 0}}), "window");
    EXPECT_EQ(ResultsOf(*parent).files, again.files);
  }
}

TEST_F(Service, StepsManySimulationsEachOnItsOwn) {
  for (const char* id : {"a", "b"})
    Must(raw_.Create(TwoJobs(), fmt::format("simulation_id: '{}'", id)));
  const auto many = Must(raw_.Call(
      &Rpc::StepMany, fmt::format("requests {{ simulation_id: 'a' steering_key: 'k' step: 1 }} "
                                  "requests {{ simulation_id: 'c' }}"
                                  "requests {{ simulation_id: 'b' steering_key: 'k' step: 1 "
                                  "decisions {{ kill {{}} }} }} requests {{ {} }}",
                                  kStartFirst)));
  ASSERT_THAT(many.results(), SizeIs(4));
  EXPECT_EQ(many.results(0).response().counts().queued(), 1U);
  EXPECT_EQ(many.results(1).error().reason(), "not_found");
  EXPECT_EQ(many.results(2).error().reason(), "unknown_job");
  EXPECT_EQ(many.results(3).response().time(), 5);
}

TEST_F(Service, LetsOneClientSteerAtATime) {
  const auto first = Create(TwoJobs());
  Step(*first);
  EXPECT_FAILS(raw_.Step(fmt::format("simulation_id: '{}' step: 2", first->id())),
               kPermissionDenied, "steering_key");
  const auto second = Must(client_.Attach(first->id()));
  EXPECT_FAILS(TryStep(*first, {}), kPermissionDenied, "taken over");
  EXPECT_FAILS(first->Reset({}), kPermissionDenied, "taken over");
  EXPECT_EQ(Step(*second, {Start(0, 0, 1)}).time, 5);
}

TEST_F(Service, AWatcherThatNeverReadsHoldsNobodyUp) {
  const auto simulation = Create(OnFlatMachine(8, BusyLog(40'000, 8)));
  grpc::ClientContext context;
  v1::WatchSimulationRequest request;
  request.set_simulation_id(simulation->id());
  const auto stream = raw_.stub().WatchSimulation(&context, request);
  v1::WatchSimulationResponse update;
  ASSERT_TRUE(stream->Read(&update));
  EXPECT_EQ(update.state().info().num_jobs(), 40'000U);

  EXPECT_EQ(RunPolicy(*simulation).summary.completed, 40'000U);
  uint64_t step = 0;
  v1::RunStatus status = v1::RUN_STATUS_RUNNING;
  while (status != v1::RUN_STATUS_FINISHED && stream->Read(&update)) {
    if (update.has_step()) {
      ASSERT_EQ(update.step().response().step(), step + 1);
    }
    step = update.has_step() ? step + 1 : update.state().step();
    status = update.has_step() ? update.step().response().status() : update.state().status();
  }
  Must(client_.Delete(simulation->id()));
  EXPECT_FALSE(stream->Read(&update));
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_EQ(status, v1::RUN_STATUS_FINISHED);
}

TEST_F(Service, AnEndlessStepPausesAtItsDeadline) {
  const std::string who = "simulation_id: 'a' steering_key: 'k' ";
  Must(raw_.Create(EndlessScenario(), "simulation_id: 'a'"));
  Must(raw_.Step(who + "step: 1"));
  const std::string endless = who +
                              "step: 2 decisions { start { nodes { count: 1 } } } decisions { "
                              "start { job: 1 nodes { first: 1 count: 1 } } }";
  double time = 0;
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_FAILS(raw_.Call(&Rpc::Step, endless, std::chrono::milliseconds(500)), kDeadlineExceeded,
                 "");
    const auto state = Must(raw_.Call(&Rpc::GetState, "simulation_id: 'a'"));
    EXPECT_TRUE(state.paused());
    EXPECT_GT(state.time(), time);
    time = state.time();
  }
  const auto end =
      Must(raw_.Step(who + "step: 3 decisions { kill {} } decisions { kill { job: 1 } }"));
  EXPECT_EQ(end.status(), v1::RUN_STATUS_FINISHED);
  EXPECT_EQ(end.time(), time);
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
