#include "simcore/slurm_model/fair_share.h"
#include "tests/simcore/slurm_model/small_site.h"
#include "tests/support/random.h"

namespace batchloop {
namespace {

using testing::HasSubstr;

constexpr const char* kTwoGroups =
    "add account bio\nadd account geo\nadd user ann,bob account=bio\nadd user cat account=geo\n";

std::string OfUser(const char* user, const char* qos = "normal") {
  return fmt::format(R"("user": "{}", "qos": "{}")", user, qos);
}

TEST(SlurmModelLimits, HoldEachJobThatWouldPassOne) {
  const std::vector<std::string> jobs = {
      OnCores("a1", 0, 2, 60, OfUser("ann")), OnCores("a2", 0, 2, 60, OfUser("ann")),
      OnCores("b", 0, 1, 60, OfUser("bob")), OnCores("c", 0, 1, 60, OfUser("cat"))};
  for (const auto& [commands, starts] : std::vector<std::pair<std::string, std::string>>{
           {"", "a1@0 a2@0 b@0 c@0"},
           {"modify user ann set MaxJobs=1", "a1@0 a2@60 b@0 c@0"},
           {"modify account bio set MaxJobs=1", "a1@0 a2@60 b@0 c@0"},
           {"modify account bio set GrpJobs=1", "a1@0 a2@60 b@120 c@0"},
           {"modify account bio set GrpTRES=cpu=3", "a1@0 a2@60 b@0 c@0"},
           {"modify account bio set GrpTRES=node=1", "a1@0 a2@0 b@60 c@0"},
           {"modify account bio set GrpTRESRunMins=cpu=2", "a1@0 a2@110 b@50 c@0"},
           {"modify qos normal set MaxTRESPU=mem=300", "a1@0 a2@60 b@0 c@0"},
           {"modify qos normal set MaxJobsPA=2", "a1@0 a2@0 b@60 c@0"},
           {"modify qos normal set MaxSubmitJobsPerUser=1", "a1@0 a2:rejected b@0 c@0"},
           {"modify qos normal set MaxTRES=cpu=1", "a1:rejected a2:rejected b@0 c@0"},
           {"modify qos normal set MinTRES=cpu=2", "a1@0 a2@0 b:rejected c:rejected"},
           {"modify user cat set MaxWall=0", "a1@0 a2@0 b@0 c:rejected"},
           {"modify user ann set MaxJobs=1\nmodify qos normal set MaxJobsPU=2",
            "a1@0 a2@0 b@0 c@0"},
           {"modify user ann set MaxJobs=1\nmodify user ann set MaxJobs=-1",
            "a1@0 a2@0 b@0 c@0"}}) {
    EXPECT_EQ(ModelRun(OnSite(EqualNodes(4) + kWithAccounts, jobs, kTwoGroups + commands)).Starts(),
              starts)
        << commands;
  }
}

TEST(SlurmModelLimits, OfAPartitionsQosGoBeforeThoseOfTheJobs) {
  const auto starts = [](const std::string& flags) {
    return ModelRun(OnSite(EqualNodes(1) + kWithAccounts + "PartitionName=p Nodes=ALL QOS=tight",
                           {OnCores("a", 0, 1, 60, OfUser("ann") + R"(, "partition": "p")"),
                            OnCores("b", 0, 1, 60, OfUser("ann") + R"(, "partition": "p")")},
                           std::string(kTwoGroups) + "add qos tight MaxJobsPU=1\n" +
                               "modify qos normal set MaxJobsPU=2 " + flags))
        .Starts();
  };
  EXPECT_EQ(starts(""), "a@0 b@60");
  EXPECT_EQ(starts("Flags=OverPartQOS"), "a@0 b@0");
}

// Four CPU-minutes at 60 s, which halve every five minutes, are below one at the third calculation.
TEST(SlurmModelLimits, OnUsageLetGoAsItDecays) {
  const TestScenario site =
      OnSite(EqualNodes(1) + kWithAccounts + "PriorityDecayHalfLife=5",
             {OnCores("a", 0, 4, 60, OfUser("ann")), OnCores("b", 70, 1, 60, OfUser("ann"))},
             std::string(kTwoGroups) + "modify account bio set GrpTRESMins=cpu=0.9");
  EXPECT_EQ(ModelRun(site).Starts(), "a@0 b@890");
  const ModelRun for_good(site, "PriorityDecayHalfLife=0");
  EXPECT_EQ(for_good.Starts(), "a@0 b:rejected");
  EXPECT_THAT(for_good.warnings, HasSubstr("a limit would never let go"));
}

TEST(SlurmModelPriority, FollowsEachWeight) {
  const TestScenario site =
      OnSite(EqualNodes(1) + kWithAccounts,
             {OnCores("runs", 0, 4, 600, OfUser("ann")), OnCores("ann", 10, 3, 60, OfUser("ann")),
              OnCores("bob", 20, 4, 60, OfUser("bob")), OnCores("cat", 30, 3, 60, OfUser("cat")),
              OnCores("high", 40, 3, 60, OfUser("ann", "high"))},
             std::string(kTwoGroups) + "add qos high Priority=5\nmodify user ann set qos+=high");
  EXPECT_EQ(ModelRun(site).Starts(), "runs@0 ann@600 bob@660 cat@720 high@780");
  EXPECT_EQ(ModelRun(site, "PriorityWeightFairshare=1000").Starts(),
            "runs@0 ann@720 bob@660 cat@600 high@780");
  EXPECT_THAT(ModelRun(site, "PriorityWeightQOS=1000").Starts(), HasSubstr("high@600"));
  EXPECT_THAT(ModelRun(site, "PriorityWeightJobSize=1000").Starts(), HasSubstr("bob@600"));
  EXPECT_THAT(ModelRun(site, "PriorityWeightJobSize=1000,PriorityFavorSmall=yes").Starts(),
              HasSubstr("bob@780"));
  EXPECT_THAT(ModelRun(site, "PriorityWeightJobSize=8,PriorityWeightAge=1000,PriorityMaxAge=20min")
                  .Starts(),
              HasSubstr("ann@600"));
}

TEST(SlurmModelPriority, ADumpMeansTheSameAsItsScript) {
  const std::vector<std::string> jobs = {OnCores("a1", 0, 1, 60, R"("user": "Ann")"),
                                         OnCores("a2", 0, 1, 60, R"("user": "Ann")"),
                                         OnCores("a3", 0, 1, 60, R"("user": "Ann")")};
  EXPECT_EQ(ModelRun(OnSite(EqualNodes(1) + kWithAccounts, jobs,
                            "Cluster - 'c':Fairshare=1:QOS='normal'\nParent - 'root'\n"
                            "Account - 'bio':Description='a: b':GrpTRES=cpu=2\nParent - 'bio'\n"
                            "Account - 'lab':Fairshare=2147483647\nParent - 'lab'\n"
                            "User - 'ann':DefaultAccount='lab':Fairshare=1\n"))
                .Starts(),
            "a1@0 a2@0 a3@60");
}

TEST(SlurmModelPriority, BadAccountsAreExplained) {
  for (const auto& [commands, message] : std::vector<std::pair<std::string, std::string>>{
           {"add account a\nadd user u account=b", R"(accounts:2: there is no account "b")"},
           {"add account a GrpTRES=cpu=many", "GrpTRES: expected a list"},
           {"add account a\nadd account b parent=a\nmodify account a set parent=b", "below itself"},
           {"add qos q MaxWall=soon", "expected a time"}}) {
    const auto simulation =
        Must(OnSite(EqualNodes(1) + kWithAccounts, {OnCores("a", 0, 1, 1)}, commands).Open());
    EXPECT_THAT(Drive(*simulation, *Must(MakePolicy("slurm-model"))).ToString(),
                HasSubstr(message));
  }
}

TEST(SlurmModelUsage, IsTheSameHoweverOftenItIsSettled) {
  CheckProperty(100, [] {
    const slurm_model::PriorityRules rules{
        .half_life = PickFrom<double>({0, 600, 86400}),
        .reset = PickFrom<slurm_model::ResetPeriod>(
            {slurm_model::ResetPeriod::kNone, slurm_model::ResetPeriod::kDaily})};
    slurm_model::UsageClock clock(rules, -10);
    slurm_model::Counter often{.rate = {3}};
    slurm_model::Counter once = often;
    const uint32_t end = Pick(1, 200'000);
    for (uint32_t now = 0; now < end; now += Pick(1, 2000)) {
      clock.AdvanceTo(now);
      clock.Settle(often);
    }
    clock.AdvanceTo(end);
    clock.Settle(often);
    clock.Settle(once);
    const double difference = often.used[0] + often.recent[0] - once.used[0] - once.recent[0];
    Require(std::abs(difference) < 1e-6, fmt::format("they differ by {}", difference));
    if (rules.half_life == 0 && rules.reset == slurm_model::ResetPeriod::kNone)
      Require(std::abs(once.used[0] + once.recent[0] - 3.0 * end) < 1e-6, "usage is lost");
  });
}

}  // namespace
}  // namespace batchloop
