#include <absl/strings/str_replace.h>

#include "simcore/formats/workloads/job_fields.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "tests/simcore/formats/workloads/logs/read_log.h"
#include "tests/support/files.h"

namespace batchloop {
namespace {

std::string Sample(const std::string& name) {
  return ReadWholeFile(SourcePath("tests/fuzz/seeds/" + name));
}

std::vector<std::string> InShort(const std::string& log) {
  constexpr double kFirstSubmission = 1714636800;
  std::vector<std::string> jobs;
  for (const Job& job : JobsOfLog(log)) {
    const LoggedSize size = LoggedSizeOf(job);
    jobs.push_back(fmt::format("{} at {} waits {} runs {} of {} on {}/{}/{}: {}", job.request.id,
                               job.request.submit_time - kFirstSubmission, job.recorded_wait,
                               job.run_time,
                               job.overrun_limit > 0 ? job.overrun_limit : job.request.walltime,
                               size.cpus, size.hosts, size.gpus, kEndings[Raw(job.ending)]));
  }
  return jobs;
}

TEST(Pbs, CountsWhatJobsGotInEachSpelling) {
  const std::string log = Sample("pbs/accounting");
  EXPECT_THAT(InShort(log),
              ElementsAre("51.head at 5 waits 5 runs 3600 of 7200 on 16/2/2: success",
                          "52[3].head at 100 waits 3500 runs 630 of 600 on 7/2/0: timeout",
                          "53.head at 200 waits 4000 runs 600 of inf on 12/3/6: cancellation"));
  EXPECT_THAT(SkippedOfLog(log),
              ElementsAre("1: a record of something other than a job's end",
                          "4: the record of a whole array", "6: it never started"));
  EXPECT_EQ(JobsOfLog(log).at(0).request.account, "sea life");
  EXPECT_EQ(JobsOfLog(log).at(1).request.partition, "short");
}

TEST(Pbs, TakesTheRequestWhereTheListOfHostsHasNoCpus) {
  for (const char* size :
       {"exec_host=n1/0+n2/0 Resource_List.select=2:ncpus=24",
        "exec_host=n1/0 Resource_List.ncpus=48", "exec_host=login1/5 Resource_List.mppwidth=48"}) {
    EXPECT_EQ(JobsOfLog(fmt::format("05/02/2024 09:00:10;E;1;qtime=1 start=1 end=2 {}", size))
                  .at(0)
                  .request.nodes.min,
              48U)
        << size;
  }
}

TEST(Lsf, FindsTheFieldsBehindItsLists) {
  const std::string log = Sample("lsf/lsb.acct");
  EXPECT_THAT(InShort(log),
              ElementsAre("61 at 0 waits 10 runs 3600 of 7200 on 8/2/0: success",
                          "62[3] at 100 waits 3500 runs 630 of 600 on 2/1/0: timeout"));
  EXPECT_THAT(SkippedOfLog(log), ElementsAre("2: a record of something other than a job's end",
                                             "4: it never started"));
  EXPECT_EQ(JobsOfLog(log).at(0).request.account, "sea");
  EXPECT_BAD_INPUT(TryLog(log.substr(0, log.find("4*n2"))), "no whole record");
}

TEST(GridEngine, ReadsSecondsAndMillisecondsAndLeavesOutTasksOfParallelJobs) {
  const std::string log = Sample("grid_engine/accounting");
  EXPECT_THAT(InShort(log),
              ElementsAre("71 at 0 waits 10 runs 3600 of 7200 on 8/0/2: success",
                          "72.3 at 100 waits 3500 runs 630.5 of 600 on 1/0/0: timeout"));
  EXPECT_THAT(SkippedOfLog(log), ElementsAre("3: a step of a job", "5: it never started"));
}

TEST(SacctJson, ReadsOldAndNewFormsOfNumbersAndStates) {
  const std::string log = Sample("sacct_json/jobs.json");
  EXPECT_THAT(InShort(log), ElementsAre("80_0 at 0 waits 10 runs 3600 of 7200 on 4/1/1: success",
                                        "82 at 100 waits 3510 runs 630 of 600 on 2/1/1: timeout",
                                        "83 at 200 waits 0 runs 5 of inf on 1/1/1: failure"));
  EXPECT_THAT(SkippedOfLog(log), ElementsAre("0: it never started"));
  EXPECT_THAT(JobsOfLog(log).at(1).request.dependencies, ElementsAre("80_0"));
  EXPECT_BAD_INPUT(TryLog(absl::StrReplaceAll(log, {{"3600", "\"long\""}})),
                   "jobs[0].time.elapsed");
  EXPECT_BAD_INPUT(TryLog(R"({"jobs": [{"job_id": 1, "job_state": ["RUNNING"]}]})"), "squeue");
}

TEST(Recognition, RefusesNumbersThatOnlyStandInTheRightPlaces) {
  for (const char* text :
       {"a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r\n1,2,3,4,5,6,7,8,9,1,1,1,1,1,1,1,1,1\n",
        "1 2 3 4 5 6 7 8 9 10\n", "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18\n",
        "7 1 ann 4 5 x 7 8 9 10 1 1 1 1 1 1 -1 -1\n", "Dear colleague,\nhere are the jobs.\n"}) {
    EXPECT_BAD_INPUT(TryLog(text), "PBS, LSF or Grid Engine") << text;
    EXPECT_BAD_INPUT(TryLog(text), "--columns") << text;
  }
}

TEST(Recognition, WarnsOfMillisecondsInAFormatThatCountsSeconds) {
  EXPECT_THAT(Must(TryLog("1 1714636800000 0 5 1 -1 -1 1 9 -1 1 1 1 -1 1 1 -1 -1\n")).warnings,
              ElementsAre(HasSubstr("milliseconds")));
}

TEST(Recognition, RefusesColumnsForAFormatThatHasNone) {
  for (const char* sample : {"pbs/accounting", "sacct_json/jobs.json"})
    EXPECT_BAD_INPUT(TryLog(Sample(sample), {.columns = "JobID"}), "--columns is for a table");
}

}  // namespace
}  // namespace batchloop
