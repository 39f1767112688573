#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "tests/simcore/formats/workloads/logs/read_log.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

const char* const kExport = R"(JobID|JobName|Submit|Start|End|Timelimit|State|NCPUS
1|solve|2024-03-13T10:00:00|2024-03-13T10:00:05|2024-03-13T10:01:05|1-00:00:00|COMPLETED|4
2_7|mesh|2024-03-13T10:00:10|2024-03-13T10:02:10|2024-03-13T10:02:40|Partition_Limit|FAILED|2
)";

Results RunExport(const std::string& text, const std::string& columns = "") {
  TestScenario scenario = OnFlatMachine(4, text);
  scenario.spec.shaping.columns = columns;
  return RunPolicy(scenario);
}

std::string Changed(const std::vector<std::pair<std::string, std::string>>& changes) {
  return absl::StrReplaceAll(kExport, changes);
}

TEST(Sacct, KeepsRecordedWaitsBesideSimulatedOnes) {
  const std::vector<Row> rows = RunExport(kExport).Table();
  EXPECT_THAT(Column(rows, "execution_time"), ElementsAre(60, 30));
  EXPECT_THAT(Column(rows, "requested_time"), ElementsAre(86400, -1));
  EXPECT_THAT(Column(rows, "waiting_time"), ElementsAre(0, 50));
  EXPECT_THAT(Column(rows, "recorded_waiting_time"), ElementsAre(5, 120));
  EXPECT_EQ(rows.at(1).Text("job_id"), "2_7");
}

TEST(Sacct, GivesTheSameResultHoweverItWasSaved) {
  const Results clean = RunExport(kExport);
  for (const std::string& text :
       {Changed({{"|", ","}}), Changed({{"|", ";"}}), Changed({{"|", "\t"}}),
        Changed({{"\n", "|\n"}}), Changed({{"\n", "\r\n\r\n"}}),
        "\xEF\xBB\xBFJobs of March\n\n" + std::string(kExport), absl::AsciiStrToLower(kExport),
        absl::AsciiStrToUpper(kExport), Changed({{"2024-03-13T", "13/03/2024 "}}),
        Changed({{"2024-03-13T", "03/13/2024 "}}), Changed({{"2024-03-13T10:00:00", "1710324000"}}),
        Changed({{"solve", "a|b|3"}}), Changed({{"solve", "two\nlines"}}),
        Changed({{"|", ","}, {"mesh", "x, y"}}), Changed({{"Partition_Limit", "UNLIMITED"}})}) {
    const Results results = RunExport(text);
    EXPECT_EQ(results.files.at(kJobsFile), clean.files.at(kJobsFile)) << text;
    EXPECT_EQ(results.summary, clean.summary) << text;
  }
}

TEST(Sacct, TakesItsColumnsFromTheUserWhereItHasNoHeader) {
  const std::string text = kExport;
  const std::string rows = text.substr(text.find('\n') + 1);
  EXPECT_BAD_INPUT(OnFlatMachine(4, rows).Open(), "--columns");
  const Results named = RunExport(rows, "jobid,JobName%30,submit,start,end,timelimit,state,ncpus");
  EXPECT_EQ(named.files.at(kJobsFile), RunExport(text).files.at(kJobsFile));
}

TEST(Sacct, CountsEverySkippedRowWithItsReason) {
  const Summary summary =
      RunExport(
          std::string(kExport) +
          R"(1.batch|batch|2024-03-13T10:00:05|2024-03-13T10:00:05|2024-03-13T10:01:05||COMPLETED|4
1|solve|2024-03-13T10:00:00|2024-03-13T10:00:05|2024-03-13T10:01:05|1-00:00:00|COMPLETED|4
3|x|2024-03-13T10:00:00|None|2024-03-13T10:01:05|10:00|CANCELLED by 7|4
4|x|2024-03-13T10:00:00|2024-03-13T10:00:05|Unknown|10:00|RUNNING|4
5|x|yesterday|2024-03-13T10:00:05|2024-03-13T10:01:05|10:00|COMPLETED|4
Total|x|0|0|0|0||30
6|cut off
)")
          .summary;
  std::vector<std::string> reasons;
  reasons.reserve(summary.skipped_rows.size());
  for (const SkippedRows& rows : summary.skipped_rows)
    reasons.push_back(fmt::format("{}: {}", rows.first_line, rows.reason));
  EXPECT_THAT(reasons, ElementsAre("4: a step of a job", "5: a repeated row", "6: it never started",
                                   "7: it had not ended", "8: an unreadable time", "9: no job id",
                                   "10: it does not fit the columns"));
  EXPECT_EQ(summary.jobs + summary.skipped, 9U);
}

