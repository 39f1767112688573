// Properties of random decisions on random machines of unequal nodes.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "tests/support/random.h"
#include "tests/support/unequal_nodes.h"

namespace batchloop {
namespace {

constexpr double kApplicationSeconds = 100;  // of Malleable()

bool OneIn(uint32_t times) { return Pick(1, times) == 1; }

SubmitJob RandomJob() {
  const NodeShare each{Pick(0, 4), OneIn(4) ? Pick(1, 2) : 0, Pick(0, 5) * kGiB};
  const uint32_t nodes = Pick(1, 2);
  SubmitJob job = Asks(nodes, each, Pick(0, 80), OneIn(2) ? Pick(40, 200) : kNever);
  if (OneIn(4)) {
    job = Malleable({1, 3}, {.cores_per_node = {1, 4}, .memory_per_node = each.memory}, {0, 1});
  } else if (OneIn(4)) {
    job = AsksFor(nodes,
                  {.num_cores = Pick(2, 7),
                   .memory_per_core = kGiB,
                   .features = OneIn(3) ? "ib" : "",
                   .exclusive = OneIn(4)},
                  job.run_time);
  }
  job.request.user = PickFrom<std::string>({"ann", "bob"});
  return job;
}

BuiltScenario RandomScenario() {
  std::vector<AlikeNodes> kinds(Pick(1, 3));
  for (AlikeNodes& kind : kinds) {
    kind = {
        Pick(1, 3), {Pick(2, 8), Pick(0, 2), Pick(4, 12) * kGiB}, "", {OneIn(2) ? "ib" : "eth"}};
  }
  std::vector<SubmitJob> jobs(Pick(3, 9));
  double time = 0;
  for (SubmitJob& job : jobs) {
    job = RandomJob();
    job.request.submit_time = std::exchange(time, time + Pick(0, 5));
  }
  BuiltScenario built(MachineOf(kinds), OneIn(4) ? Allocate::kNodes : Allocate::kShares, jobs);
  for (Job& job : built.scenario.workload.jobs) job.cancel_after = OneIn(8) ? Pick(0, 90) : kNever;
  if (OneIn(2)) {
    const uint32_t node = Pick(0, built.machine->num_nodes() - 1);
    const double start = Pick(1, 90);
    built.scenario.outages = {{OneIn(2) ? OutageKind::kFailure : OutageKind::kDrain, start,
                               start + Pick(1, 50), NodeSet(Nodes(node, node))}};
  }
  return built;
}

std::vector<uint32_t> IdsOf(const NodeList& nodes) {
  std::vector<uint32_t> ids;
  ForEachNode(nodes, [&ids](uint32_t node) { ids.push_back(node); });
  return ids;
}

std::vector<NodeShare> OneByOne(const NodeShares& shares) {
  std::vector<NodeShare> each;
  for (const auto& [count, share] : shares) each.insert(each.end(), count, share);
  return each;
}

// The test's own account of what the jobs of a state take of each node.
class Ledger {
 public:
  Ledger(const MachineInfo& machine, const SimulationState& state)
      : has(machine.num_nodes), held(has.size()), promised(has.size()) {
    for (const NodeGroup& group : machine.groups)
      ForEachNode(group.nodes, [&](uint32_t node) { has[node] = group.capacity(); });
    for (const LiveJob& job : state.jobs) {
      Add(job, job.nodes, job.shares, job.state == JobState::kRunning, held);
      if (job.pending_nodes.empty()) {
        Add(job, job.nodes, job.shares, job.state == JobState::kRunning, promised);
      } else {
        Add(job, job.pending_nodes, job.pending_shares, true, promised);
      }
    }
  }

  // What a job takes of the node at `place` in its list.
  NodeShare TakenOn(uint32_t node, const LiveJob& job, const NodeShares& shares,
                    size_t place) const {
    if (!shares.empty()) return OneByOne(shares).at(place);
    const std::vector<NodeShare> asked = OneByOne(job.eligibility->shares);
    return {has[node].cores, has[node].gpus,
            asked.empty() ? 0 : asked[std::min(place, asked.size() - 1)].memory};
  }

  std::vector<NodeShare> has;
  std::vector<NodeShare> held;
  std::vector<NodeShare> promised;

