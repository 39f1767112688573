#include "simcore/local/loaded_scenario.h"
#include "simcore/workload/writers.h"
#include "tests/simcore/formats/workloads/logs/read_log.h"
#include "tests/support/random.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

using Words = std::vector<std::string>;

std::string RandomSacctExport() {
  // A table may tell its sizes in any of the three units, or in all.
  const auto sizes = PickFrom(Words{"NCPUS|NNodes|gpus", "NCPUS|x|y", "x|NNodes|y", "x|y|gpus"});
  std::string text = fmt::format(
      "JobID|User|Submit|Eligible|ElapsedRaw|Timelimit|State|Priority|{}|ReqMem|SubmitLine\n",
      sizes);
  uint32_t now = 1'700'000'000;
  for (uint32_t job = 1, jobs = Pick(1, 25); job <= jobs; ++job) {
    now += Pick(0, 200);
    const uint32_t hosts = Pick(1, 4);
    text += fmt::format(
        "{}{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|sbatch {} {}\n",
        Pick(0, 9) == 0 ? Pick(1, job) : job, PickFrom(Words{"", "", "_1", "+1"}), Pick(1, 3), now,
        now + 100 * Pick(0, 1), Pick(1, 900), PickFrom(Words{"5:00", "20:00", "UNLIMITED"}),
        PickFrom(Words{"COMPLETED", "FAILED", "TIMEOUT", "CANCELLED"}), Pick(0, 3),
        hosts * Pick(1, 4), hosts, hosts * Pick(1, 2), PickFrom(Words{"", "1000Mc", "3Gn", "7G"}),
        PickFrom(Words{"", "", "--exclusive"}),
        Pick(0, 4) == 0 ? fmt::format("-d afterok:{}", Pick(1, job)) : "");
  }
  return text;
}

std::string RandomSwfLog() {
  auto text =
      PickFrom(Words{"", "; MaxProcs: 16\n", "; MaxNodes: 4\n", "; UnixStartTime: 1700000000\n"});
  uint32_t now = 0;
  for (uint32_t job = 1, jobs = Pick(1, 25); job <= jobs; ++job) {
    now += Pick(0, 200);
    text +=
        fmt::format("{} {} {} {} {} -1 -1 -1 {} {} {} {} 1 -1 1 1 {} {}\n", 2 * job, now,
                    Pick(0, 50), Pick(0, 900), Pick(1, 4), PickFrom(Words{"-1", "300", "1200"}),
                    PickFrom(Words{"-1", "2000000"}), PickFrom(Words{"0", "1", "5"}), Pick(1, 3),
                    Pick(0, 3) == 0 ? std::to_string(2 * Pick(1, job)) : "-1", Pick(0, 60));
  }
  return text;
}

// Users may have other numbers in an SWF log.
std::vector<std::map<std::string, std::string>> Outcome(const TestScenario& scenario,
                                                        const std::string& policy) {
  const Results results = RunPolicy(scenario, policy);
  std::vector<std::map<std::string, std::string>> rows;
  for (const char* table : {kJobsFile, kAllocationsFile}) {
    for (Row& row : results.Table(table)) {
      row.cells.erase("user");
      rows.push_back(std::move(row.cells));
    }
  }
  return rows;
}

TEST(Conversion, GivesTheSameRunOnAnyMachine) {
  CheckProperty(150, [] {
    const std::string log = Pick(0, 1) == 0 ? RandomSacctExport() : RandomSwfLog();
    TestScenario scenario = OnFlatMachine(PickFrom<uint32_t>({4, 16}), log);
    scenario.spec.machine = {PickFrom<uint32_t>({0, 4}), PickFrom<uint32_t>({0, 2})};
    scenario.spec.machine.allocate =
        scenario.spec.machine.gpus == 0 && Pick(0, 1) == 0 ? Allocate::kCores : Allocate::kNodes;
    if (scenario.spec.machine.allocate == Allocate::kNodes && Pick(0, 1) == 0) {
      scenario.spec.machine.memory = 0x1p33;
      scenario.spec.machine.allocate = PickFrom<Allocate>({Allocate::kNodes, Allocate::kShares});
    }
    scenario.spec.kill_at_request = Pick(0, 1) == 0;
    const auto policy = PickFrom(Words{"easy", "conservative", "priority", "fair-share"});
    const auto direct = Outcome(scenario, policy);
    const Workload workload = Must(TryLog(log)).workload;
    Words losses;
    for (const std::string& text : {WriteJobList(workload), Must(WriteSwf(workload, losses))}) {
      scenario.files[scenario.spec.workload] = text;
      Require(Outcome(scenario, policy) == direct,
              fmt::format("the run differs through\n{}from\n{}", text, log));
    }
    // SWF does not tell afterok from afterany, and nor does a built-in policy.
    std::erase_if(losses, [](const std::string& loss) {
      return loss.ends_with("only batchloop reads") ||
             loss.ends_with("arguments \"dependency\"; a .json file can");
    });
    Require(losses.empty(), "SWF has lost something of\n" + log);
  });
}

