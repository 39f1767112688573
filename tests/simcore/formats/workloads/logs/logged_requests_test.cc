// What the jobs of each kind of log ask for besides their sizes.

#include "tests/simcore/formats/workloads/logs/read_log.h"
#include "tests/support/files.h"

namespace batchloop {
namespace {

constexpr uint64_t kMega = uint64_t{1} << 20;
constexpr uint64_t kGiga = uint64_t{1} << 30;

std::string Event(const std::string& options, const std::string& run_time = "10") {
  return fmt::format("-dt 5 -e submit_batch_job | -sim-walltime {} -t 10 {} job.sh\n", run_time,
                     options);
}

Job JobOf(const std::string& log, const WorkloadOptions& options = {}) {
  return JobsOfLog(log, options).at(0);
}

ResourceRequest AskedIn(const std::string& log, const WorkloadOptions& options = {}) {
  return *JobOf(log, options).request.resources;
}

std::vector<std::string> WarningsOfLog(const std::string& log,
                                       const WorkloadOptions& options = {}) {
  return Must(TryLog(log, options)).warnings;
}

// A job of 8 CPUs on 2 nodes, with more columns.
std::string Table(const std::string& names, const std::string& cells) {
  return fmt::format("JobID|Submit|ElapsedRaw|TimelimitRaw|NCPUS|NNodes|{}\n1|0|10|1|8|2|{}\n",
                     names, cells);
}

TEST(SlurmEvents, ALineGivesAJob) {
  const Job job = JobOf(
      "-dt  10.5 -e submit_batch_job | -jid  1001 -sim-walltime 15.00 --uid=ann -t 00:06:01 -n 24 "
      "--ntasks-per-node=12 -A physics -p main -q high --constraint=\"a|b\" --mem=500000 job.sh");
  const JobRequest& request = job.request;
  EXPECT_EQ(std::tie(request.id, request.user, request.account, request.partition),
            std::tuple("1001", "ann", "physics", "main"));
  EXPECT_EQ(std::tuple(request.submit_time, job.run_time, request.walltime),
            std::tuple(10.5, 15, 420));
  EXPECT_EQ(*request.resources,
            (ResourceRequest{.memory_per_node = 500000 * kMega, .features = "a|b", .qos = "high"}));
}

TEST(SlurmEvents, OptionsGiveTheSizeThatSlurmWould) {
  // CPUs, nodes and GPUs; -1 for none.
  const std::pair<const char*, std::tuple<uint32_t, int, int>> cases[] = {
      {"", {1, 1, -1}},
      {"-N 3", {3, 3, -1}},
      {"-n 24", {24, -1, -1}},
      {"-n1 -c16", {16, 1, -1}},
      {"-n 25 --ntasks-per-node=12", {25, 3, -1}},
      {"-N 2 --ntasks-per-node 4 --cpus-per-t=3", {24, 2, -1}},
      {"-N 4 -n 2", {2, 2, -1}},
      {"-N 2 --mincpus=5", {10, 2, -1}},
      {"-N 2 --gres=gpu", {2, 2, 2}},
      {"-N 2 --gres=gpu:1 --gres=gpu:v100:3", {2, 2, 6}},
      {"-n 4 --gpus-per-task=2", {4, -1, 8}},
      {"-G 8 --cpus-per-gpu=4", {32, -1, 8}},
      {"--gpus=2 --ntasks-per-gpu=3", {6, -1, 2}},
      {"-n 2 job.sh -n 9", {2, -1, -1}}};
  for (const auto& [options, size] : cases) {
    const Job job = JobOf(Event(options));
    EXPECT_EQ(std::tuple(job.request.nodes.min, job.recorded_hosts, job.recorded_gpus), size)
        << options;
  }
  EXPECT_EQ(JobOf(Event("-n 24 --gres=gpu:2")).request.gpus_per_node, (CountRange{2, 2}));
}

TEST(SlurmEvents, OptionsGiveMemoryAndTypes) {
  const std::pair<const char*, ResourceRequest> cases[] = {
      {"--mem 64GB", {.memory_per_node = 64 * kGiga}},
      {"--mem-per-cpu=2800", {.memory_per_core = 2800 * kMega}},
      {"-N 2 --gres=gpu:a100:2 --mem-per-gpu=8g",
       {.memory_per_node = 16 * kGiga, .gpu_type = "a100"}},
      {"--gres=gpu:1g.5gb", {.gpu_type = "1g.5gb"}},
      {"--gpus-per-node=volta:3", {.gpu_type = "volta"}},
      {"--mem=0", {.memory_per_node = kMega, .exclusive = true}},
      {"--gpus=8 --mem-per-gpu=20G", {.memory_per_core = 20 * kGiga}},
      {"--exclusive", {.exclusive = true}}};
  for (const auto& [options, asked] : cases) EXPECT_EQ(AskedIn(Event(options)), asked) << options;
}

TEST(SlurmEvents, AJobRunsUpToItsLimitAtMost) {
  const std::vector<Job> jobs = JobsOfLog(Event("", "-1") + Event("", "601") + Event("", "0"));
  EXPECT_EQ(std::pair(jobs[0].run_time, jobs[0].ending), std::pair(600.0, Ending::kSuccess));
  EXPECT_EQ(std::pair(jobs[1].run_time, jobs[1].ending), std::pair(600.0, Ending::kTimeout));
  EXPECT_EQ(jobs[2].run_time, 0);
}

TEST(SlurmEvents, ANameGivesTheIdThatDependenciesUse) {
  const std::vector<Job> jobs = JobsOfLog(Event("-J jobid_007") + Event("-J b -d afterok:7"));
  EXPECT_EQ(jobs[0].request.id, "7");
  EXPECT_THAT(jobs[1].request.dependencies, ElementsAre("7"));
}

TEST(SlurmEvents, EachKindOfOptionThatIsNotHonouredGetsOneWarning) {
  EXPECT_THAT(
      WarningsOfLog(Event("-o out --mail-type END -w n1") + Event("--nodelist=n2 --fly high") +
                    Event("--gres=fpga:1") + "-dt 9 -e cancel_job | -jid 1\n"),
      ElementsAre(HasSubstr("other than submit_batch_job (first on line 4)"),
                  HasSubstr("--nodelist is not honoured (2 times, first for job \"1\")"),
                  HasSubstr("\"fpga\""), HasSubstr("unknown option \"--fly\"")));
}

TEST(SlurmEvents, OptionsThatSlurmHonoursBecomeAttributesAndNeedNoWarningThere) {
  const std::string log =
      Event("--nice -w n[1-3] -L a:2 --gres=gpu:1,fpga:2 --exclusive=user --time-min=5 -c 2");
  const Job job = JobOf(log, {.for_slurm = true});
  EXPECT_EQ(job.request.attributes, (Named<std::string>{{"nice", "100"},
                                                        {"nodelist", "n[1-3]"},
                                                        {"licenses", "a:2"},
                                                        {"gres", "fpga:2"},
                                                        {"exclusive", "user"},
                                                        {"time-min", "5"},
                                                        {"cpus-per-task", "2"}}));
  EXPECT_EQ(job.recorded_hosts, 3);
  EXPECT_FALSE(job.request.resources->exclusive);
  EXPECT_THAT(WarningsOfLog(log, {.for_slurm = true}), IsEmpty());
  EXPECT_TRUE(JobOf(log).request.resources->exclusive);
  EXPECT_THAT(WarningsOfLog(log), SizeIs(6));
}

TEST(SlurmEvents, AnArrayGivesAJobForEachTask) {
  std::vector<std::string> ids;
  for (const Job& job : JobsOfLog(Event("-a 1-5:2,8%2") + Event(""))) ids.push_back(job.request.id);
  EXPECT_THAT(ids, ElementsAre("1_1", "1_3", "1_5", "1_8", "2"));
  EXPECT_THAT(WarningsOfLog(Event("-a 1-5%2")), ElementsAre(HasSubstr("running tasks")));
  EXPECT_BAD_INPUT(TryLog(Event("-a 5-1")), "--array: expected tasks");
}

TEST(SlurmEvents, OnlySlurmGetsThePartsOfAHeterogeneousJobApart) {
  const std::string log = Event("--uid=ann -n 4 : -n 2 job.sh : -n 9");
  EXPECT_EQ(JobOf(log).request.nodes.min, 6);
  const std::vector<Job> parts = JobsOfLog(log, {.for_slurm = true});
  ASSERT_THAT(parts, SizeIs(2));
  EXPECT_EQ(parts[1].request.id, "1+1");
  EXPECT_EQ(parts[1].request.user, "ann");
  EXPECT_EQ(parts[1].request.walltime, parts[0].request.walltime);
}

TEST(SlurmEvents, AJobIsSubmittedOnceItMayBegin) {
  EXPECT_EQ(JobOf(Event("--begin=now+2hours")).request.submit_time,
            JobOf(Event("")).request.submit_time + 7200);
  EXPECT_THAT(WarningsOfLog(Event("--begin=teatime")), ElementsAre(HasSubstr("--begin is not")));
}

TEST(SlurmEvents, ABadValueIsRefusedWithItsLine) {
  for (const auto& [options, message] :
       {std::pair{"-n many", "log:2: --ntasks: expected a whole number"},
        {"-N 0", "--nodes: expected"},
        {"-c 1.5", "--cpus-per-task: expected"},
        {"--mem=lots", "--mem: expected a size"},
        {"-t 1h", "--time: expected a time"},
        {"-C a&", "--constraint: expected the name of a feature"}})
    EXPECT_BAD_INPUT(TryLog(Event("") + Event(options)), message);
  EXPECT_BAD_INPUT(TryLog(Event("", "1,5")), "-sim-walltime: expected seconds");
  EXPECT_BAD_INPUT(TryLog(Event("-t 0", "-1")), "a time limit to run up to");
  EXPECT_BAD_INPUT(TryLog("-dt 5 -e submit_batch_job -n 1"), "expected -dt SECONDS");
}

// Real Slurm has run these submissions, and sacct tells what it made of them.
TEST(SlurmEvents, AgreeWithWhatSlurmRecordedOfThem) {
  if (!HasOutsideData("measured/slurm-micro")) GTEST_SKIP();
  const auto read = [](const char* name) {
    std::map<std::string, Job> jobs;
    for (Job& job : JobsOfLog(ReadWholeFile(OutsideDataPath("measured/slurm-micro/") + name)))
      jobs[job.request.id] = job;
    return jobs;
  };
  const auto facts = [](const Job& job) {
    return std::tuple(job.request.nodes.min, job.recorded_hosts, job.recorded_gpus,
                      job.request.resources->memory_per_node, job.request.resources->qos,
                      job.request.user, job.request.account);
  };
  const std::map<std::string, Job> submitted = read("jobs500.events");
  const std::map<std::string, Job> recorded = read("sacct.txt");
  ASSERT_THAT(submitted, SizeIs(500));
  for (const auto& [id, job] : submitted) EXPECT_EQ(facts(job), facts(recorded.at(id))) << id;
}

TEST(TableRequests, MemoryIsReadInEachOfItsForms) {
  const std::tuple<const char*, const char*, ResourceRequest> cases[] = {
      {"ReqMem", "2800Mc", {.memory_per_core = 2800 * kMega}},
      {"ReqMem", "62.50Gn", {.memory_per_node = 64000 * kMega}},
      {"ReqMem", "16G", {.memory_per_node = 8 * kGiga}},
      {"ReqMem", "2147486648Mn", {.memory_per_core = 3000 * kMega}},
      {"ReqMem", "0n", {}},
      {"ReqMem", "0?", {}},
      {"ReqMem|AllocTRES", "1Gn|cpu=8,mem=6G", {.memory_per_node = 3 * kGiga}},
      {"ReqTRES", "cpu=8,mem=500M", {.memory_per_node = 250 * kMega}},
      {"Memory (GB)", "3", {.memory_per_node = 1536 * kMega}},
      {"mem_per_cpu_mb", "700", {.memory_per_core = 700 * kMega}},
      {"memory_per_node", "1073741824", {.memory_per_node = kGiga}},
      {"memory_per_node", "4 GiB", {.memory_per_node = 4 * kGiga}}};
  for (const auto& [names, cells, asked] : cases) {
    EXPECT_EQ(AskedIn(Table(names, cells)), asked) << cells;
    EXPECT_THAT(WarningsOfLog(Table(names, cells)), IsEmpty()) << cells;
  }
  EXPECT_EQ(AskedIn("id_job,time_submit,time_start,time_end,cpus_req,mem_req\n"
                    "1,5,6,9,4,9223372036854777808\n"),
            ResourceRequest{.memory_per_core = 2000 * kMega});
}

TEST(TableRequests, MemoryShowsTheDecimalMark) {
  const std::vector<Job> jobs = JobsOfLog("submit;run_time;nodes;mem_gb\n0;9;1;1,5\n1;9;1;2.048\n");
  EXPECT_EQ(jobs[0].request.resources->memory_per_node, 1536 * kMega);
  EXPECT_EQ(jobs[1].request.resources->memory_per_node, 2048 * kGiga);
}

TEST(TableRequests, MemoryThatIsInDoubtGetsAWarning) {
  EXPECT_THAT(WarningsOfLog(Table("mem", "64")),
              ElementsAre(HasSubstr("--columns memory=NAME:GB")));
  EXPECT_EQ(AskedIn(Table("mem", "64"), {.columns = "memory=mem:GB"}).memory_per_node, 32 * kGiga);
  EXPECT_BAD_INPUT(TryLog(Table("mem", "64"), {.columns = "memory=mem:hours"}), "a unit only for");
  EXPECT_THAT(WarningsOfLog(Table("ReqMem", "lots")), ElementsAre(HasSubstr("counts as none")));
}

TEST(TableRequests, TheTypeOfGpusIsTheOneThatWasAskedFor) {
  const char* const got = "cpu=8,gres/gpu=2,gres/gpu:a100=2";
  EXPECT_EQ(AskedIn(Table("AllocTRES", got)).gpu_type, "a100");
  EXPECT_EQ(AskedIn(Table("AllocTRES|ReqTRES", fmt::format("{}|gres/gpu=2", got))).gpu_type, "");
  EXPECT_EQ(AskedIn(Table("ReqGRES", "gpu:v100:1")).gpu_type, "v100");
}

TEST(TableRequests, TheSubmitLineAddsWhatNoColumnTells) {
  const Job job = JobOf(Table(
      "ReqMem|SubmitLine", "1Gn|sbatch --mem=9G --exclusive -C ib --gres=gpu:t4:2 a.sh --qos=x"));
  EXPECT_EQ(*job.request.resources,
            (ResourceRequest{
                .memory_per_node = kGiga, .gpu_type = "t4", .features = "ib", .exclusive = true}));
  EXPECT_EQ(job.recorded_gpus, 4);
  EXPECT_EQ(JobOf(Table("SubmitLine", "sbatch --wrap sleep 30 --gpus 3")).recorded_gpus, 3);
  EXPECT_EQ(JobOf(Table("SubmitLine", "sbatch train.sh --gpus 3")).recorded_gpus, -1);
  EXPECT_THAT(WarningsOfLog(Table("SubmitLine", "sbatch --array=1-9 -N 1-4 --reservation=r a.sh")),
              ElementsAre(HasSubstr("--reservation is not honoured")));
}

TEST(TableRequests, AWrappedCommandsOptionsDoNotOverruleTheTres) {
  const std::string log = Table("AllocTRES|SubmitLine",
                                "cpu=8,node=2|sbatch --wrap=python t.py --gpus 2 --constraint l2");
  EXPECT_EQ(JobOf(log).recorded_gpus, -1);
  EXPECT_EQ(AskedIn(log).features, "");
  EXPECT_THAT(WarningsOfLog(log),
              ElementsAre(HasSubstr("--constraint after"), HasSubstr("--gpus after")));
  EXPECT_EQ(JobOf(Table("AllocTRES|SubmitLine", "cpu=8,node=2|sbatch --gpus 2 a.sh")).recorded_gpus,
            2);
}

TEST(LogRequests, WhatCannotBeHonouredGetsAWarning) {
  const std::string pbs = "01/26/2016 00:00:37;E;1.pbs;qtime=5 start=6 end=9 Resource_List.";
  for (const auto& [log, warning] :
       {std::pair{Table("AllocTRES", "cpu=8,mem=lots"), "unreadable amount of memory"},
        {pbs + "select=1:ncpus=1:mem=lots", "unreadable amount of memory"},
        {pbs + "select=1:ncpus=1:gpu_model=v100", R"("gpu_model" of select)"},
        {pbs + "nodes=1:ppn=2:big+1:ppn=2:small", "properties that differ"}})
    EXPECT_THAT(WarningsOfLog(log), Contains(HasSubstr(warning))) << log;
  EXPECT_EQ(AskedIn(pbs + "nodes=1:ppn=2:big+1:ppn=2:big").features, "big");
}

TEST(LogRequests, SacctsJsonTellsMemoryAndTypes) {
  const auto asked = [](const std::string& members) {
    return AskedIn(fmt::format(
        R"({{"jobs": [{{"job_id": 1, "time": {{"submission": 5, "start": 6, "elapsed": 9}}, {}}}]}})",
        members));
  };
  const std::string size = R"({"type": "cpu", "count": 8}, {"type": "node", "count": 2})";
  EXPECT_EQ(
      asked(
          R"("qos": "high", "tres": {"allocated": [)" + size +
          R"(, {"type": "mem", "count": 4096}, {"type": "gres", "name": "gpu:t4", "count": 2}]})"),
      (ResourceRequest{.memory_per_node = 2 * kGiga, .gpu_type = "t4", .qos = "high"}));
  EXPECT_EQ(asked(R"("required": {"memory_per_cpu": {"set": true, "number": 512}},
                     "tres": {"allocated": [)" +
                  size + "]}"),
            ResourceRequest{.memory_per_core = 512 * kMega});
}

TEST(LogRequests, SwfTellsKilobytesForEachProcessor) {
  const std::vector<Job> jobs = JobsOfLog(
      "1 0 0 9 4 -1 100 4 60 2048 1 1 1 -1 1 1 -1 -1\n2 0 0 9 4 -1 100 4 60 -1 1 1 1 -1 1 1 -1 "
      "-1\n");
  EXPECT_EQ(jobs[0].request.resources->memory_per_core, 2 * kMega);
  EXPECT_EQ(jobs[1].request.resources->memory_per_core, 100 * 1024);
}

TEST(LogRequests, PbsTellsMemoryPropertiesAndPlacement) {
  const auto asked = [](const std::string& attributes) {
    return AskedIn("01/26/2016 00:00:37;E;1.pbs;qtime=5 start=6 end=9 " + attributes);
  };
  EXPECT_EQ(asked("Resource_List.select=2:ncpus=4:mem=3gb Resource_List.place=scatter:excl"),
            (ResourceRequest{.memory_per_node = 3 * kGiga, .exclusive = true}));
  EXPECT_EQ(asked("Resource_List.nodes=2:ppn=4:avx:gpus=1:default Resource_List.mem=1000mb"),
            (ResourceRequest{.memory_per_node = 500 * kMega, .features = "avx"}));
  EXPECT_EQ(asked("Resource_List.nodes=1:ppn=4 Resource_List.pmem=2gb").memory_per_core, 2 * kGiga);
}

std::string LsfRecord(const std::string& requirement, int options, int start, const char* hosts) {
  return fmt::format(
      R"("JOB_FINISH" "10.1" 900 7 1 {} 4 100 0 0 {} "ann" "q" "{}" "" "" "h" "" "" "" "" "f" 0 {} 32)",
      options, start, requirement, hosts);
}

TEST(LogRequests, LsfTellsMemoryAndExclusiveUse) {
  const char* const hosts = R"(2 "2*a" "2*b")";
  EXPECT_EQ(AskedIn(LsfRecord("span[ptile=2] rusage[swp=9:mem=4096]", 0x42, 200, hosts)),
            (ResourceRequest{.memory_per_node = 2 * kGiga, .exclusive = true}));
  EXPECT_EQ(AskedIn(LsfRecord("select[mem=9] rusage[mem=2GB/task]", 2, 200, hosts)),
            ResourceRequest{.memory_per_core = 2 * kGiga});
}

TEST(LogRequests, LsfTellsGpusForEachHostOrTask) {
  const char* const hosts = R"(2 "2*a" "2*b")";
  EXPECT_EQ(JobOf(LsfRecord("rusage[mem=1:ngpus_physical=3.00]", 2, 200, hosts)).recorded_gpus, 6);
  EXPECT_EQ(JobOf(LsfRecord("rusage[ngpus_physical=1/task]", 2, 200, hosts)).recorded_gpus, 4);
  const std::string effective = R"( "select[ngpus>0] rusage[ngpus_physical=1.00]")";
  EXPECT_EQ(JobOf(LsfRecord("", 2, 200, hosts) + effective).recorded_gpus, 2);
  EXPECT_THAT(WarningsOfLog(LsfRecord("rusage[ngpus_excl_p=1]", 2, 200, hosts)),
              Contains(HasSubstr("ngpus_excl_p")));
}

TEST(LogRequests, GridEngineTellsMemoryForEachSlot) {
  const auto asked = [](const std::string& resources) {
    return AskedIn(
        fmt::format("q:h:g:ann:n:7:sge:0:100:200:300:0:0:100:1:1:1:0:0:0:0:0:0:0:0:0:0:0:0:0:0:"
                    "NONE:d:mpi:4:0:1:"
                    "1:1:-l {} -pe mpi 4:0.000:NONE:1:0:0\n",
                    resources));
  };
  EXPECT_EQ(asked("h_vmem=9G,mem_free=1.5G,exclusive=TRUE"),
            (ResourceRequest{.memory_per_core = 1536 * kMega, .exclusive = true}));
  EXPECT_EQ(asked("h_vmem=2g").memory_per_core, 2'000'000'000);
}

TEST(ReplayCancelled, AJobHasWorkUntilItsCancellationOrItsLimit) {
  const std::string log =
      "JobID|Submit|Eligible|Start|End|Timelimit|State|AllocCPUS|ReqCPUS|NodeList\n"
      "1|100|100|100|150|00:10:00|COMPLETED|1|1|n1\n"
      "2|110|130|None|400|00:10:00|CANCELLED by 5|0|4|None assigned\n"
      "3|140|140|2000|2000|00:10:00|CANCELLED|0|2|None assigned\n"
      "4|150|Unknown|None|400|00:10:00|CANCELLED|0|2|None assigned\n"
      "5|160|160|Unknown|Unknown|00:10:00|PENDING|0|2|None assigned\n";
  EXPECT_THAT(JobsOfLog(log), SizeIs(1));
  const std::vector<Job> jobs = JobsOfLog(log, {.replay_cancelled = true});
  const auto facts = [](const Job& job) {
    return std::tuple(job.request.submit_time, job.cancel_after, job.run_time,
                      job.request.nodes.min, job.ending, job.recorded_wait);
  };
  ASSERT_THAT(jobs, SizeIs(3));
  EXPECT_EQ(jobs[0].cancel_after, kNever);
  EXPECT_EQ(facts(jobs[1]), std::tuple(130, 270, 270, 4U, Ending::kCancellation, -1));
  EXPECT_EQ(facts(jobs[2]), std::tuple(140, 1860, 600, 2U, Ending::kCancellation, -1));
}

TEST(ReplayCancelled, WorksForEachFormatThatTellsTheTime) {
  const std::string logs[] = {
      "1 100 800 -1 -1 -1 -1 4 -1 -1 5 1 1 -1 1 1 -1 -1\n", LsfRecord("", 2, 0, "0"),
      "01/26/2016 00:00:37;E;1.pbs;qtime=100 start=0 end=900 Resource_List.ncpus=4\n",
      R"({"jobs": [{"job_id": 1, "time": {"submission": 100, "eligible": 100, "start": 0, "end": 900,
          "elapsed": 0}, "state": {"current": ["CANCELLED"]},
          "tres": {"requested": [{"type": "cpu", "count": 4}]}}]})"};
  for (const std::string& log : logs) {
    EXPECT_BAD_INPUT(TryLog(log), "found no jobs");
    const Job job = JobOf(log, {.replay_cancelled = true});
    EXPECT_EQ(std::tuple(job.cancel_after, job.run_time, job.request.nodes.min),
              std::tuple(800, 800, 4U))
        << log;
  }
  EXPECT_THAT(WarningsOfLog(Event(""), {.replay_cancelled = true}),
              ElementsAre(HasSubstr("--replay-cancelled is not used")));
}

}  // namespace
}  // namespace batchloop