TEST(Sacct, NamesWhatIsAmbiguousOrMissing) {
  EXPECT_BAD_INPUT(OnFlatMachine(4, Changed({{"2024-03-13T", "03/04/2024 "}})).Open(), "day/month");
  EXPECT_BAD_INPUT(OnFlatMachine(4, Changed({{"NCPUS", "Other"}})).Open(), "a column for the size");
}

TEST(Sacct, TurnsTresIntoNodesAndGpus) {
  TestScenario scenario = OnFlatMachine(
      4, "JobID,Submit,Elapsed,AllocTRES,State\n1,0,01:00,cpu=10,gres/gpu=6,node=2,COMPLETED\n");
  scenario.spec.machine = {.cores = 8, .gpus = 4};
  const Row row = RunPolicy(scenario).Table(kAllocationsFile).at(0);
  EXPECT_EQ(row["number_of_resources"], 2);
  EXPECT_EQ(row["gpus_per_node"], 3);
}

TEST(Sacct, KeepsTheQosAndTheConstraintForTheScheduler) {
  EXPECT_THAT(JobsOfLog("Submit|Elapsed|NCPUS|QOS|Constraints\n0|00:05|1|high|[a|b]&c\n")
                  .at(0)
                  .request.attributes,
              ElementsAre(std::pair("qos", "high"), std::pair("constraint", "[a|b]&c")));
}

TEST(Sacct, TakesDependenciesFromTheCommandThatSubmittedAJob) {
  const auto log = [](const std::string& id, const std::string& options) {
    return "JobID|JobIDRaw|Submit|ElapsedRaw|TimelimitRaw|NCPUS|SubmitLine\n1|1|0|5|1|1|sbatch a\n"
           "2_0|3|0|5|1|1|sbatch a\n2_1|2|0|5|1|1|sbatch a\n" +
           id + "|9|1|5|1|1|sbatch " + options + "\n";
  };
  const auto dependencies = [&log](const std::string& options, const std::string& id = "9") {
    return JobsOfLog(log(id, options)).back().request.dependencies;
  };
  for (const char* options :
       {"-d afterok:1", "-dafterany:1", "-p all -d 1 job.sh", "-J two words -d afterok:1",
        "--dependency=1", "--depend 'afternotok:1'"})
    EXPECT_THAT(dependencies(options), ElementsAre("1")) << options;
  EXPECT_THAT(dependencies("-d afterok:1,afterany:2"), ElementsAre("1", "2_0", "2_1"));
  EXPECT_THAT(dependencies("-d afterok:3"), ElementsAre("2_0"));
  EXPECT_THAT(dependencies("-d aftercorr:2", "9_1"), ElementsAre("2_1"));
  EXPECT_THAT(dependencies("--deadline=now train.sh -d 1"), IsEmpty());
  for (const char* options :
       {"-d after:1", "-d afterok:1?afterok:2", "-d afterok:77", "-d afterok:9"}) {
    EXPECT_THAT(dependencies(options), IsEmpty()) << options;
    EXPECT_THAT(Must(TryLog(log("9", options))).warnings, ElementsAre(HasSubstr("job \"9\"")))
        << options;
  }
}

TEST(Sacct, WarnsOfAChangeOfClocksOnlyWhereOneMayHide) {
  const auto warnings = [](const std::string& day, const std::string& elapsed) {
    return Must(TryLog(fmt::format(
                    "Start|End|Elapsed|Timelimit|NCPUS\n{0}T00:30:00|{0}T04:30:00|{1}|1-00|1\n",
                    day, elapsed)))
        .warnings;
  };
  EXPECT_THAT(warnings("2024-03-10", ""), ElementsAre(HasSubstr("SLURM_TIME_FORMAT=%s")));
  EXPECT_THAT(warnings("2024-10-27", "05:00:00"), SizeIs(1));
  EXPECT_THAT(warnings("2024-10-27", "04:00:00"), IsEmpty());
  EXPECT_THAT(warnings("2024-03-17", ""), IsEmpty());
}

