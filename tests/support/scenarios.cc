#include "tests/support/scenarios.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "simcore/audit/audit.h"
#include "simcore/base/overloaded.h"
#include "simcore/local/local_simulation.h"
#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "tests/support/matchers.h"

namespace batchloop {

namespace {

std::string Object(const std::string& members, const std::string& more) {
  return "{" + members + (more.empty() ? "" : ", ") + more + "}";
}

std::string DescribeEvent(const Event& event) {
  const auto of = [](const char* what, JobIndex job) {
    return fmt::format("{} {}", what, Raw(job));
  };
  constexpr const char* kOutcomes[] = {"ended", "timed out", "killed", "rejected", "failed"};
  return std::visit(
      Overloaded{
          [&](const JobEnded& what) { return of(kOutcomes[Raw(what.outcome)], what.job); },
          [&](const JobResized& what) {
            return of("resized", what.job) + " to " + ToString(what.nodes.ranges());
          },
          [&](const JobStarted& what) { return of("started", what.job); },
          [&](const ResizeRequested& what) {
            return fmt::format("{} for {}", of("request", what.job), what.num_nodes);
          },
          [&](const SchedulingPoint& what) { return of("point", what.job); },
          [&](const JobSubmitted& what) { return of("submitted", what.job); },
          [&](const JobQueued& what) {
            return of(what.requeued ? "requeued" : "released", what.job);
          },
          [](const NodesChanged& what) {
            constexpr const char* kStates[] = {"up ", "drained ", "down "};
            return kStates[Raw(what.availability)] + ToString(what.nodes.ranges());
          },
          [](const PowerChanged& what) {
            return fmt::format("{} in state {}", ToString(what.nodes.ranges()), what.state);
          },
          [](const ReservationEnded& what) { return "end of " + what.name; },
          [](const WakeUp& what) { return std::string(what.periodic ? "tick" : "wake-up"); }},
      event.what);
}

}  // namespace

std::string Idle(double seconds) {
  return fmt::format(R"({{"type": "idle", "delay": {}, "pattern": "uniform"}})", seconds);
}

std::string CollectiveOf(const std::string& operation, const std::string& algorithm, double bytes,
                         double iterations) {
  return fmt::format(
      R"({{"type": "collective", "operation": "{}", "algorithm": "{}", "bytes": {}, "iterations": {}}})",
      operation, algorithm, bytes, iterations);
}

std::string TrafficOf(const std::string& pattern, double bytes) {
  return fmt::format(R"({{"type": "cpu", "bytes": {}, "communication_pattern": "{}"}})", bytes,
                     pattern);
}

std::string PhaseOf(const std::string& tasks, double iterations, const std::string& more) {
  return Object(fmt::format(R"("iterations": {}, "tasks": [{}])", iterations, tasks), more);
}

std::string App(const std::string& phases, const std::string& more) {
  return Object(R"("phases": [)" + phases + "]", more);
}

std::string Rigid(double submit_time, uint32_t nodes, const std::string& application,
                  const std::string& more) {
  return Object(
      fmt::format(R"("type": "rigid", "submit_time": {}, "num_nodes": {}, "application_model": {})",
                  submit_time, nodes, application),
      more);
}

std::string Flexible(const std::string& type, double submit_time, CountRange nodes,
                     const std::string& application, const std::string& more) {
  return Object(fmt::format(R"("type": "{}", "submit_time": {}, "num_nodes_min": {}, )"
                            R"("num_nodes_max": {}, "application_model": {})",
                            type, submit_time, nodes.min, nodes.max, application),
                more);
}

std::string Holds(const std::string& id, double submit_time, uint32_t nodes, double seconds,
                  const std::string& more) {
  return Object(
      fmt::format(
          R"("id": "{}", "type": "rigid", "submit_time": {}, "num_nodes": {}, "run_time": {})", id,
          submit_time, nodes, seconds),
      more);
}

std::string JobList(const std::vector<std::string>& jobs) {
  return fmt::format(R"({{"jobs": [{}]}})", fmt::join(jobs, ",\n"));
}

std::string SwfLog(const std::vector<LogJob>& jobs) {
  std::string log;
  for (size_t i = 0; i < jobs.size(); ++i) {
    log += fmt::format("{} {} -1 {} {} -1 -1 -1 {} -1 1 1 1 -1 1 -1 -1 -1\n", i + 1,
                       jobs[i].submit_time, jobs[i].run_time, jobs[i].size, jobs[i].request);
  }
  return log;
}

TestScenario& TestScenario::Configure(const std::string& members) {
  spec.config = "config.json";
  files[spec.config] = Object(R"("schedule_on_job_submit": true, "schedule_on_job_finalize": true,
      "schedule_on_scheduling_point": true, "schedule_on_reconfiguration": true)",
                              members);
  return *this;
}

