#include <absl/strings/str_replace.h>

#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

// Each platform needs a process of its own.
class Platform : public ::testing::Test {
 protected:
  Outcome Run(const std::string& xml, const std::string& jobs, const Words& flags = {}) {
    return RunBatchloop(Words{"run", "--platform", folder_.Write("p.xml", xml), "--workload",
                              folder_.Write("jobs.json", jobs), "--out", folder_ / "out"} +
                        flags);
  }
  std::vector<Row> Jobs() const { return ParseCsv(ReadWholeFile(folder_ / "out/jobs.csv")); }

  std::string Summary() const { return ReadWholeFile(folder_ / "out/summary.json"); }

  // Runs a job of one node for 5 s, and returns the warnings.
  std::string RunOneJob(const std::string& xml) {
    const Outcome outcome = Run(xml, JobList({Holds("j", 0, 1, 5)}));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  }

  void ExpectRefusal(const std::string& xml, const std::string& jobs, const std::string& words,
                     const Words& flags = {}) {
    const Outcome outcome = Run(xml, jobs, flags);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("p.xml"), HasSubstr(words)));
    EXPECT_FALSE(Exists(folder_ / "out"));
  }

  TempDir folder_;
};

std::string Zone(const std::string& content) {
  return "<platform version='4.1'>\n<zone id='z' routing='Full'>\n" + content +
         "\n</zone></platform>";
}

std::string PlatformOfCase(const std::string& name) {
  return ReadWholeFile(SourcePath("tests/data/cases/" + name + "/platform.xml"));
}

std::string Prop(const std::string& key, const std::string& value) {
  return fmt::format("<prop id='{}' value='{}'/>", key, value);
}

std::string Host(const std::string& name, const std::string& properties = "",
                 const std::string& attributes = "speed='1Gf'") {
  return fmt::format("<host id='{}' {}>{}</host>", name, attributes, properties);
}

std::string Computes() {
  return Rigid(0, 1,
               App(PhaseOf(R"({"type": "cpu", "flops": 12e9, "computation_pattern": "uniform"})")));
}

std::string Talks(uint32_t nodes, const std::string& pattern = "all_to_all") {
  return Rigid(0, nodes,
               App(PhaseOf(R"({"type": "cpu", "bytes": 1e10, "communication_pattern": ")" +
                           pattern + "\"}")));
}

