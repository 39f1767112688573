#include "tests/support/random.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>

#include "tests/support/scenarios.h"

namespace batchloop {

namespace {

std::string RandomTask(int depth) {
  const auto spread =
      PickFrom<std::string>({"uniform", "all_ranks", "root_only", "even_ranks", "odd_ranks"});
  const auto traffic = PickFrom<std::string>(
      {"all_to_all", "gather", "scatter", "ring", "ring_clockwise", "master_worker"});
  const std::string flag = Pick(0, 1) == 1 ? "true" : "false";
  const uint32_t amount = Pick(1, 40);
  std::string members;
  switch (Pick(0, depth == 0 ? 5 : 4)) {
    case 0:
      members = fmt::format(R"("type": "idle", "delay": {}, "pattern": "{}")", amount, spread);
      break;
    case 1:
      members = fmt::format(R"("type": "cpu", "flops": {}e11, "computation_pattern": "{}")", amount,
                            spread);
      break;
    case 2:
      members = fmt::format(
          R"("type": "cpu", "flops": 3e11, "computation_pattern": "{}", "bytes": {}e10, )"
          R"("communication_pattern": "{}", "coupled": {})",
          spread, amount, traffic, flag);
      break;
    case 3:
    case 4:
      members = fmt::format(R"("type": "{}", "bytes": {}e10, "pattern": "{}", "async": {})",
                            PickFrom<std::string>({"pfs_read", "pfs_write", "bb_write"}), amount,
                            spread, flag);
      break;
    default:
      members =
          fmt::format(R"("type": "sequence", "tasks": [{}, {}])", RandomTask(1), RandomTask(1));
  }
  return fmt::format(R"({{{}, "iterations": {}, "synchronized": {}}})", members, Pick(1, 2),
                     Pick(0, 3) == 0);
}

std::string RandomApplication() {
  std::string phases;
  for (uint32_t count = Pick(1, 2); count > 0; --count) {
    std::string more = fmt::format(R"("barrier": {})", Pick(0, 3) > 0);
    if (Pick(0, 1) == 1) more += R"(, "evolving_request": "1 + (phase_iteration * 3) % 7")";
    const std::string tasks = Pick(0, 1) == 1 ? RandomTask(0) + "," + RandomTask(0) : RandomTask(0);
    phases += PhaseOf(tasks, Pick(1, 6), more) + (count > 1 ? "," : "");
  }
  const auto once = PickFrom<std::string>({"on_init", "on_reconfiguration", "on_expansion"});
  return App(phases, fmt::format(R"("{}": {})", once, PhaseOf(RandomTask(0))));
}

}  // namespace

void CheckProperty(int cases, const std::function<void()>& property) {
  rc::detail::TestParams parameters;
  parameters.seed = ::testing::GTEST_FLAG(random_seed);
  parameters.maxSuccess = cases;
  // To shrink a whole scenario can take many minutes, which RC_PARAMS=noshrink=1 saves.
  parameters.disableShrinking = rc::detail::configuration().testParams.disableShrinking;
  const rc::detail::TestResult result =
      rc::detail::checkTestable([&] { property(); }, rc::detail::TestMetadata{}, parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

uint32_t Pick(uint32_t least, uint32_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

void Require(bool holds, const std::string& what) {
  if (!holds) RC_FAIL(what);
}

std::string RandomJobList(uint32_t nodes) {
  std::vector<std::string> jobs;
  for (uint32_t count = Pick(1, 7); count > 0; --count) {
    const uint32_t least = Pick(1, nodes / 2);
    const std::string walltime =
        fmt::format(R"("walltime": {})", Pick(0, 3) == 0 ? Pick(1, 300) : 0);
    const auto type =
        PickFrom<std::string>({"rigid", "moldable", "malleable", "evolving", "adaptive"});
    jobs.push_back(type == "rigid" ? Rigid(Pick(0, 100), least, RandomApplication(), walltime)
                                   : Flexible(type, Pick(0, 100), {least, Pick(least, nodes)},
                                              RandomApplication(), walltime));
  }
  return JobList(jobs);
}

std::vector<Decision> RandomStep(const SimulationState& state, uint32_t nodes) {
  const auto number = [] {
    return PickFrom<double>({0, 0.25, 1, 7, 40, -1, 1e300, kNever, std::nan("")});
  };
  const auto count = [] { return PickFrom<uint32_t>({0, 1, 2, 5, 17, UINT32_MAX}); };
  std::vector<Decision> decisions;
  for (uint32_t left = Pick(1, 3); left > 0; --left) {
    switch (Pick(0, 18)) {
      case 7:
        decisions.emplace_back(ThrottleJob{JobIndex{count()}, number()});
        break;
      case 8:
        decisions.emplace_back(ThrottleLinks{static_cast<LinkClass>(Pick(0, 3)), number()});
        break;
      case 6:
        decisions.emplace_back(SetPowerState{Nodes(count() / 2, Pick(8, nodes)), count()});
        break;
      case 0:
        decisions.emplace_back(
            SubmitJob{{.submit_time = state.time + number(), .nodes = {count(), 0}}, "", number()});
        break;
      case 1:
        decisions.emplace_back(SubmitJob{
            {.type = static_cast<JobType>(Pick(1, 4)), .nodes = {Pick(1, 3), Pick(2, nodes)}},
            Pick(0, 5) > 0 ? RandomApplication() : "{\"phases\": 1"});
        break;
      case 2:
      case 3:
        decisions.emplace_back(TakeTime{number()});
        break;
      case 4:
        decisions.emplace_back(Subscribe{{Pick(0, 1) > 0, Pick(0, 1) > 0, Pick(0, 1) > 0,
                                          Pick(0, 1) > 0, number(), number(), true, true}});
        break;
      case 5:
        decisions.emplace_back(
            StartJob{JobIndex{count()}, Nodes(count() / 2, count() / 2 + nodes), count()});
        break;
      default:
        decisions.push_back(RandomDecision(state, nodes));
    }
  }
  return decisions;
}

Decision RandomDecision(const SimulationState& state, uint32_t nodes) {
  if (state.jobs.empty() || Pick(0, 19) == 0) return WakeAt{state.time + Pick(0, 50) - 5};
  const LiveJob job = PickFrom(state.jobs);
  const uint32_t size = Pick(job.request.nodes.min, job.request.nodes.max);
  NodeSet usable = state.free_nodes;
  usable.Add(NodeSet(job.nodes));
  const uint32_t first = Pick(0, nodes - 1);
  const NodeList chosen = Pick(0, 2) > 0 ? usable.Lowest(size) : Nodes(first, first + size - 1);
  switch (Pick(0, 24)) {
    case 0:
      return KillJob{job.job};
    case 1:
      return RejectJob{job.job};
    case 2:
      return RequeueJob{job.job};
    case 3:
      return SetArguments{job.job, {{"x", 1}}};
    default:
      if (job.state == JobState::kQueued) return StartJob{job.job, chosen};
      if (job.requested_nodes > 0) return AnswerRequest{job.job, chosen};
      return ResizeJob{job.job, chosen};
  }
}

}  // namespace batchloop
