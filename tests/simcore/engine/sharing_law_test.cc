// Both engines against a third, exact solver, where activities meet at several bottlenecks.

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "simcore/formats/text/node_text.h"
#include "tests/simcore/engine/exact_fat_tree.h"
#include "tests/support/random.h"
#include "tests/support/remote.h"

namespace batchloop {
namespace {

using nlohmann::json;

constexpr const char* kScatter = "fcfs:placement=random";

// Rigid jobs that all start at time 0.
struct FatTreeCase {
  json machine;
  json jobs;

  TestScenario On(EngineKind engine) const {
    return OnPlatform(machine.dump(), json{{"jobs", jobs}}.dump(), engine);
  }

  // The largest factor, less 1, between a finish time in `results` and the law's.
  double Departure(const Results& results) const {
    const std::vector<Row> rows = results.Table();
    exact::FatTree tree(machine);
    std::vector<exact::Job> placed;
    for (size_t job = 0; job < jobs.size(); ++job) {
      const NodeSet allocated = ReadNodeSet(rows.at(job).Text("allocated_resources")).value();
      std::vector<uint32_t> nodes;
      for (const NodeRange range : allocated.ranges()) {
        for (uint32_t node = range.begin; node < range.end; ++node) nodes.push_back(node);
      }
      placed.push_back(tree.JobOf(jobs[job]["application_model"], nodes));
    }
    const std::vector<double> lawful = exact::FinishTimes(placed, tree.capacities());
    double factor = 1;
    for (size_t job = 0; job < lawful.size(); ++job) {
      const double found = rows[job]["finish_time"];
      factor = std::max({factor, found / lawful[job], lawful[job] / found});
    }
    return factor - 1;
  }
};

json RandomTransfer() {
  json task = {{"bytes", PickFrom<double>({1e10, 1e11, 3e11})}};
  if (Pick(0, 1) == 0) {
    task["type"] = PickFrom<std::string>({"pfs_read", "pfs_write"});
    task["pattern"] = "all_ranks";
    return task;
  }
  task["type"] = "cpu";
  task["communication_pattern"] =
      PickFrom<std::string>({"ring", "gather", "scatter", "all_to_all"});
  if (Pick(0, 1) == 0)
    task.update({{"flops", 1e12}, {"computation_pattern", "uniform"}, {"coupled", true}});
  return task;
}

FatTreeCase RandomCase() {
  constexpr uint32_t kNodes = 32;
  json machine = {{"topology", "fat_tree"},
                  {"nodes", kNodes},
                  {"nodes_per_switch", PickFrom<int>({4, 8})},
                  {"oversubscription", PickFrom<int>({1, 2, 4, 8})},
                  {"read_bandwidth", PickFrom<double>({1e10, 3e10, 1e11})},
                  {"write_bandwidth", PickFrom<double>({1e10, 3e10, 1e11})}};
  if (Pick(0, 3) == 0) machine.update({{"nodes_per_group", 16}, {"group_oversubscription", 2}});
  json jobs;
  for (uint32_t free = kNodes; free >= 2;) {
    const uint32_t nodes = Pick(2, std::min(9U, free));
    free -= nodes;
    json phase = {{"iterations", Pick(1, 2)}};
    for (uint32_t left = Pick(1, 2); left > 0; --left) phase["tasks"].push_back(RandomTransfer());
    jobs.push_back(json::parse(Rigid(0, nodes, App(phase.dump()))));
  }
  return {machine, jobs};
}

TEST(SharingLaw, HoldsOnTheFastEngineWhereSimGridIsFarOff) {
  const auto read = [](const std::string& name) {
    return json::parse(ReadWholeFile(SourcePath("tests/data/cases/engines/" + name)));
  };
  const FatTreeCase scenario{read("machine.json"), read("jobs.json")["jobs"]};
  const Results results = RunPolicy(scenario.On(EngineKind::kFast), kScatter);
  EXPECT_LT(scenario.Departure(results), 1e-9);
  EXPECT_NEAR(results.Table().at(1)["finish_time"], 2.66667, 1e-5);
}

TEST(SharingLaw, HoldsOnTheFastEngineOnRandomFatTrees) {
  CheckProperty(100, [] {
    const FatTreeCase scenario = RandomCase();
    const double departure =
        scenario.Departure(RunPolicy(scenario.On(EngineKind::kFast), kScatter));
    Require(departure < 1e-9, fmt::format("off by {} on {} with {}", departure,
                                          scenario.machine.dump(), scenario.jobs.dump()));
  });
}

// It prints the figures of docs/validation.md. No limit holds for every single scenario.
TEST(SharingLaw, HoldsRoughlyOnSimGridOnMostRandomFatTrees) {
  const AnyPlatform server;
  std::vector<double> departures;
  CheckProperty(100, [&] {
    const FatTreeCase scenario = RandomCase();
    departures.push_back(
        scenario.Departure(server.Simulate(scenario.On(EngineKind::kSimGrid), kScatter)));
  });
  ASSERT_THAT(departures, SizeIs(100));
  const auto over = [&departures](double limit) {
    return std::ranges::count_if(departures, [limit](double found) { return found > limit; });
  };
  fmt::print("Off by over 1e-6: {}, over 1%: {}, over 10%: {}; largest factor: {:.3f}\n",
             over(1e-6), over(0.01), over(0.1), 1 + std::ranges::max(departures));
  EXPECT_LT(over(1e-6), 70);
  EXPECT_LT(over(0.1), 15);
}

// The example of docs/model.md. If a new SimGrid fails this, the manual is out of date.
TEST(SharingLaw, SimGridChargesAFinishedActivityAgain) {
  std::string hosts = R"(<host id="pfs" speed="1f"><prop id="pfs_host" value="true"/></host>)";
  std::string links = R"(<link id="shared" bandwidth="48Bps" latency="0s"/>)";
  std::string routes;
  std::vector<std::string> jobs;
  // With powers of two as amounts, nothing is rounded.
  for (const auto& [bandwidth, bytes] : {std::pair(8, 1024), {17, 1024}, {64, 256}}) {
    hosts += fmt::format(R"(<host id="n{}" speed="1f"/>)", bandwidth);
    links += fmt::format(R"(<link id="own{0}" bandwidth="{0}Bps" latency="0s"/>)", bandwidth);
    routes += fmt::format(
        R"(<route src="n{0}" dst="pfs"><link_ctn id="own{0}"/><link_ctn id="shared"/></route>)",
        bandwidth);
    jobs.push_back(
        Rigid(0, 1,
              App(PhaseOf(fmt::format(
                  R"({{"type": "pfs_write", "bytes": {}, "pattern": "uniform"}})", bytes)))));
  }
  const std::string platform = R"(<platform version="4.1"><zone id="z" routing="Full">)" + hosts +
                               links + routes + "</zone></platform>";
  const AnyPlatform server;
  const auto third_rate = [&](EngineKind engine) {
    const Results results = server.Simulate(OnPlatform(platform, JobList(jobs), engine));
    return 256 / results.Table().at(2)["finish_time"];
  };
  EXPECT_NEAR(third_rate(EngineKind::kFast), 48 - 8 - 17, 1e-9);
  EXPECT_NEAR(third_rate(EngineKind::kSimGrid), 20, 1e-9);
}

}  // namespace
}  // namespace batchloop