TEST(Tables, TellTheirUnitsByNameByOtherColumnsOrByTheUser) {
  const auto seconds = [](const std::string& text, const std::string& columns = "") {
    const Job job = JobsOfLog("cpus,submit_time," + text, {.columns = columns}).at(0);
    return std::pair(job.run_time, job.request.walltime);
  };
  const std::pair<double, double> expected(3600, 7200);
  for (const char* text :
       {"run_time,time_limit\n1,0,3600,7200", "run_time,time_limit\n1,0,3600,120",
        "Elapsed,Timelimit\n1,0,3600.0,7200.0", "ElapsedRaw,Timelimit\n1,0,3600,120",
        "Start,End,Elapsed,Timelimit\n1,5,5,3605,1:00,02:00",
        "Start,End,Elapsed,Timelimit\n1,5,5,3605,3600000,7200000",
        "Start,End,Timelimit\n1,5,5,3605,120", "Run time (h),walltime_minutes\n1,0,1,120",
        "run_time,walltime\n1,0,1h,2:00:00",
        "start_time,end_time,duration,wallclock_req\n1,5,5,3605,60,7200",
        "start_time,end_time,walltime\n1,1700000000000,1700000000000,1700003600000,7200"})
    EXPECT_EQ(seconds(text), expected) << text;
  for (const char* columns :
       {"run_time=took:min,walltime=cap:hours", "took=Elapsed:min, Cap=Timelimit:h",
        "NCPUS,Submit,run_time:min,walltime:h"})
    EXPECT_EQ(seconds("took,cap\n1,0,60,02:00", columns), expected) << columns;
  EXPECT_BAD_INPUT(TryLog("cpus,submit_time,run_time,walltime\n1,0,60,02:00"),
                   "an unreadable duration");
}

TEST(Tables, TakeTheUnitOfLimitsFromAJobThatTimedOut) {
  EXPECT_EQ(JobsOfLog("Submit|ElapsedRaw|Timelimit|State|NCPUS\n0|3610|3600|TIMEOUT|1\n")
                .at(0)
                .overrun_limit,
            3600);
  EXPECT_EQ(JobsOfLog("submit,run,time_limit,state,cpus\n0,130,2,TIMEOUT,1\n").at(0).overrun_limit,
            120);
}

TEST(Tables, NameWhatTheyLackAndWhatIsAmbiguous) {
  const std::string text = "job,submit_time,took,cpus\n1,0,5,1\n";
  EXPECT_BAD_INPUT(TryLog(text), "--columns run_time=NAME. Not understood: \"took\"");
  EXPECT_BAD_INPUT(TryLog(text, {.columns = "run_time=takes"}), "\"run_time=takes\"");
  EXPECT_BAD_INPUT(TryLog("submit_time;run_time;cpus\n0;3.600;1\n"), "thousands separator");
  EXPECT_BAD_INPUT(TryLog("submit_time,run_time,cpus\n45414.25,60,1\n"), "a spreadsheet's days");
  EXPECT_BAD_INPUT(TryLog("submit_time,run_time,cpus\n1.71E+09,60,1\n"), "an unreadable time");
  EXPECT_BAD_INPUT(TryLog("submit_time,run_time,cpus\n0,60,1.5\n"), "an unreadable size");
}

TEST(Sacct, DropsADependencyThatTheLogShowsWasNotKept) {
  const PreparedWorkload log =
      Must(TryLog("JobID|Submit|Start|End|Timelimit|NCPUS|SubmitLine\n1|5|5|900|60|1|sbatch a\n"
                  "2|6|6|900|60|1|sbatch run.sh --dependency=afterok:1\n"));
  EXPECT_THAT(log.workload.jobs.at(1).request.dependencies, IsEmpty());
  EXPECT_THAT(log.warnings, SizeIs(1));
}

TEST(Sacct, KeepsTheRunsOfARequeuedJobApartAndTasksOfOneIdTogether) {
  const std::string first =
      "JobID|Submit|Start|End|State|NCPUS\n4|1|1|3000|COMPLETED|4\n5|2|2|1002|NODE_FAIL|2\n";
  EXPECT_THAT(Column(RunExport(first + "5|1002|1100|2000|COMPLETED|2\n").Table(), "starting_time"),
              ElementsAre(1, 3000, 4000));
  EXPECT_THAT(Column(RunExport(first + "5|2|1100|2000|COMPLETED|2\n").Table(), "starting_time"),
              ElementsAre(1, 3000, 3000));
}

TEST(Sacct, TakesJoinedExportsOnlyWithOneHeader) {
  EXPECT_THAT(JobsOfLog(kExport + std::string(kExport)), SizeIs(2));
  EXPECT_BAD_INPUT(TryLog(kExport + Changed({{"Start|End", "End|Start"}})),
                   "log:4: this header differs");
}

