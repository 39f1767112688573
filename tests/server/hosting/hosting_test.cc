// The pool, the journal and the table without gRPC, so that ThreadSanitizer can follow all of it.
#include <csignal>
#include <future>

#include "proto/wire/wire.h"
#include "server/hosting/step_many.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

class Hosting : public ::testing::Test {
 protected:
  Hosting() { Restart(); }

  void Restart() {
    table_.reset();
    shared_.state.reset();
    shared_.state = Must(StateFolder::Open(state_.path()));
    table_.emplace(shared_,
                   SimulationTable::Options{100, std::chrono::hours(1), std::chrono::minutes(10)});
  }

  absl::Status Create(const std::string& id, const TestScenario& scenario, bool journal = true) {
    v1::CreateSimulationRequest request;
    ToWire(scenario.spec, *request.mutable_scenario());
    request.set_simulation_id(id);
    request.set_steering_key("k");
    request.set_no_journal(!journal);
    for (const auto& [name, content] : scenario.files) {
      v1::FileChunk& file = *request.add_files();
      file.set_name(name);
      file.set_data(content);
    }
    UploadBuilder builder(1 << 20);
    Must(builder.Add(request));
    v1::CreateSimulationResponse response;
    return table_->Create(caller_, builder.head(), Must(builder.Finish()), NoDeadline, response);
  }

  absl::StatusOr<SimulationTable::Pointer> Find(const std::string& id) const {
    return table_->Find(caller_, id, Right::kChange);
  }

  static v1::StepRequest Request(const std::string& id, uint64_t number,
                                 const std::vector<Decision>& decisions = {}) {
    v1::StepRequest request;
    request.set_simulation_id(id);
    request.set_steering_key("k");
    request.set_step(number);
    for (const Decision& decision : decisions) ToWire(decision, *request.add_decisions());
    return request;
  }

  absl::StatusOr<v1::StepResponse> Step(const std::string& id, uint64_t number,
                                        const std::vector<Decision>& decisions = {},
                                        Deadline deadline = NoDeadline) {
    v1::StepStreamResponse result;
    absl::Status status =
        StepOne(*table_, caller_, Request(id, number, decisions), deadline, result);
    if (!status.ok()) return status;
    return result.response();
  }

  v1::GetStateResponse State(const std::string& id) {
    v1::GetStateResponse state;
    Must(Must(Find(id))->GetState(NoDeadline, state));
    return state;
  }

  void KillWorkers() {
    for (const WorkerPool::Listing& worker : shared_.pool.List()) kill(worker.pid, SIGKILL);
    ASSERT_TRUE(Eventually([this] { return shared_.pool.List().empty(); }));
  }

  // Runs the endless step for a few slices.
  void BeginEndlessStep(const std::string& id) {
    Must(Step(id, 1));
    int slices = 0;
    const auto deadline = [&slices] {
      return ++slices < 3 ? absl::OkStatus() : absl::CancelledError("enough");
    };
    EXPECT_FAILS(Step(id, 2, both_starts_, deadline), kCancelled, "enough");
  }

  const std::vector<Decision> both_starts_ = {Start(0, 0, 0), Start(1, 1, 1)};
  const TestScenario log_ = OnFlatMachine(8, BusyLog(60, 8));
  const Account caller_;
  TempDir state_;
  SharedState shared_{.pool = WorkerPool({.program = BATCHLOOP_BIN, .workers_per_machine = 2})};
  std::optional<SimulationTable> table_;
};

