#include "simcore/formats/platforms/slurm_machine.h"

#include "simcore/formats/named_files.h"
#include "simcore/formats/text/host_list.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

constexpr uint64_t kMebibyte = uint64_t{1} << 20;

class SlurmMachine : public ::testing::Test {
 protected:
  absl::StatusOr<Inventory> Read(const std::string& conf, const Bundle& beside = {}) {
    findings_ = Findings();
    BundleSource source(beside);
    return ReadSlurmMachine({"slurm.conf", conf}, source, findings_);
  }
  NodeKind Node(const std::string& attributes) {
    return Must(Read("NodeName=n " + attributes)).kinds.at(0);
  }
  const std::vector<std::string>& warnings() const { return findings_.warnings(); }

  Findings findings_;
};

std::string Ids(const NodeSet& nodes) { return ToString(nodes.ranges()); }

TEST(HostLists, ExpandAsInSlurm) {
  EXPECT_THAT(Must(ExpandHosts("r[1-2]n[08-09,11], login")),
              ElementsAre("r1n08", "r1n09", "r1n11", "r2n08", "r2n09", "r2n11", "login"));
  for (const char* bad : {"n[1-", "n[2-1]", "n[a]", "n1]", "n[]", "n[0-9999][0-9999]"})
    EXPECT_BAD_INPUT(ExpandHosts(bad), "such as n[01-16]") << bad;
}

TEST_F(SlurmMachine, CountsCpusAsSlurmDoes) {
  const std::pair<std::string, uint32_t> cases[] = {
      {"", 1},
      {"Procs=12", 12},
      {"Sockets=2 CoresPerSocket=8", 16},
      {"Sockets=2 CoresPerSocket=8 ThreadsPerCore=2", 32},
      {"CPUs=16 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2", 16},
      {"CPUs=24 CoresPerSocket=6 ThreadsPerCore=2", 24},
      {"Boards=2 SocketsPerBoard=2 CoresPerSocket=3", 12},
      {"Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 CoreSpecCount=2", 28},
      {"Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 CpuSpecList=0,1,4", 28},
      {"CPUs=20 Sockets=2 CoresPerSocket=8", 16}};
  for (const auto& [attributes, cores] : cases)
    EXPECT_EQ(Node(attributes).cores, cores) << attributes;
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("as in Slurm, the node gets 16")));
}

TEST_F(SlurmMachine, ReadsMemoryAndGpus) {
  EXPECT_EQ(Node("").memory_bytes, 0);
  EXPECT_EQ(Node("RealMemory=1000 MemSpecLimit=100").memory_bytes, 900 * kMebibyte);
  const std::tuple<std::string, uint32_t, std::string> cases[] = {
      {"gpu", 1, ""},
      {"GPU:4", 4, ""},
      {"gpu:a100", 1, "a100"},
      {"gpu:2080:2(S:0,1),mps:200", 2, "2080"},
      {"gpu:k80:1,gpu:p100:3", 4, "p100,k80"}};
  for (const auto& [gres, count, type] : cases) {
    const NodeKind node = Node("Gres=" + gres);
    EXPECT_EQ(node.gpus, count) << gres;
    EXPECT_EQ(node.gpu_type, type) << gres;
  }
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("several types")));
}

TEST_F(SlurmMachine, DefaultsAddUpAndHoldForLaterLines) {
  const Inventory machine =
      Must(Read("NodeName=z\r\n"
                "nodename=default procs=4 Gres=gpu:2 Feature=x # a comment\r\n"
                "NodeName=DEFAULT RealMemory=10\r\n"
                "NodeName=b[1-2]\r\n"
                "NodeName=a CPUs=8 Gres=\"\" \\\r\n  Features=y,w\r\n"
                "NodeName=later State=FUTURE\r\nNodeName=b3 State=drain\r\nDownNodes=z,later"));
  EXPECT_THAT(warnings(), IsEmpty());
  EXPECT_THAT(machine.names, ElementsAre("z", "b1", "b2", "a", "b3"));
  ASSERT_THAT(machine.kinds, SizeIs(3));
  EXPECT_EQ(machine.kinds[0], (NodeKind{NodeSet(NodeRange{0, 1})}));
  EXPECT_EQ(Ids(machine.kinds[1].nodes), "1-2 4");
  EXPECT_EQ(machine.kinds[1].gpus, 2);
  EXPECT_EQ(machine.kinds[2], (NodeKind{.nodes = NodeSet(NodeRange{3, 4}),
                                        .cores = 8,
                                        .memory_bytes = 10 * kMebibyte,
                                        .features = {"w", "y"}}));
  EXPECT_EQ(Ids(machine.down), "0");
  EXPECT_EQ(Ids(machine.drained), "4");
}