absl::StatusOr<std::unique_ptr<Simulation>> TestScenario::Open() const {
  BundleSource source(files);
  return OpenSimulation(spec, source);
}

TestScenario OnFlatMachine(uint32_t nodes, const std::string& workload) {
  return {{.nodes = nodes, .workload = "workload"}, {{"workload", workload}}};
}

TestScenario OnGenerated(const std::string& members, const std::string& workload) {
  return {{.platform = "machine", .workload = "workload"},
          {{"machine", "{" + members + "}"}, {"workload", workload}}};
}

TestScenario OnTestPlatform(const std::string& workload, EngineKind engine) {
  TestScenario scenario{{.platform = "platform.xml", .workload = "workload", .engine = engine},
                        {{"workload", workload},
                         {"platform.xml", ReadWholeFile(SourcePath("tests/data/platform.xml"))}}};
  return scenario.Configure("");
}

absl::Status Results::BeginFile(std::string_view name) {
  current_ = name;
  files[current_].clear();
  return absl::OkStatus();
}

absl::Status Results::Append(std::string_view bytes) {
  files[current_] += bytes;
  return absl::OkStatus();
}

TestScenario EndlessScenario() {
  const auto writer = [](const char* bytes) {
    return Rigid(
        0, 1,
        App(PhaseOf(
            fmt::format(R"({{"type": "pfs_write", "bytes": {}, "pattern": "uniform"}})", bytes),
            1e12)));
  };
  return OnFlatMachine(2, JobList({writer("1e9"), writer("1.37e9")}));
}

std::string BusyLog(uint32_t jobs, uint32_t nodes) {
  std::vector<LogJob> log;
  log.reserve(jobs);
  for (uint32_t i = 0; i < jobs; ++i)
    log.push_back({i * 20.0, 10.0 + i * 37 % 90, 1 + i * 7 % nodes, 100});
  return SwfLog(log);
}

Results ResultsOf(Simulation& simulation) {
  Results results;
  results.summary = Must(simulation.WriteResults(results));
  return results;
}

Results RunPolicy(Simulation& simulation, const std::string& policy) {
  Must(Drive(simulation, *Must(MakePolicy(policy))));
  return ResultsOf(simulation);
}

Results RunPolicy(const TestScenario& scenario, const std::string& policy) {
  return RunPolicy(*Must(scenario.Open()), policy);
}

std::vector<std::string> Violations(const Results& results) {
  Bundle folder;
  for (const auto& [name, content] : results.files) folder["out/" + name] = content;
  BundleSource source(folder);
  return Must(AuditResults("out", source)).examples;
}

StepReply Step(Simulation& simulation, const std::vector<Decision>& decisions, double until) {
  StepReply reply;
  Must(simulation.Step(decisions, until, reply));
  return reply;
}

absl::Status TryStep(Simulation& simulation, const std::vector<Decision>& decisions, double until) {
  StepReply reply;
  return simulation.Step(decisions, until, reply);
}

std::string Describe(const StepReply& reply) {
  std::vector<std::string> parts;
  parts.reserve(reply.events.size() + 1);
  for (const Event& event : reply.events) parts.push_back(DescribeEvent(event));
  if (reply.status == RunStatus::kFinished) parts.emplace_back("finished");
  if (reply.status == RunStatus::kStalled) parts.emplace_back("stalled");
  return fmt::format("{}: {}", reply.time, fmt::join(parts, ", "));
}

}  // namespace batchloop
