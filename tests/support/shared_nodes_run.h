#pragma once

#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {

inline constexpr uint64_t kMebibyte = uint64_t{1} << 20;

// Nodes 0 and 1 have 8 cores and 1G. Node 2 has 16 cores, 2G and 4 GPUs.
inline TestScenario OnThreeUnequalNodes(const std::string& workload) {
  TestScenario scenario = OnFlatMachine(0, workload);
  scenario.spec.machine.allocate = Allocate::kShares;
  scenario.spec.platform = "slurm.conf";
  scenario.files["slurm.conf"] = R"(NodeName=a CPUs=8 RealMemory=1024 Features=ib,old
NodeName=b CPUs=8 RealMemory=1024 Features=ib,new
NodeName=g CPUs=16 RealMemory=2048 Gres=gpu:a100:4 Features=new
PartitionName=main Nodes=a,b,g Default=YES
PartitionName=debug Nodes=a
)";
  return scenario;
}

inline StartJob StartOnShares(uint32_t job, uint32_t first, uint32_t last, NodeShares shares) {
  return {.job = JobIndex{job}, .nodes = Nodes(first, last), .shares = std::move(shares)};
}

// Job     Nodes  Cores  Memory       GPUs  Time
// cpu     0      4      512M               0 to 120, and suspended from 10 to 30
// gpu     2      8      1G           1     0 to 50
// wide    1, 2   3 + 2  192M + 128M        0 to 40
// alone   all 0  2      256M               10 to 30
// gone                                     killed in the queue at 10
inline Results RunOnSharedNodes() {
  const auto simulation = Must(
      OnThreeUnequalNodes(
          JobList({Holds("cpu", 0, 1, 100,
                         R"("num_cores": 4, "memory_per_node": "512M", "features": "ib&old",
                            "partition": "debug", "qos": "=low", "walltime": 105)"),
                   Holds("gpu", 0, 1, 50,
                         R"("num_cores": 8, "memory_per_node": "1G", "num_gpus_per_node": 1,
                            "gpu_type": "A100")"),
                   Holds("wide", 0, 2, 40,
                         R"("num_cores": 5, "memory_per_core": "64M", "features": "[old|new]")"),
                   Holds("alone", 0, 1, 20,
                         R"("num_cores": 2, "memory_per_node": "256M", "exclusive": true)"),
                   Holds("gone", 0, 1, 20)}))
          .Open());
  Step(*simulation);
  Step(*simulation,
       {StartOnShares(0, 0, 0, {{1, {4, 0, 512 * kMebibyte}}}),
        StartOnShares(1, 2, 2, {{1, {8, 1, 1024 * kMebibyte}}}),
        StartOnShares(2, 1, 2, {{1, {3, 0, 192 * kMebibyte}}, {1, {2, 0, 128 * kMebibyte}}})},
       10);
  StepReply reply =
      Step(*simulation, {SuspendJob{JobIndex{0}}, Start(3, 0, 0), KillJob{JobIndex{4}}});
  while (reply.time < 30) reply = Step(*simulation);
  reply = Step(*simulation, {ResumeJob{JobIndex{0}}});
  while (reply.status == RunStatus::kRunning) reply = Step(*simulation);
  return ResultsOf(*simulation);
}

}  // namespace batchloop
