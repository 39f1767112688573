#include "server/store/scenario_parts.h"

#include "simcore/formats/applications/speed_table_reader.h"
#include "tests/support/declared_values.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

LoadedScenario Loaded(const TestScenario& scenario) {
  BundleSource source(scenario.files);
  return *Must(LoadScenario(scenario.spec, source));
}

LoadedScenario StoredAndRead(const LoadedScenario& loaded, const ScenarioSpec& stated) {
  std::vector<std::string> parts;
  const absl::Status written = WriteScenario(loaded, [&parts](std::string_view part) {
    parts.emplace_back(part);
    return absl::OkStatus();
  });
  EXPECT_TRUE(written.ok());
  return *Must(ReadScenario(std::move(parts), stated, {}));
}

TEST(StoredScenario, EachOptionSurvives) {
  const std::string log = SwfLog({{0, 10}});
  for (auto& [option, spec] : WithEachOptionChanged()) {
    SCOPED_TRACE(option.name);
    // Reading builds the machine, which must suit the option.
    if (spec.machine.memory > 0) spec.machine.memory = 1 << 30;
    if (!spec.machine.watts.empty()) spec.machine.watts = "idle=1,busy=2";
    const bool needs_flat_machine = option.section == option::kMachine;
    LoadedScenario loaded =
        Loaded(needs_flat_machine ? OnFlatMachine(4, log) : OnTestPlatform(log));
    loaded.scenario = std::make_shared<Scenario>(Scenario{{.options = spec}});
    EXPECT_EQ(StoredAndRead(loaded, spec).scenario->options, spec);
  }
}

TEST(StoredScenario, WhatAConfigurationHasSetSurvives) {
  TestScenario scenario = OnFlatMachine(4, SwfLog({{0, 10}}));
  scenario.Configure(R"("allow_oversubscription": true, "runtime_arguments": ["x"],
      "sensing": true, "sensing_interval": 7, "job_kill_grace_period": 3,
      "clip_evolving_requests": false, "zmq_url": "ipc://scheduler")");
  const LoadedScenario loaded = Loaded(scenario);
  const LoadedScenario read = StoredAndRead(loaded, scenario.spec);
  EXPECT_NE(read.scenario->options, scenario.spec);
  EXPECT_EQ(read.scenario->options, loaded.scenario->options);
  EXPECT_EQ(read.scenario->options.sample_every, 7);
  EXPECT_EQ(read.scenario->kill_grace_seconds, 3);
  EXPECT_FALSE(read.scenario->clip_evolving_requests);
  EXPECT_EQ(read.elastisim.files.sensing_interval, 7);
  EXPECT_EQ(read.elastisim.files.cpu_utilization, "cpu_utilization.csv");
  EXPECT_EQ(read.elastisim.scheduler_url, "ipc://scheduler");
}

TEST(StoredScenario, ASpeedTableSurvives) {
  TestScenario scenario = OnFlatMachine(
      4,
      JobList({Rigid(
          0, 2,
          R"({"speed_table": "t", "iterations": "2 * n", "restart_cost": 9, "scheduling_point_every": 4})",
          R"("num_gpus": 3, "arguments": {"n": 5})")}));
  scenario.files["t"] = "placement,gpu_type,local_batch_size,seconds\n2+1,t4,8,1.5\n4,t4,8,1";
  scenario.spec.machine.gpus = 2;
  const LoadedScenario loaded = Loaded(scenario);
  const LoadedScenario read = StoredAndRead(loaded, scenario.spec);
  const SpeedTable& table = *read.scenario->workload.jobs[0].application->speed_table;
  EXPECT_EQ(RowsAsJson(table),
            RowsAsJson(*loaded.scenario->workload.jobs[0].application->speed_table));
  EXPECT_EQ(
      std::tuple(table.origin, table.iterations.text(), table.restart_seconds, table.point_every),
      std::tuple("t", "2 * n", 9, 4));
}

TEST(StoredScenario, UnequalNodesAndRecurringOutagesSurvive) {
  for (const char* platform :
       {"NodeName=n[1-2] CPUs=4 RealMemory=900 Features=a\nNodeName=g Gres=gpu:v100:2 State=DRAIN\n"
        "PartitionName=p Nodes=n1,g MaxTime=5 DefaultTime=2 Default=YES DefMemPerCPU=7",
        R"({"node_kinds": [{"count": 2, "watts": {}}, {"count": 1, "watts": {"busy": 9}}]})"}) {
    const TestScenario scenario{
        {.platform = "p", .workload = "w", .failures = {.outages = "o"}},
        {{"p", platform},
         {"w", SwfLog({{0, 10}})},
         {"topology.conf", "SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2,g"},
         {"o", "start,end,nodes,kind,every\n1,2,1,shutdown,1d"}}};
    const LoadedScenario loaded = Loaded(scenario);
    const LoadedScenario read = StoredAndRead(loaded, scenario.spec);
    EXPECT_EQ(read.machine_spec->platform, loaded.machine_spec->platform);
    EXPECT_EQ(read.machine->info(), loaded.machine->info());
    EXPECT_EQ(read.scenario->outages, loaded.scenario->outages);
    EXPECT_THAT(
        read.scenario->outage_series,
        ElementsAre(OutageSeries{{OutageKind::kShutdown, 1, 2, NodeSet(NodeRange{1, 2})}, 86400}));
  }
}

TEST(StoredScenario, EveryJobFieldSurvives) {
  LoadedScenario loaded = Loaded(OnFlatMachine(4, SwfLog({{0, 10}})));
  const auto scenario = std::make_shared<Scenario>(*loaded.scenario);
  const HiddenTraits hidden{{{"seconds", 7}}, SpeedupCurve{{{1, 1}, {3, 2}}}, 4, 5, 0};
  scenario->workload.jobs = {
      {.request = WithEveryFieldAndResourceChanged(), .cancel_after = 9, .hidden = hidden}, {}};
  loaded.scenario = scenario;
  const LoadedScenario read = StoredAndRead(loaded, {});
  EXPECT_EQ(read.scenario->workload.jobs.at(0).request, WithEveryFieldAndResourceChanged());
  EXPECT_EQ(read.scenario->workload.jobs.at(1).request, JobRequest{});
  EXPECT_EQ(read.scenario->workload.jobs.at(0).cancel_after, 9);
  EXPECT_EQ(read.scenario->workload.jobs.at(1).cancel_after, kNever);
  EXPECT_EQ(*read.scenario->workload.jobs.at(0).hidden, hidden);
  EXPECT_TRUE(read.scenario->workload.jobs.at(1).hidden.is_default());
}

}  // namespace
}  // namespace batchloop
