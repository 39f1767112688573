#include "simcore/model/request_fit.h"

#include "tests/support/matchers.h"
#include "tests/support/random.h"

namespace batchloop {
namespace {

constexpr uint64_t kG = uint64_t{1} << 30;

// Six plain nodes, two with GPUs and a large one.
MachineInfo Site() {
  const auto nodes = [](uint32_t begin, uint32_t end) { return NodeSet(NodeRange{begin, end}); };
  return {
      .num_nodes = 9,
      .groups = {{.nodes = nodes(0, 4), .cores = 8, .memory = 32 * kG, .features = {"ib", "r1"}},
                 {.nodes = nodes(4, 6), .cores = 8, .memory = 32 * kG, .features = {"r2"}},
                 {.nodes = nodes(6, 8),
                  .cores = 16,
                  .gpus = 4,
                  .memory = 64 * kG,
                  .gpu_type = "a100",
                  .features = {"ib", "r2"}},
                 {.nodes = nodes(8, 9), .cores = 64, .memory = 512 * kG}},
      .partitions = {
          {.name = "main", .nodes = nodes(0, 9), .is_default = true, .default_memory_per_core = kG},
          {.name = "debug", .nodes = nodes(0, 2), .max_seconds = 600, .max_nodes = 1},
          {.name = "gpu", .nodes = nodes(6, 8), .exclusive = true}}};
}

Job Fitted(uint32_t nodes, ResourceRequest asked, JobRequest request = {}) {
  request.nodes = {nodes, nodes};
  request.resources = std::move(asked);
  FitRequest(Site(), request);
  return {request};
}

Eligibility EligibilityOf(const Job& job, Allocate allocate = Allocate::kShares) {
  return FindEligibility(Site(), allocate, job, NodeSet(NodeRange{0, 9}));
}

// The eligible nodes, or what they lack.
std::string Where(uint32_t nodes, ResourceRequest asked, JobRequest request = {}) {
  const Eligibility found = EligibilityOf(Fitted(nodes, std::move(asked), std::move(request)));
  return found.lack.empty() ? ToString(found.nodes.ranges()) : found.lack;
}

TEST(FitRequest, AJobThatSpreadsIsSizedByTheCommonestNodesThatHoldIt) {
  const auto size = [](ResourceRequest asked) {
    asked.spreads = true;
    return Fitted(1, std::move(asked)).request.nodes.min;
  };
  EXPECT_EQ(size({.num_cores = 20}), 3);
  EXPECT_EQ(size({.num_cores = 8, .memory_per_core = 8 * kG}), 2);
  EXPECT_EQ(size({.num_cores = 20, .memory_per_node = 100 * kG}), 1);
  EXPECT_EQ(size({.num_gpus = 6}), 2);
  EXPECT_EQ(size({.num_cores = 9, .cores_per_node = {2, 2}}), 5);
}

TEST(FitRequest, AJobThatSpreadsIsSizedByTheFirstPartitionThatHoldsIt) {
  EXPECT_EQ(Where(1, {.num_gpus = 8, .spreads = true}, {.partition = "debug,gpu"}), "6-7");
  EXPECT_EQ(Where(1, {.num_cores = 30, .spreads = true}, {.partition = "debug,gpu"}), "6-7");
}

TEST(PartitionsOf, PrefersTheNameInItsOwnLetterCase) {
  const MachineInfo machine{.partitions = {{"GPU"}, {"gpu"}}};
  EXPECT_THAT(PartitionsOf(machine, {.partition = "gpu,Gpu"}),
              ElementsAre(&machine.partitions[1], machine.partitions.data()));
}

TEST(FitRequest, ThePartitionsMemoryGoesOnlyToJobsThatNameOtherResources) {
  EXPECT_EQ(Fitted(1, {}).request.partition, "main");
  EXPECT_TRUE(Fitted(1, {}).request.resources.is_default());
  EXPECT_EQ(Fitted(1, {.num_cores = 2}).request.resources->memory_per_core, kG);
  EXPECT_EQ(Fitted(1, {.num_gpus = 2}).request.resources->memory_per_core, kG);
  EXPECT_EQ(Fitted(1, {.num_cores = 2, .memory_per_node = 5}).request.resources->memory_per_core,
            0);
}

TEST(FitRequest, DoingItTwiceChangesNothingMore) {
  CheckProperty(2000, [] {
    const Job job = Fitted(Pick(1, 3),
                           {.num_cores = PickFrom<uint32_t>({0, 1, 7, 40, 200}),
                            .num_gpus = PickFrom<uint32_t>({0, 0, 1, 5, 20}),
                            .memory_per_core = PickFrom<uint64_t>({0, kG, 20 * kG}),
                            .spreads = Pick(0, 1) == 1},
                           {.type = PickFrom<JobType>({JobType::kRigid, JobType::kMoldable}),
                            .partition = PickFrom<std::string>({"", "debug", "gpu", "other"})});
    JobRequest again = job.request;
    FitRequest(Site(), again);
    Require(again == job.request, "it has changed");
  });
}

TEST(SharesAsked, SplitsTotalsEvenlyWithTheLargestShareFirst) {
  const Job job = Fitted(4, {.num_cores = 11, .num_gpus = 1, .memory_per_core = 10});
  EXPECT_EQ(SharesAsked(job.request, 4, 1),
            (NodeShares{{1, {3, 1, 30}}, {2, {3, 0, 30}}, {1, {2, 0, 20}}}));
}

TEST(FindEligibility, KeepsTheNodesThatMeetEachRequest) {
  EXPECT_EQ(Where(1, {.num_cores = 9}), "6-8");
  EXPECT_EQ(Where(1, {.memory_per_node = 65 * kG}), "8");
  EXPECT_EQ(Where(2, {.num_gpus = 8, .gpu_type = "A100"}), "6-7");
  EXPECT_EQ(Where(1, {.features = "ib&r2"}), "6-7");
  EXPECT_EQ(Where(1, {}, {.partition = "debug, gpu"}), "0-1 6-7");
}

TEST(FindEligibility, AllNodesOfAJobComeFromTheFirstChoiceThatHasEnough) {
  EXPECT_EQ(Where(2, {}, {.partition = "debug,gpu"}), "6-7");
  EXPECT_EQ(Where(2, {.features = "[r2|r1]"}), "4-7");
  EXPECT_EQ(Where(3, {.features = "ib&[r2|r1]"}), "0-3");
  EXPECT_EQ(Where(1, {.features = "[r2|r1]"}), "0-7");
}

TEST(FindEligibility, ASchedulerThatChoosesGetsEachChoiceThatHasEnough) {
  const auto where = [](uint32_t nodes) {
    const Job job = Fitted(nodes, {.features = "[r2|r1]"}, {.partition = "debug,main"});
    const NodeSet usable(NodeRange{1, 9});
    return ToString(FindEligibility(Site(), Allocate::kShares, job, usable, true).nodes.ranges());
  };
  EXPECT_EQ(where(3), "1-7");
  EXPECT_EQ(where(4), "4-7");
}

TEST(FindEligibility, NamesTheRequestThatLeavesTooFewNodes) {
  EXPECT_EQ(Where(2, {.memory_per_node = 100 * kG}),
            "it needs 2 nodes with 100G of memory, and the machine has 1");
  EXPECT_THAT(Where(1, {.num_gpus = 1, .gpu_type = "h100"}), HasSubstr(R"(the type "h100")"));
  EXPECT_THAT(Where(1, {}, {.partition = "other"}), HasSubstr("which does not exist"));
  EXPECT_THAT(Where(1, {}, {.walltime = 601, .partition = "debug"}), HasSubstr("limit is 600 s"));
  EXPECT_THAT(Where(2, {}, {.partition = "debug"}), HasSubstr("limit is 1 node,"));
}

TEST(FindEligibility, OnlyAJobThatNamesResourcesAndMayShareGetsShares) {
  EXPECT_FALSE(EligibilityOf(Fitted(1, {.num_cores = 2})).whole_nodes);
  EXPECT_TRUE(EligibilityOf(Fitted(1, {.num_cores = 2}), Allocate::kNodes).whole_nodes);
  EXPECT_TRUE(EligibilityOf(Fitted(1, {.num_cores = 2, .exclusive = true})).whole_nodes);
  EXPECT_TRUE(EligibilityOf(Fitted(1, {.num_cores = 2}, {.partition = "gpu"})).whole_nodes);
  EXPECT_TRUE(EligibilityOf(Fitted(1, {})).whole_nodes);
}

TEST(FindEligibility, AMachineDoesNotLimitWhatItDoesNotState) {
  const MachineInfo bare{.num_nodes = 2,
                         .groups = {{.nodes = NodeSet(NodeRange{0, 2}), .gpus = 1}}};
  Job job{{.nodes = {2, 2}, .gpus_per_node = {1, 1}, .partition = "any"}};
  job.request.resources =
      ResourceRequest{.memory_per_node = 900 * kG, .gpu_type = "v100", .features = "ib"};
  EXPECT_EQ(FindEligibility(bare, Allocate::kShares, job, bare.groups[0].nodes).nodes.size(), 2);
}

TEST(Shares, AreDescribedExactly) {
  EXPECT_EQ(Describe(NodeShare{8, 1, 64 * kG}), "8 cores, 1 GPU and 64G of memory");
  EXPECT_EQ(Describe(NodeShare{.memory = 1500 << 20}), "1500M of memory");
  EXPECT_EQ(Describe(NodeShare{}), "nothing");
}

}  // namespace
}  // namespace batchloop