TEST_F(SlurmMachine, GresConfAddsTypesButNoGpus) {
  const Inventory machine = Must(Read(
      "NodeName=a,b Gres=gpu:2\nNodeName=c Gres=gpu:own:2\nNodeName=d",
      {{"gres.conf", "Name=gpu Type=usual\nName=gpu NodeName=b,c,d Type=v100 File=/dev/n[0-1]"}}));
  std::vector<std::string> kinds;
  kinds.reserve(machine.kinds.size());
  for (const NodeKind& kind : machine.kinds)
    kinds.push_back(fmt::format("{}: {} {}", Ids(kind.nodes), kind.gpus, kind.gpu_type));
  EXPECT_THAT(kinds,
              ::testing::UnorderedElementsAre("0: 2 usual", "1: 2 v100", "2: 2 own", "3: 0 "));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr(R"(gres.conf:2: the node "d" keeps the 0 GPUs)")));
}

TEST_F(SlurmMachine, ANodeWithSeveralTypesOfGpusHasThemAll) {
  const Inventory listed = Must(
      Read("NodeName=g Gres=gpu:4",
           {{"gres.conf", "Name=gpu Type=t4 File=/dev/n0\nName=gpu Type=a100 File=/dev/n[1-3]"}}));
  EXPECT_EQ(listed.kinds.at(0).gpu_type, "a100,t4");
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("several types")));
  EXPECT_EQ(Must(Read("NodeName=g Gres=gpu:a100:1,gpu:t4:2,gpu:a100:2")).kinds.at(0).gpu_type,
            "a100,t4");
}

TEST_F(SlurmMachine, ReadsPartitions) {
  const Inventory machine = Must(Read(R"(
      PartitionName=first Nodes=all Default=YES
      PartitionName=DEFAULT MaxTime=1-0 MaxNodes=2
      PartitionName=fast Nodes=set,n1 Default=yes DefMemPerNode=50 OverSubscribe=EXCLUSIVE DefaultTime=5
      PartitionName=short Nodes=feature{x} MaxTime=1:01 MaxNodes=UNLIMITED Exclusive=NODE
      PartitionName=closed Nodes=ALL MaxTime=INFINITE DefaultTime=NONE State=DOWN
      NodeSet=set Feature=x Nodes=n3
      NodeName=n[1-4]
      NodeName=x Features=x
      DefMemPerCPU=7)"));
  const NodeSet fast(NodeList{{0, 1}, {2, 3}, {4, 5}});
  EXPECT_THAT(machine.partitions,
              ElementsAre(Partition{"first", NodeSet(NodeRange{0, 5}), false, false, kNever,
                                    UINT32_MAX, 7 * kMebibyte},
                          Partition{"fast", fast, true, true, 86400, 2, 0, 50 * kMebibyte, 300},
                          Partition{"short", NodeSet(NodeRange{4, 5}), false, true, 120, UINT32_MAX,
                                    7 * kMebibyte},
                          Partition{"closed", {}, false, false, kNever, 2, 7 * kMebibyte}));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr(R"("closed" is not UP)")));
  EXPECT_TRUE(Must(Read("SelectType=select/linear\nNodeName=n\nPartitionName=p Nodes=n"))
                  .partitions.at(0)
                  .exclusive);
}

TEST_F(SlurmMachine, WarnsOnceOfWhatItLeavesOut) {
  Must(
      Read("Licenses=a:1 PreemptType=preempt/none SlurmdPort=1\nNodeName=a Weight=1 NodeAddr=x\n"
           "NodeName=b weight=2 RealMemroy=5\nPartitionName=p Nodes=a,c AllowGroups=ALL LLN=YES"));
  EXPECT_THAT(warnings(), ElementsAre(AllOf(HasSubstr("slurm.conf:3: unknown key"),
                                            HasSubstr("\"RealMemory\"")),
                                      HasSubstr(R"(lacks, such as "c")"),
                                      ::testing::EndsWith("runs a job: LLN, Licenses, Weight")));
}