TEST(Tables, KnowPlaceholdersForNeverAndCompactDates) {
  const std::string header =
      "job_id,submit_time,start_time,end_time,cpus\n1,20240101100000,20240101105900,20240101110100,"
      "2\n";
  EXPECT_EQ(JobsOfLog(header).at(0).run_time, 120);
  EXPECT_THAT(SkippedOfLog(header + "2,2024-01-15 10:00,1970-01-01 01:00,2024-01-15 11:00,4\n"
                                    "3,2024-01-15 10:00,2024-01-15 10:00,2106-02-07 06:28:14,4\n"),
              ElementsAre("3: it never started", "4: it had not ended"));
}

TEST(Tables, ReadADumpOfSlurmsDatabase) {
  const std::vector<Job> jobs = JobsOfLog(
      "id_job,time_submit,time_start,time_end,cpus_req,state,exit_code,timelimit,tres_alloc\n"
      "1,5,10,3610,20,6,0,60,\"1=40,4=2\"\n2,5,10,610,20,4,0,4294967295,\"1=40,4=2\"\n");
  ASSERT_THAT(jobs, SizeIs(2));
  EXPECT_EQ(std::tuple(jobs[0].ending, jobs[0].request.walltime, jobs[0].request.nodes.min,
                       jobs[0].recorded_hosts),
            std::tuple(Ending::kTimeout, 3600.0, 40U, 2));
  EXPECT_EQ(std::pair(jobs[1].ending, jobs[1].request.walltime),
            std::pair(Ending::kCancellation, kNever));
}

TEST(Tables, TellNamesThatOtherSystemsUseOtherwise) {
  const std::vector<Job> jobs = JobsOfLog(
      "job_id,submit,start,end,wall_time,num_nodes,ppn,gpus_per_node,job_state,Exit_status\n"
      "7,1,1,61,60,2,8,1,F,0\n7.0,1,1,31,30,1,1,0,F,0\n100.1,2,2,92,90,1,1,0,F,1\n");
  ASSERT_THAT(jobs, SizeIs(2));
  EXPECT_EQ(std::tuple(jobs[0].ending, jobs[0].request.nodes.min, jobs[0].recorded_gpus),
            std::tuple(Ending::kSuccess, 16U, 2));
  EXPECT_EQ(std::pair(jobs[1].request.id, jobs[1].ending),
            std::pair(std::string("100.1"), Ending::kFailure));
  const PreparedWorkload log =
      Must(TryLog("submit,start,end,wall_time,nodes,cpus\n1,1,61,60,n[1-2],8\n"));
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("no time limits")));
}

TEST(Tables, TakeGroupedIdsForNoStepsAndOneUnitForAllTimes) {
  const std::vector<Job> jobs = JobsOfLog(
      "JobID;queued;Start;ElapsedRaw;NCPUS\n999;45414,25;45414,5;3.600;1\n1.000;45415;45415;5;1\n",
      {.columns = "submit=queued:days"});
  ASSERT_THAT(jobs, SizeIs(2));
  EXPECT_EQ(jobs[0].recorded_wait, 21600);
  EXPECT_EQ(jobs[1].request.id, "1000");
}

TEST(Tables, WarnOfARowThatCannotBeRead) {
  EXPECT_THAT(Must(TryLog("submit,run,cpus,walltime\n0,5,1,9\n1,#REF!,1,9\n")).warnings,
              ElementsAre("log: skipped 1: an unreadable duration (first on line 3)",
                          R"(log:3: cannot read "#REF!" in the column "run")"));
}

TEST(Tables, ExplainEachColumn) {
  using ::testing::Pair;
  EXPECT_THAT(Must(TryLog("submit_time,took,NCPUS,ReqCPUS,user,colour\n0,5,1,1,ann,red\n",
                          {.columns = "run_time=took:min,unused=user"}))
                  .explanation,
              ElementsAre(Pair("Format", "table"), Pair("Column", "\"submit_time\": submission"),
                          Pair("Column", "\"took\": run time; a bare 1 is 60 s"),
                          Pair("Column", "\"NCPUS\": CPUs"),
                          Pair("Column", "\"ReqCPUS\": CPUs, where \"NCPUS\" has no value"),
                          Pair("Unused columns", "\"user\", \"colour\"")));
}

}  // namespace
}  // namespace batchloop