 private:
  void Add(const LiveJob& job, const NodeList& nodes, const NodeShares& shares, bool with_cores,
           std::vector<NodeShare>& totals) const {
    size_t place = 0;
    for (const uint32_t node : IdsOf(nodes)) {
      const NodeShare taken = TakenOn(node, job, shares, place++);
      totals[node] += with_cores ? taken : NodeShare{.memory = taken.memory};
    }
  }
};

NodeList RandomNodes(uint32_t count, uint32_t of) {
  NodeList nodes;
  const uint32_t first = Pick(0, of - 1);
  for (uint32_t i = 0; i < count; ++i) nodes.Append(Nodes((first + i) % of, (first + i) % of));
  return nodes;
}

Decision RandomReservation(const SimulationState& state, uint32_t nodes) {
  const auto name = PickFrom<std::string>({"a", "b"});
  if (OneIn(3)) return CancelReservation{name};
  const double start = state.time + Pick(0, 60);
  return MakeReservation{{name, start, start + Pick(1, 40), RandomNodes(1, nodes),
                          OneIn(2) ? NodeShares{{1, {Pick(1, 3), 0, kGiB}}} : NodeShares{}, "ann"}};
}

// It suits the job's state and request, but takes no notice of what is free.
Decision RandomResourceDecision(const SimulationState& state, uint32_t nodes) {
  if (state.jobs.empty() || OneIn(12)) return RandomReservation(state, nodes);
  const LiveJob job = PickFrom(state.jobs);
  if (OneIn(40)) return KillJob{job.job};
  if (OneIn(30)) return RequeueJob{job.job};
  if (job.state == JobState::kSuspended)
    return ResumeJob{job.job, OneIn(2) ? NodeList{} : RandomNodes(job.nodes.size(), nodes)};
  const bool malleable = job.request.type == JobType::kMalleable;
  if (job.state == JobState::kRunning && (!malleable || OneIn(3))) return SuspendJob{job.job};
  const uint32_t size = Pick(job.request.nodes.min, job.request.nodes.max);
  NodeShares shares;
  if (!job.eligibility->whole_nodes && !OneIn(8)) {
    shares = job.eligibility->shares;
    if (malleable) shares = {{size, {Pick(1, 4), Pick(0, 1), shares.front().share.memory}}};
  }
  if (job.state == JobState::kQueued)
    return StartJob{.job = job.job, .nodes = RandomNodes(size, nodes), .shares = shares};
  return ResizeJob{.job = job.job, .nodes = RandomNodes(size, nodes), .shares = shares};
}

struct Move {
  const SimulationState& before;
  const std::vector<Decision>& decisions;
  double until;
  const absl::Status& status;
  const StepReply& reply;
};

// Steps that decide and let no time pass alternate with steps that do the opposite.
void Play(Simulation& simulation, const std::function<void(const Move&)>& after) {
  for (int step = 0; step < 160; ++step) {
    const SimulationState state = Must(simulation.GetState());
    if (state.status == RunStatus::kFinished) return;
    std::vector<Decision> decisions;
    for (uint32_t count = step % 4 == 0 ? 0 : Pick(1, 2); count > 0; --count)
      decisions.push_back(RandomResourceDecision(state, simulation.info().machine.num_nodes));
    const double until = state.time + (decisions.empty() ? Pick(1, 30) : 0);
    StepReply reply;
    const absl::Status status = simulation.Step(decisions, until, reply);
    after({state, decisions, until, status, reply});
  }
}

TEST(MixedMachines, NothingIsOverCommittedAndTheCountsAreRight) {
  int shared_nodes = 0;
  CheckProperty(120, [&] {
    const auto simulation = RandomScenario().Open();
    Play(*simulation, [&](const Move& /*move*/) {
      const SimulationState state = Must(simulation->GetState());
      const Ledger ledger(simulation->info().machine, state);
      Counts expected;
      for (uint32_t node = 0; node < ledger.has.size(); ++node) {
        Require(ledger.has[node].Covers(ledger.held[node]), "too much is held");
        Require(ledger.has[node].Covers(ledger.promised[node]), "too much is promised");
        const NodeSet one(Nodes(node, node));
        const bool offline = state.down_nodes.Contains(one) || state.drained_nodes.Contains(one);
        const bool idle = ledger.held[node].cores + ledger.promised[node].cores == 0;
        Require(state.free_nodes.Contains(one) == (idle && !offline), "the free nodes are wrong");
        expected.allocated_nodes += ledger.held[node].cores > 0 ? 1 : 0;
        expected.reserved_nodes += !idle && ledger.held[node].cores == 0 ? 1 : 0;
        expected.allocated_memory += static_cast<double>(ledger.held[node].memory);
        const auto runs_here = [&one](const LiveJob& job) {
          return job.state == JobState::kRunning && NodeSet(job.nodes).Contains(one);
        };
        shared_nodes += std::count_if(state.jobs.begin(), state.jobs.end(), runs_here) > 1 ? 1 : 0;
      }
      Require(state.counts.allocated_nodes == expected.allocated_nodes, "allocated_nodes");
      Require(state.counts.reserved_nodes == expected.reserved_nodes, "reserved_nodes");
      Require(state.counts.free_nodes == state.free_nodes.size(), "free_nodes");
      if (simulation->info().allocates_shares)
        Require(state.counts.allocated_memory == expected.allocated_memory, "allocated_memory");
    });
    const std::vector<std::string> violations = Violations(ResultsOf(*simulation));
    Require(violations.empty(), fmt::format("{}", fmt::join(violations, "\n")));
  });
  EXPECT_GT(shared_nodes, 200);
}

// Where a queued job finds room at its least size, if anywhere.
std::optional<StartJob> FirstFit(const SimulationState& state, const Ledger& ledger,
                                 const LiveJob& job) {
  StartJob start{job.job};
  if (!job.eligibility->whole_nodes) start.shares = job.eligibility->shares;
  NodeSet open = job.eligibility.is_default() ? NodeSet(Nodes(0, ledger.has.size() - 1))
                                              : job.eligibility->nodes;
  open = open.Without(state.down_nodes).Without(state.drained_nodes);
  for (size_t place = 0; place < job.request.nodes.min; ++place) {
    const std::vector<uint32_t> ids = IdsOf(open.Lowest(open.size()));
    const auto found = std::find_if(ids.begin(), ids.end(), [&](uint32_t node) {
      return ledger.has[node].Covers(ledger.promised[node] +
                                     ledger.TakenOn(node, job, start.shares, place));
    });
    if (found == ids.end()) return std::nullopt;
    start.nodes.Append(Nodes(*found, *found));
    open.Remove(NodeSet(start.nodes));
  }
  return start;
}

TEST(MixedMachines, AJobThatFitsCanStartAndWaitsOnlyForTheScheduler) {
  std::map<bool, int> cases;
  CheckProperty(50, [&] {
    const auto simulation = RandomScenario().Open();
    Play(*simulation, [&](const Move& move) {
      const SimulationState state = Must(simulation->GetState());
      if (!move.decisions.empty() || !state.reservations.empty()) return;
      const Ledger ledger(simulation->info().machine, state);
      for (const LiveJob& job : state.jobs) {
        if (job.state != JobState::kQueued) continue;
        const std::optional<StartJob> start = FirstFit(state, ledger, job);
        const WaitReason reason = Must(simulation->WhyWaiting(job.job));
        Require(start.has_value() == (reason.cause == WaitCause::kScheduler), reason.text);
        if (start) Require(VerdictOn(*simulation, {*start}) == "accepted", "a start that fits");
        ++cases[start.has_value()];
      }
    });
  });
  EXPECT_GT(cases[true], 100);
  EXPECT_GT(cases[false], 100);
}

TEST(MixedMachines, WorkIsConservedAcrossSuspensions) {
  int suspended_and_done = 0;
  CheckProperty(150, [&] {
    const BuiltScenario built = RandomScenario();
    const auto simulation = built.Open();
    struct Account {
      double seconds = 0;  // on nodes, less those of moving
      bool was_suspended = false;
    };
    std::map<JobIndex, Account> accounts;
    Play(*simulation, [&](const Move& move) {
      if (!move.status.ok()) return;
      const Ledger ledger(simulation->info().machine, move.before);
      for (const LiveJob& job : move.before.jobs) {
        Account& account = accounts[job.job];
        if (job.state == JobState::kQueued) account = {};
        if (job.state == JobState::kRunning) account.seconds += move.reply.time - move.before.time;
        account.was_suspended |= job.state == JobState::kSuspended;
        for (const Decision& decision : move.decisions) {
          if (decision == Decision{RequeueJob{job.job}}) account = {};
          const auto* resume = std::get_if<ResumeJob>(&decision);
          if (resume == nullptr || resume->job != job.job || resume->nodes.empty() ||
              resume->nodes == job.nodes) {
            continue;
          }
          // The first share is the largest, and a link carries 1 GiB a second.
          account.seconds -=
              static_cast<double>(ledger.TakenOn(0, job, job.shares, 0).memory) / kGiB;
        }
      }
      for (const Event& event : move.reply.events) {
        const auto* ended = std::get_if<JobEnded>(&event.what);
        if (ended == nullptr) continue;
        const Job& job = built.scenario.workload.jobs[Raw(ended->job)];
        const bool completed = ended->outcome == JobOutcome::kCompleted;
        if (!completed && ended->outcome != JobOutcome::kWalltimeReached) continue;
        const double work = job.application ? kApplicationSeconds : job.run_time;
        const double expected = completed ? work : job.request.walltime;
        const Account& account = accounts[ended->job];
        Require(std::abs(account.seconds - expected) < 1e-6,
                fmt::format("{} s in place of {} s", account.seconds, expected));
        suspended_and_done += account.was_suspended ? 1 : 0;
      }
    });
  });
  EXPECT_GT(suspended_and_done, 50);
}

TEST(MixedMachines, ARefusedStepChangesNothingAndAForkEqualsItsOriginal) {
  int refusals = 0;
  CheckProperty(60, [&] {
    const BuiltScenario built = RandomScenario();
    const auto original = built.Open();
    // It is a new fork after each step, and never sees a refused one.
    std::unique_ptr<Simulation> heir = built.Open();
    Play(*original, [&](const Move& move) {
      if (!move.status.ok()) {
        ++refusals;
        Require(ReasonOf(move.status).has_value(), move.status.ToString());
        Require(Must(original->GetState()) == move.before, move.status.ToString());
        return;
      }
      const std::unique_ptr<Simulation> parent = std::exchange(heir, Must(heir->Fork()));
      TryStep(*parent, {RandomResourceDecision(move.before, built.machine->num_nodes())})
          .IgnoreError();
      Require(Step(*heir, move.decisions, move.until) == move.reply, Describe(move.reply));
    });
    Require(ResultsOf(*heir).files == ResultsOf(*original).files, "files");
  });
  EXPECT_GT(refusals, 500);
}

}  // namespace
}  // namespace batchloop