TEST_F(SlurmMachine, MakesOneTreeOfTheSwitches) {
  const auto tree = [this](const std::string& topology) {
    std::vector<std::string> switches;
    for (const SwitchSpec& spec :
         Must(Read("NodeName=n[0-4]", {{"topology.conf", topology}})).switches)
      switches.push_back(fmt::format("{}>{}", Ids(spec.nodes), spec.parent));
    return switches;
  };
  EXPECT_THAT(tree(""), ElementsAre("0-4>0"));
  const std::string leaves = "SwitchName=s1 Nodes=n[0,2]\nSwitchName=s2 Nodes=n[1,3]\n";
  EXPECT_THAT(tree("SwitchName=a Switches=s[1-3]\nSwitchName=b Switches=s[1-3]\n" + leaves +
                   "SwitchName=s3 Nodes=n4"),
              ElementsAre(">0", "0 2>0", "1 3>0", "4>0"));
  EXPECT_THAT(warnings(), IsEmpty());
  EXPECT_THAT(tree(leaves + "SwitchName=a Switches=s[1-2]"),
              ElementsAre(">0", ">0", "4>0", "0 2>1", "1 3>1"));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("do not join all nodes")));
}

TEST_F(SlurmMachine, NamesTheLineOfAFault) {
  const std::pair<std::string, std::string> cases[] = {
      {"NodeName=a\nNodeName=a", R"(slurm.conf:2: there is a node "a" already)"},
      {"NodeName=a RealMemory=64G", "slurm.conf:1: RealMemory: expected mebibytes"},
      {"NodeName=a RealMemory=5 MemSpecLimit=5", "less than the node's RealMemory"},
      {"NodeName=a CPUs=2 CoreSpecCount=2", "CoreSpecCount: expected a whole number from 0 to 1"},
      {"NodeName=a CPUs=2 CpuSpecList=0-1", "some of the CPUs"},
      {"NodeName=a Gres=gpu:a:b", "such as gpu:4"},
      {R"(NodeName="a State=DOWN")", "names without"},
      {"NodeName=a\rNodeName=a", "slurm.conf:2: there is a node"},
      {"NodeName=a State=BROKEN", "State: expected UNKNOWN"},
      {"NodeName=a\nPartitionName=p MaxTime=2h", "slurm.conf:2: MaxTime: expected a time"},
      {"NodeName=a\nInclude more.conf", R"(slurm.conf:2: expected a file "more.conf")"},
      {"NodeName=a Name=gpu", "a line of a gres.conf"},
      {"SwitchName=s Nodes=a", "found a topology.conf"}};
  for (const auto& [conf, message] : cases) EXPECT_BAD_INPUT(Read(conf), message);
  EXPECT_BAD_INPUT(Read("NodeName=a", {{"topology.conf", "SwitchName=s Switches=t"}}),
                   R"(topology.conf:1: Switches: there is no switch "t")");
  EXPECT_FAILS(Read("NodeName=a", {{"topology.conf", "SwitchName=s Switches=s"}}),
               kResourceExhausted, "form a cycle");
  EXPECT_FAILS(Read("Include a", {{"a", "Include a"}}), kResourceExhausted, "includes itself");
}

