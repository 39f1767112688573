#include <fmt/format.h>

#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

std::string OneJob(uint32_t nodes, const std::string& task) {
  return JobList({Rigid(0, nodes, App(PhaseOf(task)))});
}

TEST(GeneratedMachines, FronterasLeafGivesEachOfItsNodesItsShareOfTheUplinks) {
  std::vector<double> matrix(size_t{88} * 88);
  for (size_t rank = 0; rank < 44; ++rank) matrix[rank * 88 + rank + 44] = 1e12;
  const std::string task =
      fmt::format(R"({{"type": "cpu", "communication_pattern": "matrix", "bytes": [{}]}})",
                  fmt::join(matrix, ","));
  EXPECT_NEAR(
      8e3 / RunPolicy(OnGenerated(R"("preset": "frontera")", OneJob(88, task))).summary.makespan,
      81.8, 0.05);
}

TEST(GeneratedMachines, ALogOfWholeNodesIsNotDividedByTheirCores) {
  const auto allocated = [](const std::string& header) {
    return RunPolicy(OnGenerated(R"("preset": "theta")", header + SwfLog({{0, 1, 128}})))
        .Table()[0]["requested_number_of_resources"];
  };
  EXPECT_EQ(allocated("; MaxNodes: 4360\n; MaxProcs: 4360\n"), 128);
  EXPECT_EQ(allocated("; MaxNodes: 256\n"), 128);
  EXPECT_EQ(allocated("; MaxNodes: 64\n; MaxProcs: 4096\n"), 2);
  EXPECT_EQ(allocated("; MaxNodes: 8192\n"), 2);
}

TEST(GeneratedMachines, AHundredThousandNodesShowTheirSwitchesAndGroups) {
  for (const std::string topology : {"fat_tree", "dragonfly", "Reconfigurable Dragonfly"}) {
    const auto simulation = Must(
        OnGenerated(
            fmt::format(
                R"("topology": "{}", "nodes": 1e5, "nodes_per_switch": 40, "nodes_per_group": 800)",
                topology),
            OneJob(100'000, TrafficOf("ring", 2.5e15)))
            .Open());
    const MachineInfo& machine = simulation->info().machine;
    EXPECT_THAT(machine.switches, SizeIs(2500));
    EXPECT_EQ(machine.network_groups.at(124), NodeSet(NodeRange{99'200, 100'000}));
    EXPECT_NEAR(RunPolicy(*simulation).summary.makespan, 2, 1e-4);
  }
}

TEST(GeneratedMachines, EachLevelOfAFatTreeHasItsOversubscription) {
  const std::string machine =
      R"("topology": "fat_tree", "nodes": 8, "nodes_per_switch": 2, "nodes_per_group": 4,
      "oversubscription": 2, "group_oversubscription": 3, "host_bandwidth": "8 bps", "host_latency": 0, "link_latency": "0ms")";
  // One byte for each pair: 4 leave a switch of one pod, and 16 a pod of two.
  EXPECT_DOUBLE_EQ(
      RunPolicy(OnGenerated(machine, OneJob(4, TrafficOf("all_to_all", 12)))).summary.makespan, 4);
  EXPECT_DOUBLE_EQ(
      RunPolicy(OnGenerated(machine, OneJob(8, TrafficOf("all_to_all", 56)))).summary.makespan, 24);
}

TEST(GeneratedMachines, ALogsJobKeepsItsTimeOnAnIdealNetworkAndOutlivesItsRequestOnAnother) {
  for (const bool ring : {false, true}) {
    TestScenario scenario = OnFlatMachine(9, SwfLog({{0, 1000, 8, 1000}, {0, 1000, 1, 1000}}));
    scenario.spec.shaping = {.communication = 0.2,
                             .traffic = ring ? AddedTraffic::kRing : AddedTraffic::kAllToAll};
    const std::vector<Row> jobs = RunPolicy(scenario).Table();
    EXPECT_THAT(Column(jobs, "execution_time"), testing::Each(testing::DoubleNear(1000, 1e-3)));
    EXPECT_THAT(Column(jobs, "communication_time"), ElementsAre(testing::DoubleNear(200, 1e-3), 0));
  }
  TestScenario tapered = OnGenerated(
      R"("topology": "fat_tree", "nodes": 2, "nodes_per_switch": 1, "oversubscription": 3)",
      SwfLog({{0, 1000, 2, 1000}}));
  for (const double malleable : {0, 1}) {
    tapered.spec.shaping = {.malleable = malleable, .communication = 0.2};
    EXPECT_NEAR(RunPolicy(tapered).Table()[0]["communication_slowdown"], 1.4, 1e-6);
  }
}

TEST(GeneratedMachines, NameWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("nodes": 4)", "topology: expected one of fat_tree"},
      {R"("preset": "summit")", "expected one of frontera, theta"},
      {R"("topology": "fat_tree")", R"(expected "nodes")"},
      {R"("topology": "dragonfly", "nodes": 8)", R"(expected "nodes_per_group")"},
      {R"("preset": "theta", "ports_per_group": 10)", "at least 11"},
      {R"("preset": "theta", "nodes_per_switch": 5)", "a multiple of 5"},
      {R"("preset": "theta", "groups": 2, "nodes": 4000)", "groups: expected 11"},
      {R"("preset": "theta", "topology": "reconfigurable_dragonfly", "routing": "non-minimal")",
       "routing: expected minimal"},
      {R"("preset": "frontera", "host_bandwidth": "100 Gb")",
       "host_bandwidth: expected bytes a second"},
      {R"("preset": "frontera", "uplinks": 2, "oversubscription": 2)", "not both"}};
  for (const auto& [members, message] : cases)
    EXPECT_BAD_INPUT(OnGenerated(members, OneJob(1, Idle(1))).Open(), message);
  EXPECT_FAILS(OnGenerated(R"("topology": "dragonfly", "nodes": 1e6, "nodes_per_group": 2)",
                           OneJob(1, Idle(1)))
                   .Open(),
               kResourceExhausted, "1024 groups");
  EXPECT_THAT(Must(OnGenerated(R"("preset": "theta", "offload": true)", OneJob(1, Idle(1))).Open())
                  ->info()
                  .warnings,
              ElementsAre(HasSubstr("offload")));
}

}  // namespace
}  // namespace batchloop
