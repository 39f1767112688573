#include "simcore/workload/machine_fit.h"

#include "tests/simcore/formats/workloads/logs/read_log.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

constexpr uint64_t kGiga = uint64_t{1} << 30;

std::string Asks(const std::string& members, const std::string& type = "rigid") {
  return fmt::format(R"({{"type": "{}", "submit_time": 0, "run_time": 100, {}}})", type, members);
}

// Four nodes of eight cores.
TestScenario On(Allocate allocate, const std::string& workload, uint32_t gpus = 0,
                uint64_t memory = 0) {
  TestScenario scenario = OnFlatMachine(4, workload);
  scenario.spec.machine = {8, gpus, static_cast<double>(memory), allocate};
  return scenario;
}

absl::StatusOr<PreparedWorkload> TryPrepare(const TestScenario& scenario) {
  BundleSource source(scenario.files);
  return PrepareWorkload(scenario.spec, source);
}

JobRequest FirstOf(const TestScenario& scenario) {
  return Must(TryPrepare(scenario)).workload.jobs.at(0).request;
}

std::string Log(const std::string& cpus_nodes_gpus_memory) {
  return "Submit|ElapsedRaw|TimelimitRaw|NCPUS|NNodes|gpus|ReqMem\n0|100|5|" +
         cpus_nodes_gpus_memory + "\n";
}

TEST(JobListRequests, AJobWithoutNodesSpreads) {
  const JobRequest request = FirstOf(
      On(Allocate::kShares,
         JobList({Asks(R"("num_cores": 20, "num_gpus": 4, "memory_per_node": "64G", "qos": "high",
                       "features": ["ib", "a|b"])")}),
         2));
  EXPECT_EQ(request.nodes, (CountRange{3, 3}));
  EXPECT_EQ(request.gpus_per_node, (CountRange{2, 2}));
  EXPECT_EQ(*request.resources, (ResourceRequest{.num_cores = 20,
                                                 .num_gpus = 4,
                                                 .memory_per_node = 64 * kGiga,
                                                 .features = "ib&(a|b)",
                                                 .qos = "high",
                                                 .spreads = true}));
}

TEST(JobListRequests, AFlexibleJobMayChangeOnlyItsShare) {
  const JobRequest request = JobsOfLog(JobList(
      {Asks(R"("num_nodes": 2, "num_cores_per_node_min": 2, "num_cores_per_node_max": 6)",
            "moldable")}))[0]
                                 .request;
  EXPECT_EQ(request.nodes, (CountRange{2, 2}));
  EXPECT_EQ(request.resources->cores_per_node, (CountRange{2, 6}));
}

TEST(JobListRequests, ThoseThatContradictThemselvesAreRefused) {
  for (const auto& [members, message] :
       {std::pair{R"("num_nodes": 4, "num_cores": 2)", "num_cores: expected at least 4"},
        {R"("num_nodes": 2, "num_cores": 8, "num_cores_per_node": 8)", "do not agree"},
        {R"("num_nodes": 2, "num_gpus": 8, "num_gpus_per_node": 1)", "do not agree"},
        {R"("num_nodes": 1, "num_cores_per_node_max": 4)", "one size for a rigid job"},
        {R"("num_cores": 1, "memory_per_node": "1G", "memory_per_core": "1G")", "not both"},
        {R"("num_cores": 1, "memory_per_node": "much")", "jobs[0].memory_per_node: expected"},
        {R"("num_cores": 1, "memory_per_node": -1)", "jobs[0].memory_per_node: expected"},
        {R"("num_cores": 1, "features": "(a")", "features: expected"},
        {R"("memory_per_node": "1G")", "num_nodes: expected"}})
    EXPECT_BAD_INPUT(TryLog(JobList({Asks(members)})), message);
}

TEST(JobListRequests, MegabytesWithoutAUnitGetAWarning) {
  EXPECT_THAT(Must(TryLog(JobList({Asks(R"("num_cores": 1, "memory_per_node": 4000)")}))).warnings,
              ElementsAre(HasSubstr("4000 is read as bytes")));
}

TEST(JobListRequests, AKeyWithoutItsEndingIsToldItsFullName) {
  const auto read = Must(TryLog(JobList({Holds("a", 0, 1, 1, R"("memory": "1G", "gpus": 1)")})));
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("known key is \"memory_per_"),
                                         HasSubstr("known key is \"num_gpus")));
}

TEST(JobListRequests, ABatsimJobHasThemAsAttributesToo) {
  const JobRequest request = JobsOfLog(R"({"profiles": {"p": {"type": "delay", "delay": 1}},
      "jobs": [{"id": 1, "subtime": 0, "res": 2, "profile": "p", "num_cores": 6}]})")[0]
                                 .request;
  EXPECT_EQ(*request.resources, ResourceRequest{.num_cores = 6});
  EXPECT_THAT(request.attributes, ElementsAre(std::pair("num_cores", "6")));
}