TEST_F(SlurmMachine, FindsItsPartsBesideItAndNoOtherClustersFiles) {
  const TempDir folder;
  std::filesystem::create_directory(folder / "site");
  folder.Write("topology.conf", "not one of ours");
  folder.Write("site/lab-nodes.conf", "NodeName=n[1-2] Gres=gpu:1");
  folder.Write("site/gres.conf", "Name=gpu Type=t4");
  const std::string conf = "ClusterName=Lab\nInclude /no/such/folder/%c-nodes.conf";
  Bundle copy;
  DiskSource disk(&copy);
  const InputFile file = Must(disk.Read(folder.Write("site/slurm.conf", conf), ""));
  const Inventory machine = Must(ReadSlurmMachine(file, disk, findings_));
  EXPECT_EQ(machine.kinds.at(0).gpu_type, "t4");
  BundleSource uploaded(copy);
  EXPECT_EQ(Must(ReadSlurmMachine(file, uploaded, findings_)), machine);
  const auto named = [](const char* path) { return NamedFile{path, InputKind::kPlatform}; };
  EXPECT_THAT(ListNamedFiles(conf, InputKind::kPlatform, {}),
              ElementsAre(named("/no/such/folder/lab-nodes.conf"), named("lab-nodes.conf"),
                          named("gres.conf"), named("topology.conf")));
}

TEST_F(SlurmMachine, ReadsTheFilesOfRealSites) {
  if (!HasOutsideData("measured/slurm-ubhpc/slurm.conf")) GTEST_SKIP();
  const auto text = [](const std::string& name) {
    return ReadWholeFile(OutsideDataPath("measured/slurm-" + name));
  };
  const auto read = [&](const std::string& site, const std::string& conf,
                        const std::string& topology) {
    return Must(Read(text(site + conf), {{"gres.conf", text(site + "gres.conf")},
                                         {"topology.conf", text(site + topology)}}));
  };
  const Inventory micro = read("micro/", "slurm.conf", "topology.conf");
  EXPECT_THAT(warnings(), IsEmpty());
  EXPECT_THAT(micro.names, SizeIs(10));
  EXPECT_EQ(micro.kinds.at(2).gpus, 2);
  EXPECT_EQ(micro.kinds.at(3).memory_bytes, 512'000 * kMebibyte);
  EXPECT_THAT(micro.switches, SizeIs(4));
  Inventory earlier = read("micro/", "slurm-2021-01.conf", "topology.conf");
  earlier.slurm_conf =
      micro.slurm_conf;  // The two differ in their rules, and not in their machine.
  EXPECT_EQ(earlier, micro);
  const Inventory week = read("ubhpc/", "slurm.conf", "topology.conf");
  EXPECT_THAT(week.names, SizeIs(217));
  EXPECT_EQ(week.partitions.at(0).nodes.size(), 215);
  EXPECT_EQ(week.partitions.at(1).max_seconds, 3600);
  const Inventory whole = read("ubhpc/", "production-slurm.conf", "production-topology.conf");
  EXPECT_THAT(whole.partitions, SizeIs(4));
  EXPECT_EQ(whole.partitions.at(2).nodes.size(), 5);
}

// The simgrid engine needs a process of its own.
TEST(SlurmPlatform, BothEnginesHaveItsNodesSwitchesAndStates) {
  const TempDir folder;
  folder.Write(
      "topology.conf",
      "SwitchName=a Nodes=n[1-2,5]\nSwitchName=b Nodes=n[3-4]\nSwitchName=top Switches=a,b");
  const std::string talks = App(PhaseOf(TrafficOf("all_to_all", 25e9)));
  const Words command = {
      "run",
      "--platform",
      folder.Write("slurm.conf", "NodeName=n1 State=DOWN\nNodeName=n[2-3] CPUs=2\nNodeName=n[4-5]"),
      "--workload",
      folder.Write("jobs.json", JobList({Rigid(0, 2, talks), Rigid(9, 2, talks)})),
      "--outages",
      folder.Write("outages.csv", "start,end,nodes,kind\n5,,n2,drain"),
      "--out",
      folder / "out"};
  for (const char* engine : {"fast", "simgrid"}) {
    const Outcome outcome = RunBatchloop(command + Words{"--engine", engine});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const std::vector<Row> jobs = ParseCsv(ReadWholeFile(folder / "out/jobs.csv"));
    EXPECT_EQ(jobs.at(0).Text("allocated_resources"), "1-2");
    EXPECT_EQ(jobs.at(1).Text("allocated_resources"), "2-3");
    // Across the top switch, and on one switch.
    EXPECT_THAT(Column(jobs, "execution_time"),
                ElementsAre(DoubleNear(1 + 4e-6, 1e-9), DoubleNear(1 + 2e-6, 1e-9)))
        << engine;
  }
}

}  // namespace
}  // namespace batchloop