TEST_F(Hosting, ManyThreadsStepForkWatchAndDeleteWhileWorkersDie) {
  const auto persist = [](const auto& call) {
    while (absl::IsUnavailable(call())) {
    }
  };
  const auto drive = [&](const std::string& id) {
    persist([&] { return Create(id, log_); });
    [[maybe_unused]] auto watcher =
        std::async(std::launch::async, [&, simulation = Must(Find(id))] {
          persist([&] {
            return simulation->Watch(
                NoDeadline, [](const v1::WatchSimulationResponse&) { return absl::OkStatus(); });
          });
        });
    v1::StepManyResponse results;
    for (uint64_t number = 1; number <= 60; ++number) {
      v1::ForkSimulationRequest fork;
      fork.set_simulation_id(id);
      fork.set_steering_key("k");
      fork.set_no_journal(number % 2 == 0);
      v1::ForkSimulationResponse forked;
      persist([&] { return table_->Fork(caller_, fork, NoDeadline, forked); });
      v1::StepManyRequest both;
      *both.add_requests() = Request(id, number);
      *both.add_requests() = Request(forked.simulation_id(), number);
      persist([&] {
        results.Clear();
        StepMany(*table_, caller_, both, NoDeadline, results);
        return FromWire(results.results(0).error());
      });
      EXPECT_OK(table_->Delete(caller_, forked.simulation_id()));
    }
    EXPECT_OK(table_->Delete(caller_, id));
    return results.results(0).response().time();
  };
  std::vector<std::future<double>> drivers;
  for (const char* id : {"a", "b", "c", "d"})
    drivers.push_back(std::async(std::launch::async, drive, id));
  for (int round = 0;
       drivers[0].wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout; ++round) {
    for (const auto& simulation : table_->All()) {
      simulation->monitor().figures();
      simulation->Listing();
      simulation->SaveIfDue(Monitor::Clock::now() + std::chrono::minutes(1));
      if (simulation->durable()) simulation->Unload();
    }
    table_->Expire(Monitor::Clock::now());
    // The lease keeps the process id ours.
    if (round % 10 == 2 && round < 100) kill(Must(shared_.pool.Share({}, caller_))->pid(), SIGKILL);
  }
  for (auto& driver : drivers) EXPECT_EQ(driver.get(), 59 * 20);
  EXPECT_THAT(NamesIn(state_ / "simulations"), IsEmpty());
}

TEST_F(Hosting, AStepThatWasGivenUpReplaysToTheSamePlace) {
  Must(Create("a", EndlessScenario()));
  BeginEndlessStep("a");
  const std::string paused = State("a").DebugString();
  Restart();
  EXPECT_EQ(State("a").DebugString(), paused);
  const v1::StepResponse end = Must(Step("a", 3, {KillJob{JobIndex{0}}}));
  EXPECT_GT(end.time(), 0);
  KillWorkers();
  EXPECT_EQ(Must(Step("a", 3, {KillJob{JobIndex{0}}})).DebugString(), end.DebugString());
  EXPECT_EQ(State("a").time(), end.time());
}

TEST_F(Hosting, AnEndlessStepStarvesNobodyAndYieldsToATakeOverOrADelete) {
  for (const char* id : {"a", "b", "c"}) Must(Create(id, EndlessScenario(), false));
  std::atomic<int> running = 0;
  const auto endless = [&](const char* id) {
    Must(Step(id, 1));
    bool counted = false;
    return Step(id, 2, both_starts_,
                [&] {
                  running += std::exchange(counted, true) ? 0 : 1;
                  return absl::OkStatus();
                })
        .status();
  };
  auto first = std::async(std::launch::async, endless, "a");
  auto second = std::async(std::launch::async, endless, "b");
  ASSERT_TRUE(Eventually([&] { return running == 2; }));
  EXPECT_OK(Step("c", 1));
  EXPECT_OK(Must(Find("a"))->TakeOver("mine", NoDeadline));
  EXPECT_FAILS(first.get(), kAborted, "taking over");
  EXPECT_OK(table_->Delete(caller_, "b"));
  EXPECT_FAILS(second.get(), kNotFound, "deleted");
}

TEST_F(Hosting, AnInterruptedReplayGoesOnWhereItWas) {
  Must(Create("a", OnFlatMachine(8, BusyLog(300, 8))));
  for (uint64_t number = 1; number <= 200; ++number) Must(Step("a", number));
  Restart();
  int calls = 1;
  while (!Step("a", 201, {}, [] { return absl::CancelledError(""); }).ok() && calls < 100) ++calls;
  EXPECT_THAT(calls, AllOf(::testing::Gt(1), ::testing::Lt(10)));
  EXPECT_EQ(shared_.replays, 1U);
  EXPECT_EQ(State("a").time(), 4000);
}