TEST(MachineFit, ASubmissionIsFittedAndCheckedAsAListedJobIs) {
  const auto simulation = Must(On(Allocate::kCores, SwfLog({{0, 10}}), 0, kGiga).Open());
  Step(*simulation);
  SubmitJob submit{.request = {.id = "new", .resources = ResourceRequest{.num_cores = 20}},
                   .run_time = 1};
  Step(*simulation, {submit}, 0);
  EXPECT_EQ(Must(simulation->GetState()).jobs.at(1).request.nodes, (CountRange{20, 20}));
  submit.request.resources = ResourceRequest{.num_cores = 1, .memory_per_node = 5};
  EXPECT_BAD_INPUT(TryStep(*simulation, {submit}), "--allocate shares");
}

TEST(MachineFit, ALogsJobAsksForItsShare) {
  const JobRequest request = FirstOf(On(Allocate::kShares, Log("6|2|2|4Gn"), 2));
  EXPECT_EQ(std::pair(request.nodes.min, request.gpus_per_node.min), std::pair(2U, 1U));
  EXPECT_EQ(*request.resources,
            (ResourceRequest{.num_cores = 6, .num_gpus = 2, .memory_per_node = 4 * kGiga}));
}

TEST(MachineFit, ALogsJobSpreadsWithItsMemoryWhereTheNodesAreSmaller) {
  const PreparedWorkload prepared =
      Must(TryPrepare(On(Allocate::kShares, Log("16|1||32Gn"), 0, 16 * kGiga)));
  const JobRequest& request = prepared.workload.jobs[0].request;
  EXPECT_EQ(request.nodes.min, 2);
  EXPECT_EQ(*request.resources,
            (ResourceRequest{.num_cores = 16, .memory_per_core = 2 * kGiga, .spreads = true}));
  EXPECT_THAT(prepared.warnings, ElementsAre(HasSubstr("no node is as large as those of 1 job")));
}

TEST(MachineFit, ALogsJobKeepsItsWholeNodesOnAMachineThatStatesNothingMore) {
  const JobRequest request = FirstOf(On(Allocate::kNodes, Log("32|2||1Gc")));
  EXPECT_EQ(request.nodes.min, 2);
  EXPECT_EQ(*request.resources, ResourceRequest{.memory_per_node = 16 * kGiga});
}

TEST(MachineFit, ALogThatCountsOnlyNodesGetsThemWhole) {
  EXPECT_EQ(*FirstOf(On(Allocate::kShares, Log("|2||4Gn"))).resources,
            (ResourceRequest{.memory_per_node = 4 * kGiga, .exclusive = true}));
}

