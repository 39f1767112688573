// Holds the ClusterView to the stream that test_mirror.py replays too, and to GetState.
#include "simcore/scheduling/cluster_view.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>

#include <sstream>

#include "proto/wire/wire.h"
#include "simcore/base/random.h"
#include "tests/simcore/scheduling/steered.h"
#include "tests/support/remote.h"

namespace batchloop {
namespace {

std::string DataFile(const std::string& name) {
  return ReadWholeFile(SourcePath("tests/data/mirror/" + name));
}

TestScenario WithOutages(TestScenario scenario, const std::string& table) {
  scenario.spec.failures.outages = "outages";
  scenario.files["outages"] = table;
  return scenario;
}

template <typename Nodes>
std::string Spelled(const Nodes& nodes) {
  return absl::StrReplaceAll(ToString(nodes.ranges()), {{" ", ","}});
}

NodeList NodesIn(const std::string& text) {
  NodeList nodes;
  for (const std::string& part : Words(absl::StrSplit(text, ','))) {
    const Words ends = absl::StrSplit(part, '-');
    nodes.Append(Nodes(std::stoi(ends.front()), std::stoi(ends.back())));
  }
  return nodes;
}

// The jobs that are in the queue or have nodes, by index.
std::vector<JobIndex> JobsIn(const ClusterView& view) {
  std::vector<JobIndex> jobs = view.queue().First(SIZE_MAX);
  for (const auto& [key, size] : view.running()) jobs.push_back(key.second);
  std::sort(jobs.begin(), jobs.end());
  return jobs;
}

std::string Picture(const ClusterView& view) {
  std::map<std::string, std::string> parts;
  const auto add = [&parts](const char* name, const std::string& word) {
    if (!word.empty()) parts[name] += " " + word;
  };
  for (const JobIndex index : JobsIn(view)) {
    const ClusterView::Job& job = view.job(index);
    const std::string name = std::to_string(Raw(index));
    add("eligible", name + ":" + Spelled(view.OpenTo(index)));
    if (job.nodes.empty()) {
      add("queue", name);
      if (view.FreeFor(index) >= job.request->nodes.min) add("fits", name);
      continue;
    }
    const auto usable = static_cast<uint32_t>(job.request->nodes.max - job.nodes.size());
    EXPECT_EQ(std::min(view.RoomToGrow(index), usable),
              std::min(view.OpenTo(index).size(), usable));
    add(view.IsStarting(index) ? "starting" : "running",
        fmt::format("{}:{}{}{}", name, Spelled(job.nodes),
                    job.gpus_per_node > 0 ? fmt::format("x{}", job.gpus_per_node) : "",
                    job.limit != kNever ? fmt::format("@{:g}", job.limit) : ""));
  }
  add("free", Spelled(view.free()));
  add("leaving", Spelled(view.leaving()));
  add("out", Spelled(view.out_of_service()));
  add("gone", Spelled(view.gone()));
  for (const Outage& window : view.maintenance())
    add("maintenance", fmt::format("{}@{:g}", Spelled(window.nodes), window.start));
  Words shown;
  for (const char* name : {"queue", "fits", "starting", "running", "free", "leaving", "out", "gone",
                           "eligible", "maintenance"}) {
    if (parts.contains(name)) shown.push_back(name + parts[name]);
  }
  return fmt::format("{}", fmt::join(shown, " | "));
}

// Call it after a step, before any action. Only the rejections are then still to be sent.
void ExpectAgreement(Steered& run) {
  const SimulationState state = Must(run.simulation->GetState());
  const ClusterView& view = run.view;
  std::vector<JobIndex> jobs;
  NodeSet not_idle;
  NodeSet free = state.free_nodes;
  for (const LiveJob& live : state.jobs) {
    SCOPED_TRACE(fmt::format("job {} at time {}", Raw(live.job), state.time));
    const Decision rejection = RejectJob{live.job};
    if (live.held || std::count(run.decisions.begin(), run.decisions.end(), rejection) > 0)
      continue;
    jobs.push_back(live.job);
    const ClusterView::Job& job = view.job(live.job);
    EXPECT_EQ(view.queue().Contains(live.job), live.state == JobState::kQueued);
    EXPECT_EQ(view.IsStarting(live.job), live.state == JobState::kStarting);
    EXPECT_EQ(Spelled(job.nodes),
              Spelled(live.pending_nodes.empty() ? live.nodes : live.pending_nodes));
    // With oversubscription, the simulator counts a node as free until a job holds it.
    free.Remove(NodeSet(live.pending_nodes));
    if (live.state != JobState::kRunning) continue;
    EXPECT_EQ(job.gpus_per_node, live.gpus_per_node);
    EXPECT_EQ(job.limit, live.start_time + job.seconds);
    not_idle.Add(NodeSet(live.nodes).Without(NodeSet(job.nodes)));
  }
  EXPECT_EQ(JobsIn(view), jobs);
  EXPECT_TRUE(view.leaving().Contains(not_idle));
  for (const PowerChanged& part : state.power_states) {
    if (part.state > 0) not_idle.Add(part.nodes);
  }
  EXPECT_EQ(Spelled(view.free().Without(not_idle)), Spelled(free));
  NodeSet out = state.down_nodes;
  out.Add(state.drained_nodes);
  EXPECT_EQ(Spelled(view.out_of_service()), Spelled(out));
  EXPECT_EQ(Spelled(view.gone()), Spelled(state.gone_nodes));
}

void Act(const Words& words, Steered& run) {
  ClusterView& view = run.view;
  const std::string& action = words.at(0);
  if (action == "power")
    return view.SetPower(NodeSet(NodesIn(words.at(1))), std::stoi(words.at(2)));
  const auto job = static_cast<JobIndex>(std::stoi(words.at(1)));
  if (action == "kill") return view.Kill(job);
  if (action == "reject") return view.Reject(job);
  if (action == "requeue") return view.Requeue(job);
  const std::string& value = words.at(2);
  if (action == "throttle") return view.Throttle(job, std::stod(value));
  if (action == "start") return view.Start(job, std::stoi(value));
  if (action == "start_on") return view.StartOn(job, {NodesIn(value)});
  if (action == "start_with_gpus")
    return view.Start(job, view.job(job).request->nodes.min, std::stoi(value));
  ASSERT_EQ(action, "resize");
  run.ResizeTo(job, std::stoi(value));
}

template <typename Message>
Message Parsed(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

TEST(ClusterView, ReplaysTheStreamThatTheSimulatorGives) {
  const AnyPlatform server;
  Steered run(server.Open(WithOutages(OnPlatform(DataFile("platform.xml"), DataFile("jobs.json")),
                                      DataFile("outages.csv"))));
  std::istringstream stream(DataFile("stream.txt"));
  StepReply simulated;
  int number = 0;
  for (std::string line; std::getline(stream, line) && !HasFailure();) {
    SCOPED_TRACE(fmt::format("stream.txt:{}", ++number));
    line.erase(0, line.find_first_not_of(' '));
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const auto& [kind, rest] = parts;
    if (kind == "do") {
      Act(absl::StrSplit(rest, ' '), run);
    } else if (kind == "step") {
      simulated = Step(*run.simulation, run.decisions, rest.empty() ? kNever : std::stod(rest));
    } else if (kind == "decisions") {
      std::vector<Decision> recorded;
      Must(FromWire(Parsed<v1::StepRequest>(rest), recorded));
      EXPECT_TRUE(run.decisions == recorded);
    } else if (kind == "reply") {
      StepReply recorded;
      FromWire(Parsed<v1::StepResponse>(rest), recorded);
      EXPECT_TRUE(simulated == recorded) << Describe(simulated);
      run.Follow(recorded);
      ExpectAgreement(run);
    } else if (kind == "shows") {
      EXPECT_EQ(Picture(run.view), rest);
    }
  }
  EXPECT_EQ(run.reply.status, RunStatus::kFinished);
}

constexpr uint32_t kNodes = 16;

TestScenario BusyScenario(Random& random) {
  std::vector<std::string> jobs;
  for (uint32_t i = 0; i < 40; ++i) {
    const uint32_t least = 1 + random.Below(4);
    const std::string application = Sleeps(3 + random.Below(20), 1 + random.Below(6));
    const std::string more = fmt::format(
        R"("id": "{}", "walltime": 90, "dependencies": [{}])", i,
        i > 0 && random.Below(5) == 0 ? fmt::format(R"("{}")", random.Below(i)) : std::string());
    jobs.push_back(random.Below(3) == 0
                       ? Rigid(i * 7, least, application, more)
                       : Flexible("malleable", i * 7, {least, least + 6}, application, more));
  }
  return WithOutages(OnFlatMachine(kNodes, JobList(jobs)),
                     "start,end,nodes,kind\n40,55,2-5,failure\n90,120,8-11,drain\n"
                     "150,170,0-7,maintenance\n200,,3-15,drain\n");
}

void ActAtRandom(JobIndex index, Random& random, Steered& run) {
  ClusterView& view = run.view;
  const ClusterView::Job& job = view.job(index);
  const CountRange sizes = job.request->nodes;
  const uint32_t size = sizes.min + random.Below(sizes.max - sizes.min + 1);
  const uint64_t choice = random.Below(24);
  if (choice == 0) return view.Kill(index);
  if (job.nodes.empty()) {
    if (run.simulation->info().allow_oversubscription && view.out_of_service().empty()) {
      const uint32_t first = random.Below(kNodes - size);
      view.StartOn(index, {Nodes(first, first + size - 1)});
    } else if (size <= view.FreeFor(index)) {
      view.Start(index, size);
    }
  } else if (choice < 3) {
    view.Requeue(index);
  } else if (sizes.min < sizes.max && size <= job.nodes.size() + view.RoomToGrow(index)) {
    run.ResizeTo(index, size);
  }
}

TEST(ClusterView, AgreesWithTheSimulatorUnderKillsAndRequeues) {
  uint64_t killed = 0;
  uint64_t starts_that_waited = 0;
  for (uint64_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Random random(seed, Random::Stream::kPlacement);
    TestScenario scenario = BusyScenario(random);
    scenario.spec.allow_oversubscription = seed % 5 == 0;
    Steered run(Must(scenario.Open()));
    for (int step = 0; step < 200 && !HasFailure(); ++step) {
      run.Advance();
      ExpectAgreement(run);
      for (const JobIndex job : JobsIn(run.view)) {
        starts_that_waited += run.view.IsStarting(job) ? 1 : 0;
        if (random.Below(2) == 0) ActAtRandom(job, random, run);
      }
    }
    killed += run.reply.counts.killed;
  }
  EXPECT_GT(killed, 50);
  EXPECT_GT(starts_that_waited, 20);
}

TEST(ClusterView, ADelayedRequeueThatAnOutageForestallsKeepsTheNewStart) {
  Steered run(Must(WithOutages(OnFlatMachine(2, JobList({Holds("a", 0, 1, 100)})),
                               "start,end,nodes,kind\n12,50,0,failure\n")
                       .Open()));
  const JobIndex job{0};
  run.Advance();
  run.view.Start(job, 1);
  run.Advance(10);
  run.view.Delay(5);
  run.view.Requeue(job);
  run.view.StartOn(job, {Nodes(1, 1)});
  run.Advance();
  EXPECT_THAT(run.reply.lapsed_decisions, ElementsAre(1));
  EXPECT_EQ(Picture(run.view), "running 0:1 | out 0 | eligible 0:");
  EXPECT_EQ(Must(run.simulation->GetState()).jobs.at(0).nodes, Nodes(1, 1));
}

TEST(ClusterView, AStartAfterADelayIsPlannedForThen) {
  Steered run(Must(WithOutages(OnFlatMachine(2, SwfLog({{.run_time = 100, .request = 100}})),
                               "start,end,nodes,kind\n130,140,0,maintenance\n")
                       .Open()));
  run.Advance();
  run.view.Delay(60);
  run.view.Start(JobIndex{0}, 1);
  run.Advance(90);
  EXPECT_THAT(Picture(run.view), HasSubstr("running 0:1@160"));
  EXPECT_EQ(Must(run.simulation->GetState()).jobs.at(0).start_time, 60);
}

std::unique_ptr<Simulation> OnTheStreamsPlatform(const std::vector<std::string>& jobs) {
  return Must(TestScenario{{.platform = "platform.xml", .workload = "jobs"},
                           {{"platform.xml", DataFile("platform.xml")}, {"jobs", JobList(jobs)}}}
                  .Open());
}

TEST(ClusterView, AGrowthOntoNodesWithFewerGpusLowersTheJobs) {
  Steered run(OnTheStreamsPlatform(
      {Flexible("malleable", 0, {1, 4}, Sleeps(10, 3),
                R"("num_gpus_per_node_min": 1, "num_gpus_per_node_max": 4)")}));
  const JobIndex job{0};
  run.Advance();
  run.view.StartOn(job, {Nodes(6, 6)});
  run.Advance(5);
  EXPECT_EQ(run.view.job(job).gpus_per_node, 4);
  run.view.ResizeAhead(job, 3);
  run.Advance();
  EXPECT_THAT(Picture(run.view), HasSubstr("running 0:6-7,4x2"));
  EXPECT_EQ(Must(run.simulation->GetState()).jobs.at(0).gpus_per_node, 2);
}

TEST(ClusterView, AJobThatMovesToAWakingNodeHoldsOnToItsOldOne) {
  Steered run(OnTheStreamsPlatform(
      {Flexible("malleable", 0, {1, 2}, Sleeps(10, 3)), Holds("b", 0, 1, 100)}));
  run.Advance();
  run.view.SubscribeTo({.scheduling_points = true});
  run.view.StartOn(JobIndex{0}, {Nodes(0, 0)});
  run.view.SetPower(NodeSet(Nodes(1, 1)), 1);
  while (!run.StopOf(JobIndex{0})) run.Advance();
  run.view.SetPower(NodeSet(Nodes(1, 1)), 0);
  run.view.MoveTo(JobIndex{0}, {Nodes(1, 1)}, false);
  run.view.StartOn(JobIndex{1}, {Nodes(0, 0)});
  run.Advance(12);
  EXPECT_THAT(Picture(run.view), AllOf(HasSubstr("starting 1:0"), HasSubstr("leaving 0")));
  EXPECT_EQ(Must(run.simulation->GetState()).jobs.at(1).state, JobState::kStarting);
}

TEST(ClusterView, PassesOnTheDecisionsThatLeaveItAsItIs) {
  Steered run(Must(OnFlatMachine(2, JobList({Holds("a", 0, 1, 100)})).Open()));
  run.Advance();
  run.view.SetArgumentsOf(JobIndex{0}, {{"x", 2}});
  run.view.Throttle(LinkClass::kHost, 0.5);
  run.view.SubscribeTo({.interval = 60});
  run.view.Submit({.request = {.nodes = {2, 2}}, .run_time = 5});
  run.Advance();
  const SimulationState state = Must(run.simulation->GetState());
  EXPECT_THAT(state.jobs.at(0).runtime_arguments,
              ElementsAre(std::pair<std::string, double>("x", 2)));
  EXPECT_EQ(state.link_shares[LinkClass::kHost], 0.5);
  EXPECT_EQ(state.subscriptions.interval, 60);
  EXPECT_EQ(run.view.queue().size(), 2);
}

}  // namespace
}  // namespace batchloop