TEST_F(Hosting, WithoutAJournalALossIsReportedAndAResetMendsIt) {
  Must(Create("a", log_, false));
  EXPECT_THAT(NamesIn(state_ / "simulations"), IsEmpty());
  Must(Step("a", 1));
  KillWorkers();
  EXPECT_FAILS(Step("a", 2), kDataLoss, "no journal");
  v1::ResetSimulationRequest reset;
  reset.set_steering_key("k");
  v1::SimulationInfo info;
  Must(Must(Find("a"))->Reset(reset, NoDeadline, info));
  EXPECT_OK(Step("a", 1));
}

TEST_F(Hosting, AReplayThatDivergesIsReported) {
  Must(Create("a", log_));
  Must(Create("other", OnFlatMachine(8, SwfLog(std::vector<LogJob>(60, {0, 1, 1})))));
  Must(Step("a", 1));
  std::filesystem::rename(state_ / "simulations/other/inputs", state_ / "simulations/a/inputs");
  Restart();
  EXPECT_FAILS(Step("a", 2), kFailedPrecondition, "diverges from the journal at step 1");
  EXPECT_THAT(Must(Find("a"))->monitor().listing().problem().message(), HasSubstr("diverges"));
}

TEST_F(Hosting, ATornRecordIsDroppedAndItsStepCanBeTakenAgain) {
  Must(Create("a", log_));
  Must(Step("a", 1));
  const std::string status = ReadWholeFile(state_ / "simulations/a/status");
  const v1::StepResponse second = Must(Step("a", 2));
  // As a crash leaves it, while the second step is being written.
  state_.Write("simulations/a/status", status);
  const std::string journal = state_ / "simulations/a/journal";
  std::filesystem::resize_file(journal, std::filesystem::file_size(journal) - 3);
  Restart();
  EXPECT_EQ(State("a").step(), 1U);
  EXPECT_EQ(Must(Step("a", 2)).DebugString(), second.DebugString());
  Restart();
  EXPECT_EQ(State("a").step(), 2U);
}

TEST_F(Hosting, TheLastAnsweredStepComesBackFromTheStatus) {
  Must(Create("a", log_));
  Must(Step("a", 1));
  const v1::StepResponse second = Must(Step("a", 2, {Start(0, 0, 0)}));
  const std::string whole = ReadWholeFile(state_ / "simulations/a/journal");
  state_.Write("simulations/a/journal", whole.substr(0, whole.size() - 3));
  Restart();
  EXPECT_EQ(State("a").step(), 2U);
  EXPECT_EQ(Must(Step("a", 2, {Start(0, 0, 0)})).DebugString(), second.DebugString());
  EXPECT_EQ(ReadWholeFile(state_ / "simulations/a/journal"), whole);
}

TEST_F(Hosting, OnlyARestartOfTheMachineExcusesTheLossOfUnsyncedSteps) {
  Must(Create("a", log_));
  for (uint64_t number = 1; number <= 5; ++number) Must(Step("a", number));
  Must(Find("a"))->Save();
  const std::string journal = state_ / "simulations/a/journal";
  const uint64_t synced = std::filesystem::file_size(journal);
  for (uint64_t number = 6; number <= 10; ++number) Must(Step("a", number));
  std::filesystem::resize_file(journal, synced + 5);
  Restart();
  EXPECT_FAILS(Step("a", 6), kDataLoss, "after step 5 of 10");

  const auto file =
      Must(RecordFile::Open(state_ / "simulations/a/status", "status", RecordFile::Access::kWrite));
  uint64_t offset = file->begin();
  std::string record;
  Must(file->ReadExpected(offset, record));
  stored::Status status;
  ASSERT_TRUE(status.ParseFromString(record));
  status.set_boot_id("an earlier one");
  Must(file->Overwrite(status.SerializeAsString()));
  Restart();
  EXPECT_EQ(State("a").step(), 5U);

  Must(file->Overwrite(status.SerializeAsString()));
  std::filesystem::resize_file(journal, synced - 1);
  Restart();
  EXPECT_FAILS(Step("a", 5), kDataLoss, "after step 4 of 10");
}

