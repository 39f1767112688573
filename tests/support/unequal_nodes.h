#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "simcore/formats/workloads/submission_reader.h"
#include "simcore/local/loaded_scenario.h"
#include "simcore/machine/flat_machine.h"
#include "simcore/model/reason.h"
#include "simcore/model/request_fit.h"
#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

// Scenarios that are built in code, for tests of resources that need no reader.

namespace batchloop {

inline constexpr uint64_t kGiB = uint64_t{1} << 30;

struct AlikeNodes {
  uint32_t count = 1;
  NodeShare has;  // Memory of 0 is not stated.
  std::string gpu_type;
  std::vector<std::string> features;
  double link_bytes_per_second = kGiB;
  PowerProfile power;
};

inline std::shared_ptr<const Machine> MachineOf(const std::vector<AlikeNodes>& kinds,
                                                std::vector<Partition> partitions = {}) {
  uint32_t nodes = 0;
  for (const AlikeNodes& kind : kinds) nodes += kind.count;
  MachineParts parts = MakeFlatMachine(nodes, {})->parts();
  const HostRun file_server = parts.runs.back();
  parts.runs.clear();
  uint32_t end = 0;
  for (const AlikeNodes& kind : kinds) {
    HostKind host = parts.kinds.front();
    host.cores = kind.has.cores;
    host.gpus = kind.has.gpus;
    host.memory_bytes = kind.has.memory;
    host.gpu_type = kind.gpu_type;
    host.features = kind.features;
    host.power = kind.power;
    for (OwnLink& link : host.own_links) link.bytes_per_second = kind.link_bytes_per_second;
    parts.runs.push_back({end += kind.count, static_cast<uint32_t>(parts.kinds.size())});
    parts.kinds.push_back(host);
  }
  parts.runs.push_back(file_server);
  parts.partitions = std::move(partitions);
  return std::make_shared<const Machine>(std::move(parts));
}

// A rigid job at time 0 that asks for `each` of so many nodes.
inline SubmitJob Asks(uint32_t nodes, NodeShare each, double run_time = 100,
                      double walltime = kNever) {
  SubmitJob job{
      {.walltime = walltime, .nodes = {nodes, nodes}, .gpus_per_node = {each.gpus, each.gpus}},
      "",
      run_time};
  job.request.resources =
      ResourceRequest{.cores_per_node = {each.cores, each.cores}, .memory_per_node = each.memory};
  return job;
}

inline SubmitJob AsksFor(uint32_t nodes, ResourceRequest resources, double run_time = 100) {
  SubmitJob job = Asks(nodes, {}, run_time);
  job.request.resources = std::move(resources);
  return job;
}

// The same, but malleable, with a scheduling point every 10 s for 100 s.
inline SubmitJob Malleable(CountRange nodes, ResourceRequest resources, CountRange gpus = {}) {
  SubmitJob job{{.type = JobType::kMalleable, .nodes = nodes, .gpus_per_node = gpus},
                Sleeps(10, 10)};
  job.request.resources = std::move(resources);
  return job;
}

struct BuiltScenario {
  BuiltScenario(std::shared_ptr<const Machine> to_run_on, Allocate allocate,
                const std::vector<SubmitJob>& jobs)
      : machine(std::move(to_run_on)) {
    scenario.options.machine.allocate = allocate;
    SubmissionReader reader(std::make_shared<const Scenario>());
    for (const SubmitJob& submission : jobs) {
      Job job = Must(reader.Read(submission));
      job.request.id = std::to_string(scenario.workload.jobs.size());
      FitRequest(machine->info(), job.request);
      scenario.workload.jobs.push_back(std::move(job));
    }
  }

  std::unique_ptr<LocalSimulation> Open() const {
    const LoadedScenario loaded{.scenario = std::make_shared<const Scenario>(scenario),
                                .machine_spec = std::make_shared<const MachineSpec>(),
                                .machine = machine,
                                .hosts = machine};
    return Must(StartSimulation(std::make_shared<const LoadedScenario>(loaded), {}));
  }
  // At the first submissions.
  std::unique_ptr<LocalSimulation> Begin() const {
    std::unique_ptr<LocalSimulation> simulation = Open();
    Step(*simulation);
    return simulation;
  }

  std::shared_ptr<const Machine> machine;
  Scenario scenario;
};

inline StartJob StartOn(uint32_t job, uint32_t first, uint32_t last, NodeShare each) {
  return {.job = JobIndex{job}, .nodes = Nodes(first, last), .shares = {{last - first + 1, each}}};
}
inline ResizeJob ResizeOn(uint32_t job, uint32_t first, uint32_t last, NodeShare each) {
  return {.job = JobIndex{job}, .nodes = Nodes(first, last), .shares = {{last - first + 1, each}}};
}
inline SuspendJob Suspend(uint32_t job) { return {JobIndex{job}}; }
inline ResumeJob Resume(uint32_t job, NodeList nodes = {}) {
  return {JobIndex{job}, std::move(nodes)};
}

// Takes the decisions, and lets no time pass.
inline StepReply Decide(Simulation& simulation, const std::vector<Decision>& decisions) {
  return Step(simulation, decisions, Must(simulation.GetState()).time);
}

// The reason and the message of a refusal, or "accepted". The simulation stays as it is.
inline std::string VerdictOn(Simulation& simulation, const std::vector<Decision>& decisions) {
  const absl::Status status = TryStep(*Must(simulation.Fork()), decisions);
  if (status.ok()) return "accepted";
  const std::optional<Reason> reason = ReasonOf(status);
  return fmt::format("{}: {}", reason ? NameOf(*reason) : "no reason",
                     std::string(status.message()));
}

inline auto IsRefusal(const std::string& reason, const std::string& text) {
  return AllOf(::testing::StartsWith(reason + ": "), HasSubstr(text));
}

}  // namespace batchloop