TEST_F(Platform, PropertiesTellWhichJobsAHostSuits) {
  const std::string gpu = Prop("num_gpus", "1") + Prop("flops_per_gpu", "1Gf");
  const std::string xml =
      Zone(Host("a", Prop("memory", "128")) +
           Host("b", Prop("memory", "1G") + Prop("features", "ib, rome")) +
           Host("c", Prop("memory", "1G") + Prop("partitions", "short,long")) +
           Host("d", gpu + Prop("gpu_type", "v100")) + Host("e", gpu + Prop("gpu_type", "a100")));
  const Outcome outcome =
      Run(xml, JobList({Holds("1", 0, 1, 1, R"("features": "rome")"),
                        Holds("2", 2, 1, 1, R"("partition": "long")"),
                        Holds("3", 4, 1, 1, R"("num_gpus_per_node": 1, "gpu_type": "a100")"),
                        Holds("4", 6, 3, 1, R"("memory_per_node": "2G")")}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("the property memory is ignored: expected a size"));
  const std::vector<std::string> expected = {"1", "2", "4", "0 3-4"};
  for (size_t job = 0; job < expected.size(); ++job)
    EXPECT_EQ(Jobs().at(job).Text("allocated_resources"), expected[job]);
}

TEST_F(Platform, AnIdleGpuAddsItsWatts) {
  const std::string gpus = Prop("num_gpus", "1") + Prop("flops_per_gpu", "1Gf");
  const std::string watts = Prop("wattage_per_state", "100:200");
  ExpectRefusal(Zone(Host("a", gpus + Prop("wattage_per_gpu", "30:300"))), JobList({}),
                "the host's own watts");
  ExpectRefusal(Zone(Host("a", gpus + watts + Prop("wattage_per_gpu", "30"))), JobList({}),
                "idle:busy");
  RunOneJob(Zone(Host("a", gpus + watts + Prop("wattage_per_gpu", "30:300"))));
  EXPECT_EQ(JsonNumber(Summary(), "energy_joules"), 5 * 230);
}

TEST_F(Platform, ANightlyShutdownSavesTheEnergyOfIdleNodes) {
  const std::string watts = Prop("wattage_per_state", "100:200") + Prop("wattage_off", "5");
  const std::string table = "start,end,nodes,kind,every\n22h,30h,n[1-2],shutdown,daily";
  const Outcome outcome =
      Run(Zone(Host("n1", watts) + Host("n2", watts)), JobList({Holds("j", 0, 1, 48 * 3600)}),
          {"--outages", folder_.Write("outages.csv", table)});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  // The busy node stays on. The other is off for one night and two hours of the next.
  EXPECT_EQ(JsonNumber(Summary(), "energy_joules"), 3600 * (48 * 200 + 38 * 100 + 10 * 5));
}

TEST_F(Platform, NeedsNoDoctypeAndNumbersUnequalHostsInNaturalOrder) {
  const std::string xml =
      "\xef\xbb\xbf" + Zone("<host id='n10' speed='1Gf'/><host id='n2' speed='4Gf'/>");
  ASSERT_EQ(Run(xml, JobList({Computes(), Computes()})).status, 0);
  EXPECT_THAT(Column(Jobs(), "finish_time"), ElementsAre(3, 12));
}

TEST_F(Platform, AFaultThatSimGridFindsNamesTheUsersLine) {
  ExpectRefusal(Zone("\n\n<host id='a' speed='fast'/>"), JobList({Computes()}), "p.xml:5:");
}

TEST_F(Platform, AnAbortOfSimGridIsAnError) {
  ExpectRefusal(Zone("<host id='a' speed='1Gf'/><host id='a' speed='1Gf'/>"), JobList({Computes()}),
                "'a'");
}

TEST_F(Platform, SimGridsMessageComesWhole) {
  const std::string route = "<route src='a' dst='x'/>";
  ExpectRefusal(Zone(Host("a") + Host("b") + route), JobList({Computes()}),
                "dst='x' does not name a node. Existing netpoints: 'a','b'\n");
  std::string hosts = Host("a");
  for (int i = 1000; i < 2000; ++i) hosts += Host(fmt::format("n{}", i));
  ExpectRefusal(Zone(hosts + route), JobList({Computes()}), "'n1018' and more\n");
  ExpectRefusal(absl::StrReplaceAll(Zone(Host("a")), {{"4.1", "3"}}), JobList({Computes()}),
                "Use simgrid_update_xml");
}

TEST_F(Platform, AHostNamedLikeBatsimsMasterIsNoNode) {
  EXPECT_THAT(RunOneJob(PlatformOfCase("platform-master-host0")),
              HasSubstr("p.xml:5: the host \"master_host0\" is taken for Batsim's master"));
  EXPECT_EQ(JsonNumber(Summary(), "nodes"), 4);
  RunOneJob(Zone(Host("a") + Host("Master-Host1.site")));
  EXPECT_EQ(JsonNumber(Summary(), "nodes"), 1);
}

TEST_F(Platform, ItStaysANodeIfItHasARoleOrAnotherHostIsTheMaster) {
  for (const std::string& hosts :
       {Host("master_host0", Prop("role", "compute_node")),
        Host("master_host0") + Host("master_host"),
        Host("master_host0") + Host("m", Prop("role", "master")),
        Host("master_host0") + Host("m", Prop("batch_system", "true"))}) {
    EXPECT_THAT(RunOneJob(Zone(Host("a") + hosts)), IsEmpty()) << hosts;
    EXPECT_EQ(JsonNumber(Summary(), "nodes"), 2) << hosts;
  }
}

TEST_F(Platform, ADoubtfulMasterStaysANodeWithAWarning) {
  const std::pair<std::string, int> cases[] = {
      {Zone(Host("master_host0")), 1},
      {Zone(Host("a") + Host("master")), 2},
      {Zone(Host("a") + Host("master_host0") + Host("master_host1")), 3},
      {absl::StrReplaceAll(PlatformOfCase("platform-master-host0"), {{"0-0", "0-1"}}), 6}};
  for (const auto& [xml, nodes] : cases) {
    EXPECT_THAT(RunOneJob(xml), HasSubstr("counts as a node")) << xml;
    EXPECT_EQ(JsonNumber(Summary(), "nodes"), nodes) << xml;
  }
}

TEST_F(Platform, ACabinetsMasterCanBeKeptWithItsLinks) {
  const auto platform = [](const std::string& properties) {
    return "<platform version='4.1'><zone id='z' routing='Cluster'>"
           "<cabinet id='c' prefix='n' suffix='' radical='0-0' speed='1Gf' bw='5GBps' lat='0s'/>"
           "<cabinet id='m' prefix='master_host' suffix='' radical='0-0' speed='1Gf' bw='1GBps' "
           "lat='0s'>" +
           properties + "</cabinet></zone></platform>";
  };
  RunOneJob(platform(""));
  EXPECT_EQ(JsonNumber(Summary(), "nodes"), 1);
  ASSERT_EQ(Run(platform(Prop("role", "compute_node")), JobList({Talks(2)})).status, 0);
  EXPECT_NEAR(Jobs().at(0)["finish_time"], 5, 1e-6);  // 5 GB each way
}

TEST_F(Platform, AHostWithTooFewOrTooManyWattagesKeepsTheStatesThatHaveOne) {
  EXPECT_THAT(RunOneJob(PlatformOfCase("platform-wattage-count")),
              HasSubstr("p.xml:4: the host \"n0\" has 3 speeds, but wattages for 2 power states"));
  EXPECT_EQ(Jobs().at(0)["consumed_energy"], 5 * 180);
  EXPECT_THAT(RunOneJob(Zone(Host("a", Prop("watt_per_state", "90:170, 80:140")))),
              HasSubstr("has 1 speeds"));
  EXPECT_EQ(Jobs().at(0)["consumed_energy"], 5 * 170);
}

TEST_F(Platform, ASleepIsKeptOnlyWithTheWattagesOfAllItsStates) {
  const auto platform = [](const std::string& sleeps) {
    return Zone(Host(
        "a", Prop("wattage_per_state", "90:180, 9:9, 50:50, 60:60") + Prop("sleep_pstates", sleeps),
        "speed='1Gf, 1f, 1f, 1f, 1f'"));
  };
  const Words shutdown = {"--policy", "fcfs:idle-shutdown=1"};
  EXPECT_EQ(Run(platform("1:2:3, 4:2:3"), JobList({Computes()}), shutdown).status, 0);
  EXPECT_THAT(Run(platform("2:3:4"), JobList({Computes()}), shutdown).err,
              HasSubstr("sleep_pstates"));
  EXPECT_THAT(RunOneJob(platform("2:3:4")), HasSubstr("it keeps its first 2 states"));
}

TEST_F(Platform, HasNoEnergyIfAHostStartsInAStateWithoutAWattage) {
  const std::string watts = Prop("wattage_per_state", "90:180");
  const std::string xml = Zone(Host("a", watts) + Host("b", watts, "speed='1Gf, 4Gf' pstate='1'"));
  EXPECT_THAT(Run(xml, JobList({Computes(), Computes()})).err, HasSubstr("the run has no energy"));
  EXPECT_THAT(Column(Jobs(), "consumed_energy"), ElementsAre(-1, -1));
  EXPECT_THAT(Column(Jobs(), "finish_time"), ::testing::UnorderedElementsAre(12, 3));
}

TEST_F(Platform, TheWattagesOfAHostThatIsNoNodeDoNotMatter) {
  const std::string xml = Zone(Host("a", Prop("wattage_per_state", "90:180")) +
                               Host("master_host", Prop("wattage_per_state", "")));
  EXPECT_THAT(RunOneJob(xml), IsEmpty());
  EXPECT_EQ(Jobs().at(0)["consumed_energy"], 5 * 180);
}

TEST_F(Platform, AClusterOfAnyTopologyHasARouter) {
  const std::string dragonfly = PlatformOfCase("platform-dragonfly-router");
  const std::string reads = JobList(
      {Rigid(0, 16, App(PhaseOf(R"({"type": "pfs_read", "bytes": 1e9, "pattern": "uniform"})")))});
  for (const char* shape :
       {R"("DRAGONFLY" topo_parameters="2,1;2,1;2,1;2")", R"("TORUS" topo_parameters="4,4")",
        R"("FAT_TREE" topo_parameters="2;4,4;1,2;1,1" router_id="nc_router")"}) {
    const std::string xml =
        absl::StrReplaceAll(dragonfly, {{R"("DRAGONFLY" topo_parameters="2,1;2,1;2,1;2")", shape}});
    for (const char* engine : {"fast", "simgrid"}) {
      const Outcome outcome = Run(xml, reads, {"--engine", engine});
      ASSERT_EQ(outcome.status, 0) << outcome.err;
      EXPECT_THAT(outcome.err, HasSubstr("\"nc_router\" is added"));
      EXPECT_EQ(JsonNumber(Summary(), "nodes"), 16);
      EXPECT_NEAR(Jobs().at(0)["finish_time"], 16.0 / 5, 1e-4) << shape;  // by the uplink alone
    }
  }
}

TEST_F(Platform, TrafficThroughAnAddedRouterCrossesTheLinksOfTheOtherClusterAlone) {
  const std::string xml = Zone(
      "<cluster id='c' prefix='a' suffix='' radical='0-3' speed='1Gf' bw='1GBps' lat='0s' "
      "topology='FAT_TREE' topo_parameters='1;4;1;1'/>"
      "<cluster id='d' prefix='b' suffix='' radical='0-3' speed='1Gf' bw='2GBps' lat='0s'/>"
      "<link id='l' bandwidth='100GBps' latency='0s'/>"
      "<zoneRoute src='c' dst='d' gw_src='ac_router' gw_dst='bd_router'><link_ctn "
      "id='l'/></zoneRoute>");
  // The second job gets a3 and b0, which send each other 5 GB.
  for (const char* engine : {"fast", "simgrid"}) {
    ASSERT_EQ(Run(xml, JobList({Holds("first", 0, 3, 1), Talks(2)}), {"--engine", engine}).status,
              0);
    EXPECT_THAT(Column(Jobs(), "finish_time"), ElementsAre(1, DoubleNear(2.5, 1e-6))) << engine;
  }
}

TEST_F(Platform, AMissingRouteIsAnError) {
  const std::string xml = Zone("<host id='a' speed='1Gf'/><host id='b' speed='1Gf'/>");
  ExpectRefusal(xml, JobList({Talks(2)}), "expected a route from a to b");
  ExpectRefusal(xml, JobList({Talks(2)}), "expected a route from a to b", {"--engine", "simgrid"});
}

TEST_F(Platform, ATopologyNeedsEnoughHosts) {
  ExpectRefusal(Zone("<cluster id='c' prefix='n' suffix='' radical='0-3' speed='1Gf' bw='1GBps' "
                     "lat='1us' topology='TORUS' topo_parameters='4,4'/>"),
                JobList({Computes()}), "expected 16 hosts");
}

TEST_F(Platform, TracesNeedTheSimGridEngine) {
  folder_.Write("half.trace", "0 1\n2 0.5\n");
  const std::string xml = Zone("<host id='a' speed='1Gf' speed_file='half.trace'/>");
  ExpectRefusal(xml, JobList({Computes()}), "--engine simgrid");
  ASSERT_EQ(Run(xml, JobList({Computes()}), {"--engine", "simgrid"}).status, 0);
  EXPECT_NEAR(Jobs().at(0)["finish_time"], 22, 1e-6);
}

TEST_F(Platform, TheFlatMachineIsTheSameOnBothEngines) {
  const std::string reads =
      App(PhaseOf(R"({"type": "pfs_read", "bytes": 1e11, "pattern": "uniform"})"));
  const std::string jobs =
      folder_.Write("jobs.json", JobList({Talks(5), Rigid(0, 9, reads), Rigid(1, 3, reads)}));
  std::vector<std::vector<double>> ends;
  for (const char* engine : {"fast", "simgrid"}) {
    ASSERT_EQ(RunBatchloop({"run", "--nodes", "20", "--workload", jobs, "--engine", engine, "--out",
                            folder_ / "out"})
                  .status,
              0);
    ends.push_back(Column(Jobs(), "finish_time"));
  }
  EXPECT_THAT(ends[0], ::testing::Pointwise(DoubleNear(1e-6), ends[1]));
}

TEST_F(Platform, ThoseOfRealUsersRunAlikeOnBothEnginesOrAreRefused) {
  const std::string folder = OutsideDataPath("platforms/");
  if (!HasOutsideData("platforms")) GTEST_SKIP() << "there is no " << folder;
  for (const char* name : {"pollard-fattree-288.xml", "pollard-dragonfly-3-3-4-8.xml"}) {
    ExpectRefusal(ReadWholeFile(folder + name), JobList({Talks(8)}), "expected");
  }
  for (const char* name :
       {"pollard-fattree-72.xml", "pollard-dragonfly-3-3-4-2.xml", "pollard-torus-4-8-9.xml"}) {
    for (const char* pattern : {"all_to_all", "gather", "ring"}) {
      ASSERT_EQ(Run(ReadWholeFile(folder + name), JobList({Talks(37, pattern)})).status, 0) << name;
      const double fast = Jobs().at(0)["finish_time"];
      ASSERT_EQ(
          Run(ReadWholeFile(folder + name), JobList({Talks(37, pattern)}), {"--engine", "simgrid"})
              .status,
          0);
      EXPECT_NEAR(fast, Jobs().at(0)["finish_time"], 1e-6 * fast) << name << ' ' << pattern;
    }
  }
}

}  // namespace
}  // namespace batchloop