TEST_F(Hosting, WhatACrashOrFormat1HasLeftUnsavedIsSavedUnasked) {
  Must(Create("crashed", log_));
  Must(Step("crashed", 1));
  std::filesystem::copy(SourcePath("tests/data/stored/0.1.0/state/simulations/swf-half"),
                        state_ / "simulations/old");
  for (int start = 0; start < 2; ++start) {
    Restart();
    for (const auto& simulation : table_->All()) {
      while (simulation->SaveIfDue(Monitor::Clock::now() + std::chrono::minutes(2))) {
      }
    }
    EXPECT_EQ(shared_.replays, 2U);
  }
  EXPECT_THAT(NamesIn(state_ / "simulations/crashed"), Contains("results"));
  EXPECT_THAT(NamesIn(state_ / "simulations/old"),
              AllOf(Contains("results"), Contains("inputs-format-1")));
}

TEST_F(Hosting, ForksResetsAndKeysOutliveARestart) {
  Must(Create("parent", log_));
  Must(Step("parent", 1));
  v1::ForkSimulationRequest fork;
  fork.set_simulation_id("parent");
  fork.set_fork_id("child");
  v1::ForkSimulationResponse forked;
  Must(table_->Fork(caller_, fork, NoDeadline, forked));
  EXPECT_EQ(std::filesystem::hard_link_count(state_ / "simulations/child/inputs"), 2U);
  v1::ResetSimulationRequest reset;
  reset.set_steering_key("k");
  reset.mutable_window()->set_first_job(50);
  v1::SimulationInfo info;
  Must(Must(Find("parent"))->Reset(reset, NoDeadline, info));
  Restart();
  EXPECT_EQ(Must(Step("parent", 1)).time(), 1000);
  Must(table_->Delete(caller_, "parent"));
  EXPECT_FAILS(Step("child", 2), kPermissionDenied, "steering_key");
  Must(Must(Find("child"))->TakeOver("k", NoDeadline));
  Restart();
  EXPECT_EQ(Must(Step("child", 2)).time(), 20);
}

TEST_F(Hosting, AnIdleSimulationIsUnloadedOrElseDeleted) {
  Must(Create("kept", log_));
  Must(Create("gone", log_, false));
  Must(Step("kept", 1));
  table_->Expire(Monitor::Clock::now() + std::chrono::minutes(59));
  EXPECT_OK(Step("gone", 1));
  table_->Expire(Monitor::Clock::now() + std::chrono::minutes(61));
  EXPECT_FAILS(Step("gone", 2), kResourceExhausted, "--max-idle-seconds");
  EXPECT_EQ(Must(Step("kept", 2)).time(), 20);
  EXPECT_EQ(shared_.replays, 1U);
}

TEST_F(Hosting, WhatAUserKeptOnAServerWithoutStateOutlastsAnyIdleness) {
  table_.reset();
  shared_.state.reset();
  table_.emplace(shared_, SimulationTable::Options{100, std::chrono::hours(1)});
  Must(Create("kept", log_));
  Must(Step("kept", 1));
  table_->Expire(Monitor::Clock::now() + std::chrono::hours(1000));
  EXPECT_EQ(Must(Step("kept", 2)).time(), 20);
}

TEST_F(Hosting, AWatcherThatFallsBehindGetsTheWholeStateInstead) {
  Watchers audience;
  const auto backlog = audience.Join();
  v1::StepResponse large;
  for (int i = 0; i < 30'000; ++i) large.add_events()->set_time(1);
  audience.Publish({}, large);
  EXPECT_NE(Must(backlog->Pop(NoDeadline)), nullptr);
  for (int i = 0; i < 10; ++i) audience.Publish({}, large);
  EXPECT_EQ(Must(backlog->Pop(NoDeadline)), nullptr);
}

}  // namespace
}  // namespace batchloop