TEST(MachineFit, CoresCannotHonourGpusOrMemoryThatTheMachineHas) {
  for (const std::string& workload :
       {Log("6|2|2|4Gn"),
        JobList({Asks(R"("num_nodes": 2, "num_cores_per_node": 3, "num_gpus_per_node": 1,
                         "memory_per_node": "4G")")})}) {
    EXPECT_BAD_INPUT(On(Allocate::kCores, workload, 2).Open(),
                     "asks for GPUs, which --allocate cores cannot honour; use --allocate shares");
    EXPECT_BAD_INPUT(On(Allocate::kCores, workload, 0, 8 * kGiga).Open(), "asks for memory");
    TestScenario under_slurm = On(Allocate::kCores, workload, 2, 8 * kGiga);
    under_slurm.spec.scheduler_limits_resources = true;
    const JobRequest request = FirstOf(under_slurm);
    EXPECT_EQ(std::pair(request.nodes.min, request.gpus_per_node.max), std::pair(6U, 0U));
    EXPECT_EQ(*request.resources,
              (ResourceRequest{.num_gpus = 2, .num_hosts = 2, .memory_per_node = 4 * kGiga}));
  }
}

TEST(MachineFit, WhatTheMachineDoesNotStateGetsOneWarning) {
  const std::string list = JobList(
      {Asks(R"("num_cores": 1, "memory_per_node": "9T", "features": "ib", "partition": "a")"),
       Asks(R"("num_gpus": 1, "memory_per_core": "1G", "gpu_type": "t4", "partition": "b")")});
  EXPECT_THAT(Must(On(Allocate::kNodes, list, 1).Open())->info().warnings,
              ElementsAre(HasSubstr("memory (2 jobs), features (1 job), types of GPUs (1 job), "
                                    "partitions (2 jobs)")));
  EXPECT_THAT(Must(TryPrepare(On(Allocate::kShares, Log("1|1|1|")))).warnings,
              ElementsAre(HasSubstr("has no GPUs, so those of 1 job do not count")));
}

TEST(MachineFit, JobsThatCanNeverRunAreCounted) {
  const std::string too_much = Asks(R"("num_cores": 9, "memory_per_node": "9G")");
  const std::string list =
      JobList({Asks(R"("num_nodes": 4)"), too_much, too_much, Asks(R"("num_nodes": 5)")});
  EXPECT_THAT(Must(TryPrepare(On(Allocate::kShares, list, 0, 8 * kGiga))).warnings,
              ElementsAre(AllOf(HasSubstr("3 jobs can never run"), HasSubstr("job \"1\""),
                                HasSubstr("with 9G of memory"))));
}

TEST(MachineFit, ALogsUnknownPartitionBecomesTheDefault) {
  const NodeSet all(NodeRange{0, 4});
  const MachineInfo machine{.num_nodes = 4,
                            .groups = {{.nodes = all, .cores = 8}},
                            .partitions = {{.name = "main", .nodes = all, .is_default = true},
                                           {.name = "short", .nodes = all, .max_seconds = 60}}};
  Workload log = Must(TryLog("Submit|ElapsedRaw|TimelimitRaw|NCPUS|Partition\n"
                             "0|9|1|1|old\n1|9|1|1|short\n2|9|2|1|short\n"))
                     .workload;
  std::vector<std::string> warnings;
  Must(FitToMachine({machine, machine, {}}, log, warnings));
  EXPECT_EQ(log.jobs[0].request.partition, "main");
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("lacks the partition of 1 job, such as \"old\""),
                          AllOf(HasSubstr("1 job can never run"), HasSubstr("time limit"))));
}

Workload FittedToLimitedPartitions(const std::string& jobs) {
  const NodeSet all(NodeRange{0, 8});
  const MachineInfo machine{
      .num_nodes = 8,
      .groups = {{.nodes = all, .cores = 8}},
      .partitions = {{.name = "open", .nodes = all},
                     {.name = "small", .nodes = all, .max_seconds = 600, .max_nodes = 3},
                     {.name = "usual", .nodes = all, .max_seconds = 600, .default_seconds = 60},
                     {.name = "odd", .nodes = all, .max_seconds = 30, .default_seconds = 60}}};
  Workload workload = Must(TryLog(jobs)).workload;
  std::vector<std::string> warnings;
  Must(FitToMachine({machine, machine, {}}, workload, warnings));
  return workload;
}

TEST(MachineFit, AJobWithoutAWalltimeGetsItsPartitionsDefaultOrLimit) {
  for (const auto& [members, walltime] : {std::pair{R"("partition": "open")", kNever},
                                          {R"("partition": "small")", 600},
                                          {R"("partition": "usual")", 60},
                                          {R"("partition": "odd")", 30},
                                          {R"("partition": "usual", "walltime": 200)", 200}}) {
    const std::string job = Asks(fmt::format(R"("num_nodes": 1, {})", members));
    EXPECT_EQ(FittedToLimitedPartitions(JobList({job})).jobs.at(0).request.walltime, walltime)
        << members;
  }
}

TEST(MachineFit, AFlexibleJobIsNoLargerThanItsPartitionAllows) {
  const auto fitted = [](const char* partition) {
    const std::string members = fmt::format(
        R"("num_nodes_min": 2, "num_nodes_max": 8, "num_nodes_pref": 6, "partition": "{}")",
        partition);
    const JobRequest request =
        FittedToLimitedPartitions(JobList({Asks(members, "moldable")})).jobs.at(0).request;
    return std::tuple(request.nodes.min, request.preferred_nodes, request.nodes.max);
  };
  EXPECT_EQ(fitted("open"), std::tuple(2U, 6U, 8U));
  EXPECT_EQ(fitted("small"), std::tuple(2U, 3U, 3U));
}

TEST(MachineFit, ALoggedJobThatNoEvenSplitFitsGetsOtherNodes) {
  const NodeSet small(NodeRange{0, 4});
  const NodeSet large(NodeRange{4, 6});
  const MachineInfo machine{
      .num_nodes = 6,
      .groups = {{.nodes = small, .cores = 8, .memory = 32 * kGiga},
                 {.nodes = large, .cores = 32, .memory = 128 * kGiga}},
      .partitions = {{.name = "all", .nodes = NodeSet(NodeRange{0, 6})}, {"small", small}}};
  Workload log = Must(TryLog("Submit|ElapsedRaw|TimelimitRaw|NCPUS|NNodes|ReqMem|Partition\n"
                             "0|9|1|72|3|1Gn|all\n1|9|1|16|1|16Gn|small\n2|9|1|8|1|64Gn|small\n"))
                     .workload;
  std::vector<std::string> warnings;
  Must(FitToMachine({machine, machine, {}}, log, warnings));
  EXPECT_EQ(log.jobs[0].request.nodes.min, 6);
  EXPECT_EQ(log.jobs[1].request.nodes.min, 2);
  EXPECT_EQ(log.jobs[1].request.resources->memory_per_core, kGiga);
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("logged nodes fits 1 job"), HasSubstr("the cores of 1 job"),
                          AllOf(HasSubstr("1 job can never run"), HasSubstr("64G"))));
}

