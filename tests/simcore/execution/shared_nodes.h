#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "tests/support/remote.h"

namespace batchloop {

// Four nodes of eight 1 Gf cores on two sockets, each with four 1 Tf GPUs, a 1 GB/s link and a disk
// that writes 2 GB/s. A socket's memory moves 10 GB/s. The file system holds nobody back.
inline std::string EightCoreNodes(const std::string& properties = "",
                                  const std::string& speeds = "1Gf",
                                  const std::string& latency = "0s") {
  return fmt::format(R"(<platform version="4.1">
    <config><prop id="network/TCP-gamma" value="0"/></config>
    <zone id="site" routing="Full">
      <cluster id="nodes" prefix="n" suffix="" radical="0-3" speed="{}" core="8" bw="1GBps"
               lat="0s" router_id="switch">
        <prop id="num_gpus" value="4"/><prop id="flops_per_gpu" value="1Tf"/>
        <prop id="gpu_to_gpu_bw" value="50GBps"/><prop id="node_local_bb" value="true"/>
        <prop id="bb_read_bw" value="4GBps"/><prop id="bb_write_bw" value="2GBps"/>
        <prop id="sockets" value="2"/><prop id="memory_bandwidth" value="10GBps"/>{}
      </cluster>
      <zone id="storage" routing="Full">
        <host id="pfs" speed="1Gf"><prop id="pfs_host" value="true"/></host>
      </zone>
      <link id="pfs_link" bandwidth="1000GBps" latency="{}"/>
      <zoneRoute src="storage" dst="nodes" gw_src="pfs" gw_dst="switch">
        <link_ctn id="pfs_link"/>
      </zoneRoute>
    </zone></platform>)",
                     speeds, properties, latency);
}

inline TestScenario ByShare(const std::vector<std::string>& jobs, EngineKind engine,
                            const std::string& platform = EightCoreNodes()) {
  TestScenario scenario = OnPlatform(platform, JobList(jobs), engine);
  scenario.spec.machine.allocate = Allocate::kShares;
  return scenario;
}

// `amount` is a number or a formula.
inline std::string TaskOf(const std::string& type, const std::string& amount,
                          const std::string& pattern = "uniform") {
  const bool computes = type == "cpu" || type == "gpu" || type == "memory";
  return fmt::format(R"({{"type": "{}", "{}": "{}", "{}": "{}"}})", type == "memory" ? "cpu" : type,
                     type == "memory" ? "memory_bytes"
                     : computes       ? "flops"
                                      : "bytes",
                     amount, computes ? "computation_pattern" : "pattern", pattern);
}

inline std::string OnCores(uint32_t cores, const std::string& tasks, uint32_t gpus = 0,
                           uint32_t nodes = 1, double iterations = 1) {
  return Rigid(0, nodes, App(PhaseOf(tasks, iterations)),
               fmt::format(R"("num_cores_per_node": {}, "num_gpus_per_node": {})", cores, gpus));
}

inline StartJob StartOnShare(uint32_t job, const NodeList& nodes, uint32_t cores,
                             uint32_t gpus = 0) {
  return {.job = JobIndex{job},
          .nodes = nodes,
          .shares = {{static_cast<uint32_t>(nodes.size()), {cores, gpus}}}};
}

struct Turn {
  double time = 0;
  std::vector<Decision> decisions;
};

// Takes the decisions at their times, and runs to the end. It stops early if all jobs have ended.
inline Results Play(Simulation& simulation, const std::vector<Turn>& turns) {
  StepReply reply = Step(simulation);
  for (const Turn& turn : turns) {
    while (reply.time < turn.time && reply.status != RunStatus::kFinished)
      reply = Step(simulation, {}, turn.time);
    if (reply.status == RunStatus::kFinished) break;
    reply = Step(simulation, turn.decisions, reply.time);
  }
  while (reply.status == RunStatus::kRunning) reply = Step(simulation);
  return ResultsOf(simulation);
}

inline auto AreNear(const std::vector<double>& values) {
  return ::testing::Pointwise(DoubleNear(1e-6), values);
}

// For tests that hold both engines to the same figures.
class OnEachEngine : public ::testing::TestWithParam<EngineKind>, public AnyPlatform {
 public:
  static std::string NameOf(const ::testing::TestParamInfo<EngineKind>& test) {
    return test.param == EngineKind::kFast ? "fast" : "simgrid";
  }

 protected:
  std::vector<double> Ends(const std::vector<std::string>& jobs, const std::vector<Turn>& turns,
                           const std::string& platform = EightCoreNodes()) const {
    return Column(Play(*Open(ByShare(jobs, GetParam(), platform)), turns).Table(), "finish_time");
  }
};

}  // namespace batchloop