TEST(Conversion, KeepsAJobListsNodesAndLackOfLimits) {
  TestScenario scenario = OnFlatMachine(4, JobList({Holds("a", 0, 3, 100, R"("walltime": 200)"),
                                                    Holds("b", 1, 4, 9), Holds("c", 2, 1, 9)}));
  scenario.spec.machine.cores = 8;
  const auto direct = Outcome(scenario, "easy");
  Words losses;
  std::string& text = scenario.files[scenario.spec.workload];
  text = Must(WriteSwf(Must(TryLog(text)).workload, losses));
  EXPECT_EQ(Outcome(scenario, "easy"), direct);
}

TEST(Conversion, KeepsFlexibleJobsInAJobListOnly) {
  TestScenario scenario = OnFlatMachine(8, BusyLog(50, 8));
  scenario.spec.shaping = {.malleable = 0.5, .evolving = 0.2};
  const PreparedWorkload prepared = Must(TryLog(BusyLog(50, 8), scenario.spec.shaping));
  EXPECT_THAT(prepared.warnings, ElementsAre(HasSubstr("each CPU of the log has become a node")));
  const Results converted =
      RunPolicy(OnFlatMachine(8, WriteJobList(prepared.workload)), "malleable-pref");
  const Results direct = RunPolicy(scenario, "malleable-pref");
  EXPECT_EQ(converted.files.at(kAllocationsFile), direct.files.at(kAllocationsFile));
  // A job list has no logged times, so these come from running each job alone.
  EXPECT_THAT(Column(converted.Table(), "work_time"),
              testing::Pointwise(testing::DoubleNear(1e-6), Column(direct.Table(), "work_time")));
  Words losses;
  EXPECT_BAD_INPUT(WriteSwf(prepared.workload, losses), "SWF cannot say");
}

TEST(Conversion, WritesSwfByItsDefinitionAndSaysWhatThatLoses) {
  Words losses;
  const std::string text =
      Must(WriteSwf(Must(TryLog("JobID|User|QOS|Submit|ElapsedRaw|TimelimitRaw|NCPUS\n"
                                "2|ann|high|1700000000|10|1|4\n"
                                "1_7|bob|high|1700000005|20|1|4\n"))
                        .workload,
                    losses));
  EXPECT_THAT(text, HasSubstr("; UnixStartTime: 1700000000\n"));
  EXPECT_TRUE(
      text.ends_with("\n1 0 -1 10 4 -1 -1 4 60 -1 1 1 -1 -1 -1 -1 -1 -1\n"
                     "2 5 -1 20 4 -1 -1 4 60 -1 1 2 -1 -1 -1 -1 -1 -1\n"))
      << text;
  EXPECT_THAT(text, Not(HasSubstr("ann")));
  EXPECT_THAT(losses, ElementsAre(HasSubstr("names"), HasSubstr("\"qos\""),
                                  HasSubstr("no fields for qos")));
}

TEST(Conversion, KeepsEveryRequest) {
  const std::string list = R"([
    {"type": "rigid", "submit_time": 0, "run_time": 5, "num_cores": 24, "memory_per_core": "1500M",
     "features": "(a|b)&ib", "qos": "high", "cancel_after": "1h", "partition": "debug"},
    {"type": "rigid", "submit_time": 1, "run_time": 5, "num_nodes": 2, "num_cores_per_node": 3,
     "num_gpus": 3, "gpu_type": "a100", "memory_per_node": 1234567, "exclusive": true},
    {"type": "rigid", "submit_time": 2, "run_time": 5, "num_nodes": 8, "num_hosts": 2}])";
  const Workload workload = Must(TryLog(list)).workload;
  Words losses;
  for (const std::string& text : {WriteJobList(workload), Must(WriteSwf(workload, losses))}) {
    const PreparedWorkload again = Must(TryLog(text));
    EXPECT_THAT(again.warnings, IsEmpty());
    for (size_t i = 0; i < workload.jobs.size(); ++i) {
      EXPECT_EQ(again.workload.jobs.at(i).request, workload.jobs[i].request) << text;
      EXPECT_EQ(again.workload.jobs.at(i).cancel_after, workload.jobs[i].cancel_after);
    }
  }
  EXPECT_THAT(losses, ElementsAre(HasSubstr("no fields for cancel_after, exclusive, features")));
}

TEST(Conversion, PutsMemoryIntoSwfsOwnField) {
  Words losses;
  const std::string text = Must(
      WriteSwf(Must(TryLog("Submit|ElapsedRaw|TimelimitRaw|NCPUS|ReqMem\n0|10|1|4|2Mc\n")).workload,
               losses));
  EXPECT_THAT(text, HasSubstr(" 4 60 2048 1 "));
  EXPECT_THAT(losses, IsEmpty());
}

TEST(Conversion, OfASpanNamesNoJobOutsideIt) {
  const std::string list =
      JobList({Holds("a", 0, 1, 5), Holds("b", 9, 1, 5, R"("dependencies": ["a"])")});
  EXPECT_THAT(JobsOfLog(WriteJobList(Must(TryLog(list, {.from_seconds = 5})).workload)), SizeIs(1));
}

}  // namespace
}  // namespace batchloop