TEST(MachineFit, WholeNodesAreEnoughForALoggedTotalOfGpus) {
  const JobRequest request = FirstOf(On(Allocate::kNodes, Log("1||8|"), 4));
  EXPECT_EQ(std::pair(request.nodes.min, request.gpus_per_node.min), std::pair(2U, 4U));
}

TEST(MachineFit, ACancelledJobEndsAsSuchAtItsPartitionsLimit) {
  const NodeSet all(NodeRange{0, 1});
  const MachineInfo machine{
      .num_nodes = 1,
      .groups = {{.nodes = all}},
      .partitions = {{.name = "p", .nodes = all, .is_default = true, .max_seconds = 60}}};
  Workload log = Must(TryLog("JobID|Submit|Start|End|Timelimit|State|NCPUS\n"
                             "1|100|100|150|00:01:00|COMPLETED|1\n"
                             "2|110|None|900|Partition_Limit|CANCELLED|1\n",
                             {.replay_cancelled = true}))
                     .workload;
  std::vector<std::string> warnings;
  Must(FitToMachine({machine, machine, {}}, log, warnings));
  EXPECT_EQ(log.jobs.at(1).request.walltime, 60);
  EXPECT_EQ(log.jobs.at(1).run_time, 60);
}

TEST(MachineFit, AJobThatIsMadeFlexibleKeepsItsShareOfEachNode) {
  TestScenario scenario = On(Allocate::kShares, Log("11||4|1Gc"), 2);
  scenario.spec.shaping.malleable = 1;
  const JobRequest request = FirstOf(scenario);
  EXPECT_EQ(std::pair(request.preferred_nodes, request.gpus_per_node.min), std::pair(2U, 2U));
  EXPECT_EQ(*request.resources,
            (ResourceRequest{.cores_per_node = {6, 6}, .memory_per_core = kGiga}));
}

TEST(MachineFit, FlexibleJobsWithoutAMachineKeepTheirMemoryInAll) {
  EXPECT_EQ(JobsOfLog(Log("8|2||4Gn"), {.moldable = 1})[0].request.resources->memory_per_node,
            kGiga);
  EXPECT_BAD_INPUT(TryLog(JobList({Asks(R"("num_cores": 8)")}), {.moldable = 1}), "give --nodes");
}

}  // namespace
}  // namespace batchloop
