// The timers begin 10 s before the run. So the first backfill pass is at 20 s, the periodic main
// pass at 50 s, and the first new calculation of priorities at 290 s.

#include "tests/simcore/slurm_model/small_site.h"

namespace batchloop {
namespace {

using testing::HasSubstr;

std::vector<std::string> BehindALargeJob() {
  return {OnCores("runs", 0, 4, 600), OnCores("large", 0, 8, 600), OnCores("long", 0, 4, 1200),
          OnCores("short", 0, 4, 300)};
}

TEST(SlurmModel, BackfillsAtItsIntervalWhatDelaysNoJobAhead) {
  const TestScenario site = OnSite(EqualNodes(2), BehindALargeJob());
  EXPECT_EQ(ModelRun(site).Starts(), "runs@0 large@600 long@1200 short@20");
  EXPECT_EQ(ModelRun(site, "bf_interval=100").Starts(), "runs@0 large@600 long@1200 short@90");
}

TEST(SlurmModel, BackfillsNoDeeperThanItsLimits) {
  const std::string in_order = "runs@0 large@600 long@1200 short@1200";
  for (const char* setting :
       {"SchedulerType=sched/builtin", "SchedulerParameters=bf_max_job_user=2",
        "SchedulerParameters=bf_max_job_part=2", "SchedulerParameters=bf_max_job_test=2"}) {
    EXPECT_EQ(ModelRun(OnSite(EqualNodes(2) + setting, BehindALargeJob())).Starts(), in_order)
        << setting;
  }
}

TEST(SlurmModel, PromisesNothingBeyondItsWindowOrToYoungJobs) {
  const TestScenario site = OnSite(EqualNodes(2), BehindALargeJob());
  for (const char* parameters : {"bf_window=5", "bf_min_age_reserve=100"})
    EXPECT_THAT(ModelRun(site, parameters).Starts(), HasSubstr("large@12")) << parameters;
}

TEST(SlurmModel, WaitsBetweenTheMainPassesThatEventsAskFor) {
  const TestScenario site =
      OnSite(EqualNodes(1), {OnCores("a", 0, 1, 60), OnCores("b", 0.5, 1, 60)});
  EXPECT_EQ(ModelRun(site).Starts(), "a@0 b@3");
  EXPECT_EQ(ModelRun(site, "batch_sched_delay=0").Starts(), "a@0 b@1");
}

TEST(SlurmModel, TakesTheLowestWeightAndThenTheTightestFit) {
  const std::string conf =
      "NodeName=DEFAULT CPUs=4\nNodeName=n1 Weight=9\nNodeName=n[2-4]\n"
      "PartitionName=all Nodes=ALL Default=YES\n";
  EXPECT_EQ(
      ModelRun(OnSite(conf, {OnCores("a", 0, 2, 60), OnCores("b", 0, 3, 60), OnCores("c", 0, 1, 60),
                             OnCores("d", 0, 4, 60), OnCores("e", 0, 4, 60, R"("num_nodes": 1)")}))
          .Nodes(),
      "a@1 b@2 c@2 d@3 e@0");
}

TEST(SlurmModel, KeepsAJobBelowOneSwitchAndSpansNoIslands) {
  TestScenario site = OnSite(EqualNodes(5) + "TopologyPlugin=topology/tree",
                             {OnCores("two", 0, 8, 60), OnCores("four", 0, 16, 60)});
  site.files["topology.conf"] = "SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[4-5]\n";
  const ModelRun islands(site);
  EXPECT_EQ(islands.Nodes(), "two@3-4 four:rejected");
  EXPECT_THAT(islands.warnings, HasSubstr("would never find nodes"));
  site.files["topology.conf"] += "SwitchName=top Switches=a,b\n";
  EXPECT_EQ(ModelRun(site).Nodes(), "two@3-4 four@0-3");
}

TEST(SlurmModel, GivesAJobThatNamesNoMemoryAllOfANodes) {
  const std::string nodes =
      "NodeName=n1 CPUs=4 RealMemory=4000\nPartitionName=all Nodes=ALL Default=YES\n";
  const std::vector<std::string> jobs = {OnCores("a", 0, 1, 60), OnCores("b", 0, 1, 60)};
  EXPECT_EQ(ModelRun(OnSite(nodes + "SelectTypeParameters=CR_Core_Memory", jobs)).Starts(),
            "a@0 b@60");
  EXPECT_EQ(ModelRun(OnSite(nodes + "SelectTypeParameters=CR_Core", jobs)).Starts(), "a@0 b@0");
}

TEST(SlurmModel, GivesTheThreadsOfACoreToOneJob) {
  const std::string conf =
      "NodeName=n1 Sockets=1 CoresPerSocket=2 ThreadsPerCore=2\n"
      "PartitionName=all Nodes=ALL Default=YES\n";
  EXPECT_EQ(ModelRun(OnSite(conf, {OnCores("a", 0, 1, 60), OnCores("b", 0, 1, 60),
                                   OnCores("c", 0, 1, 60)}))
                .Starts(),
            "a@0 b@0 c@60");
}

TEST(SlurmModel, KeepsJobsOutOfMaintenance) {
  TestScenario site =
      OnSite(EqualNodes(1), {OnCores("long", 0, 4, 600), OnCores("short", 0, 4, 60)});
  site.files[site.spec.failures.outages = "outages"] =
      "start,end,nodes,kind\n300,400,0,maintenance\n";
  EXPECT_EQ(ModelRun(site).Starts(), "long@400 short@0");
}

TEST(SlurmModel, FollowsAJobsOwnOptions) {
  const auto starts = [](const std::string& first, const std::string& second) {
    return ModelRun(OnSite(EqualNodes(1) + "Licenses=matlab:3",
                           {OnCores("7_1", 0, 1, 60, first), OnCores("7_2", 0, 1, 60, second)}))
        .Starts();
  };
  const auto with = [](const char* name, const char* value) {
    return fmt::format(R"("attributes": {{"{}": "{}"}})", name, value);
  };
  for (const std::string& both : {with("licenses", "matlab:2"), with("array", "1-2%1"),
                                  with("mem", "0"), with("dependency", "singleton")})
    EXPECT_EQ(starts(both, both), "7_1@0 7_2@60") << both;
  EXPECT_EQ(starts(with("exclusive", "user"), ""), "7_1@0 7_2@0");
  EXPECT_EQ(starts(with("exclusive", "user"), R"("user": "other")"), "7_1@0 7_2@60");
  EXPECT_EQ(starts(with("exclude", "n1"), with("nodelist", "n1")), "7_1:rejected 7_2@0");
}

TEST(SlurmModel, StartsThePartsOfAHeterogeneousJobTogether) {
  EXPECT_EQ(ModelRun(OnSite(EqualNodes(2), {OnCores("runs", 0, 4, 100), OnCores("9+0", 0, 4, 60),
                                            OnCores("9+1", 0, 2, 60)}))
                .Starts(),
            "runs@0 9+0@110 9+1@110");
}

TEST(SlurmModel, GivesAJobNodesOfOneOfItsAlternatives) {
  const std::string conf =
      "NodeName=n1 CPUs=4 Features=a\nNodeName=n[2-3] CPUs=4 Features=b\n"
      "PartitionName=all Nodes=ALL Default=YES\n";
  EXPECT_EQ(ModelRun(OnSite(conf, {OnCores("job", 0, 8, 60, R"("features": "[a|b]")")})).Nodes(),
            "job@1-2");
}

TEST(SlurmModel, NeverStartsAJobThatNeededAnotherToSucceed) {
  const auto after = [](const char* kind) {
    return fmt::format(R"("dependencies": ["a"], "attributes": {{"dependency": "{}:a"}})", kind);
  };
  EXPECT_EQ(ModelRun(OnSite(EqualNodes(1), {Holds("a", 0, 1, 100, R"("walltime": 60)"),
                                            OnCores("ok", 0, 1, 60, after("afterok")),
                                            OnCores("notok", 0, 1, 60, after("afternotok"))}))
                .Starts(),
            "a@0 ok:rejected notok@60");
}

class SlurmModelPreempts : public testing::TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(SlurmModelPreempts, AsThePartitionsModeSays) {
  const auto [mode, ends] = GetParam();
  const ModelRun run(
      OnSite(EqualNodes(1) + "PartitionName=urgent Nodes=ALL PriorityTier=2\n" +
                 "PreemptType=preempt/partition_prio\n" + mode,
             {OnCores("low", 0, 4, 600), OnCores("high", 100, 4, 60, R"("partition": "urgent")")}));
  EXPECT_EQ(run.Describe("finish_time"), ends);
}

// A job that is requeued at 100 s may start from 221 s on. Backfilling preempts, and the main pass
// of the same second starts the urgent job.
INSTANTIATE_TEST_SUITE_P(
    Modes, SlurmModelPreempts,
    testing::Values(std::pair("PreemptMode=SUSPEND,GANG", "low@660 high@160"),
                    std::pair("PreemptMode=REQUEUE", "low@830 high@160"),
                    std::pair("PreemptMode=REQUEUE\nJobRequeue=0", "low@100 high@160"),
                    std::pair("PreemptMode=CANCEL\nPreemptExemptTime=5", "low@310 high@370"),
                    std::pair("PreemptMode=OFF", "low@600 high@660")));

TEST(SlurmModel, ShrinksAMalleableJobForAWaitingOneAndGrowsItAfterwards) {
  const TestScenario site = OnFlatMachine(
      4, JobList({Flexible("malleable", 0, {1, 4}, Sleeps(50, 10)), Holds("rigid", 60, 2, 100)}));
  const ModelRun run(site);
  EXPECT_THAT(run.Starts(), HasSubstr("rigid@100"));
  EXPECT_EQ(run.results.summary.reconfigurations, 2U);
  const ModelRun as_slurm(site, "resize=no");
  EXPECT_THAT(as_slurm.Starts(), HasSubstr("rigid@500"));
  EXPECT_THAT(as_slurm.warnings, HasSubstr("at one size"));
}

TEST(SlurmModel, NamesEachSettingThatItDoesNotModel) {
  const ModelRun run(OnSite(EqualNodes(1) + kWithAccounts +
                                "SchedulerParameters=bf_continue,bf_busy_nodes\nJobSubmitPlugins="
                                "lua\nMailProg=/bin/mail\n"
                                "PartitionName=other Nodes=ALL MaxCPUsPerNode=10 "
                                "GraceTime=0\nPriorityFlags=DEPTH_OBLIVIOUS\n",
                            {OnCores("a", 0, 1, 60, R"("attributes": {"switches": "1"})")},
                            "add qos q UsageThreshold=2 Description=x MaxTRES=gres/fpga=1"));
  EXPECT_THAT(run.warnings,
              HasSubstr("JobSubmitPlugins, MaxCPUsPerNode of partitions, MaxTRESPerJob=gres/fpga, "
                        "PriorityFlags=DEPTH_OBLIVIOUS, SchedulerParameters=bf_busy_nodes, "
                        "sacctmgr's usagethreshold\n"));
  EXPECT_THAT(run.warnings, HasSubstr("without --switches"));
}

TEST(SlurmModel, IsToldNoPassword) {
  const auto simulation =
      Must(OnSite(EqualNodes(1) + "AccountingStoragePass=secret\nJobCompLoc=http://me:secret@db\n",
                  {OnCores("a", 0, 1, 60)})
               .Open());
  EXPECT_THAT(simulation->info().slurm_conf, HasSubstr("PartitionName"));
  EXPECT_THAT(simulation->info().slurm_conf, testing::Not(HasSubstr("secret")));
}

TEST(SlurmModel, NamesAReservationThatNoInputHas) {
  const ModelRun run(OnSite(
      EqualNodes(1), {OnCores("a", 0, 1, 60, R"("attributes": {"reservation": "course"})")}));
  EXPECT_EQ(run.Starts(), "a@0");
  EXPECT_THAT(run.warnings, HasSubstr(R"(without the reservation "course")"));
}

// The first calculation of priorities is at 290 s.
TEST(SlurmModel, AJobForWholeNodesGrowsToTheirSizeInItsPriority) {
  const auto starts = [](double first_ends) {
    return ModelRun(OnSite(EqualNodes(1) + kWithAccounts + "PriorityWeightJobSize=1000\n",
                           {OnCores("first", 0, 4, first_ends), OnCores("two", 5, 2, 60),
                            OnCores("whole", 5, 1, 60, R"("exclusive": true)")}))
        .Starts();
  };
  EXPECT_EQ(starts(120), "first@0 two@120 whole@180");
  EXPECT_EQ(starts(600), "first@0 two@660 whole@600");
}

}  // namespace
}  // namespace batchloop
